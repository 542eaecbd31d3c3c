"""git, for reading a repository and its history. A user's working tree and index are never touched."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from talosmith.model.errors import ProgramError
from talosmith.programs import process
from talosmith.programs.git_commit import Commit, checked, run_git
from talosmith.programs.watcher import temporary_folder


def resolve(root: Path, revision: str) -> str:
    """The commit that `revision` names."""
    shallow = run_git(root, "rev-parse", "--is-shallow-repository")
    if shallow.code:
        raise ProgramError(
            f"git cannot read {root}: {shallow.complaint}",
            fix="run `git init` and make a commit, so that there is a revision to compare with",
        )
    result = run_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if result.code == 0:
        return result.stdout.strip()
    fetch = f"`git fetch origin {revision.removeprefix('origin/')}`"
    if shallow.stdout.strip() == "true":
        raise ProgramError(
            f"this clone is shallow and lacks the revision {revision!r}",
            fix=f"run `git fetch --unshallow` or {fetch}; in GitHub Actions, check out with `fetch-depth: 0`",
        )
    if revision == "HEAD" or not run_git(root, "rev-list", "--all", "--max-count=1").output:
        fix = "make a first commit, so that there is a revision to compare with"
    else:
        fix = f"check its spelling, or run {fetch}"
    raise ProgramError(f"git does not know the revision {revision!r}", fix=fix)


def parents(root: Path, commit: str) -> list[str]:
    """As the commit names them, which a shallow clone would hide."""
    header = checked(run_git(root, "cat-file", "commit", commit)).output.partition(b"\n\n")[0]
    return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]


@contextlib.contextmanager
def checkout(root: Path, commit: str, folders: Sequence[str] = (".",)) -> Iterator[Path]:
    """A temporary copy of some folders of `root` as they were at a commit; those it lacked are left out.

    `.` is the whole git repository, also what lies above `root`. The copy has the clone's remotes.
    Submodules come along, and so does whatever the links lead to. A link to something that git does
    not hold is an error in a folder that was named; under `.` it leads where the working tree's does.
    """
    asked = ("--show-toplevel", "--absolute-git-dir", "--git-path", "config")
    top, git_dir, config = os.fsdecode(checked(run_git(root, "rev-parse", *asked)).output).splitlines()
    source = Commit(top, git_dir, commit)
    start = source.follow(str(root.resolve()))
    if not source.contains(start):
        raise ProgramError(
            f"at {commit[:12]}, {root} is a link that leads out of the git repository",
            fix="choose a later base",
        )
    for folder in folders:
        source.take(top if folder == "." else f"{start}/{folder}", strict=folder != ".")
        if folder != ".":
            source.refuse_unseen_submodules(os.path.realpath(root / folder))
    with temporary_folder() as temporary:
        source.write(Path(temporary))
        _borrow_settings(Path(temporary, ".git"), root.resolve() / config)
        copy = Path(temporary, os.path.relpath(start, top))
        copy.mkdir(parents=True, exist_ok=True)
        yield copy


def touched(root: Path, commit: str) -> list[str]:
    """The files, links and submodules of the git repository that may differ from a commit, from `root`.

    `git diff` would be exact, but it writes the index.
    """
    top = os.fsdecode(checked(run_git(root, "rev-parse", "--show-toplevel")).output).removesuffix("\n")
    known = run_git(top, "diff-index", "-z", "--name-only", "--ignore-submodules=none", commit, "--")
    new = run_git(top, "ls-files", "-z", "--others", "--exclude-standard")
    names = os.fsdecode(checked(known).output + checked(new).output).split("\0")
    start = root.resolve()
    return [os.path.relpath(f"{top}/{name}", start) for name in names if name and not name.endswith("/")]


def files_at(root: Path, commit: str) -> list[str]:
    """The paths below `root` that a commit holds."""
    listing = checked(run_git(root, "ls-tree", "-r", "-z", "--name-only", commit)).output
    return sorted(set(os.fsdecode(listing).split("\0")) - {""})


def real_files(root: Path, paths: Iterable[str]) -> set[str]:
    """The files at or below some paths of `root`, each by the path from `root` that takes no link."""
    start = root.resolve()
    places = (os.path.realpath(root / name) for name in _through_links(root, set(paths), _on_disk))
    return {os.path.relpath(place, start) for place in filter(os.path.isfile, places)}


def origin(root: Path) -> str | None:
    """The address of the remote `origin`, if `root` is the top of a clone that has one."""
    if not (root / ".git").exists():
        return None
    return run_git(root, "config", "--get", "remote.origin.url").stdout.strip() or None


def remotes(root: Path) -> list[str]:
    """Their addresses; none without git."""
    with _if_git_runs():
        listing = run_git(root, "config", "--get-regexp", r"^remote\..*\.url$").stdout
        return [line.partition(" ")[2] for line in listing.splitlines()]
    return []


def files(root: Path) -> list[str]:
    """The paths below `root` that are in git or not ignored by it; none without git.

    Submodules and links to folders are entered. One in which git lists nothing is itself a path.
    """
    return sorted(_through_links(root, _listed(root), _listed))


@functools.cache
def ignores(root: Path, path: str) -> bool:
    """False without git, and in a copy from `checkout`: the commit held all that is there."""
    with _if_git_runs():
        matches = run_git(root, "check-ignore", "--quiet", "--", path).code == 0
        return matches and run_git(root, "config", "--get", "talosmith.copy").code != 0
    return False


def walk(root: Path, folder: str) -> list[str]:
    """As `files`, for all that lies in one folder of `root`, in git or not."""
    return sorted(set(_through_links(root, {folder}, _on_disk)) - {folder})


def commit_all(root: Path, message: str) -> None:
    """Make a temporary folder a repository with one commit, whatever the user's settings and hooks."""
    env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    author = ("-c", "user.name=talosmith", "-c", "user.email=talosmith@example.com")
    for arguments in (("init",), ("add", "--all"), (*author, "commit", f"--message={message}")):
        checked(process.run_public("git", arguments, cwd=root, env=env))


