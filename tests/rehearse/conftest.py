import shutil

import pytest

from support.workspace import Workspace


@pytest.fixture(scope="module")
def new_repo(_seed_repository, tmp_path_factory):
    """Makes repositories that outlive a test, so that many tests can share one rehearsal."""

    def make():
        base = tmp_path_factory.mktemp("rehearse")
        shutil.copytree(_seed_repository.base, base, dirs_exist_ok=True)
        workspace = Workspace(base, _seed_repository.recipient)
        workspace.configure(scopes={"Application.argoproj.io": "Namespaced"})
        return workspace

    return make


@pytest.fixture(scope="session")
def about():
    """The findings about the object of a name."""
    return lambda outcome, name: [
        each for each in outcome.findings if each.get("object", {}).get("name") == name
    ]
