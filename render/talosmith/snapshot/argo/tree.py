"""The repository as Argo CD sees it: which addresses mean it, and which paths lie in it."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from talosmith.model.errors import InputError
from talosmith.programs import git
from talosmith.snapshot.argo.apps import UnreadError

HERE = "this repository"
"""The address in an app that has no Application."""
BY_HAND = "check it by other means; `check.ignore` in cluster.yaml silences this"


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._top = next((each for each in (root, *root.parents) if (each / ".git").exists()), root)
        self._addresses: set[str] = set()
        self.used: set[str] = set()
        """The paths that some app has read, or that an ApplicationSet leaves out on purpose."""

    def learn(self, pointers: Iterable[tuple[str, str]]) -> None:
        """Find this repository's address among the first layer's (address, path) pairs.

        A clone may have no remote, or a fork's. Then an address counts if its path exists here.
        """
        pairs = [(_normal(address), path) for address, path in pointers]
        if (self._top / ".git").exists():
            self._addresses |= set(map(_normal, git.remotes(self.root)))
        if not any(address in self._addresses for address, _ in pairs):
            self._addresses |= {address for address, path in pairs if self._has(path)}

    def is_ours(self, address: object) -> bool:
        return address == HERE or _normal(str(address)) in self._addresses

    def local(self, path: str) -> str:
        """A path from the top of the git repository, as one from the root."""
        path = posixpath.normpath(path.strip("/") or ".")
        prefix = self.root.relative_to(self._top).as_posix()
        is_beside = os.path.exists(self._top / path) and not os.path.exists(self.root / path)  # noqa: PTH110
        return posixpath.relpath(path, prefix) if is_beside or f"{path}/".startswith(f"{prefix}/") else path

    def from_top(self, path: str) -> str:
        return (self.root / path).relative_to(self._top).as_posix()

    def inside(self, *parts: str) -> str:
        """The parts joined, if that leads nowhere else, not even by a link."""
        path = posixpath.normpath(posixpath.join(*parts))
        # An absolute path, or one that leaves and comes back, would differ in any other checkout.
        lexical = Path(os.path.normpath(self.root.relative_to(self._top) / path))
        is_portable = "\0" not in path and not lexical.is_absolute() and lexical.parts[:1] != ("..",)
        if not (is_portable and (real := Path(os.path.realpath(self.root / path))).is_relative_to(self._top)):
            raise InputError(f"{path} lies outside the repository", fix="keep an app's files inside it")
        if not real.is_relative_to(self.root):
            raise UnreadError(f"{path} lies outside the cluster's folder", fix=BY_HAND)
        return os.path.relpath(self._top / lexical, self.root)

    def walk(self, folder: str = ".", *, hidden: bool = False) -> Iterator[tuple[str, bool]]:
        """Each path below a folder, and whether it is a folder. `hidden` enters hidden folders too."""
        for parent, folders, files in os.walk(self.root / folder):
            folders[:] = sorted(name for name in folders if name != ".git" and (hidden or name[0] != "."))
            for names, is_folder in ((folders, True), (sorted(files), False)):
                for name in names:
                    yield Path(parent, name).relative_to(self.root).as_posix(), is_folder

    def _has(self, pattern: str) -> bool:
        fixed = self.local(re.sub(r"[^/]*[*?\[{].*", "", pattern))
        return fixed != "." and not fixed.startswith("..") and os.path.exists(self.root / fixed)  # noqa: PTH110


def glob_matches(pattern: str, path: str) -> bool:
    """As for `directory.include`: `*` crosses folders, and `{a,b}` is either."""
    if choice := re.search(r"\{([^{}]*)\}", pattern):
        before, after = pattern[: choice.start()], pattern[choice.end() :]
        return any(glob_matches(before + each + after, path) for each in choice[1].split(","))
    return fnmatch.fnmatchcase(path, pattern)


def without_login(address: object) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", str(address))


def _normal(address: str) -> str:
    """The same for a repository's HTTPS and SSH addresses."""
    address = re.sub(r"^(\w+://)?([^/]*@)?", "", address.strip().lower())
    return re.sub(r":(\d+/)?", "/", address, count=1).rstrip("/").removesuffix(".git")
