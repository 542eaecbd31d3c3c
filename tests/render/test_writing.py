"""The output folder: private, whole, and never at the cost of someone else's file."""

import resource
import signal
import stat
import subprocess
import sys

import pytest

from support.commands import spawn

KILLED_WHILE_WRITING = """\
import os, sys
from talosmith.cli import main
real, calls = os.fsync, []
def fsync(descriptor):
    calls.append(real(descriptor))
    if len(calls) == 2:
        os.kill(os.getpid(), 9)
os.fsync = fsync
main(sys.argv[1:])
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.yaml") if path.name[0] != "."}


@pytest.fixture
def rendered(repo):
    """Two files are written, and both sources have changed since."""
    for name in "ab":
        repo.chart(name)
    repo.render("--as=manifests").expect(0)
    for name in "ab":
        repo.chart(name, values=f"long: {name * (10 if name == 'a' else 9000)}\n")
    return contents(repo.out)


def test_files_are_private_and_git_ignores_them(repo):
    repo.chart("app")
    repo.commit()
    out = repo.root / "bootstrap" / "out"

    outcome = repo.run("render", out).expect(0)

    assert outcome.out.splitlines()[1].split()[:3] == ["app", "1.0.0", "2"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in out.iterdir()} == {0o600}
    assert repo.git("status", "--porcelain") == ""


def test_only_its_own_stale_files_are_removed(repo):
    repo.configure(nodes=[{"name": name} for name in ("one", "two", "three")])
    repo.render().expect(0)
    (repo.out / "mine.yaml").write_text("mine")
    (repo.out / "three.yaml").write_text("edited")
    repo.render("--node=one").expect(0)
    assert "two.yaml" in contents(repo.out)

    repo.configure(nodes=[{"name": "one"}])
    repo.render().expect(0)

    assert sorted(contents(repo.out)) == ["mine.yaml", "one.yaml", "three.yaml"]


@pytest.mark.parametrize("name", ["b.yaml", ".gitignore"])
def test_a_file_that_it_did_not_write_is_never_overwritten(repo, name):
    for each in "ab":
        repo.chart(each)
    repo.out.mkdir()
    (repo.out / name).write_text("mine")

    repo.render("--as=manifests").expect(2, name)

    assert {path.name: path.read_text() for path in repo.out.iterdir()} == {name: "mine"}


def test_in_a_shared_folder_only_its_own_files_are_hidden_from_git(repo):
    repo.write("docs/notes.md", "text")
    repo.git("init", "-q")

    repo.run("render", repo.root / "docs").expect(0)

    assert repo.git("status", "--porcelain", "-uall", "docs") == "?? docs/notes.md\n"


@pytest.mark.parametrize(
    ("place", "cause"), [("bootstrap", "holds source files"), (".sops.yaml", "not a folder")]
)
def test_output_does_not_go_among_the_sources(repo, place, cause):
    repo.run("render", repo.root / place, "--as=patch").expect(2, cause)


def test_a_full_disk_leaves_the_earlier_output_whole(repo, rendered):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    spawn("-C", repo.root, "render", repo.out, "--as=manifests", preexec_fn=limit).expect(2, "cannot write")

    assert contents(repo.out) == rendered
    assert not list(repo.out.glob(".*.partial"))
    repo.render("--as=manifests").expect(0)


def test_a_kill_in_mid_write_leaves_the_earlier_output_whole(repo, rendered):
    command = [
        sys.executable,
        "-c",
        KILLED_WHILE_WRITING,
        "-C",
        repo.root,
        "render",
        repo.out,
        "--as=manifests",
    ]

    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL

    assert contents(repo.out) == rendered
    assert {stat.S_IMODE(path.stat().st_mode) for path in repo.out.glob(".*.partial")} == {0o600}
    repo.render("--as=manifests").expect(0)
    assert not set(contents(repo.out).values()) & set(rendered.values())
    assert not list(repo.out.glob(".*.partial"))
