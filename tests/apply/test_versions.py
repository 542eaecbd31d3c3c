"""What Talos does otherwise from one version to the next, and from what one would expect."""

import json

import pytest

from support.manifests import config_map, namespace, stream, workload
from support.site import MARK, NOWHERE, settings
from talosmith.model.paths import lookup
from talosmith.model.schematic import EMPTY_SCHEMATIC

FILE = "machine: {files: [{path: /var/a, op: create, content: a}]}\n"
ETCD = "cluster: {etcd: {extraArgs: {election-timeout: '5000'}}}\n"


def test_a_worker_on_an_older_talos_stops_no_pruning_unless_its_kubelet_moves(site, newer_talosctl):
    site.repo.talos(kubernetes="v1.34.1")
    site.repo.write("bootstrap/media.yaml", stream(namespace("films")))
    site.start("cp1", "w1", talos="v1.13.0")
    site.nodes["w1"].talos = "v1.12.6"
    site.repo.remove("bootstrap/media.yaml")
    syncs = newer_talosctl()

    site.apply("--yes").expect(2, "will prune it, and with it everything in it", "--allow Namespace/films")
    assert site.untouched and syncs() == []

    site.repo.talos()
    kept = site.apply("--dry-run").expect(1, "never prunes")
    assert "--allow" not in kept.text and "--upgrade-kubelet" not in kept.text


@pytest.mark.parametrize("verb", ["create", "replace"])
def test_a_key_that_an_older_talos_wrote_can_leave(site, newer_talosctl, verb):
    old, new = config_map("tuning", data={"a": "1", "b": "2"}), config_map("tuning", data={"a": "1"})
    site.repo.write("bootstrap/app.yaml", stream(old))
    site.cluster.load([new] if verb == "replace" else [])
    site.cluster.load([old], verb, "talosctl")
    site.cluster.kubectl("label", "configmap", "tuning", "theirs=kept")
    node = site.start()
    node.talos = "v1.13.0"
    site.repo.write("bootstrap/app.yaml", stream(new))
    newer_talosctl()

    site.apply("--yes").expect(1, "synced")
    site.cluster.load([new], "apply")  # what the newer talosctl does

    live = site.live("ConfigMap", "tuning")
    assert live["data"] == {"a": "1"} and live["metadata"]["labels"] == {"theirs": "kept"}


@pytest.mark.parametrize(("talos", "patch"), [("v1.14.0", FILE), ("v1.12.6", ETCD)], ids=["files", "etcd"])
def test_a_setting_that_is_read_at_boot_is_not_in_force_until_a_reboot(site, talos, patch):
    node = site.start(talos=talos)
    reboot = f"talosctl reboot --nodes 192.0.2.11 --endpoints {site.talos.address}"
    site.repo.write("bootstrap/talos-controlplane.yaml", patch)
    before = node.running

    site.apply("--yes").expect(0, "not in effect until it reboots", "a reboot of cp1 is due", reboot)
    assert node.booted == before != node.running

    for mode in ("auto", "reboot"):
        node.boot(before)
        node.reboot_delay, boots = 2, node.boots
        done = site.apply("--yes", f"--mode={mode}").expect(0, "cp1: configured\n")
        assert node.booted == node.running != before and node.boots == boots + 1
        assert "is due" not in done.text


def test_mode_auto_reboots_no_node_for_a_setting_that_acts_at_once(site):
    node = site.start(talos="v1.14.0")
    site.repo.talos("machine: {nodeLabels: {zone: attic}}\n")

    site.apply("--yes", "--mode=auto").expect(0)

    assert "attic" in node.running and node.boots == 1


@pytest.mark.parametrize("talos", ["v1.12.6", "v1.14.0"])
def test_a_cni_from_a_url_is_awaited_under_the_name_that_the_node_gives_it(site, newer_talosctl, talos):
    url = "http://127.0.0.1:9/cni.yaml"
    node = site.start(talos=talos)
    node.downloads[url] = settings("high", "cni")
    site.repo.vendor_manifest(url, node.downloads[url])
    site.repo.talos(json.dumps({"cluster": {"network": {"cni": {"name": "custom", "urls": [url]}}}}))
    syncs = newer_talosctl(version="v1.14.0")

    site.apply("--yes", "--wait=5s", "--allow=DaemonSet/kube-flannel").expect(0, "No drift")

    assert len(syncs()) == 1


def test_no_upgrade_is_offered_that_strips_extensions_or_changes_the_platform(site):
    node = site.start(talos="v1.11.6")
    node.extensions = ["iscsi-tools"]
    assert "talosctl upgrade " not in site.apply("--dry-run").expect(0, "would strip them").text

    site.repo.talos(f"# schematic: {EMPTY_SCHEMATIC}\n")
    site.apply("--dry-run").expect(1, f"upgrade --image factory.talos.dev/metal-installer/{EMPTY_SCHEMATIC}")

    site.repo.configure(mode="cloud")
    assert "talosctl upgrade " not in site.apply("--dry-run").expect(1, "is for bare metal").text

    site.repo.configure(installer="factory.talos.dev/hcloud-installer")
    site.apply("--dry-run").expect(1, "upgrade --image factory.talos.dev/hcloud-installer/")


def test_a_node_that_answers_while_it_installs_is_not_yet_installed(site):
    node = site.start(installed=False, talos="v1.13.0")
    site.access(NOWHERE)
    node.installing_reads = 6

    site.apply("--yes", "--insecure").expect(0, "cp1: installed")

    assert node.installing_reads == 0 and node.boots == 1


def test_pods_are_restarted_for_a_new_config_also_by_the_run_that_finishes_the_job(site):
    def write(level):
        pod = {"volumes": [{"name": "settings", "configMap": {"name": "agent"}}]}
        bodies = config_map("agent", data={"level": level}), workload("DaemonSet", "agent", pod=pod)
        site.repo.write("bootstrap/agent.yaml", stream(*bodies))

    def restarted():
        return lookup(
            site.live("DaemonSet", "agent", "apps/v1"), "spec", "template", "metadata", "annotations"
        )

    write("low")
    node = site.start()
    write("high")
    node.slow_reads = 1000
    site.apply("--yes", "--wait=1s").expect(2, "keep the old settings", "rollout restart daemonset/agent")
    assert not restarted()

    node.slow_reads = 0
    site.cluster.load([config_map("agent", data={"level": "high"})], "replace")
    site.apply("--yes").expect(0, "restarted DaemonSet/default/agent", "No drift")
    assert list(restarted()) == ["kubectl.kubernetes.io/restartedAt"] and not site.cluster.api.get(MARK)
