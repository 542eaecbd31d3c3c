"""`diff` and `apply --dry-run` give one plan, and it is the one that the table expects."""

import contextlib
import re
from functools import partial

import pytest

from agreement.rows import Verdict
from agreement.table import GROUPS
from talosmith.model.findings import Report
from talosmith.programs import process

_KINDS = {
    r"Render, with the age key": "render",
    r"Upgrade Talos on (.+?) \(.*": r"upgrade Talos \1",
    r"Take an etcd snapshot.*": "back up",
    r"Continue only if etcd is healthy.*": "gate",
    r"Save what you need from (.+), then take .*": r"remove \1",
    r"Save what you need from (.+), then drain .*": r"reset \1",
    r"Install (.+), if .*": r"install \1",
    r"Try the config on (.+?)(, with .*)? \(no reboot.*": r"try \1",
    r"Apply the config to (.+?)(, with .*)? \(no reboot\)": r"apply \1",
    r"Apply the config to (.+?) \((reboots|not in effect).*": r"apply and reboot \1",
    r"Apply (.+) before the sync, .*": r"give \1",
    r"Merge this change.* the objects of (.+)": r"await \1",
    r"Remove the handed-over objects .*": "release",
    r"Wait until .* on (.+)": r"wait \1",
    r"Delete (.+), once finished.*": r"delete \1",
    r"Sync the manifests, .*": "sync",
    r"Upgrade to Kubernetes .*": "upgrade Kubernetes",
    r"Restart (.+), so .*": r"restart \1",
}


@pytest.fixture(scope="module")
def _shared(new_bench):
    with new_bench().running() as bench:
        yield bench, {}


@pytest.fixture
def bench(_shared, minor, group, monkeypatch):
    """Within a group the nodes and the commit stay the same, so each is asked each question once.

    `check` and `talosctl validate` have no say in a plan. They run where the plans are pasted.
    """
    (bench, answers), run, run_git = _shared, process.run, process.run_public

    def once(runner, program, arguments, **options):
        key = (
            *(word for word in arguments if isinstance(word, str)),
            options.get("stdin"),
            options.get("cwd"),
        )
        if key not in answers:
            answers[key] = runner(program, arguments, **options)
        return answers[key]

    def talosctl(program, arguments, **options):
        if program == "talosctl" and tuple(arguments) == ("version", "--client"):
            return process.Result(0, f"v1.{minor}.6".encode(), "")  # a dry run syncs nothing with it
        return (partial(once, run) if "--nodes" in arguments else run)(program, arguments, **options)

    def git(program, arguments, **options):
        return (run_git if "--others" in arguments else partial(once, run_git))(program, arguments, **options)

    monkeypatch.setattr(process, "run", talosctl)
    monkeypatch.setattr(process, "run_public", git)
    monkeypatch.setattr("talosmith.programs.talosctl.validate", lambda *_: [])
    monkeypatch.setattr("talosmith.commands.apply.run.check", lambda *_, **__: Report(title="", summary=""))
    if (bench.table, bench.minor) != (GROUPS[group], minor):
        bench.begin(GROUPS[group], minor)
        answers.clear()
    yield bench
    assert not any(node.applied for node in bench.nodes)


def steps(outcome):
    return [(step["message"], step.get("detail", "")) for step in outcome.of("roll-out")]


def dangers(outcome):
    found = [f for f in outcome.findings if f["severity"] != "note" or f["rule"] == "immutable-field"]
    return sorted((f["severity"], f["rule"], *f.get("object", {}).values()) for f in found)


def verdict(outcome):
    """In the table's words."""
    kinds = []
    for title, commands in steps(outcome):
        kind = next((m.expand(to) for form, to in _KINDS.items() if (m := re.fullmatch(form, title))), title)
        if "--apiserver-image=mirror." in commands and "--kubelet-image=mirror." in commands:
            kind += " with mirrors"
        kinds.append(kind.replace(", ", " ").replace("/default/", "/"))
    found = []
    for finding in outcome.findings:
        if finding["severity"] != "note" or finding["rule"] == "immutable-field":
            id = "{kind}/{name}".format(**finding["object"]) if "object" in finding else ""
            found.append(f"{finding['severity']} {finding['rule']} {id}".strip())
    return Verdict(", ".join(kinds), ", ".join(found))


@pytest.mark.parametrize(
    ("minor", "group", "row"),
    [
        pytest.param(minor, group, row, id=f"1.{minor}-{row.name}")
        for minor in (12, 13)
        for group, rows in GROUPS.items()
        for row in rows
    ],
)
def test_diff_and_apply_agree(bench, row):
    bench.write([row])
    expected = row.expected(bench.minor)

    diff = bench.json("diff")
    with row.live(bench.cluster, bench.minor) if row.live else contextlib.nullcontext():
        apply = bench.json("apply", "--dry-run")

    assert verdict(diff) == expected, diff.text
    assert verdict(apply) == row.refined.get(bench.minor, expected), apply.text
    if bench.minor not in row.refined:
        assert steps(apply) == steps(diff)
        assert dangers(apply) == dangers(diff)
    diff.expect(0 if expected == Verdict() else 1)
    apply.expect(
        2 if "`apply` refuses this" in diff.out else 1 if expected.steps not in ("", "remove w1") else 0
    )
