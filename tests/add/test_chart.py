import json

import pytest

from support import charts
from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.writing import create

NOWHERE = "http://127.0.0.1:9"
VERSIONS = ("1.9.0", "1.10.0", "2.0.0-rc.1", "1.2.0")


def test_the_newest_stable_version_over_http_renders(repo, add, web, each_helm):
    for version in VERSIONS:
        web.add_chart("web", version, charts.archive("web", version=version))
    add("site", "--repo", f"{web.url}/", "--chart", "web", "--namespace", "www", offline=False).expect(
        0, "1.10.0"
    )
    assert repo.read("bootstrap/site-values.yaml") == charts.pin("web", "1.10.0", web.url)
    assert json.loads(repo.objects()["ConfigMap/www/site"]["data"]["values"]) == {}


def test_the_newest_stable_version_over_oci_renders(repo, add, web, each_helm):
    for version in (*VERSIONS, "1.11.0+b1"):
        web.add_oci_chart("web", version, charts.archive("web", version=version))
    add("web", "--repo", f"oci://{web.host}/charts/web", offline=False).expect(0)
    add("two", "--repo", f"oci://{web.host}/charts", "--chart", "web", offline=False).expect(0, "1.11.0_b1")
    assert repo.read("bootstrap/web-values.yaml") == (
        f"# renovate: datasource=docker depName={web.host}/charts/web\n# version: 1.11.0_b1\n"
    )
    assert "ConfigMap/web/web" in repo.objects()


def test_cluster_yaml_keeps_its_comments_order_line_ends_and_mode(repo, add):
    repo.chart("old")
    repo.vendor_chart("web")
    before = "\ufeff# Ours.\r\ncharts:\r\n    old:   {namespace: x}  # why\r\n\r\n# Last.\r\nname: 'test'\r\n"
    before += "endpoint: https://192.0.2.10:6443"
    file = repo.write("bootstrap/cluster.yaml", b"%s" % before.encode())
    file.chmod(0o600)
    add("web", "--repo", NOWHERE, "--version", "1.0.0").expect(0, "changed bootstrap/cluster.yaml")
    assert file.read_bytes().decode() == before.replace(
        "why\r\n", "why\r\n    web:\r\n      namespace: web\r\n"
    )
    assert file.stat().st_mode & 0o777 == 0o600


def test_offline_writes_a_pin_that_it_cannot_check_and_says_so(repo, add):
    add("web", "--repo", NOWHERE).expect(2, "give --version")
    add("web", "--repo", NOWHERE, "--version", "1.0.0").expect(0, "the pin is unchecked")


def test_a_failure_leaves_the_repository_as_it_was(repo, add, web, snapshot):
    web.add_chart("web", "1.0.0", charts.archive("web"))
    web.add_chart("beta", "1.0.0-rc.1", charts.archive("beta", version="1.0.0-rc.1"))
    repo.chart("old")
    repo.write("bootstrap/plain.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: plain}}\n")
    before = snapshot()
    for arguments, cause in (
        (["../web", "--repo", web.url], "cannot be the name of a release"),
        (["web", "--repo", web.url, "--namespace", "A"], "cannot be the name of a namespace"),
        (["web", "--repo", web.url, "--chart=--help"], "not a chart's name"),
        (["web", "--repo", web.url, "--version", "1.x"], "not an exact version"),
        (["web", "--repo", web.url, "--version", "9.9.9"], "cannot download web 9.9.9"),
        (["web", "--repo", "charts"], "is not an https://"),
        (["web", "--repo", f"http://me:pw@{web.host}"], "helm repo add"),
        (["web", "--repo", f"{web.url}\n# x"], "not a plain address"),
        (["beta", "--repo", web.url], "cannot find a stable version"),
        (["old", "--repo", web.url], "bootstrap/ already has old"),
        (["plain", "--repo", web.url, "--chart", "web"], "would both be the component"),
        (["web", "--repo", web.url, "--secret", "password"], "is empty"),
        (["web", "--repo", web.url, "--secret", "a", "--secret", "a.b"], "is nested below it"),
        (["cilum"], "did you mean 'cilium'"),
        (["grafana", "--secret", "a"], "neither a preset nor a chart"),
        (["kwatch", "--secret", "a"], "asks for its own secrets"),
        (["cilium", "--to", "deploy"], "belongs in bootstrap/"),
        (["cilium", "--version", "1.x"], "not an exact version"),
        (["cilium", "--namespace", "cni"], "depend on cilium being in the namespace kube-system"),
        (["gateway-api", "--version", "1.0.0"], "has no chart"),
        (["gateway-api", "--namespace", "a"], "has no namespace"),
    ):
        add(*arguments, offline=False).expect(2, cause)
        assert snapshot() == before, arguments


