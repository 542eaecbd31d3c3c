"""Resolving the base folders that a cluster.yaml names, including the bases of those bases."""

import os
from collections.abc import Sequence
from pathlib import Path

from talosmith.model.errors import InputError
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.cluster_part import ClusterPart
from talosmith.repo.files import Disk, SourceFile

CLUSTER_NAMES = ("cluster.yaml", "cluster.yml")


def with_bases(disk: Disk, folder: str) -> ClusterFile:
    """The cluster.yaml of a folder. A base that is reached twice counts once, at its first place."""
    parts: dict[str, ClusterPart] = {}

    def read(part: ClusterPart, trail: Sequence[ClusterPart]) -> None:
        trail = (*trail, part)
        for index in range(len(part.texts("base"))):
            base = _base(disk, index, trail)
            if _real(disk, base) not in parts:
                read(_part(disk, base), trail)
        parts[_real(disk, part.folder)] = part

    read(_part(disk, folder, required=True), ())
    *bases, own = parts.values()
    return ClusterFile(own, bases)


def with_bases_of(disk: Disk, part: ClusterPart, parts: Sequence[ClusterPart]) -> list[str]:
    """The folders of those `parts` that are `part`, its bases, or theirs."""
    reached, folders = {_real(disk, part.folder)}, []
    for each in reversed(parts):  # a base comes before all that name it
        if _real(disk, each.folder) in reached:
            folders.append(each.folder)
            reached |= {_real(disk, disk.join(each.folder, entry)) for entry in each.texts("base")}
    return folders


def ambiguous(first: str, second: str) -> InputError:
    return InputError(
        f"{first} exists too, and talosmith can use only one of the two",
        file=second,
        fix="merge them into one file",
    )


def _part(disk: Disk, folder: str, *, required: bool = False) -> ClusterPart:
    """A base needs no cluster.yaml."""
    paths = [f"{folder}/{name}" for name in CLUSTER_NAMES]
    found = [path for path in paths if disk.has(path)]
    if len(found) > 1:
        raise ambiguous(*found)
    return ClusterPart(disk.read((found or paths)[0]) if found or required else SourceFile(paths[0], ""))


def _base(disk: Disk, index: int, trail: Sequence[ClusterPart]) -> str:
    """The folder that an entry of `base` names, in the last of `trail`."""
    part = trail[-1]
    entry = part.texts("base")[index]
    folder, place = disk.join(part.folder, entry), ("base", index)
    passed = [_real(disk, each.folder) for each in trail]
    if Path(entry).is_absolute() or not disk.is_in_git(folder):
        message = f"the base {entry} is outside the git repository, so other checkouts do not have it"
        raise part.error(place, message, "move it inside, and give its path relative to this file")
    if _real(disk, folder) in passed:
        cycle = [each.folder for each in trail[passed.index(_real(disk, folder)) :]]
        message = f"the bases form a cycle: {' -> '.join([*cycle, cycle[0]])}"
        raise part.error(place, message, "remove one of these `base` entries")
    if not disk.below(folder):
        fix = "give the path of a folder that is laid out like bootstrap/, relative to this file"
        raise part.error(place, f"the base {entry} is not a folder with files in it", fix)
    return folder


def _real(disk: Disk, folder: str) -> str:
    return os.path.realpath(disk.root / folder)
