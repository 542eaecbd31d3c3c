"""A component moves from bootstrap/ to an app. The test does what Argo CD would."""

import os
import subprocess

import pytest

from support.apps import APPLICATIONS, GIT, save
from support.manifests import config_map, crd, namespace, thing, workload
from support.site import MARK
from talosmith.model.objects import identify
from talosmith.model.paths import with_value
from talosmith.talos.inventory import INVENTORY

TRACKING = "argocd.argoproj.io/tracking-id"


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
    """Gives the objects that move. A ConfigMap and the Namespace's label are forgotten."""
    objects = [config_map("tuning", name, data={"a": "1"}), thing("v1", "ServiceAccount", "web", name)]
    site.repo.talos(talos=talos)
    site.repo.configure(configVersion="v1.12")
    save(site.repo, "bootstrap/apps.yaml", APPLICATIONS)
    save(
        site.repo,
        f"bootstrap/{name}.yaml",
        namespace(name, "baseline"),
        *objects,
        config_map("forgotten", name),
    )
    site.start(talos=talos)
    site.repo.commit()
    move(site.repo, name, objects)
    return objects


def argo_syncs(site, name, objects, resources=()):
    """`resources` are listed in the Application's status."""
    marked = [with_value(body, ("metadata", "annotations"), {TRACKING: f"{name}:/x:y/z"}) for body in objects]
    status = {"sync": {"status": "Synced"}, "resources": list(resources)}
    site.cluster.load([*marked, application(name) | {"status": status}], "apply", "argocd-controller")


def paste(site, lines):
    environment = os.environ | {"KUBECONFIG": str(site.cluster.kubeconfig)}
    return subprocess.run(["sh", "-ec", lines], env=environment, capture_output=True).returncode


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
    drift = site.repo.run("drift", "--kubeconfig", site.cluster.kubeconfig)
    assert drift.expect(1, "hands it over").out.count("moved to the app shop") == 1
    assert "talosctl" not in drift.out and "to delete it" not in drift.out

    site.apply("--yes", "--wait=1s", "--allow=*").expect(
        2, "it does not track 2 objects", "nothing was deleted"
    )
    assert site.untouched and site.live("Application", "shop", "argoproj.io/v1alpha1")

    argo_syncs(site, "shop", objects)
    node.slow_reads = 1000
    site.apply("--yes", "--wait=1s").expect(2, "nothing was synced")
    assert len(listed(site, "shop")) == 4 and syncs() == []

    node.slow_reads = 0
    site.apply("--yes").expect(0, "removed 4 objects from Talos's inventory", "No drift")
    assert listed(site, "shop") == [] and len(syncs()) == 1 and not site.cluster.api.get(MARK)
    live = site.live("ConfigMap", "tuning", namespace="shop")
    assert [entry["manager"] for entry in live["metadata"]["managedFields"]] == ["argocd-controller"]
    site.apply().expect(0, "Nothing to send")


def test_the_printed_commands_work_when_pasted(site):
    objects = begin(site, "blog", "v1.13.0")
    found = steps(site.repo.run("diff", "--format=json").expect(1))
    give, wait, release = (lines for _, lines in found if lines and "kubectl" in lines)

    assert paste(site, give) == 0 and paste(site, wait.replace("10m", "1s")) != 0
    argo_syncs(site, "blog", objects)
    assert paste(site, wait) == paste(site, release) == 0 and listed(site, "blog") == []


def test_a_crd_has_no_mark_so_the_app_has_to_list_it(site, newer_talosctl):
    newer_talosctl()
    gadgets = crd("Gadget")
    site.repo.talos(talos="v1.13.0")
    site.repo.configure(configVersion="v1.12")
    save(site.repo, "bootstrap/apps.yaml", APPLICATIONS, application("kinds"))
    save(site.repo, "bootstrap/kinds.yaml", gadgets)
    save(site.repo, "deploy/kinds/all.yaml")
    site.start(talos="v1.13.0")
    site.repo.commit()
    argo_syncs(site, "kinds", [])
    move(site.repo, "kinds", [gadgets])
    wait, _ = (lines for _, lines in steps(site.repo.run("diff", "--format=json")) if "kubectl" in str(lines))

    site.apply("--yes", "--wait=1s").expect(2, "does not list CustomResourceDefinition/gadgets.example.com")
    assert paste(site, wait.replace("10m", "1s")) != 0

    argo_syncs(site, "kinds", [], [identify(gadgets)._asdict() | {"status": "Synced"}])
    assert paste(site, wait) == 0
    site.apply("--yes").expect(0, "removed 1 object from Talos's inventory")


def test_an_app_that_cannot_be_read_keeps_what_argo_cd_has_marked(site, newer_talosctl):
    objects, _ = begin(site, "news", "v1.13.0"), newer_talosctl()
    elsewhere = with_value(application("news"), ("spec", "source", "plugin"), {"name": "own"})
    save(site.repo, "bootstrap/apps.yaml", APPLICATIONS, elsewhere)
    site.apply("--yes").expect(2, "count as removed: news", "cannot be undone for Namespace/news")

    argo_syncs(site, "news", objects)
    drift = ("drift", "--kubeconfig", site.cluster.kubeconfig)
    site.repo.run(*drift).expect(1, "it has moved to the app news with 1 other")
    site.apply("--yes").expect(0, "removed 4 objects from Talos's inventory")
    assert listed(site, "news") == []


def test_what_the_app_renders_otherwise_is_shown_and_a_field_that_it_lacks_is_drift(site):
    _, account = begin(site, "mail", "v1.12.6")
    site.repo.git("remote", "add", "origin", GIT)
    objects = [config_map("tuning", "mail", data={"b": "2"}), account]
    save(site.repo, "deploy/mail/all.yaml", *objects)
    reviewed = site.repo.run("diff", "--format=json").expect(1, "renders ConfigMap/mail/tuning differently")
    assert {f["path"] for f in reviewed.findings if f.get("object", {}).get("name") == "tuning"} == {
        "/data/a",
        "/data/b",
    }
    assert "ServiceAccount" not in str([f for f in reviewed.findings if f["rule"] != "roll-out"])

    argo_syncs(site, "mail", objects)
    site.apply("--yes").expect(0, "renders ConfigMap/mail/tuning differently")
    argo_syncs(site, "mail", objects)  # the sync has replaced the Application, with its status
    found = site.repo.run("drift", "--kubeconfig", site.cluster.kubeconfig, "--format=json", "--apps")
    found.expect(1, "written by talos", "kubectl -n mail patch configmap/tuning")
    assert [f["path"] for f in found.findings if f["severity"] == "error"] == ["/data/a"]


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


def test_only_what_argo_cd_will_apply_counts_as_moved(repo):
    """Here Argo CD manages itself, so its settings are in an app."""
    settings = {"resource.exclusions": "- kinds: [Endpoints]", "application.resourceTrackingMethod": "label"}
    objects = [config_map("tuning", "web"), thing("v1", "Endpoints", "web", "web")]
    repo.talos(talos="v1.13.0")
    repo.configure(configVersion="v1.12")
    save(repo, "bootstrap/web.yaml", namespace("web"), *objects)
    repo.commit()
    move(repo, "web", [*objects, config_map("argocd-cm", "web", data=settings)])

    outcome = repo.run("diff").expect(
        1, "takes 1 object over", r"{.metadata.labels.app\.kubernetes\.io/instance}"
    )

    assert "no app has Endpoints/web/web, which" in outcome.out  # the app creates the Namespace
