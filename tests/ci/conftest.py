import pytest

from support.github import GitHub
from support.runner import Runner


@pytest.fixture
def github(web):
    return GitHub(web)


@pytest.fixture
def runner(repo, no_key, github):
    return Runner(repo, github.url)


@pytest.fixture
def push(repo, runner, github):
    """Call it to commit the working tree to a pull request, and to check out GitHub's merge commit.

    The base branch has one ConfigMap in bootstrap/settings.yaml.
    """
    repo.write(
        "bootstrap/settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: default}\ndata:\n  level: low\n",
    )
    base = repo.commit()

    def push(**fields):
        github.head = repo.commit()
        merge = repo.git("commit-tree", "HEAD^{tree}", "-p", base, "-p", github.head, "-m", "merge").strip()
        repo.git("reset", "--quiet", merge)
        runner.pull_request(github.head, **fields)

    return push
