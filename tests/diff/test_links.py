"""The base, and the files of the working tree, through links and submodules."""

import shutil

import pytest

from support.commands import program
from talosmith.programs import git

THING = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}, data: {a: old}}\n"
SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: default}, stringData: {a: b}}\n"
FOLDERS = ["bootstrap", "deploy"]


@pytest.fixture
def repo(repo):
    repo.write("bootstrap/thing.yaml", THING)
    repo.write("deploy/app/thing.yaml", THING)
    repo.git("init", "-q", "-b", "main")
    return repo


def commit_in(repo, folder):
    repo.git("-C", folder, "add", "-A")
    repo.git("-C", folder, "commit", "-q", "-m", "change")


def link(repo, path, place, target=None):
    """Move a file or folder to `place`, and leave a link."""
    (repo.root / place).parent.mkdir(parents=True, exist_ok=True)
    (repo.root / path).rename(repo.root / place)
    (repo.root / path).symlink_to(target or "../" * path.count("/") + place)


def submodule(repo, path, parent="."):
    folder = f"{parent}/{path}"
    repo.git("-C", folder, "init", "-q", "-b", "main")
    commit_in(repo, folder)
    repo.git("-C", parent, "submodule", "add", "-q", "https://example.com/part.git", path)
    repo.git("-C", parent, "submodule", "absorbgitdirs")


def folders(repo):
    link(repo, "bootstrap", "real/first")
    link(repo, "deploy", "real/second")


def below(repo):
    link(repo, "bootstrap/thing.yaml", "real/thing.yaml")
    link(repo, "deploy/app", "real/app")


def chained(repo):
    below(repo)
    link(repo, "real", "other")
    link(repo, "bootstrap", "absolute", repo.root / "absolute")
    link(repo, "deploy", "again", f"../{repo.root.name}/again")


def in_a_subfolder(repo):
    (repo.root / "clusters/prod").mkdir(parents=True)
    for name in FOLDERS:
        (repo.root / "clusters/prod" / name).symlink_to(f"../../{name}")
    (repo.root / "current").symlink_to("clusters/prod")
    repo.root /= "current"


def submodules(repo):
    for name in FOLDERS:
        submodule(repo, name)


def nested_behind_a_link(repo):
    link(repo, "bootstrap", "outer/inner/bootstrap")
    link(repo, "deploy/app", "outer/inner/app")
    repo.git("-C", "outer", "init", "-q", "-b", "main")
    submodule(repo, "inner", "outer")
    submodule(repo, "outer")


def diff(repo, *flags):
    return repo.run("diff", "--format", "json", *flags)


@pytest.mark.parametrize(
    "arrange", [folders, below, chained, in_a_subfolder, submodules, nested_behind_a_link]
)
def test_a_clean_tree_is_no_difference_and_a_change_is_seen(repo, arrange):
    top = repo.root
    arrange(repo)
    commit_in(repo, top)

    assert diff(repo).expect(0).findings == []
    assert {"bootstrap/thing.yaml", "deploy/app/thing.yaml"} <= set(git.files(repo.root))

    repo.edit("bootstrap/thing.yaml", "old", "new")
    repo.edit("deploy/app/thing.yaml", "old", "new")
    repo.write("deploy/app/more.yaml", THING)
    outcome = diff(repo).expect(1, "data.a")

    assert [finding["message"] for finding in outcome.of("deploy-changed")] == [
        "deploy/app/more.yaml: added",
        "deploy/app/thing.yaml: changed",
    ]
    with git.checkout(repo.root, git.resolve(repo.root, "HEAD")) as base:
        assert git.walk(base, "deploy") == ["deploy/app/thing.yaml"]
        assert (base / "bootstrap/thing.yaml").read_text() == THING


