"""Decisions that need no node, among them those about the config shape of Talos 1.14."""

from dataclasses import replace

import pytest

from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.objects import ObjectId
from talosmith.model.versions import Version
from talosmith.programs.talos_errors import Cause, explain
from talosmith.repo.repository import Repository
from talosmith.talos import pruning, served, steps
from talosmith.talos.changes import ChangeSet
from talosmith.talos.config import MachineConfig
from talosmith.talos.nodes import NodeChange, NodeState
from talosmith.talos.plan import make_plan

TALOS = Version(1, 14, 0)


def config(*documents):
    return MachineConfig.parse(yaml.dump_all(documents), "cp1")


def body(kind, name, **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **metadata}}


def test_a_node_lags_until_it_serves_what_its_config_says_and_nothing_older():
    old, new = body("ConfigMap", "a"), body("ConfigMap", "a") | {"data": {"k": "v"}}
    wanted = config(
        {"kind": "KubeInlineManifestConfig", "name": "app", "manifest": yaml.dump(new)},
        {"kind": "KubeExternalManifestConfig", "name": "crds", "url": "https://example.com/v2.yaml"},
    )
    current = {"99-app": [new], "99-crds": [new], "10-kube-proxy": [old]}

    def lag(**changes):
        return served.lag(
            current | {f"99-{k}": v for k, v in changes.items()}, wanted, TALOS, {"99-crds": [new]}
        )

    assert lag() is None
    assert lag(app=[old]) == "it does not list the new app yet"
    assert lag(crds=[old]) == "it has yet to download 1 external manifest"
    assert lag(gone=[old]) == "it still lists 1 manifest that git no longer has"


def test_switching_off_one_of_taloss_own_manifests_prunes_it():
    now = {
        "10-kube-proxy": [body("Pod", "proxy", namespace="kube-system")],
        "11-core-dns": [body("Pod", "dns", namespace="kube-system")],
        "99-https://example.com/a.yaml": [body("Pod", "bare"), body("Namespace", "n", namespace="stray")],
    }
    sent = config(
        {"cluster": {"proxy": {"disabled": True}, "extraManifests": ["https://example.com/a.yaml"]}}
    )
    inventory = [ObjectId("", "Pod", "default", "bare"), ObjectId("", "Namespace", "", "n")]

    gone = pruning.left_behind(
        [*(each.id for each in served.objects_in(now)), *inventory],
        (each.id for each in served.to_be_served(now, sent, TALOS, {})),
    )

    assert list(map(str, gone)) == ["Pod/kube-system/proxy"]


def test_images_are_found_in_either_shape_and_must_follow_the_pin(repo):
    found = config(
        {"cluster": {"apiServer": {"image": "example.com:5000/apiserver:v1.34.3"}}},
        {"kind": "KubeletConfig", "image": "example.com/kubelet:v1.33.0-slim"},
    )

    assert {name: (each.repository, str(each.version)) for name, each in found.kubernetes_images.items()} == {
        "apiserver": ("example.com:5000/apiserver", "1.34.3"),
        "kubelet": ("example.com/kubelet", "1.33.0"),
    }
    repository = Repository.open(repo.root)
    state = NodeState(Node("cp1"), found, repository.talos)
    changes = ChangeSet(
        cluster=repository.cluster,
        pins=repository.pins,
        kubernetes=repository.kubernetes,
        nodes=[NodeChange(None, state)],
    )
    (danger,) = make_plan(changes).dangers
    assert danger.refused and "the kubelet image of cp1" in danger.finding.message


def test_upgrade_k8s_gets_the_port_that_the_url_implies(repo):
    cluster = Repository.open(repo.root).cluster
    for url, endpoint in {
        "https://k8s.example.com/": "https://k8s.example.com:443",
        "https://[2001:db8::1]": "https://[2001:db8::1]:443",
        "https://192.0.2.1:6443": "https://192.0.2.1:6443",
    }.items():
        (words,) = steps.Sync(cluster.nodes[0], Version(1, 34, 3)).commands(
            replace(cluster, kubernetes_access=url)
        )
        assert words[-2:] == ["--endpoint", endpoint]


@pytest.mark.parametrize(
    ("stderr", "cause", "words"),
    [
        (
            'Job.batch "a" is invalid: spec.template: marker: field is immutable',
            Cause.JOB_EXISTS,
            "on Job/n/a:",
        ),
        (
            'error creating mapping for object a: no matches for kind "Job" marker',
            Cause.NEW_KIND,
            "on Job/n/a:",
        ),
        (
            "failed calling webhook marker: x509: certificate signed by unknown authority",
            Cause.OTHER,
            "webhook",
        ),
        ("can't be applied in immediate mode\ndiff:\n+ marker no matches for kind", Cause.OTHER, "a reboot"),
        ("WARNING: marker is not ready\nrpc error: code = Internal desc = marker", Cause.OTHER, "(Internal)"),
    ],
)
def test_talosctls_messages_are_recognised_and_never_quoted(stderr, cause, words):
    error = explain(stderr, "it failed", "talosctl", [ObjectId("batch", "Job", "n", name) for name in "ab"])

    assert error.cause is cause
    assert words in error.message
    assert "marker" not in str(error)
