"""What each file in bootstrap/ is for, going by its name."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from talosmith.model.errors import InputError, OnError, did_you_mean
from talosmith.model.lock import Lock
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile, is_yaml, read_file

BOOTSTRAP = "bootstrap"
CLUSTER_FILES = (f"{BOOTSTRAP}/cluster.yaml", f"{BOOTSTRAP}/cluster.yml")
BUNDLE_FILE = f"{BOOTSTRAP}/talos-secrets.sops.yaml"
CA_FILE = f"{BOOTSTRAP}/apiserver-ca.crt"
LOCK_FILE = f"{BOOTSTRAP}/sources.lock"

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
    skip = [name.removeprefix(f"{BOOTSTRAP}/") for name in cluster_file.cluster.skip]
    for index, name in enumerate(skip):
        if name not in names:
            fix = did_you_mean(name, names) or "remove the entry"
            on_error(
                cluster_file.error(("skip", index), f"skip names {name}, which is not in {BOOTSTRAP}/", fix)
            )
    layout = Layout()
    seen: dict[tuple[str, bool], str] = {}
    for name in names:
        if name.startswith(".") or not is_yaml(name) or f"{BOOTSTRAP}/{name}" == cluster_file.path:
            continue
        try:
            file = _read(root, f"{BOOTSTRAP}/{name}", planned)
            if name in skip:
                layout.skipped.append(file)
            elif (twin := seen.setdefault((file.stem, file.is_template), file.path)) != file.path:
                raise _ambiguous(twin, file.path)
            else:
                _place(file, layout, cluster_file)
        except InputError as error:
            on_error(error)
    charts = [m[1] for name in names if (m := re.match(r"(.+)-values(\.sops)?\.ya?ml$", name, re.IGNORECASE))]
    for name in cluster_file.cluster.charts:
        if name not in charts:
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


def _place(file: SourceFile, layout: Layout, cluster_file: ClusterFile) -> None:
    nodes = cluster_file.cluster.nodes
    layers = {"talos", "talos-controlplane", "talos-worker", *(f"talos-node-{node.name}" for node in nodes)}
    if file.is_template and (file.is_sops or file.stem not in layers):
        raise InputError(
            "only Talos patches can be templates, and a template cannot be encrypted",
            file=file.path,
            fix="name it talos, talos-controlplane, talos-worker or talos-node-<name>, then .yaml.j2",
        )
    if file.stem in layers:
        layout.patches.setdefault(file.stem, []).append(file)
        layout.patches[file.stem].sort(key=lambda each: each.is_template)
    elif file.stem == "talos-secrets":
        layout.bundle = file
    elif file.stem == "talos-schematic":
        layout.default_schematic = layout.schematics[file.name] = file
    elif file.stem.endswith("-values"):
        layout.values[_component_name(file, layout, RELEASE_NAME)] = file
    elif any(node.schematic == file.name for node in nodes):
        layout.schematics[file.name] = file
    elif file.stem.startswith("talos-node-"):
        name = file.stem.removeprefix("talos-node-")
        fix = did_you_mean(name, [node.name for node in nodes]) or "add the node, or remove this patch"
        raise InputError(f"cluster.yaml has no node named {name}", file=file.path, fix=fix)
    else:
        layout.manifests[_component_name(file, layout, _MANIFEST)] = file


def _component_name(file: SourceFile, layout: Layout, allowed: re.Pattern[str]) -> str:
    name = file.stem.removesuffix("-values")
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
