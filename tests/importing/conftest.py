import pytest

from support.talhelper import Talhelper


@pytest.fixture
def old(repo):
    return Talhelper(repo)
