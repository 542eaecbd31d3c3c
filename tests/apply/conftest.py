import contextlib
import os
import shlex
import shutil

import pytest

from support.cluster import running_cluster
from support.commands import program
from support.site import MARK, Site
from talosmith.live.credentials import Authorities
from talosmith.model.findings import Report

_LEFT_BY_A_TEST = (
    MARK,
    "/api/v1/namespaces/kube-system/configmaps/talosmith-rendered",
    "/api/v1/namespaces/kube-system/configmaps/talos-bootstrap-manifests-inventory",
    "/api/v1/namespaces/kube-system/pods?gracePeriodSeconds=0",
    "/api/v1/namespaces/default/configmaps",
    "/api/v1/namespaces/default/secrets",
    "/apis/batch/v1/namespaces/default/jobs?propagationPolicy=Background",
    "/apis/apps/v1/namespaces/default/daemonsets",
    "/apis/argoproj.io/v1alpha1/namespaces/default/applications",
    "/api/v1/nodes",
)


@pytest.fixture(scope="session")
def authorities(_seed_repository):
    key = {"SOPS_AGE_KEY_FILE": str(_seed_repository.key_file)}
    bundle = _seed_repository.root / "bootstrap" / "talos-secrets.sops.yaml"
    return Authorities.from_bundle(program("sops", "decrypt", bundle, env=os.environ | key))


@pytest.fixture(scope="session")
def bundled_cluster(authorities):
    """An API server whose CA is the one in the `repo` fixture's bundle."""
    lean = ["--watch-cache=false", "--enable-priority-and-fairness=false"]
    with running_cluster(lean, authority=authorities.kubernetes) as cluster:
        yield cluster


@pytest.fixture
def checked_site(repo, bundled_cluster, authorities):
    with contextlib.ExitStack() as stack:
        yield Site(repo, bundled_cluster, authorities, stack)
    for path in _LEFT_BY_A_TEST:
        bundled_cluster.api.request("DELETE", path)


@pytest.fixture
def site(checked_site, monkeypatch):
    """Without the opening `check`, which makes every config once more. A spawned `apply` still runs it."""
    monkeypatch.setattr("talosmith.commands.apply.run.check", lambda *_, **__: Report(title="", summary=""))
    return checked_site


@pytest.fixture
def newer_talosctl(tmp_path, monkeypatch):
    """The real talosctl, but for its version and `upgrade-k8s`, which fails once with each given text."""

    def install(*failures, version="v1.13.0"):
        folder = tmp_path / "newer"
        folder.mkdir()
        log = folder / "syncs"
        cases = "".join(
            f"{n}) echo {shlex.quote(text)} >&2; exit 1;;\n" for n, text in enumerate(failures, 1)
        )
        (folder / "talosctl").write_text(
            f'#!/bin/sh\ncase "$*" in\n"version --client") echo {version};;\n'
            f'upgrade-k8s*) echo "$*" >>{log}; case $(grep -c . {log}) in\n{cases}esac;;\n'
            f'*) exec {shutil.which("talosctl")} "$@";;\nesac\n'
        )
        (folder / "talosctl").chmod(0o755)
        log.touch()
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        return lambda: log.read_text().splitlines()

    return install
