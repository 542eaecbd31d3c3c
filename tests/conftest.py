import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from support.cluster import running_cluster
from support.mirrors import Releases
from support.servers import WebServer
from support.workspace import Workspace
from talosmith.programs import catalog, platforms, process

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

PROJECT = Path(__file__).parent.parent
CHARTS_VARIABLE = "TALOSMITH_TEST_CHARTS"
_CHARTS = os.environ.get(CHARTS_VARIABLE) and Path(os.environ[CHARTS_VARIABLE]).absolute()

_OFFLINE = {
    ("version", "--client"),
    ("gen", "config"),
    ("gen", "secrets"),
    ("validate", "--mode=metal"),
    ("machineconfig", "patch"),
}

# Before any test moves the cache: what `make test` installed, then the package that holds kube-apiserver.
_FOLDERS = [catalog.installed_folder(), (catalog.installed_folder() / "kube-apiserver").resolve().parent]
os.environ["PATH"] = os.pathsep.join(
    [*map(str, _FOLDERS), str(PROJECT / ".tools" / "bin"), os.environ["PATH"]]
)


def pytest_collection_modifyitems(items):
    """A shared API server uses processor time even when idle, so the files that start one come last."""
    ranks = {}
    for item in items:
        rank = 2 if "cluster" in item.fixturenames else 1 if "bundled_cluster" in item.fixturenames else 0
        ranks[item.path] = max(rank, ranks.get(item.path, 0))
    items.sort(key=lambda item: ranks[item.path])


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_developer(tmp_path_factory):
    """No key, kubeconfig or cache of the developer's is seen, and nothing leaves this machine."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("SOPS_", "HELM_", "TALOS", "KUBE", "GITHUB_", "ACTIONS_", "XDG_", "GIT_")):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("TALOSMITH_PROGRESS", "off")  # or stderr would depend on the speed of the machine
        for name in ("CI", "NO_COLOR", "FORCE_COLOR", "COLUMNS"):
            patch.delenv(name, raising=False)
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            patch.setenv(name, "http://127.0.0.1:9")
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, "127.0.0.1,localhost")
        yield


@pytest.fixture(scope="session", autouse=True)
def _each_config_made_once():
    """Most tests give the real talosctl the same input, and one answer will do for them all.

    No call to a node is spared, and none to a script that a test has put in its place.
    """
    run, real, answers = process.run, catalog.find("talosctl"), {}

    def remembering(program, arguments, **options):
        if program != "talosctl" or tuple(arguments[:2]) not in _OFFLINE or catalog.find(program) != real:
            return run(program, arguments, **options)
        if callable(options.get("stdin")):
            options["stdin"] = options["stdin"]()
        key = (*arguments, options.get("stdin"))
        if key not in answers:
            answers[key] = run(program, arguments, **options)
        return answers[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "run", remembering)
        yield


@pytest.fixture(autouse=True)
def _no_fork_of_a_large_process(request, monkeypatch):
    """sh forks, which in a process as large as pytest's costs ten times what git then does.

    It still runs in the tests of tests/programs, and in each talosmith that a test spawns.
    """
    if request.path.parent.name != "programs":
        monkeypatch.setattr(
            process, "_ShProcess", lambda command, options: subprocess.Popen(command, **options)
        )


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def _seed_repository(tmp_path_factory):
    return Workspace.create(tmp_path_factory.mktemp("seed"))


@pytest.fixture
def repo(_seed_repository, tmp_path, monkeypatch):
    """A small valid repository with no components. Its key is at hand, and its vendor folder is in use."""
    shutil.copytree(_seed_repository.base, tmp_path, dirs_exist_ok=True)
    workspace = Workspace(tmp_path, _seed_repository.recipient)
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(workspace.key_file))
    monkeypatch.setenv("TALOSMITH_VENDOR", str(workspace.vendor))
    return workspace


@pytest.fixture
def no_key(repo, monkeypatch):
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")


@pytest.fixture
def tasks(monkeypatch):
    """The work that commands in this process have reported as progress, in the order in which it ended."""
    ended = []
    view = mock.Mock(interval=60, ended=lambda task, failed: ended.append(task))
    monkeypatch.setattr("talosmith.cli.display._choose_view", lambda: view)
    return ended


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@pytest.fixture
def release_mirror(web, monkeypatch):
    """`tools install` gets small scripts from loopback. The real programs still come first on PATH."""
    releases = Releases(web, platforms.current().os, platforms.current().arch)
    releases.add_all()
    monkeypatch.setenv("TALOSMITH_RELEASE_MIRROR", releases.url)


@pytest.fixture(scope="session")
def cluster():
    """A real API server with kube-controller-manager, shared by tests: use names of your own."""
    with running_cluster(controllers=True) as running:
        yield running


@pytest.fixture(scope="session")
def public_charts():
    """A vendor folder with third-party charts, which are not ours to ship."""
    if not _CHARTS:
        pytest.skip(f"{CHARTS_VARIABLE} names no folder of third-party charts")
    return _CHARTS


@pytest.fixture
def only_programs(tmp_path, monkeypatch):
    """Call it with names to leave only those programs on PATH."""

    def keep(*names):
        folder = tmp_path / "only-programs"
        folder.mkdir()
        for name in names:
            (folder / name).symlink_to(catalog.require(name))
        monkeypatch.setenv("PATH", str(folder))
        return folder

    return keep


@pytest.fixture(params=[4, 3], ids=["helm4", "helm3"])
def each_helm(request, monkeypatch):
    if request.param == 3:
        monkeypatch.setenv("PATH", f"{PROJECT / '.tools' / 'helm3'}{os.pathsep}{os.environ['PATH']}")
    version = subprocess.run(
        ["helm", "version", "--short"], capture_output=True, text=True, check=True
    ).stdout
    assert version.startswith(f"v{request.param}."), "run `make programs`"
