"""Lists and texts that are too long for difflib."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.apps import thing
from support.work import assert_linear
from talosmith.compare.describe import describe, line_diff
from talosmith.compare.fields import changes
from talosmith.compare.live.differences import differences
from talosmith.compare.marks import NOTHING
from talosmith.model.alignment import Alignment
from talosmith.model.paths import ABSENT

FLAGS = [f"--flag{number}=1" for number in range(5000)]


def edits(before, after):
    return [(change.before, change.after) for change in changes({"args": before}, {"args": after})]


@settings(max_examples=30)
@given(st.integers(), st.integers(2, 400))
def test_an_alignment_turns_one_sequence_into_the_other(seed, kinds):
    choose = random.Random(seed).choices
    left, right = (choose([*map(str, range(kinds))], k=length) for length in (300, 250))

    rebuilt = []
    for tag, i, i_end, j, j_end in Alignment(left, right).get_opcodes():
        rebuilt += left[i:i_end] if tag == "equal" else right[j:j_end]

    assert rebuilt == right


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (FLAGS, ["--new", *FLAGS[:-1]], [(ABSENT, "--new"), (FLAGS[-1], ABSENT)]),
        (FLAGS, [*FLAGS[1:], FLAGS[0]], [(FLAGS[0], ABSENT), (ABSENT, FLAGS[0])]),
        (["-v"] * 5000, ["-v"] * 2500 + ["-x"] + ["-v"] * 2500, [(ABSENT, "-x")]),
        (
            FLAGS[:500],
            ["--new", *(f"{flag}0" for flag in FLAGS[:500])],
            [*((flag, f"{flag}0") for flag in FLAGS[:500]), (ABSENT, "--new")],
        ),
    ],
    ids=["shifted", "rotated", "equal items", "all changed"],
)
def test_a_long_list_shows_only_its_edits(before, after, expected):
    assert edits(before, after) == expected


def test_an_edit_in_a_large_dashboard_is_one_line():
    panels = [{"type": "graph", "options": {"legend": True}, "title": f"panel {n}"} for n in range(2000)]
    edited = [*panels[:1500], panels[1500] | {"type": "table"}, *panels[1501:]]
    (change,) = changes(*({"json": json.dumps({"panels": side})} for side in (panels, edited)))

    detail = describe(change, NOTHING, NOTHING, from_git=True).detail

    assert detail.splitlines() == ["   {", '-   "type": "graph",', '+   "type": "table",', '    "options": {']


def test_each_changed_env_entry_has_its_writer_at_linear_cost():
    def pod(size, value):
        env = [{"name": f"V{number}", "value": value} for number in range(size)]
        return thing("Pod", "app", spec={"containers": [{"name": "main", "env": env}]})

    def entry(manager, numbers):
        env = {f'k:{{"name":"V{number}"}}': {".": {}, "f:name": {}, "f:value": {}} for number in numbers}
        fields = {"f:spec": {"f:containers": {'k:{"name":"main"}': {"f:env": env}}}}
        return {"manager": manager, "apiVersion": "v1", "fieldsV1": fields}

    def prepare(size):
        live = pod(size, "live")
        live["metadata"]["managedFields"] = [
            entry("even", range(0, size, 2)),
            entry("odd", range(1, size, 2)),
        ]
        return lambda: differences(pod(size, "git"), live)

    assert [found.writer.name for found in assert_linear(prepare, 50)] == ["even", "odd"] * 100


def test_closing_braces_do_not_outweigh_a_key_in_a_long_text():
    source = {"type": "GRPC", "services": [{"envoy": {"cluster": "xds"}}], "version": "V3"}
    before = {"ads": source, "cds": {"ads": {}, "timeout": "30s"}}
    after = {"cds": {"source": source, "timeout": "30s"}}
    filler = [{f"key{number}": {"a": [{"b": {"c": number}}]}} for number in range(50)]

    diff = line_diff(*(json.dumps([*filler, side, *filler], indent=1) for side in (before, after)))

    assert '   "cds": {' in diff.splitlines()
