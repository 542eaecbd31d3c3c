import json
import re

import pytest

from support.cluster import running_cluster, wait_for
from support.leaks import LeakWatch
from support.manifests import config_map, stream, thing, workload
from support.manual import assert_shown, page
from talosmith.model.objects import identify

MARKER = "marker-registry-c2d4"
CHART = """\
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: {{ .Release.Name }}}
    spec:
      selector: {matchLabels: {app: {{ .Release.Name }}}}
      template:
        metadata: {labels: {app: {{ .Release.Name }}}}
        spec:
          containers:
            - {name: main, image: "example.com/{{ .Values.secretPath | default "app" }}:{{ .Chart.Version }}"}
"""
READY = {"replicas": 1, "readyReplicas": 1, "updatedReplicas": 1}


@pytest.fixture(scope="module")
def live():
    """Its own server: no controller may change the status that a test sets, and every node counts."""
    with running_cluster() as running:
        yield running


@pytest.fixture(autouse=True)
def _one_healthy_node(repo, no_key, live):
    live.api.request("DELETE", "/api/v1/nodes")
    live.api.request("DELETE", "/apis/apps/v1/namespaces/default/deployments")
    add_node(live, "cp1", "192.0.2.10", control_plane=True)
    repo.configure(nodes=[{"name": "cp1", "role": "controlplane", "address": "192.0.2.10"}])


def add_node(
    live, name, address, *, control_plane=False, os="Talos (v1.12.6)", kubelet="v1.34.3", ready="True", **spec
):
    status = {
        "addresses": [{"type": "Hostname", "address": name}, {"type": "InternalIP", "address": address}],
        "conditions": [{"type": "Ready", "status": ready}],
        "nodeInfo": {"osImage": os, "kubeletVersion": kubelet},
    }
    labels = {"node-role.kubernetes.io/control-plane": ""} if control_plane else None
    live.load([thing("v1", "Node", name, labels=labels, spec=spec, status=status)])


def add_workload(live, body, **status):
    live.load([body])
    id = identify(body)
    path = live.api.resource("apps/v1", id.kind).path(id.namespace, id.name)
    patch = {"status": {"observedGeneration": 1, **status}}
    assert live.api.request("PATCH", f"{path}/status", patch, content_type="application/merge-patch+json").ok


def add_chart(repo, name, **options):
    repo.chart(name, CHART, **options)
    repo.configure(charts={name: {"namespace": "default"}})


def status(repo, live, *flags):
    token = live.file(live.server.token)
    return repo.run("status", "--server", live.url, "--ca", live.ca_file, "--token-file", token, *flags)


def rows(outcome):
    return [" ".join(line.split()) for line in outcome.out.splitlines()]


def test_a_healthy_cluster_through_a_kubeconfig(repo, live):
    add_chart(repo, "app")
    repo.write("bootstrap/settings.yaml", stream(config_map("settings")))
    add_workload(live, workload("Deployment", "app", image="example.com/app:1.0.0"), **READY)
    assert repo.run("status", "--kubeconfig", live.kubeconfig).expect(0).out == (
        f"test at {live.url}\n\n"
        "node  role          address     state  talos    kubelet\n"
        "cp1   controlplane  192.0.2.10  ready  v1.12.6  v1.34.3\n\n"
        "component  version  ready  images\n"
        "app        1.0.0    1/1    example.com/app:1.0.0\n\n"
        "1 component with no workload: settings\n"
    )


def test_what_needs_attention_has_colour(repo, live, monkeypatch):
    add_node(live, "edge", "192.0.2.20", kubelet="v1.33.0", ready="Unknown")
    monkeypatch.setenv("FORCE_COLOR", "1")

    coloured = re.findall(r"\x1b\[(3\d)m([^\x1b]*)", status(repo, live).expect(1).out)

    assert coloured == [("31", "not ready"), ("33", "(pinned: v1.34.3)")]


def test_nodes_against_their_pins(repo, live):
    declared = {"cp1": "192.0.2.10", "renamed": "192.0.2.11", "gone": "192.0.2.12"}
    repo.configure(nodes=[{"name": n, "role": "controlplane", "address": a} for n, a in declared.items()])
    add_node(live, "talos-abc", "192.0.2.11", os="Talos (v1.11.0)", kubelet="v1.33.0", unschedulable=True)
    add_node(live, "edge", "192.0.2.20", os="Debian\x1b[2J", ready="Unknown")
    assert rows(status(repo, live).expect(1))[4:] == [
        "talos-abc worker 192.0.2.11 ready, cordoned v1.11.0 (pinned: v1.12.6) v1.33.0 (pinned: v1.34.3)",
        "gone controlplane 192.0.2.12 missing - -",
        "edge worker 192.0.2.20 not ready none (Debian\\x1b[2J) v1.34.3",
    ]


def test_without_a_list_of_nodes_any_control_plane_will_do(repo, live):
    repo.write("bootstrap/cluster.yaml", "name: test\nendpoint: https://cluster.example.com:6443\n")
    assert rows(status(repo, live).expect(0))[3:] == ["cp1 controlplane 192.0.2.10 ready v1.12.6 v1.34.3"]


