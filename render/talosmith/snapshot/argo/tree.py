"""The repository as Argo CD sees it: which URLs refer to it, and which paths are inside it."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from talosmith.model.errors import InputError
from talosmith.model.paths import lookup
from talosmith.programs import git
from talosmith.repo.files import git_top

HERE = "this repository"
"""The address in an app that has no Application."""
BY_HAND = "check it by other means; `check.ignore` in cluster.yaml silences this"


class Tree:
    """Argo CD's paths count from git's root. Ours count from the cluster's folder, so may start with `..`."""

    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        self.top = git_top(root) or root
        self._prefix = root.relative_to(self.top).as_posix()
        self._addresses: set[str] = set()
        self._places: dict[str, tuple[str, str]] = {}
        self._is_clone = False
        """Whether an app names one of git's remotes, which proves that Argo CD reads from `top`."""
        self.used: set[str] = set()
        """The paths that some app has read, or that an ApplicationSet leaves out on purpose."""

    def learn(self, pointers: Iterable[tuple[str, str]]) -> None:
        """Find this repository's address among the first layer's (address, path) pairs.

        A clone may have no remote, or a fork's. Then an address counts if its path exists here.
        """
        pairs = [(_normal(address), path) for address, path in pointers]
        remotes = set(map(_normal, git.remotes(self.top))) if (self.top / ".git").exists() else set()
        self._addresses |= remotes
        self._is_clone |= any(address in remotes for address, _ in pairs)
        if not any(address in self._addresses for address, _ in pairs):
            self._addresses |= {address for address, path in pairs if self._has(path)}

    def is_ours(self, address: object) -> bool:
        return address == HERE or _normal(str(address)) in self._addresses

    def folders_of(self, sources: Iterable[Any]) -> set[str]:
        """Those in this repository that an app's sources name."""
        ours = (source for source in sources if self.is_ours(lookup(source, "repoURL")))
        return {self.local(str(path)) for source in ours if (path := lookup(source, "path"))}

    def local(self, path: str) -> str:
        """One of Argo CD's paths or patterns, as one of ours."""
        path = posixpath.normpath(path.strip("/") or ".")
        # The cluster's folder may be a repository to be, which so far lies inside some other one.
        if not (self._is_clone or _exists(self.top / before_pattern(path))) and self.has_own(path):
            return path
        return self._from_root(path)

    def has_own(self, path: str) -> bool:
        """Whether a path leads somewhere if it is counted from the cluster's folder."""
        return self.root != self.top and _exists(self.root / path.strip("/").partition("/")[0])

    def from_top(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._prefix, path))

    def inside(self, *parts: str) -> str:
        """The parts joined, if that stays in the git repository, even through a link."""
        return self._place(posixpath.normpath(posixpath.join(*parts)))[0]

    def real(self, path: str) -> str:
        """Where one of our paths leads, with no link in it."""
        return self._place(path)[1]

    def walk(self, folder: str, *, hidden: bool = False) -> Iterator[tuple[str, bool]]:
        """Each path below a folder, and whether it is a folder. `hidden` enters hidden folders too."""
        for parent, folders, files in os.walk(self.top / self.from_top(folder)):
            folders[:] = sorted(name for name in folders if name != ".git" and (hidden or name[0] != "."))
            for names, is_folder in ((folders, True), (sorted(files), False)):
                for name in names:
                    yield os.path.relpath(f"{parent}/{name}", self.root), is_folder

    def _place(self, path: str) -> tuple[str, str]:
        """Its shortest spelling, and where it leads. A large repository asks thousands of times."""
        if path not in self._places:
            from_top = self.from_top(path)
            # An absolute path, or one that leaves and comes back, would differ in any other checkout.
            is_portable = "\0" not in path and from_top.partition("/")[0] not in ("", "..")
            real = os.path.realpath(f"{self.top}/{from_top}") if is_portable else ""
            if not Path(real).is_relative_to(self.top):
                raise InputError(f"{path} is outside the repository", fix="keep an app's files inside it")
            self._places[path] = self._from_root(from_top), os.path.relpath(real, self.root)
        return self._places[path]

    def _from_root(self, path: str) -> str:
        return os.path.relpath(self.top / path, self.root)

    def _has(self, pattern: str) -> bool:
        fixed = self.local(before_pattern(pattern))
        return self.from_top(fixed).partition("/")[0] not in (".", "..") and _exists(self.root / fixed)


def before_pattern(path: str) -> str:
    """The folder that holds all which a pattern may match."""
    return re.sub(r"[^/]*[*?\[{].*", "", path) or "."


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, it takes any text for a name."""
    return os.path.exists(path)  # noqa: PTH110


def glob_matches(pattern: str, path: str) -> bool:
    """As for `directory.include`: `*` crosses folders, and `{a,b}` is either.

    wcmatch would take braces as bash does, and so the common `{*.yaml}` for plain text.
    """
    if choice := re.search(r"\{([^{}]*)\}", pattern):
        before, after = pattern[: choice.start()], pattern[choice.end() :]
        return any(glob_matches(before + each + after, path) for each in choice[1].split(","))
    return fnmatch.fnmatchcase(path, pattern)


def steps_match(pattern: str, path: str, deep: bool = False) -> bool:
    """`*` stays within one name. If `deep`, `**` is any number of folders and `{a,b}` is either."""
    (wanted, _, more), (step, _, rest) = pattern.partition("/"), path.partition("/")
    if deep and wanted == "**":
        return not more or steps_match(more, path, deep) or bool(rest and steps_match(pattern, rest, deep))
    if not (glob_matches(wanted, step) if deep else fnmatch.fnmatchcase(step, wanted)):
        return False
    return steps_match(more, rest, deep) if more and rest else more == rest


def _normal(address: str) -> str:
    """The same for a repository's HTTPS and SSH addresses."""
    address = re.sub(r"^(\w+://)?([^/]*@)?", "", address.strip().lower())
    return re.sub(r":(\d+/)?", "/", address, count=1).rstrip("/").removesuffix(".git")
