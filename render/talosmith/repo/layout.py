"""What each file in bootstrap/ is for, going by its name."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from talosmith.model.errors import InputError, OnError, did_you_mean
from talosmith.model.lock import Lock
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile, is_yaml, read_file
from talosmith.repo.strays import (
    Stray,
    files_in_folders,
    holds_settings,
    is_misnamed,
    is_note_or_script,
    stray,
)

BOOTSTRAP = "bootstrap"
CLUSTER_FILES = (f"{BOOTSTRAP}/cluster.yaml", f"{BOOTSTRAP}/cluster.yml")
BUNDLE_FILE = f"{BOOTSTRAP}/talos-secrets.sops.yaml"
CA_FILE = f"{BOOTSTRAP}/apiserver-ca.crt"
LOCK_FILE = f"{BOOTSTRAP}/sources.lock"

_LAYERS = ("talos", "talos-controlplane", "talos-worker")
_OTHER_STEMS = ("talos-secrets", "talos-schematic")
_NOT_RENDERED = ("cluster.yaml", "cluster.yml", "apiserver-ca.crt", "sources.lock")
"""The files whose role lies outside a render."""

Planned = Mapping[str, str | None]
"""Texts, by path, that count in place of what is on disk. None is a file that will be gone."""

_NOTHING: Planned = {}
RELEASE_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?")
_MANIFEST = re.compile(r"[A-Za-z0-9][A-Za-z0-9._ -]*")


@dataclass
class Layout:
    """Each mapping is by name, in the order of the names."""

    values: dict[str, SourceFile] = field(default_factory=dict)
    manifests: dict[str, SourceFile] = field(default_factory=dict)
    patches: dict[str, list[SourceFile]] = field(default_factory=dict)
    """By layer, such as `talos-worker`: the plain file, then the template."""
    schematics: dict[str, SourceFile] = field(default_factory=dict)
    """By file name."""
    default_schematic: SourceFile | None = None
    bundle: SourceFile | None = None
    skipped: list[SourceFile] = field(default_factory=list)
    strays: list[Stray] = field(default_factory=list)
    """The files with no role. `snapshot.strays` leaves out those that something else reads."""

    @property
    def files(self) -> list[SourceFile]:
        """Those that a render opens."""
        patches = [file for layer in self.patches.values() for file in layer]
        return [*self.values.values(), *self.manifests.values(), *patches, *filter(None, [self.bundle])]

    def file_of(self, component: str) -> SourceFile:
        return self.values.get(component) or self.manifests[component]


def find_root(start: Path) -> Path:
    """The repository that holds a folder."""
    if not start.is_dir():
        raise InputError(f"{start} is not a folder", fix="give a folder inside the repository")
    folders = (start.resolve(), *start.resolve().parents)
    for folder in folders:
        if any((folder / name).is_file() for name in CLUSTER_FILES):
            return folder
    raise InputError(
        f"no {CLUSTER_FILES[0]} in {folders[0]} or above it",
        fix="pass `-C DIR`, or make one with `talosmith init` (`--from-config` adopts a running cluster)",
    )


def read_cluster_file(root: Path, planned: Planned = _NOTHING) -> ClusterFile:
    found = [name for name in CLUSTER_FILES if (root / name).is_file()] or CLUSTER_FILES[:1]
    if len(found) > 1:
        raise _ambiguous(*found)
    return ClusterFile(_read(root, found[0], planned))


def read_lock(root: Path) -> Lock | None:
    if not os.path.lexists(root / LOCK_FILE):
        return None
    return Lock.parse(read_file(root, LOCK_FILE).text, LOCK_FILE)


def read_layout(
    root: Path, cluster_file: ClusterFile, on_error: OnError, planned: Planned = _NOTHING
) -> Layout:
    names = file_names(root, planned)
    paths = [*names, *files_in_folders(root / BOOTSTRAP)]
    skip = [name.removeprefix(f"{BOOTSTRAP}/").rstrip("/") for name in cluster_file.cluster.skip]
    for index, name in enumerate(skip):
        if not any(_is_within(path, name) for path in paths):
            fix = did_you_mean(name, paths) or "remove the entry"
            on_error(
                cluster_file.error(("skip", index), f"skip names {name}, which is not in {BOOTSTRAP}/", fix)
            )
    stems = (SourceFile(name, "").stem for name in names if is_yaml(name))
    charts = [stem.removesuffix("-values") for stem in stems if stem.endswith("-values")]
    missing = [name for name in cluster_file.cluster.charts if name not in charts]
    layout = Layout()
    seen: dict[tuple[str, bool], str] = {}
    for name in paths:
        path, skipped = f"{BOOTSTRAP}/{name}", any(_is_within(name, entry) for entry in skip)
        if name.startswith(".") or name in _NOT_RENDERED:
            continue
        try:
            if "/" in name or not is_yaml(name):
                if not skipped and not is_note_or_script(file := _read_any(root, path, planned)):
                    _place_stray(file, layout, cluster_file, names, missing, on_error)
                continue
            file = _read(root, path, planned)
            if skipped:
                layout.skipped.append(file)
            elif (twin := seen.setdefault((file.stem, file.is_template), file.path)) != file.path:
                raise _ambiguous(twin, file.path)
            elif _has_role(file, cluster_file) or not is_misnamed(file, _stems(cluster_file)):
                _place(file, file.stem, layout, cluster_file)
            else:
                _place_stray(file, layout, cluster_file, names, missing, on_error)
        except InputError as error:
            on_error(error)
    for name in missing:
        fix = did_you_mean(name, charts) or "add that file, or remove the entry"
        on_error(
            cluster_file.error(
                ("charts", name), f"the chart {name} has no {BOOTSTRAP}/{name}-values.yaml", fix
            )
        )
    return layout


def file_names(root: Path, planned: Planned = _NOTHING) -> list[str]:
    """Of the files in bootstrap/."""
    folder = root / BOOTSTRAP
    names = {path.name for path in (folder.iterdir() if folder.exists() else ()) if not path.is_dir()}
    names |= {Path(path).name for path in planned if path.rpartition("/")[0] == BOOTSTRAP}
    return sorted(name for name in names if planned.get(f"{BOOTSTRAP}/{name}", "") is not None)


def _read(root: Path, path: str, planned: Planned) -> SourceFile:
    text = planned.get(path)
    return read_file(root, path) if text is None else SourceFile(path, text)


def _read_any(root: Path, path: str, planned: Planned) -> SourceFile:
    """Without its text, if it has none."""
    with contextlib.suppress(InputError):
        if path in planned or (root / path).is_file():
            return _read(root, path, planned)
    return SourceFile(path, "")


def _is_within(path: str, entry: str) -> bool:
    return f"{path}/".startswith(f"{entry}/")


def _layers(cluster_file: ClusterFile) -> list[str]:
    return [*_LAYERS, *(f"talos-node-{node.name}" for node in cluster_file.cluster.nodes)]


def _stems(cluster_file: ClusterFile) -> list[str]:
    return [*_layers(cluster_file), *_OTHER_STEMS]


def _has_role(file: SourceFile, cluster_file: ClusterFile) -> bool:
    """Other than that of manifests."""
    is_schematic = any(node.schematic == file.name for node in cluster_file.cluster.nodes)
    by_affix = file.stem.endswith("-values") or file.stem.startswith("talos-node-")
    return is_schematic or by_affix or file.stem in _stems(cluster_file)


def _place_stray(
    file: SourceFile,
    layout: Layout,
    cluster_file: ClusterFile,
    names: Sequence[str],
    missing: list[str],
    on_error: OnError,
) -> None:
    """It is an error where the render cannot go on. `missing` are the charts in cluster.yaml with no file."""
    found = stray(file, _stems(cluster_file), missing, names)
    is_read = file.path == f"{BOOTSTRAP}/{file.name}" and is_yaml(file.name)
    if found.chart in missing:
        missing.remove(found.chart)
        cause = f"it looks like the values of the chart {found.chart}, but its name does not say so"
    elif is_read and holds_settings(file):
        cause = "it holds no manifests, and its name gives it no other role"
    else:
        if is_read:
            _place(file, file.stem, layout, cluster_file)
        layout.strays.append(found)
        return
    on_error(InputError(cause, file=file.path, fix=found.fix))
    # `check` goes on as if it had the right name, so that what depends on the file is not reported too.
    with contextlib.suppress(InputError):
        if found.stem:
            _place(file, found.stem, layout, cluster_file)


def _place(file: SourceFile, stem: str, layout: Layout, cluster_file: ClusterFile) -> None:
    nodes, layers = cluster_file.cluster.nodes, _layers(cluster_file)
    if file.is_template and (file.is_sops or stem not in layers):
        raise InputError(
            "only Talos patches can be templates, and a template cannot be encrypted",
            file=file.path,
            fix="name it talos, talos-controlplane, talos-worker or talos-node-<name>, then .yaml.j2",
        )
    if stem in layers:
        layout.patches.setdefault(stem, []).append(file)
        layout.patches[stem].sort(key=lambda each: each.is_template)
    elif stem == "talos-secrets":
        layout.bundle = file
    elif stem == "talos-schematic":
        layout.default_schematic = layout.schematics[file.name] = file
    elif stem.endswith("-values"):
        layout.values[_component_name(file, stem, layout, RELEASE_NAME)] = file
    elif any(node.schematic == file.name for node in nodes):
        layout.schematics[file.name] = file
    elif stem.startswith("talos-node-"):
        name = stem.removeprefix("talos-node-")
        fix = did_you_mean(name, [node.name for node in nodes]) or "add the node, or remove this patch"
        raise InputError(f"cluster.yaml has no node named {name}", file=file.path, fix=fix)
    else:
        layout.manifests[_component_name(file, stem, layout, _MANIFEST)] = file


def _component_name(file: SourceFile, stem: str, layout: Layout, allowed: re.Pattern[str]) -> str:
    name = stem.removesuffix("-values")
    if not allowed.fullmatch(name):
        raise InputError(
            f"{name!r} cannot be the name of a release or a manifest",
            file=file.path,
            fix="rename the file: at most 53 lower-case letters, digits and `-`",
        )
    if other := layout.values.get(name) or layout.manifests.get(name):
        raise InputError(
            f"this file and {other.path} would both be the component {name!r}",
            file=file.path,
            fix="rename the file of plain manifests, or append its documents to the values file",
        )
    return name


def _ambiguous(first: str, second: str) -> InputError:
    return InputError(
        f"{first} stands beside it, and only one of the two can count",
        file=second,
        fix="merge them into one file",
    )
