"""The files of bootstrap/ and of its bases, each with its role."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from talosmith.model.errors import InputError
from talosmith.model.lock import Lock
from talosmith.repo.bases import CLUSTER_NAMES, with_bases
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import Disk, Planned, SourceFile, read_file, real_folder
from talosmith.repo.strays import Stray

BOOTSTRAP = "bootstrap"
CLUSTER_FILES = tuple(f"{BOOTSTRAP}/{name}" for name in CLUSTER_NAMES)
BUNDLE_FILE = f"{BOOTSTRAP}/talos-secrets.sops.yaml"
CA_FILE = f"{BOOTSTRAP}/apiserver-ca.crt"
LOCK_FILE = f"{BOOTSTRAP}/sources.lock"


@dataclass
class Layout:
    """Each mapping is by name. A list is in the order in which its files apply: a base's come first."""

    folders: list[str] = field(default_factory=list)
    """The bases, then bootstrap/."""
    values: dict[str, list[SourceFile]] = field(default_factory=dict)
    """A chart from a folder may have none."""
    manifests: dict[str, SourceFile] = field(default_factory=dict)
    patches: dict[str, list[SourceFile]] = field(default_factory=dict)
    """By layer, such as `talos-worker`. In each folder: the plain file, the template, then `<layer>.d/`."""
    variables: list[SourceFile] = field(default_factory=list)
    schematics: dict[str, SourceFile] = field(default_factory=dict)
    """By file name."""
    default_schematic: SourceFile | None = None
    bundle: SourceFile | None = None
    skipped: list[SourceFile] = field(default_factory=list)
    """Those that something else may apply. A base's file that only this cluster skips is simply left out."""
    strays: list[Stray] = field(default_factory=list)
    """The files with no role. `snapshot.strays` leaves out those that something else reads."""
    unused_layers: list[str] = field(default_factory=list)
    """The paths of a base's patches for the groups and nodes of other clusters."""

    @property
    def files(self) -> list[SourceFile]:
        """Those that a render opens."""
        lists = (*self.values.values(), self.manifests.values(), *self.patches.values(), self.variables)
        return [*(file for files in lists for file in files), *filter(None, [self.bundle])]

    def holds(self, path: str) -> bool:
        """Whether a path lies in bootstrap/ or in a base."""
        return path.startswith(tuple(f"{folder}/" for folder in self.folders))

    def files_of(self, component: str) -> list[SourceFile]:
        """None for a name that is no component's."""
        return [self.manifests[component]] if component in self.manifests else self.values.get(component, [])

    def by_folder(self, files: list[SourceFile]) -> Iterator[list[SourceFile]]:
        """Those of each folder that has any, without the deeper ones."""
        return filter(None, ([file for file in files if file.folder == folder] for folder in self.folders))


def is_cluster(folder: Path) -> bool:
    return any((folder / name).is_file() for name in CLUSTER_FILES)


def find_root(start: Path) -> Path:
    """The cluster's folder that holds a folder."""
    if not start.is_dir():
        raise InputError(f"{start} is not a folder", fix="give a folder inside the repository")
    start = real_folder(start)
    for folder in (start, *start.parents):
        if is_cluster(folder):
            return folder
    raise InputError(
        f"no {CLUSTER_FILES[0]} in {start} or above it",
        fix="go to the cluster's folder, or name it with `-C DIR`; to create a repository or import one from "
        "talhelper or topf, see `talosmith init --help`; "
        "for several clusters, `check` and `diff` take `--all`",
    )


def read_cluster_file(root: Path, planned: Planned | None = None) -> ClusterFile:
    return with_bases(Disk(root, planned or {}), BOOTSTRAP)


def read_lock(root: Path) -> Lock | None:
    if not os.path.lexists(root / LOCK_FILE):
        return None
    return Lock.parse(read_file(root, LOCK_FILE).text, LOCK_FILE)


def file_names(root: Path) -> list[str]:
    """Of the files in bootstrap/ itself."""
    return [name for name in Disk(root).below(BOOTSTRAP) if "/" not in name]
