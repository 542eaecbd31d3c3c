"""The order of a roll-out, with the real talosctl and a real API server."""

import json
import signal
import subprocess
from datetime import UTC, datetime, timedelta

from support.site import JOB, MARK, NOWHERE, settings
from talosmith.model.paths import lookup

LABEL = "machine: {nodeLabels: {zone: attic}}\n"
# None of this may look like a node that lags.
TEXTS = [
    "\nleading\n",
    "\n\n  indented\nless\n",
    "  a\nb",
    "\ttab\nx\n",
    "trailing \n\n",
    "2024-01-02",
    "1e3",
    "é☃",
]
ODD = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "odd", "namespace": "default", "creationTimestamp": None},
    "data": {f"k{index}": text for index, text in enumerate(TEXTS)},
}


def images(documents):
    places = (("cluster", "apiServer"), ("cluster", "scheduler"), ("machine", "kubelet"))
    return [image for place in places if (image := lookup(documents[0], *place, "image"))]


def test_a_change_goes_to_control_planes_first_and_is_synced_once_all_serve_it(checked_site):
    site = checked_site
    site.repo.write("bootstrap/app.yaml", settings("low"))
    site.start("w1", "cp1", "cp2")
    site.repo.write("bootstrap/app.yaml", settings("high"))
    site.repo.talos(LABEL)
    site.repo.write("bootstrap/odd.yaml", json.dumps(ODD).encode())
    site.repo.write("deploy/broken/app.yaml", "not: [yaml")
    order = []
    for node in site.nodes.values():
        node.on_apply = lambda mode, name=node.name: order.append((name, mode))
    site.nodes["cp1"].slow_reads = site.nodes["cp2"].slow_reads = 3

    done = site.apply("--yes", "--wait=1m").expect(
        0, "cp1, cp2\n", 'data.level: (masked) -> "high"', "No drift"
    )

    assert order[:3] == [("cp1", "no-reboot"), ("cp2", "no-reboot"), ("w1", "no-reboot")]
    assert site.live("ConfigMap", "settings")["data"] == {"level": "high"}
    assert site.nodes["cp2"].slow_reads == 0
    assert f"upgrade-k8s --to 1.34.3 --nodes 192.0.2.11 --endpoints {site.talos.address}" in done.out
    assert all("v1.34.3" in each for each in images(site.nodes["cp1"].documents))
    assert not site.cluster.api.get(MARK)
    assert max(each.not_valid_after_utc for each in site.talos.clients) < datetime.now(UTC) + timedelta(
        hours=2
    )

    order.clear()
    site.apply().expect(0, "Nothing to send: 3 nodes up to date", "No drift")
    assert order == []


def test_nothing_changes_without_consent(site):
    site.repo.write("bootstrap/app.yaml", settings("low"))
    site.start()
    site.repo.write("bootstrap/app.yaml", settings("high"))

    site.apply("--dry-run", "--yes").expect(1, "ConfigMap/default/settings", "nothing was changed")
    site.apply().expect(2, "no terminal", "--yes")
    site.at_a_terminal(lambda question: "").expect(2, "Roll this out to test?", "not confirmed")

    assert site.untouched and not site.synced
    assert ("cp1", "ApplyConfiguration") not in site.talos.calls


def test_only_upgrade_k8s_moves_the_images_and_a_half_done_upgrade_is_finished(site):
    mirror = (
        "cluster: {scheduler: {image: 'mirror.example.com/scheduler:{{ pins[\"kubernetes/kubernetes\"] }}'}}"
    )
    site.repo.write("bootstrap/talos-controlplane.yaml.j2", mirror)
    site.repo.talos(kubernetes="v1.33.5")
    node = site.start("cp1", "w1")
    node.boot(node.running.replace("kube-apiserver:v1.33.5", "kube-apiserver:v1.34.3"))
    site.repo.talos(LABEL)
    first = {}
    for each in site.nodes.values():
        each.on_apply = lambda mode, each=each: first.setdefault(each.name, images(each.documents))

    site.apply("--yes").expect(0, "Kubernetes is upgraded from v1.33.5")

    assert [each.rpartition(":")[2] for each in first["cp1"]] == ["v1.34.3", "v1.33.5", "v1.33.5"]
    assert first["w1"] == ["ghcr.io/siderolabs/kubelet:v1.33.5"]
    assert "mirror.example.com/scheduler:v1.34.3" in images(node.documents)
    assert images(site.nodes["w1"].documents) == ["ghcr.io/siderolabs/kubelet:v1.34.3"]
    site.apply("--dry-run").expect(0, "Nothing to send")


