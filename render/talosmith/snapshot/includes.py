"""Finding the files that templates include or import. They must be in the git repository."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from talosmith.model.errors import InputError
from talosmith.programs import git
from talosmith.repo.files import Disk, SourceFile, git_top
from talosmith.repo.repository import Repository

INCLUDES = re.compile(r"\{%[-+]?\s*(include|import|from|extends)\b")


def find_include(repository: Repository, name: str, parent: str) -> SourceFile | None:
    """Beside the template at `parent`, or else from git's root."""
    disk = repository.disk
    near, *_ = paths = _places(disk, name, parent)
    path = next(filter(disk.has, paths), near)
    if Path(name).is_absolute() or not _is_inside(repository, path):
        raise InputError(
            f"{name} is outside the git repository, so a template cannot include it",
            fix="move it inside, and give its path relative to this file",
        )
    if not disk.has(path):
        return None
    if _is_ignored(disk, path, parent):
        raise InputError(
            f"git ignores {path}, so no other checkout has it, and a template cannot include it",
            fix="commit it; a secret goes into talos-vars.sops.yaml",
        )
    return disk.read(path)


def included_paths(repository: Repository, files: Sequence[SourceFile] | None = None) -> set[str]:
    """All that the templates among some files, or among all, may include, whatever their variables."""
    disk, found = repository.disk, set[str]()
    waiting = [file for file in (repository.layout.files if files is None else files) if file.is_template]
    while waiting:
        parent = waiting.pop()
        for path in set(_named_in(disk, parent)) - found:
            with contextlib.suppress(InputError):  # a folder, or no text
                if _is_inside(repository, path) and not _is_ignored(disk, path, parent.path):
                    waiting.append(disk.read(path))
                    found.add(path)
    return found


def all_texts(repository: Repository, template: SourceFile) -> list[str]:
    """Its own, and that of each file that it may include."""
    paths = included_paths(repository, [template])
    return [template.text, *sorted(repository.disk.read(path).text for path in paths)]


def _is_ignored(disk: Disk, path: str, parent: str) -> bool:
    """Such a file may be a key, or a render's output. All is ignored in a folder that is no part of git."""
    return git.ignores(disk.root, path) and not git.ignores(disk.root, parent)


def _named_in(disk: Disk, file: SourceFile) -> Iterator[str]:
    if INCLUDES.search(file.text):
        from talosmith.snapshot.jinja_source import included_names

        for name in included_names(file.text):
            for pattern in _places(disk, name, file.path):
                yield from glob.glob(pattern, root_dir=disk.root)  # noqa: PTH207


def _places(disk: Disk, name: str, parent: str) -> list[str]:
    folders = (parent.rpartition("/")[0], str(git_top(disk.root) or disk.root))
    return [disk.join(folder, name) for folder in folders]


def _is_inside(repository: Repository, path: str) -> bool:
    """Without git, the repository is the folder that holds the cluster and its bases."""
    disk = repository.disk
    if git_top(disk.root):
        return disk.is_in_git(path)
    top = os.path.commonpath([(disk.root / folder).resolve().parent for folder in repository.layout.folders])
    return (disk.root / path).resolve().is_relative_to(top)
