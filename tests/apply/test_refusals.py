"""What `apply` will not do, or not without --allow."""

import base64
from datetime import timedelta

from support.site import CLAIM, settings
from talosmith.model import certificates
from talosmith.snapshot import throwaway
from talosmith.talos.inventory import INVENTORY

GENERATED = """\
    apiVersion: v1
    kind: Secret
    metadata: {name: keys, namespace: default}
    stringData: {key: {{ randAlphaNum 24 | quote }}}
"""


def test_a_mistake_in_bootstrap_stops_it_before_any_node_is_asked(checked_site):
    site = checked_site
    site.start()
    site.repo.write("bootstrap/app.yaml", "kind: ConfigMap\n")

    site.apply("--yes").expect(1, "bootstrap/app.yaml", "nothing was changed")

    assert site.talos.calls == []


def test_a_node_with_another_talos_ca(site):
    site.start(authority=certificates.authority("other", timedelta(days=1)))

    site.apply("--yes", "--insecure").expect(2, "belongs to another cluster")

    assert site.talos.calls == []


def test_a_node_with_another_kubernetes_ca(site):
    node = site.start()
    other = base64.b64encode(throwaway.certificate(b"other").encode()).decode()
    node.boot(node.running.replace(node.documents[0]["cluster"]["ca"]["crt"], other))

    site.apply("--yes", "--allow=*").expect(2, "the Kubernetes CA of cp1", "another cluster")

    assert site.untouched


def test_kubernetes_moves_up_by_one_minor_at_most(site):
    site.repo.talos(kubernetes="v1.33.5")
    site.start()

    site.repo.talos(kubernetes="v1.33.4")
    site.apply("--yes").expect(2, "bootstrap/talos.yaml:4", "below the live v1.33.5")
    site.repo.talos(kubernetes="v1.35.0")
    site.apply("--yes").expect(2, "more than one minor version above the live v1.33.5", "pin a v1.34 release")

    assert site.untouched


def test_talos_is_never_upgraded_and_comes_first_where_kubernetes_needs_it(site):
    node = site.start(talos="v1.11.6")
    image = "ghcr.io/siderolabs/installer:v1.12.6"
    command = f"talosctl upgrade --image {image} --nodes 192.0.2.11 --endpoints {site.talos.address}"

    site.apply("--yes").expect(0, "runs Talos v1.11.6", command)
    site.repo.talos(kubernetes="v1.35.0")
    site.apply("--yes").expect(2, "does not support Kubernetes v1.35.0", command)
    assert site.untouched

    node.talos, node.schematic = "v1.12.6", "a" * 64
    site.repo.talos(f"# schematic: {'b' * 64}\n")
    site.apply("--dry-run").expect(1, "runs a different schematic", f"{'b' * 64}:v1.12.6 --nodes")


def test_renaming_a_node_needs_allow(site):
    node = site.start()
    site.repo.configure(nodes=[{"name": "attic", "role": "controlplane", "address": node.address}])

    site.apply("--yes").expect(2, "it is known as cp1", "--allow Node/attic")
    assert site.untouched

    site.apply("--yes", "--allow=node/attic").expect(0)
    assert "hostname: attic" in node.running


def test_pruning_needs_allow_where_talos_prunes(site, newer_talosctl):
    site.repo.write("bootstrap/data.yaml", CLAIM)
    site.repo.write("bootstrap/app.yaml", settings("low"))
    node = site.start()
    site.repo.remove("bootstrap/data.yaml")
    site.repo.remove("bootstrap/app.yaml")
    assert "--allow" not in site.apply("--dry-run").expect(1, "Left in the cluster").text

    node.talos = "v1.13.0"
    site.apply("--yes").expect(2, "cannot sync nodes that run Talos v1.13")
    syncs = newer_talosctl()
    refused = site.apply("--yes", "--allow=Namespace").expect(
        2, "Pruned by the sync", "ConfigMap/default/settings"
    )
    assert refused.err.endswith("add --allow PersistentVolumeClaim/default/data\n")
    assert site.untouched

    # What the plan could not foresee stops the sync too.
    listing = INVENTORY | {"data": {"default_data__PersistentVolumeClaim": "", "_media__Namespace": ""}}
    node.on_apply = lambda mode: site.cluster.load([listing])
    site.apply("--yes", "--allow=PersistentVolumeClaim/data").expect(
        2, "--allow Namespace/media", "nothing was synced"
    )
    assert syncs() == []

    site.apply("--yes", "--allow=PersistentVolumeClaim/data", "--allow=Namespace/media").expect(0)
    assert [each.split()[:3] for each in syncs()] == [["upgrade-k8s", "--to", "1.34.3"]]


def test_only_a_job_that_expired_earns_one_more_sync(site, newer_talosctl):
    expired = "timeout waiting for: [Job/default/setup status: 'NotFound']"
    stuck = expired.replace("]", ", Deployment/default/web status: 'InProgress']")
    site.start()
    site.repo.write("bootstrap/app.yaml", settings("low"))
    syncs = newer_talosctl(stuck, expired)

    site.apply("--yes").expect(2, "a workload did not become ready")
    assert len(syncs()) == 1
    site.apply("--yes").expect(0, "a Job expired while talosctl waited for it; syncing once more")
    assert len(syncs()) == 3


def test_a_generated_secret_is_no_change_and_is_replaced_only_with_allow(site):
    site.repo.chart("app", GENERATED)
    site.repo.configure(charts={"app": {"namespace": "default"}})
    site.start()
    before = site.live("Secret", "keys")["data"]

    site.apply().expect(0, "Nothing to send")
    site.repo.write("bootstrap/other.yaml", settings("low"))
    site.apply("--yes").expect(2, "--allow Secret/default/keys")
    assert site.untouched

    site.apply("--yes", "--allow=Secret/keys").expect(0)
    assert site.live("Secret", "keys")["data"] != before
