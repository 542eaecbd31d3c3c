import pytest

from support.fleet import Fleet


@pytest.fixture
def fleet(repo):
    return Fleet(repo)