def test_a_bump_that_was_not_rolled_out(repo, live):
    add_chart(repo, "app", version="2.0.0")
    add_workload(live, workload("Deployment", "app", image="example.com/app:1.0.0"), **READY)
    assert "app 2.0.0 1/1 example.com/app:1.0.0 (pinned: 2.0.0)" in rows(status(repo, live).expect(1))
    document = json.loads(status(repo, live, "--format", "json").expect(1).out)
    assert (document["version"], document["complete"]) == (1, True)
    assert document["nodes"][0]["talos"] == {"pinned": "v1.12.6", "live": "v1.12.6"}
    assert document["components"][0]["workloads"] == [
        {
            "kind": "Deployment",
            "namespace": "default",
            "name": "app",
            "state": "ready",
            "ready": 1,
            "desired": 1,
            "images": [{"pinned": "example.com/app:2.0.0", "live": "example.com/app:1.0.0"}],
        }
    ]


def test_workloads_that_are_not_ready_are_named(repo, live):
    bodies = [
        workload("Deployment", "stuck"),
        workload("DaemonSet", "agent"),
        workload("StatefulSet", "by-hand", updateStrategy={"type": "OnDelete"}),
        workload("Deployment", "absent"),
    ]
    repo.write("bootstrap/mixed.yaml", stream(*bodies, workload("Job", "finished-long-ago")))
    add_workload(live, bodies[0], **READY | {"replicas": 2})
    add_workload(live, bodies[1], desiredNumberScheduled=3, numberReady=2, updatedNumberScheduled=3)
    add_workload(live, bodies[2], replicas=1, readyReplicas=1)
    shown = rows(status(repo, live).expect(1))
    assert shown[-1] == "mixed - 1/4 example.com/app:1"
    assert shown[2:5] == [
        "Deployment/default/stuck: 1 of 1 Pods ready, roll-out not finished",
        "DaemonSet/default/agent: 2 of 3 Pods ready",
        "Deployment/default/absent: missing",
    ]


def test_what_may_not_be_read_is_unknown(repo, live):
    add_chart(repo, "app")
    user, token = live.account()
    flags = ("status", "--server", live.url, "--ca", live.ca_file, "--token-file", live.file(token))
    outcome = repo.run(*flags).expect(
        2, "not allowed to list nodes", "not allowed to get Deployments in default"
    )
    assert {"cp1 controlplane 192.0.2.10 unknown unknown unknown", "app 1.0.0 unknown unknown"} <= {
        *rows(outcome)
    }
    assert json.loads(repo.run(*flags, "--format", "json").out)["complete"] is False
    live.kubectl("create", "clusterrole", "get-nodes", "--verb=get", "--resource=nodes")
    live.kubectl("create", "clusterrolebinding", "get-nodes", "--clusterrole=get-nodes", f"--user={user}")
    wait_for(lambda: "cp1 controlplane 192.0.2.10 ready v1.12.6 v1.34.3" in rows(repo.run(*flags).expect(2)))
    assert {event["verb"] for event in live.audit(user)} == {"get", "list"}


def test_a_chart_that_cannot_be_had_spoils_only_its_row(repo, live):
    add_chart(repo, "app")
    (repo.vendor / "app-1.0.0.tgz").unlink()
    outcome = status(repo, live).expect(2, "the chart app 1.0.0 is neither")
    assert {"app 1.0.0 unknown unknown", "cp1 controlplane 192.0.2.10 ready v1.12.6 v1.34.3"} <= {
        *rows(outcome)
    }


def test_an_image_that_comes_from_a_secret_is_masked(repo, live):
    add_chart(repo, "app", values=f"secretPath: {MARKER}\n", secret=True)
    add_workload(live, workload("Deployment", "app", image=f"example.com/{MARKER}:1.0.0"), **READY)
    watch = LeakWatch(repo.base, MARKER, live.server.token)
    flags = ("-C", repo.root, "--offline", "status", "--ca", live.ca_file, "--token-file", "-", "--server")
    for more in ((), ("--debug", "--format", "json")):
        watch.run(*flags, live.url, *more, stdin=live.server.token).expect(0, "(masked)")
    down = watch.run(*flags, "https://127.0.0.1:9", "--debug", stdin=live.server.token)
    assert down.expect(2, "cannot reach").out == ""


def test_the_example_in_the_manual(repo, live):
    live.api.request("DELETE", "/api/v1/nodes")
    add_node(live, "cp1", "192.0.2.10", control_plane=True, os="Talos (v1.12.5)")
    add_chart(repo, "app", version="2.0.0")
    add_workload(live, workload("Deployment", "app", image="example.com/app:1.0.0"), **READY)
    driver = workload("Deployment", "driver", image="example.com/driver:1.5.0")
    add_workload(live, driver, replicas=1, updatedReplicas=1)
    repo.write("bootstrap/storage.yaml", stream(driver))
    repo.write("bootstrap/settings.yaml", stream(config_map("settings")))
    repo.configure(name="home")

    assert_shown(
        page("status"), status(repo, live).expect(1).out.replace(live.url, "https://192.0.2.10:6443")
    )
