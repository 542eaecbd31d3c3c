import random
from pathlib import Path

import pytest

from support.cluster import running_cluster
from support.commands import talosmith
from support.edits import edit_each
from talosmith.live.drift.expected import Selection, expect
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("verb", ["create", "replace", "apply"])
@pytest.mark.parametrize("root", [PROJECT, PROJECT / "benchmarks/corpus"], ids=["reference", "corpus"])
def test_public_charts_have_no_false_alarm_and_no_miss(public_charts, root, verb):
    snapshot = Snapshot(Repository.open(root), Sources(public_charts, offline=True))
    bodies = [each.object.body for each in expect(snapshot, Selection()).objects]
    no_webhooks = ["--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook"]
    with running_cluster(no_webhooks, controllers=True) as cluster:
        flags = ["--offline", "--vendor", public_charts, "--kubeconfig", cluster.kubeconfig, "--format=json"]
        if verb == "replace":
            # A Job cannot be replaced.
            cluster.load(bodies)
            cluster.load([each for each in bodies if each["kind"] != "Job"], verb)
        else:
            cluster.load(bodies, verb)
        talosmith("-C", root, "drift", *flags).expect(0)

        done = edit_each(cluster, random.Random(verb), bodies)

        findings = talosmith("-C", root, "drift", *flags).expect(1).findings
    caught = {
        tuple(value or "" for value in f["object"].values()) for f in findings if f["severity"] == "error"
    }
    print(f"{len(bodies)} objects, {len(done)} edited, {len(caught)} reported")
    assert len(done) > 150
    assert caught == {id[1:] for id in done}
