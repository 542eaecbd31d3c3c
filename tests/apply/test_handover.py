"""A component moves from bootstrap/ to an app. The test does what Argo CD would."""

import os
import subprocess

import pytest

from support.apps import GIT, save
from support.manifests import config_map, namespace, thing, workload
from support.site import MARK
from talosmith.model.paths import with_value
from talosmith.talos.inventory import INVENTORY

TRACKING = "argocd.argoproj.io/tracking-id"
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
APPLICATIONS = thing(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "applications.argoproj.io",
    spec={
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Application", "plural": "applications"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": ANYTHING}],
    },
)


def application(name, *options):
    spec = {
        "project": "default",
        "source": {"repoURL": GIT, "path": f"deploy/{name}"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
        "syncPolicy": {"automated": {}, "syncOptions": ["CreateNamespace=true", *options]},
    }
    return thing("argoproj.io/v1alpha1", "Application", name, "default", spec=spec)


def move(repo, name, objects, *options):
    repo.remove(f"bootstrap/{name}.yaml")
    save(repo, f"deploy/{name}/all.yaml", *objects)
    save(repo, "bootstrap/apps.yaml", APPLICATIONS, application(name, *options))


def begin(site, name, talos):
    """Gives the objects that move. A Namespace and a ConfigMap are forgotten."""
    objects = [config_map("tuning", name, data={"a": "1"}), thing("v1", "ServiceAccount", "web", name)]
    site.repo.talos(talos=talos)
    site.repo.configure(configVersion="v1.12")
    save(site.repo, "bootstrap/apps.yaml", APPLICATIONS)
    save(site.repo, f"bootstrap/{name}.yaml", namespace(name), *objects, config_map("forgotten", name))
    site.start(talos=talos)
    site.repo.commit()
    move(site.repo, name, objects)
    return objects


def argo_syncs(site, name, objects):
    marked = [with_value(body, ("metadata", "annotations"), {TRACKING: f"{name}:/x:y/z"}) for body in objects]
    site.cluster.load(
        [*marked, application(name) | {"status": {"sync": {"status": "Synced"}}}],
        "apply",
        "argocd-controller",
    )


def listed(site, name):
    return [
        key for key in site.cluster.api.read(INVENTORY)["data"] if key.startswith((f"{name}_", f"_{name}_"))
    ]


def steps(outcome):
    return [(step["message"], step.get("detail")) for step in outcome.of("roll-out")]


def test_apply_waits_for_argo_cd_and_a_later_run_finishes(site, newer_talosctl):
    objects = begin(site, "shop", "v1.13.0")
    node, syncs = site.nodes["cp1"], newer_talosctl()
    reviewed = site.repo.run("diff", "--format=json").expect(1, "takes 2 objects over from Talos")
    planned = site.apply("--dry-run", "--format=json").expect(1)
    assert steps(reviewed) == steps(planned) and reviewed.of("handover") == planned.of("handover")
    assert "no app has ConfigMap/shop/forgotten, Namespace/shop" in reviewed.out
    assert not reviewed.of("pruned") and not planned.of("pruned")
    site.repo.run("drift", "--kubeconfig", site.cluster.kubeconfig).expect(
        1, "moved to the app shop", "hands it over"
    )

    site.apply("--yes", "--wait=1s", "--allow=*").expect(
        2, "it has not marked 2 objects", "nothing was deleted"
    )
    assert site.untouched and site.live("Application", "shop", "argoproj.io/v1alpha1")

    argo_syncs(site, "shop", objects)
    node.slow_reads = 1000
    site.apply("--yes", "--wait=1s").expect(2, "nothing was synced")
    assert len(listed(site, "shop")) == 4 and syncs() == []

    node.slow_reads = 0
    site.apply("--yes").expect(0, "took 4 objects out of Talos's inventory", "No drift")
    assert listed(site, "shop") == [] and len(syncs()) == 1 and not site.cluster.api.get(MARK)
    live = site.live("ConfigMap", "tuning", namespace="shop")
    assert [entry["manager"] for entry in live["metadata"]["managedFields"]] == ["argocd-controller"]
    site.apply().expect(0, "Nothing to send")


def test_the_printed_commands_work_when_pasted(site):
    objects = begin(site, "blog", "v1.13.0")
    found = steps(site.repo.run("diff", "--format=json").expect(1))
    give, wait, release = (lines for _, lines in found if lines and "kubectl" in lines)

    def paste(lines):
        environment = os.environ | {"KUBECONFIG": str(site.cluster.kubeconfig)}
        return subprocess.run(["sh", "-ec", lines], env=environment, capture_output=True).returncode

    assert paste(give) == 0 and paste(wait.replace("10m", "0s")) != 0
    argo_syncs(site, "blog", objects)
    assert paste(wait) == paste(release) == 0 and listed(site, "blog") == []


def test_an_older_talos_has_no_inventory_and_nothing_is_called_orphaned(site):
    objects = begin(site, "wiki", "v1.12.6")
    argo_syncs(site, "wiki", objects)

    done = site.apply("--yes").expect(0, "Argo CD has taken 2 objects over", "No drift")

    assert "inventory" not in done.text and "orphan" not in done.text


@pytest.mark.parametrize(
    ("name", "image", "words"), [("cilium", "cilium", "the CNI"), ("cd", "argocd", "Argo CD itself")]
)
def test_what_makes_a_handover_risky(repo, name, image, words):
    agent = workload("DaemonSet", name, name, image=f"example.com/{image}:1")
    repo.talos(talos="v1.13.0")
    repo.configure(configVersion="v1.12")
    save(repo, f"bootstrap/{name}.yaml", agent, namespace(name))
    save(repo, "bootstrap/other.yaml", config_map("stays"), config_map("goes"), config_map("moves"))
    repo.commit()
    save(repo, "bootstrap/other.yaml", config_map("stays"))
    renamed = workload("DaemonSet", name, name, app="other", image=f"example.com/{image}:1")
    move(repo, name, [renamed, namespace(name), config_map("moves")], "Replace=true")

    outcome = repo.run("diff", "--format=json").expect(1, f"this is {words}", "with Replace=true")

    assert [(f["app"], f["path"]) for f in outcome.of("immutable-field")] == [(name, "/spec/selector")]
    assert [f["object"]["name"] for f in outcome.of("pruned")] == ["goes"]