def test_a_submodule_is_read_at_the_commit_that_the_base_records_even_once_removed(repo):
    submodule(repo, "deploy/app")
    first = repo.commit()
    repo.edit("deploy/app/thing.yaml", "old", "new")
    commit_in(repo, "deploy/app")
    repo.commit()

    assert "deploy/app/thing.yaml: changed" in diff(repo, "--base", first).out

    repo.git("rm", "-q", "deploy/app")

    assert "deploy/app/thing.yaml: removed" in diff(repo, "--base", first).out


def test_a_submodule_that_is_not_initialised_is_an_error_once_it_differs(repo):
    repo.git("add", "bootstrap")
    repo.git("commit", "-q", "-m", "without it")
    submodule(repo, "deploy/app")
    repo.commit()
    repo.edit("deploy/app/thing.yaml", "old", "new")
    commit_in(repo, "deploy/app")
    repo.commit()
    repo.git("submodule", "deinit", "-q", "deploy/app")

    assert diff(repo).expect(0).findings == []
    for base in ("HEAD~1", "HEAD~2"):
        repo.run("diff", "--base", base).expect(2, "submodule deploy/app", "git submodule update --init")


def test_a_submodules_commit_that_was_not_fetched_is_an_error(repo):
    submodule(repo, "bootstrap")
    repo.git("update-index", "--cacheinfo", f"160000,{'1' * 40},bootstrap")
    repo.git("commit", "-q", "-m", "change")

    repo.run("diff").expect(2, "bootstrap is a submodule at the commit 111111111111", "git fetch")


def test_a_hooks_variables_do_not_hide_a_submodule(repo, monkeypatch):
    submodules(repo)
    repo.commit()
    monkeypatch.setenv("GIT_DIR", str(repo.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")

    assert [path for path in git.files(repo.root) if "deploy" in path] == ["deploy/app/thing.yaml"]
    diff(repo).expect(0)


@pytest.mark.parametrize("place", ["../outside", "ignored"])
@pytest.mark.parametrize("path", ["bootstrap", "bootstrap/thing.yaml"])
def test_a_link_to_what_git_does_not_hold_has_no_base(repo, path, place):
    repo.write(".gitignore", "ignored\n")
    link(repo, path, place)
    commit = repo.commit()

    repo.run("diff").expect(2, f"{path} leads to", "which is not in git")
    with git.checkout(repo.root, commit) as base:
        assert (base / "bootstrap/thing.yaml").samefile(repo.root / "bootstrap/thing.yaml")


def test_loops_and_dead_links_end(repo):
    links = {"self": "self", "a": "b/c", "b": "a", "up": "..", "top": "../..", "dead": "nowhere"}
    for name, target in links.items():
        (repo.root / "deploy/app" / name).symlink_to(target)
    repo.commit()

    assert diff(repo).expect(0).findings == []
    assert git.walk(repo.root, "deploy") == sorted(f"deploy/app/{name}" for name in [*links, "thing.yaml"])


def test_no_filter_runs(repo):
    repo.write("deploy/.gitattributes", "* filter=mark\n")
    submodule(repo, "deploy")
    repo.write(".gitattributes", "* filter=mark\n")
    commit = repo.commit()
    program("git", "config", "--global", "filter.mark.smudge", "echo filtered")

    with git.checkout(repo.root, commit, FOLDERS) as base:
        texts = [(base / folder / "thing.yaml").read_text() for folder in ("bootstrap", "deploy/app")]

    assert texts == [THING, THING]


@pytest.mark.parametrize("where", ["in git", "in a submodule", "outside", "without git"])
def test_check_reads_a_file_behind_a_link_and_reports_it_once(repo, where):
    repo.write("deploy/app/secret.yaml", SECRET)
    repo.write("deploy/app/key.txt", repo.key_file.read_text())
    link(repo, "deploy/app", "../outside" if where == "outside" else "real/app")
    if where == "in a submodule":
        submodule(repo, "real")
    if where == "without git":
        shutil.rmtree(repo.root / ".git")

    outcome = repo.run("check", "--format", "json")

    assert sorted(finding["file"] for finding in outcome.of("plaintext-secret")) == [
        "deploy/app/key.txt",
        "deploy/app/secret.yaml",
    ]
