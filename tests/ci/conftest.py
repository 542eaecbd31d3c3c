import os

import pytest

from support.apps import save, thing
from support.github import GitHub
from support.runner import Runner


@pytest.fixture
def github(web, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # the mock has no TLS, and loading every CA is slow
    return GitHub(web)


@pytest.fixture
def runner(repo, no_key, github):
    return Runner(repo, github.url)


@pytest.fixture
def push(repo, runner, github):
    """Call it to commit the working tree to a pull request, and to check out GitHub's merge commit.

    The base branch has one ConfigMap in bootstrap/settings.yaml.
    """
    save(repo, "bootstrap/settings.yaml", thing("ConfigMap", "settings", "default", data={"level": "low"}))
    base = repo.commit()

    def push(**fields):
        github.head = repo.commit()
        merge = repo.git("commit-tree", "HEAD^{tree}", "-p", base, "-p", github.head, "-m", "merge").strip()
        repo.git("reset", "--quiet", merge)
        runner.pull_request(github.head, **fields)

    return push
