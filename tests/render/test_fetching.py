"""Charts and manifests from a repository, a registry, the cache and the vendor folder."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import charts
from support.commands import program, spawn

CHART = charts.archive("app")


def oci_pin(web, version):
    return f"# renovate: datasource=docker depName={web.host}/charts/app\n# version: {version}\n"


def render(repo):
    return repo.render("--as=manifests", offline=False)


@pytest.fixture
def served(repo, web):
    web.add_chart("app", "1.0.0", CHART)
    repo.write("bootstrap/app-values.yaml", charts.pin("app", url=web.url))


@pytest.mark.parametrize(("published", "pinned"), [("1.0.0", "v1.0.0"), ("v1.0.0+b1", "1.0.0+b1")])
@pytest.mark.parametrize("oci", [False, True], ids=["http", "oci"])
def test_a_chart_is_pulled_once_with_or_without_its_v(repo, web, each_helm, oci, published, pinned):
    (web.add_oci_chart if oci else web.add_chart)("app", published, charts.archive("app", version=published))
    repo.write(
        "bootstrap/app-values.yaml", oci_pin(web, pinned) if oci else charts.pin("app", pinned, web.url)
    )
    repo.render().expect(2, "app-values.yaml:2", "--offline")

    pulled = repo.objects(offline=False)

    web.requests.clear()
    assert "ConfigMap/app/app" in pulled
    assert (repo.objects(), web.requests) == (pulled, [])


def test_the_users_credentials_are_used_and_their_repository_list_is_left_alone(repo, web, served, each_helm):
    web.login = "user:marker-password"
    render(repo).expect(2, "401", "helm repo add")
    program("helm", "repo", "add", "private", web.url, "--username=user", "--password=marker-password")
    own = [path for path in Path.home().rglob("*") if path.is_file() and "helm" in path.parts]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in own]

    render(repo).expect(0)

    assert own
    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in own] == before


def test_a_registry_login_is_used(repo, web):
    web.add_oci_chart("app", "1.0.0", CHART)
    web.login = "user:password"
    repo.write("bootstrap/app-values.yaml", oci_pin(web, "1.0.0"))
    render(repo).expect(2, "cannot download")

    program("helm", "registry", "login", web.host, "--plain-http", "--username=user", "--password=password")

    render(repo).expect(0)


def test_one_name_in_two_repositories_is_two_charts(repo, web, served):
    web.routes |= {f"/fork{path}": data for path, data in web.routes.items()}
    web.routes["/fork/app-1.0.0.tgz"] = charts.archive("app", defaults="forked: true")
    repo.write("bootstrap/fork-values.yaml", charts.pin("app", url=f"{web.url}/fork"))

    objects = repo.objects(offline=False)

    assert [
        "forked" in objects[f"ConfigMap/{each}/{each}"]["data"]["values"] for each in ("app", "fork")
    ] == [False, True]


@pytest.mark.parametrize("fault", ["404", "500", "silence", "cut short", "half a chart", "another version"])
def test_after_a_failed_download_the_output_is_whole_and_the_next_run_works(
    repo, web, served, fault, monkeypatch
):
    render(repo).expect(0)
    before = (repo.out / "app.yaml").read_bytes()
    web.add_chart("app", "2.0.0", newer := charts.archive("app", version="2.0.0", defaults="a: 1"))
    repo.edit("bootstrap/app-values.yaml", "1.0.0\n", "2.0.0\n")
    web.routes["/app-2.0.0.tgz"] = {
        "silence": lambda _: web.closing.wait() and None,
        "cut short": (newer[:100], {"Content-Length": len(newer)}),
        "half a chart": newer[:-20],
        "another version": CHART,
    }.get(fault) or int(fault)
    with monkeypatch.context() as patch:
        patch.setenv("TALOSMITH_TIMEOUT", "2" if fault == "silence" else "")
        render(repo).expect(2, "app-values.yaml:2", "app 2.0.0")
    assert (repo.out / "app.yaml").read_bytes() == before

    web.routes["/app-2.0.0.tgz"] = newer
    render(repo).expect(0, "2.0.0")


def test_a_damaged_cache_entry_is_fetched_again(repo, served):
    render(repo).expect(0)
    (cached,) = Path.home().rglob("app-1.0.0.tgz")
    cached.write_bytes(CHART[:50])

    render(repo).expect(0)

    assert cached.read_bytes() == CHART


def test_a_cache_that_cannot_be_written_only_costs_time(repo, served, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)  # unlike a folder's mode, this also stops root

    assert "ConfigMap/app/app" in repo.objects(offline=False)


def test_runs_at_once_share_the_cache_and_the_output(repo, served):
    with ThreadPoolExecutor() as pool:
        runs = list(
            pool.map(lambda _: spawn("-C", repo.root, "render", repo.out, "--as=manifests"), range(3))
        )

    assert [each.code for each in runs] == [0, 0, 0]
    assert sorted(path.name for path in repo.out.iterdir()) == [".gitignore", ".talosmith", "app.yaml"]


def test_a_vendor_folder_holds_all_that_is_needed(repo, web, served, monkeypatch):
    web.routes["/1.0.0/crds.yaml"] = b"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
    repo.configure(externalManifests={"crds": web.url + "/{{ charts['app'].appVersion }}/crds.yaml"})
    web.routes["/cni.yaml"] = web.routes["/1.0.0/crds.yaml"]
    repo.talos(f"cluster: {{network: {{cni: {{name: custom, urls: ['{web.url}/cni.yaml']}}}}}}")
    copies = repo.base / "my copies"

    repo.run("vendor", copies, offline=False).expect(0, "3 files")

    monkeypatch.setenv("XDG_CACHE_HOME", str(repo.base / "empty"))
    assert (copies / "app-1.0.0.tgz").read_bytes() == CHART
    repo.render("--vendor", copies).expect(0)
    repo.run("vendor", repo.base / "again", "--vendor", copies).expect(0, "3 files")
    repo.run("vendor", repo.key_file, "--vendor", copies).expect(2, "it is a file")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (500, "answered 500"),
        (b"<html>Log in</html>", "not Kubernetes YAML"),
        ((b"a:", {"Content-Length": 9}), "cut short"),
    ],
)
def test_vendor_copies_what_it_can_and_names_the_rest(repo, web, served, answer, cause):
    web.routes["/crds.yaml"] = answer
    repo.configure(externalManifests={"crds": f"{web.url}/crds.yaml"})

    repo.run("vendor", repo.base / "copies", offline=False).expect(2, "1 file in", cause)

    assert not list(Path.home().rglob("*crds.yaml"))
