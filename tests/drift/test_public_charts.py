"""The accuracy benchmark of docs/benchmarks.md."""

from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.cluster import running_cluster
from support.edits import COMMON_WAYS, RARE_WAYS, WAYS, edit_each, judge, undo
from support.stamps import stamped
from talosmith.live.drift.expected import Selection
from talosmith.live.drift.run import drift
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot

PROJECT = Path(__file__).parents[2]
ROOTS = {"reference": PROJECT, "corpus": PROJECT / "benchmarks/corpus"}
NO_WEBHOOKS = ["--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook"]


@pytest.fixture(scope="module", params=ROOTS)
def snapshot(request, public_charts):
    """Not the render that is loaded, so what a chart makes anew each time differs, as it does in use."""
    return Snapshot(Repository.open(ROOTS[request.param]), Sources(public_charts, offline=True))


def errors(snapshot, cluster):
    findings = drift(snapshot, nullcontext(cluster.api), Selection()).findings
    return [(str(finding.object), finding.path) for finding in findings if finding.severity == "error"]


@pytest.mark.parametrize("verb", ["create", "apply"])
def test_public_charts_have_no_false_alarm_and_no_miss(public_charts, snapshot, verb):
    made, missed, false = Counter(), [], []
    with (
        running_cluster(NO_WEBHOOKS, controllers=True) as cluster,
        stamped(cluster, snapshot.repository.root, public_charts) as bodies,
    ):
        cluster.load(bodies, verb)
        assert errors(snapshot, cluster) == []

        for ways in (RARE_WAYS, COMMON_WAYS):
            edits = edit_each(cluster, verb, bodies, ways)
            misses, alarms = judge(edits, errors(snapshot, cluster))
            made.update(edit.way for edit in edits)
            missed, false = missed + misses, false + alarms
            undo(cluster, edits)

        if verb == "create":  # as Talos 1.12 syncs; a Job cannot be replaced
            cluster.load([body for body in bodies if body["kind"] != "Job"], "replace")
        false += errors(snapshot, cluster)
    print(f"{len(bodies)} objects, {made.total()} edits, {len(missed)} missed, {len(false)} false: {made}")
    assert not missed and not false, "\n".join(map(str, [*missed, *false]))
    assert made.total() > len(bodies) and set(made) >= set(WAYS) - {"other version"}