@contextlib.contextmanager
def _if_git_runs() -> Iterator[None]:
    """A missing git is no error. One that lacked time or memory is, or it would pass for "no files"."""
    try:
        yield
    except process.ResourceError:
        raise
    except ProgramError:
        pass


def _borrow_settings(git_dir: Path, config: Path) -> None:
    """An empty repository that includes another's settings. A copy of them might hold a token."""
    for name in ("objects", "refs"):
        (git_dir / name).mkdir(parents=True)
    (git_dir / "HEAD").write_text("ref: refs/heads/base\n")
    (git_dir / "config").write_text(
        f"[include]\npath = {json.dumps(str(config), ensure_ascii=False)}\n[talosmith]\ncopy = true\n",
        "utf-8",
    )


def _listed(folder: Path) -> set[str]:
    with _if_git_runs():
        listing = run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").output
        return set(os.fsdecode(listing).split("\0")) - {"", "./"}
    return set()


def _on_disk(folder: Path) -> set[str]:
    with contextlib.suppress(OSError):
        return {path.name for path in folder.iterdir()} - {".git"}
    return set()


def _through_links(
    folder: Path, names: set[str], names_in: Callable[[Path], set[str]], trail: tuple[Path, ...] = ()
) -> Iterator[str]:
    for name in names:
        path, inner = folder / name, []
        # git ends a name with a slash for a separate clone, which is no part of this one.
        if not name.endswith("/") and os.path.isdir(path):  # noqa: PTH112
            passed, target = (*trail, path.parent.resolve()), path.resolve()
            if not any(place.is_relative_to(target) for place in passed):  # else the link is a loop
                below = _through_links(target, names_in(target), names_in, passed)
                inner = [f"{name}/{rest}" for rest in below]
        yield from inner or [name]
