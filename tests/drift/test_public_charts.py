import random
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.cluster import running_cluster
from support.commands import talosmith
from support.edits import WAYS, edit_each, judge, undo
from support.stamps import stamped
from talosmith.live.drift.expected import Selection
from talosmith.live.drift.run import drift
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("verb", ["create", "apply"])
@pytest.mark.parametrize("root", [PROJECT, PROJECT / "benchmarks/corpus"], ids=["reference", "corpus"])
def test_public_charts_have_no_false_alarm_and_no_miss(public_charts, root, verb):
    # Not the render that is loaded, so what a chart makes anew each time differs, as it does in use.
    snapshot = Snapshot(Repository.open(root), Sources(public_charts, offline=True))
    no_webhooks = ["--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook"]
    seeded, made, missed, false = random.Random(verb), Counter(), [], []
    with (
        running_cluster(no_webhooks, controllers=True) as cluster,
        stamped(cluster, root, public_charts) as bodies,
    ):
        crds = [body for body in bodies if body["kind"] == "CustomResourceDefinition"]
        others = [body for body in bodies if body not in crds]
        flags = ["--offline", "--vendor", public_charts, "--kubeconfig", cluster.kubeconfig, "--format=json"]
        cluster.load(bodies, verb)
        talosmith("-C", root, "drift", *flags).expect(0)

        for number, way in enumerate(WAYS):
            # CRDs are slow to write, so each is edited in one way only.
            edits = edit_each(cluster, seeded, others + crds[number :: len(WAYS)], way)
            findings = drift(snapshot, nullcontext(cluster.api), Selection()).findings
            errors = [(str(f.object), f.path) for f in findings if f.severity == "error"]
            wrong = judge(edits, errors)
            made[way], missed, false = len(edits), missed + wrong[0], false + wrong[1]
            print(f"{way}: {len(edits)} edits, missed {wrong[0]}, false {wrong[1]}")
            for edit in edits:
                undo(cluster, edit)

        if verb == "create":  # as Talos 1.12 syncs; a Job cannot be replaced
            cluster.load([body for body in bodies if body["kind"] != "Job"], "replace")
        talosmith("-C", root, "drift", *flags).expect(0)
    print(f"{len(bodies)} objects, {made.total()} edits, {len(missed)} missed, {len(false)} false")
    assert not missed and not false, "\n".join(map(str, [*missed, *false]))
    assert made.total() > 4 * len(others)
