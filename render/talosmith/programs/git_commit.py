"""A commit's files as a working tree would show them, with its links and submodules.

Files come exactly as committed. `git archive` and `git checkout` would run the user's filters,
which might decrypt them.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from posixpath import dirname, join, normpath, relpath
from typing import NamedTuple

from talosmith.model.errors import ProgramError
from talosmith.programs import process

_FOLDER, _LINK, _SUBMODULE = "040000", "120000", "160000"
# git sets these for a hook at the top of the repository. They mislead in a subfolder or a submodule.
_OF_A_HOOK = ("GIT_DIR", "GIT_INDEX_FILE")


def run_git(folder: Path | str, *arguments: str, stdin: str = "") -> process.Result:
    env: dict[str, str | None] = {"GIT_OPTIONAL_LOCKS": "0"}
    place = Path(folder).resolve()
    if "GIT_WORK_TREE" not in os.environ and any((top / ".git").exists() for top in (place, *place.parents)):
        env |= dict.fromkeys(_OF_A_HOOK)
    return process.run_public("git", arguments, cwd=place, stdin=stdin, env=env)


def checked(result: process.Result) -> process.Result:
    if result.code:
        raise ProgramError(f"git failed: {result.complaint}", fix="run `git fetch`, then try again")
    return result


class _Store(NamedTuple):
    """The repository or a submodule: where its files belong, where its objects are, and its commit."""

    folder: str
    git_dir: str
    commit: str


class _Entry(NamedTuple):
    mode: str
    digest: str
    store: _Store


class Commit:
    """Paths are absolute: where the file would lie if the commit were checked out at `top`."""

    def __init__(self, top: str, git_dir: str, commit: str) -> None:
        self._top, self._commit = top, commit
        self._entries: dict[str, _Entry] = {}
        self._children: dict[str, list[str]] = defaultdict(list)
        self._targets: dict[str, str] = {}
        self._followed: dict[str, str] = {}
        self._opened: set[str] = set()
        self._taken: set[str] = set()
        store = _Store(top, git_dir, commit)
        self._entries[top] = _Entry(_FOLDER, commit, store)
        self._add(store, checked(self._git(store, "ls-tree", "-rtz", commit)))

    def contains(self, path: str) -> bool:
        return Path(path).is_relative_to(self._top)

    def follow(self, path: str) -> str:
        """Where a path leads, by the commit's links inside the repository and by the disk's outside it."""
        here = "/"
        for name in path.split("/"):
            here = normpath(join(here, name))
            if here in self._targets or (not self.contains(here) and Path(here).is_symlink()):
                if here not in self._followed:
                    self._followed[here] = here  # a loop ends here
                    target = self._targets.get(here) or Path(here).readlink()
                    self._followed[here] = self.follow(join(dirname(here), target))
                here = self._followed[here]
            self._open_submodule(here)
        return here

    def take(self, path: str, *, strict: bool) -> None:
        """Choose a file or folder for `write`. `strict` refuses links to what git does not hold."""
        waiting = [path]
        while waiting:
            path = waiting.pop()
            found = self.follow(path) if path not in self._entries or path in self._targets else path
            if strict and found != normpath(path) and self._is_beyond_git(found):
                raise self._error(
                    path, f"leads to {found}, which is not in git", "commit the files themselves"
                )
            if found in self._entries and found not in self._taken:
                self._taken.add(found)
                self._open_submodule(found)
                waiting += self._children[found]

    def refuse_unseen_submodules(self, folder: str) -> None:
        """A submodule that is new and not initialised would pass for no change."""
        for path, digest in _uninitialised(folder).items():
            if (entry := self._entries.get(path)) is None or entry.digest != digest:
                raise self._not_initialised(path)

    def write(self, copy: Path) -> None:
        """Lay out in `copy`, which stands for the top of the repository, what was taken."""
        links = {path: found for path, found in self._followed.items() if path in self._targets}
        place = {path: copy / relpath(path, self._top) for path in (*self._taken, *links)}
        files = defaultdict(list)
        for path, target in place.items():
            entry = self._entries[path]
            is_folder = entry.mode in (_FOLDER, _SUBMODULE)
            (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
            if not is_folder and path not in links:
                files[entry.store].append(path)
        for store, paths in files.items():
            for path, content in self._read(store, paths).items():
                place[path].write_bytes(content)
        # Links come last, so that nothing is written through one.
        for path, found in links.items():
            as_now = not self.contains(found) or self._is_beyond_git(found)
            place[path].symlink_to(found if as_now else relpath(found, dirname(path)))

    def _is_beyond_git(self, path: str) -> bool:
        """Whether it is on disk, but outside the repository or untracked, so that it has no history."""
        if path in self._entries or not os.path.exists(path):  # noqa: PTH110
            return False
        arguments = ("--literal-pathspecs", "ls-files", "--", path)
        return not (self.contains(path) and run_git(self._top, *arguments).output)

    def _add(self, store: _Store, listing: process.Result) -> None:
        links = []
        for mode, digest, name in re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", os.fsdecode(listing.output)):
            if {"", ".", "..", ".git"}.isdisjoint(name.lower().split("/")):  # as git's own checkout demands
                path = join(store.folder, name)
                self._entries[path] = _Entry(mode, digest, store)
                self._children[dirname(path)].append(path)
                if mode == _LINK:
                    links.append(path)
        self._targets |= {path: os.fsdecode(text) for path, text in self._read(store, links).items()}

    def _open_submodule(self, path: str) -> None:
        entry = self._entries.get(path)
        if entry is None or entry.mode != _SUBMODULE or path in self._opened:
            return
        self._opened.add(path)
        if digest := _uninitialised(dirname(path)).get(path):
            if digest != entry.digest:
                raise self._not_initialised(path)
            return  # unchanged, and as empty as in the working tree
        for git_dir in self._git_dirs(path, entry.store):
            store = _Store(path, git_dir, entry.digest)
            if (listing := self._git(store, "ls-tree", "-rtz", entry.digest)).code == 0:
                self._add(store, listing)
                return
        raise self._error(
            path,
            f"is a submodule at the commit {entry.digest[:12]}, which this clone lacks",
            "run `git fetch` in it, with `--unshallow` if it is shallow; "
            "if it is gone, check out the base once and run `git submodule update --init --recursive`",
        )

    def _git_dirs(self, path: str, parent: _Store) -> Iterable[str]:
        """Where a submodule's objects may be. Those of one that was moved or removed stay under its name."""
        yield f"{path}/.git"
        blob = f"--blob={parent.commit}:.gitmodules"
        paths = os.fsdecode(self._git(parent, "config", "-z", blob, "--list").output)
        for name, value in re.findall(r"submodule\.([^\0\n]+)\.path\n([^\0]*)", paths):
            if normpath(join(parent.folder, value)) == path:
                found = self._git(parent, "rev-parse", "--git-path", f"modules/{name}")
                yield os.fsdecode(found.output).rstrip("\n")

    def _read(self, store: _Store, paths: list[str]) -> dict[str, bytes]:
        wanted = "".join(f"{self._entries[path].digest}\n" for path in paths)
        batch = checked(self._git(store, "cat-file", "--batch", stdin=wanted)).output if paths else b""
        contents, position = {}, 0
        for path in paths:
            start = batch.index(b"\n", position) + 1
            size = batch[position:start].split()[-1]
            if not size.isdigit():
                raise self._error(path, "is missing from this clone", "run `git fetch`, then try again")
            contents[path] = batch[start : start + int(size)]
            position = start + int(size) + 1
        return contents

    def _git(self, store: _Store, *arguments: str, stdin: str = "") -> process.Result:
        # A removed submodule's config still names its folder, which git would try to enter.
        return run_git(self._top, f"--git-dir={store.git_dir}", "--work-tree=.", *arguments, stdin=stdin)

    def _not_initialised(self, path: str) -> ProgramError:
        return ProgramError(
            f"the submodule {relpath(path, self._top)} has changed, and is not initialised",
            fix="run `git submodule update --init --recursive`; "
            "in GitHub Actions, check out with `submodules: recursive`",
        )

    def _error(self, path: str, cause: str, fix: str) -> ProgramError:
        return ProgramError(f"at {self._commit[:12]}, {relpath(path, self._top)} {cause}", fix=fix)


def _uninitialised(folder: str) -> dict[str, str]:
    """The commit of each submodule below a folder of the working tree that has no files there."""
    if not Path(folder).is_dir():
        return {}
    listing = os.fsdecode(run_git(folder, "ls-files", "-z", "--stage").output)
    found = re.findall(rf"(?:^|\0){_SUBMODULE} (\w+) \d\t([^\0]*)", listing)
    paths = {normpath(join(folder, name)): digest for digest, name in found}
    return {path: digest for path, digest in paths.items() if not Path(path, ".git").exists()}
