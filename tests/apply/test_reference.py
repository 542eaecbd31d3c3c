"""The reference cluster on its real charts, from a change to no drift."""

import contextlib
import shutil

import pytest

from support.charts import pin
from support.cluster import running_cluster, workloads_roll_out
from support.commands import program, talosmith
from support.site import Site
from talosmith.programs.sources import Sources, manifest_file_name
from talosmith.repo.repository import Repository
from talosmith.snapshot.variables import external_manifests

BUNDLE = "bootstrap/talos-secrets.sops.yaml"
CA = "bootstrap/apiserver-ca.crt"


@pytest.fixture
def start(repo, authorities, public_charts, monkeypatch):
    """Makes `repo` a new reference cluster. The function that it gives boots and commits it."""
    bundle = repo.decrypt(BUNDLE)
    shutil.rmtree(repo.root)
    new = ["--name=home", "--endpoint=https://127.0.0.1:9", f"--age={repo.recipient}"]
    talosmith("init", repo.root, *new).expect(0)
    repo.encrypt(BUNDLE, bundle)
    repo.write(CA, authorities.kubernetes.certificate)
    monkeypatch.setenv("TALOSMITH_VENDOR", str(public_charts))
    manifests = external_manifests(Repository.open(repo.root), Sources(public_charts, offline=True))
    downloads = {m.url: (public_charts / manifest_file_name(m)).read_text() for m in manifests}
    no_webhooks = ["--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook"]

    def boot():
        cluster = stack.enter_context(running_cluster(no_webhooks, authority=authorities.kubernetes))
        stack.enter_context(workloads_roll_out(cluster))
        site = Site(repo, cluster, authorities, stack)
        site.finish_jobs_on_apply(site.start(downloads=downloads))
        repo.commit()
        return site

    with contextlib.ExitStack() as stack:
        yield boot


def test_a_cilium_bump_is_reviewed_rolled_out_and_leaves_no_drift(repo, start):
    repo.edit("bootstrap/cilium-values.yaml", "version: 1.20.0", "version: 1.19.6")
    site = start()
    drift = ["drift", "--kubeconfig", site.cluster.kubeconfig]
    repo.run(*drift).expect(0)

    repo.edit("bootstrap/cilium-values.yaml", "version: 1.19.6", "version: 1.20.0")
    repo.run(*drift).expect(1, "ConfigMap/kube-system/cilium-config", "git changed and was not rolled out")
    reviewed = repo.run("diff", "--format=json").expect(1, "no danger found")
    planned = site.apply("--dry-run", "--format=json").expect(1)
    assert [step.get("detail") for step in reviewed.of("roll-out")] == [
        step.get("detail") for step in planned.of("roll-out")
    ]

    site.apply("--yes").expect(0, "cp1: configured", "synced", "No drift")
    repo.run(*drift).expect(0)
    assert ":v1.20.0" in str(site.live("DaemonSet", "cilium", "apps/v1", "kube-system")["spec"])


def test_each_mistake_is_reported_once_with_no_key_until_apply_has_run(repo, start, monkeypatch):
    site = start()

    def drift():
        with monkeypatch.context() as patch:
            patch.delenv("SOPS_AGE_KEY_FILE")
            return repo.run("drift", "--kubeconfig", site.cluster.kubeconfig, "--format=json")

    repo.edit("bootstrap/talos.yaml", "machine:\n", "machine:\n  sysctls: {vm.swappiness: '10'}\n")
    secret = '["configs"]["secret"]["extra"]["oidc.clientSecret"]'
    program("sops", "set", "bootstrap/argocd-values.sops.yaml", secret, '"hunter2-hunter2"', cwd=repo.root)
    site.cluster.kubectl("--namespace=kube-system", "scale", "deployment/cilium-operator", "--replicas=0")
    repo.write("bootstrap/extra-values.yaml.txt", pin("extra", "1.0.0"))

    sysctl, rotated, scaled, misnamed = drift().expect(1).findings
    assert "a setting of cp1 has changed in git" in sysctl["message"]
    assert (rotated["rule"], rotated["file"]) == ("not-rolled-out", "bootstrap/argocd-values.sops.yaml")
    assert scaled["message"] == "spec.replicas is 1 in git, 0 live; it was edited by hand"
    assert all(finding["fix"].startswith("run `talosmith apply`") for finding in (sysctl, rotated, scaled))
    assert misnamed["fix"].startswith("rename it to bootstrap/extra-values.yaml")

    repo.remove("bootstrap/extra-values.yaml.txt")
    values = repo.root / "bootstrap" / "cilium-values.yaml"
    wrong = values.rename(values.with_name("cilium_values.yaml"))
    drift().expect(2, "rename it to bootstrap/cilium-values.yaml")  # cluster.yaml names this chart
    wrong.rename(values)

    assert "hunter2" not in site.apply("--yes").expect(0, "No drift").text
    assert drift().expect(0, "No drift").findings == []
