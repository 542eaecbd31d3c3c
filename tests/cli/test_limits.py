"""An error about a size, a count or a time names its limit and the way out."""

import socket

import pytest

from support import charts
from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import TalosmithError
from talosmith.model.versions import Version
from talosmith.programs import git, helm, kubernetes, process, sops
from talosmith.programs.download import download
from talosmith.programs.sources import Sources

DEEP = "a: " + "[" * 101 + "]" * 101 + "\n"


def refusal(action):
    with pytest.raises(TalosmithError) as caught:
        action()
    assert caught.value.fix
    return str(caught.value)


def test_helms_limit_on_a_file(repo, each_helm):
    repo.chart("app", files={"big.txt": "x" * (6 << 20)})

    repo.render("--as=manifests").expect(
        2, "app-values.yaml", "app/big.txt is larger than helm's limit of 5 MiB", "pin another version"
    )


def test_helms_limit_on_a_chart(tmp_path, each_helm, large_chart):
    def template():
        helm.template(large_chart, release="a", namespace="a", values="", kubernetes=Version(1, 34, 0))

    assert "larger than helm's limit of 100 MiB" in refusal(template)


@pytest.fixture(scope="module")
def large_chart(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "app.tgz"
    path.write_bytes(charts.archive("app", files={f"{n}.txt": "x" * 5_000_000 for n in range(21)}))
    return path


def test_yaml_that_nests_too_deep_in_a_download_is_not_called_damaged(repo):
    repo.vendor_chart("app", files={"Chart.yaml": DEEP})
    repo.vendor_manifest(url := "http://127.0.0.1:9/a.yaml", DEEP)
    sources = Sources(offline=True)

    for text in (
        refusal(lambda: sources.chart(ChartRef("http://127.0.0.1:9", "app", "1.0.0"))),
        refusal(lambda: sources.manifest(ExternalManifest("a", url))),
    ):
        assert "is nested deeper than the limit of 100 levels" in text


def test_json_that_nests_too_deep_is_not_blamed_on_the_server(web):
    web.routes["/version"] = b"[" * 1_000_000

    with kubernetes.Api(web.url) as api:
        assert "nested deeper than Python's limit" in refusal(api.version)


def test_the_variable_that_a_time_out_names_also_raises_the_limit(monkeypatch):
    monkeypatch.setattr(kubernetes, "_USUAL_SECONDS", 0.01)
    monkeypatch.setenv("TALOSMITH_TIMEOUT", "0.05")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with kubernetes.Api(url) as api:
            texts = refusal(lambda: api.get("/version")), refusal(lambda: download(url, "it"))

    for text in texts:
        assert "time limit of 0.05 s" in text
        assert "set TALOSMITH_TIMEOUT" in text


def test_a_git_that_runs_out_of_time_does_not_pass_for_one_that_lists_no_files(repo, monkeypatch):
    repo.commit()
    repo.git("config", "core.fsmonitor", "sleep 600 #")
    monkeypatch.setenv(process.TIMEOUT_VARIABLE, "0.1")

    assert "git did not finish within the time limit of 0.1 s" in refusal(lambda: git.files(repo.root))


def test_check_does_not_take_a_slow_sops_for_a_missing_age_key(repo, monkeypatch):
    def slow(text, file):
        raise process.ResourceError("sops did not finish within 120 s")

    monkeypatch.setattr(sops, "decrypt", slow)

    repo.run("check").expect(2, "talos-secrets.sops.yaml: sops did not finish", "could not be checked")
