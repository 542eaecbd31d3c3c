import io

import pytest


@pytest.fixture
def add(repo, monkeypatch):
    """`talosmith add`, offline unless told otherwise, with `stdin` piped in."""

    def run(*arguments, stdin="", offline=True):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return repo.run("add", *arguments, offline=offline)

    return run


@pytest.fixture
def snapshot(repo):
    return lambda: {path: path.is_file() and path.read_bytes() for path in repo.root.rglob("*")}
