"""git, for reading a repository and its history. A user's working tree and index are never touched."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from talosmith.model.errors import ProgramError
from talosmith.programs import process


def resolve(root: Path, revision: str) -> str:
    """The commit that `revision` names."""
    shallow = _git(root, "rev-parse", "--is-shallow-repository")
    if shallow.code:
        raise ProgramError(
            f"git cannot read {root}: {shallow.complaint}",
            fix="there is no base until `git init` and a commit",
        )
    result = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if result.code == 0:
        return result.stdout.strip()
    fetch = f"`git fetch origin {revision.removeprefix('origin/')}`"
    if shallow.stdout.strip() == "true":
        raise ProgramError(
            f"this clone is shallow and lacks the revision {revision!r}",
            fix=f"run `git fetch --unshallow` or {fetch}; in GitHub Actions, check out with `fetch-depth: 0`",
        )
    fix = "make a first commit" if revision == "HEAD" else f"check its spelling, or run {fetch}"
    raise ProgramError(f"git does not know the revision {revision!r}", fix=fix)


@contextlib.contextmanager
def checkout(root: Path, commit: str, folders: Sequence[str] = (".",)) -> Iterator[Path]:
    """A temporary copy of some folders of `root` as they were at a commit; those it lacked are left out.

    Files come exactly as committed. `git archive` and `git checkout` would run the user's filters,
    which might decrypt them.
    """
    listing = _checked(_git(root, "ls-tree", "-r", "-z", commit, "--", *folders)).stdout
    entries = [
        (*head.split(), path) for head, _, path in (e.partition("\t") for e in listing.split("\0") if e)
    ]
    # Links are followed by git, which keeps them inside the commit.
    blobs = [
        (mode, digest, path) for mode, kind, digest, path in entries if kind == "blob" and "\n" not in path
    ]
    prefix = _checked(_git(root, "rev-parse", "--show-prefix")).stdout.rstrip("\n")
    wanted = "".join(
        f"{commit}:{prefix}{path}\n" if mode == "120000" else f"{digest}\n" for mode, digest, path in blobs
    )
    data = _checked(_git(root, "cat-file", "--batch", "--follow-symlinks", stdin=wanted)).output
    with tempfile.TemporaryDirectory(prefix="talosmith-") as folder:
        for (_, _, path), content in zip(blobs, _contents(data), strict=True):
            if content is not None and ".." not in path.split("/"):
                target = Path(folder, path)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
        yield Path(folder)


def origin(root: Path) -> str | None:
    """The address of the remote `origin`, if `root` is the top of a clone that has one."""
    if not (root / ".git").exists():
        return None
    return _git(root, "config", "--get", "remote.origin.url").stdout.strip() or None


def remotes(root: Path) -> list[str]:
    """Their addresses; none without git."""
    with contextlib.suppress(ProgramError):
        listing = _git(root, "config", "--get-regexp", r"^remote\..*\.url$").stdout
        return [line.partition(" ")[2] for line in listing.splitlines()]
    return []


def files(root: Path) -> list[str]:
    """The paths below `root` that are in git or not ignored by it; none without git."""
    with contextlib.suppress(ProgramError):
        listing = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
        return sorted(set(listing.split("\0")) - {""})
    return []


def commit_all(root: Path, message: str) -> None:
    """Make a throwaway folder a repository with one commit, whatever the user's settings and hooks."""
    env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    author = ("-c", "user.name=talosmith", "-c", "user.email=talosmith@example.com")
    for arguments in (("init",), ("add", "--all"), (*author, "commit", f"--message={message}")):
        _checked(process.run_public("git", arguments, cwd=root, env=env))


def _contents(batch: bytes) -> Iterator[bytes | None]:
    position = 0
    while position < len(batch):
        start = batch.index(b"\n", position) + 1
        *_, kind, size = batch[position:start].split()
        position = start + int(size) + 1 if size.isdigit() else start
        yield batch[start : position - 1] if kind == b"blob" and size.isdigit() else None


def _git(root: Path, *arguments: str, stdin: str = "") -> process.Result:
    return process.run_public("git", arguments, cwd=root, stdin=stdin, env={"GIT_OPTIONAL_LOCKS": "0"})


def _checked(result: process.Result) -> process.Result:
    if result.code:
        raise ProgramError(f"git failed: {result.complaint}", fix="run `git fetch`, then try again")
    return result