def test_a_node_without_talos_does_not_stop_an_upgrade(site):
    site.repo.talos(kubernetes="v1.34.1")
    node = site.start()
    status = {
        "addresses": [{"type": "InternalIP", "address": "192.0.2.99"}],
        "nodeInfo": {"osImage": "Debian", "kubeletVersion": "v1.34.1"},
    }
    site.cluster.load([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "guest"}, "status": status}])
    site.repo.talos()

    site.apply("--yes").expect(0, "cp1: kubelet at v1.34.3")

    assert all(each.endswith(":v1.34.3") for each in images(node.documents))


def test_a_node_that_never_serves_the_manifests_is_not_synced_until_it_does(site):
    url = "http://127.0.0.1:9/crds.yaml"
    site.repo.write("bootstrap/app.yaml", settings("low"))
    node = site.start()
    site.repo.write("bootstrap/app.yaml", settings("high"))
    site.repo.configure(externalManifests={"extra": url})
    site.repo.vendor_manifest(url, settings("far", "extra"))

    site.apply("--yes", "--wait=1s").expect(
        2, url, "yet to download 1 external manifest", "nothing was synced"
    )
    assert not site.synced

    node.downloads[url] = settings("far", "extra")
    site.apply("--yes").expect(0, "only a sync is due", "No drift")
    assert site.live("ConfigMap", "settings")["data"] == {"level": "high"}


def test_an_interrupted_run_is_finished_even_where_drift_is_blind(site):
    site.repo.write("bootstrap/app.yaml", settings("low"))
    site.repo.configure(drift={"ignore": [{"target": "ConfigMap/settings", "path": "/data/level"}]})
    node = site.start()
    site.repo.write("bootstrap/app.yaml", settings("high"))

    with subprocess.Popen(site.command("--yes"), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        node.on_apply = lambda mode: child.send_signal(signal.SIGTERM)
        assert b"run apply again" in child.communicate(timeout=120)[1]
    node.on_apply = lambda mode: None
    assert child.returncode == 2
    assert len(node.applied) == 1 and not site.synced

    site.apply("--yes").expect(0, "an earlier run did not finish")
    assert site.live("ConfigMap", "settings")["data"] == {"level": "high"}


def test_an_urgent_fix_goes_out_while_the_api_server_is_down_and_drift_brings_the_sync(site):
    site.repo.write("bootstrap/app.yaml", settings("low"))
    node = site.start()
    site.repo.write("bootstrap/app.yaml", settings("high"))
    site.access(NOWHERE)

    site.apply("--yes", "--wait=1s").expect(
        2, "only the nodes are compared", "waiting for the Kubernetes API"
    )
    assert len(node.applied) == 1

    site.access(site.cluster.url)
    site.apply("--yes").expect(0, "the cluster differs from git", "No drift")


def test_it_stops_at_a_node_that_refuses_and_does_not_begin_with_one_down(site):
    site.start("cp1", "cp2", "w1")
    site.repo.talos(LABEL)
    site.nodes["w1"].down = True

    site.apply("--yes").expect(2, "cannot read w1 (192.0.2.21): no route to host", "--node cp1 --node cp2")
    assert site.untouched

    site.apply("--yes", "--node=cp1").expect(0, "cp1: configured")
    site.nodes["w1"].down = False
    site.nodes["cp2"].refusal = "no disks matched the expression: disk.size > 0"
    site.apply("--yes").expect(2, "cp2 (192.0.2.12) did not accept the config: it has no such install disk")
    assert [len(each.applied) for each in site.nodes.values()] == [1, 0, 0]
    assert not site.synced


def test_it_stops_at_a_node_that_does_not_come_back(site):
    node = site.start("cp1", "cp2")
    site.repo.talos(LABEL)
    node.on_apply = lambda mode: setattr(node, "down", True)

    site.apply("--yes", "--wait=1s").expect(
        2, "gave up waiting for cp1", "--wait sets the limit", "no further node was changed"
    )

    assert not site.nodes["cp2"].applied


def test_a_finished_job_is_deleted_and_a_running_one_is_not(site):
    site.repo.write("bootstrap/setup.yaml", JOB)
    site.start()
    site.repo.edit("bootstrap/setup.yaml", "setup:v1", "setup:v2")
    before = site.live("Job", "setup", "batch/v1")["metadata"]["uid"]

    site.apply("--yes", "--wait=1s").expect(2, "Job/default/setup has not finished")
    assert site.live("Job", "setup", "batch/v1")["metadata"]["uid"] == before

    site.finish_job("setup")
    site.apply("--yes").expect(0, "deleted the finished Job/default/setup")
    assert "setup:v2" in str(site.live("Job", "setup", "batch/v1")["spec"])