def test_a_write_that_fails_halfway_is_undone(repo, add, snapshot, monkeypatch):
    before, real = snapshot(), create.write_whole

    def full_disk(path, data, mode):
        if path.name == "secrets.sops.yaml":
            raise OSError(28, "No space left on device")
        real(path, data, mode)

    monkeypatch.setattr(create, "write_whole", full_disk)
    add("external-dns", "--yes", stdin="first\nsecond\n").expect(2, "No space left")
    assert snapshot() == before


def test_a_file_that_changed_meanwhile_is_not_overwritten(tmp_path):
    (tmp_path / "a").write_text("the user's")
    with pytest.raises(TalosmithError, match="changed while talosmith was running"):
        create.change_files(tmp_path, {"a": b"ours", "b": b"new"}, {"a": b"as it was read"})
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a", "the user's")]


def test_deploy_gets_an_application_and_each_namespace_once(repo, add):
    repo.vendor_chart("web")
    flags = ("--chart", "web", "--version", "1.0.0", "--to", "deploy", "--namespace", "www")
    add("one", "--repo", "oci://127.0.0.1:9/charts", *flags).expect(0, "has no argocd")
    add("two", "--repo", NOWHERE, *flags).expect(0)
    spec = yaml.load(repo.read("deploy/one/application.yaml"), "")["spec"]
    assert spec["destination"]["namespace"] == "www"
    assert spec["source"] == {
        "repoURL": "127.0.0.1:9/charts",
        "chart": "web",
        "targetRevision": "1.0.0",
        "helm": {"releaseName": "one", "valuesObject": {}},
    }
    assert [each.parent.name for each in repo.root.glob("deploy/*/namespace.yaml")] == ["one"]
    assert "charts" not in repo.read("bootstrap/cluster.yaml")


def test_a_folder_that_only_configures_a_chart_takes_that_chart(repo, add):
    repo.vendor_chart("web")
    issuer = "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: acme}}\n"
    flags = ("--repo", NOWHERE, "--chart", "web", "--version", "1.0.0")
    for name in ("plain", "listed", "moved", "first"):
        repo.write(f"deploy/{name}/issuer.yaml", issuer)
    repo.write("deploy/listed/kustomization.yaml", "resources:\n  - issuer.yaml\n")
    repo.write("deploy/moved/kustomization.yaml", "namespace: moved\nresources:\n  - issuer.yaml\n")
    add("first", *flags).expect(0)
    add("plain", *flags, "--to", "deploy").expect(0, "deploy/plain/application.yaml")
    add("plain", *flags, "--to", "deploy").expect(2, "deploy/ already has plain")
    add("moved", *flags, "--to", "deploy").expect(2, "would move the new Application")
    add("listed", *flags, "--to", "deploy").expect(0)
    resources = yaml.load(repo.read("deploy/listed/kustomization.yaml"), "")["resources"]
    assert resources == ["issuer.yaml", "namespace.yaml", "application.yaml"]
    assert repo.read("deploy/plain/issuer.yaml") == issuer
