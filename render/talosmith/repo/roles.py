"""What each file in bootstrap/ and in its bases is for, going by its name."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from talosmith.model.errors import InputError, OnError, did_you_mean
from talosmith.model.paths import lookup
from talosmith.repo.bases import CLUSTER_NAMES, ambiguous
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import Disk, Planned, SourceFile, is_within, is_yaml
from talosmith.repo.layout import BOOTSTRAP, Layout
from talosmith.repo.skips import skipped_files
from talosmith.repo.strays import (
    holds_objects,
    holds_settings,
    is_misnamed,
    is_note_or_script,
    is_schematic,
    stray,
)

RELEASE_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?")
_MANIFEST = re.compile(r"[A-Za-z0-9][A-Za-z0-9._ -]*")
_VARIABLES = "talos-vars"
_GROUP, _NODE = "talos-group-", "talos-node-"
_LAYER = r"talos(-controlplane|-worker|-group-[^/]+|-node-[^/]+)?"
_NOT_RENDERED = (*CLUSTER_NAMES, "apiserver-ca.crt", "sources.lock")
"""The files whose role lies outside a render."""


def read_layout(
    root: Path, cluster_file: ClusterFile, on_error: OnError, planned: Planned | None = None
) -> Layout:
    return _Reader(Disk(root, planned or {}), cluster_file, on_error).read()


def is_talos_patch(path: str) -> bool:
    """For a file of bootstrap/ or of a base."""
    return bool(re.search(rf"(^|/){_LAYER}\.d/", path) or re.fullmatch(_LAYER, SourceFile(path, "").stem))


def chart_folder(disk: Disk, cluster_file: ClusterFile, name: str) -> str | None:
    """Where a chart's `path` leads, from the cluster's folder."""
    entry = ("charts", name, "path")
    path = lookup(cluster_file.value, *entry)
    return disk.join(cluster_file.part_with(entry).folder, path) if path else None


class _Reader:
    def __init__(self, disk: Disk, cluster_file: ClusterFile, on_error: OnError) -> None:
        self._disk, self._cluster_file, self._on_error = disk, cluster_file, on_error
        self._cluster = cluster = cluster_file.cluster
        self._layout = Layout([part.folder for part in cluster_file.parts])
        self._names = {folder: disk.below(folder) for folder in self._layout.folders}
        of_nodes = (layer for node in cluster.nodes for layer in node.layers)
        self._layers = dict.fromkeys(("talos", "talos-controlplane", "talos-worker", *of_nodes))
        self._stems = [*self._layers, "talos-secrets", "talos-schematic", _VARIABLES]
        self._schematics = {node.schematic for node in cluster.nodes}
        stems = {_stem(name) for names in self._names.values() for name in names}
        self._charts = sorted(stem.removesuffix("-values") for stem in stems if stem.endswith("-values"))
        self._local = {
            name: path for name in cluster.charts if (path := chart_folder(disk, cluster_file, name))
        }
        self._missing = [name for name in cluster.charts if name not in (*self._charts, *self._local)]
        """The charts in cluster.yaml with no file."""

    def read(self) -> Layout:
        skipped = skipped_files(self._disk, self._cluster_file, self._names, self._on_error)
        for folder in self._layout.folders:
            self._read_folder(folder, skipped)
        self._add_charts_without_values()
        self._require_group_files()
        self._layout.values = dict(sorted(self._layout.values.items()))
        return self._layout

    def _read_folder(self, folder: str, skipped: Mapping[str, str]) -> None:
        others = [
            path for path in (*self._layout.folders, *self._local.values()) if not is_within(folder, path)
        ]
        seen: dict[tuple[str, str, bool], str] = {}
        for name in sorted(self._names[folder], key=_in_order):
            path = f"{folder}/{name}"
            if name in _NOT_RENDERED or any(is_within(path, other) for other in others):
                continue
            try:
                if path in skipped:
                    if "/" not in name and is_yaml(name) and skipped[path] == folder:
                        self._layout.skipped.append(self._disk.read(path))
                elif is_yaml(name) and ("/" not in name or _is_layer_folder(name)):
                    file = self._disk.read(path)
                    # Variables come as a pair, so that the plain ones can be edited without the key.
                    kind = file.is_sops if file.stem == _VARIABLES else file.is_template
                    if (
                        "/" not in name
                        and (twin := seen.setdefault((file.folder, file.stem, kind), path)) != path
                    ):
                        raise ambiguous(twin, path)
                    self._read_file(file, name, folder)
                elif not is_note_or_script(file := self._read_any(path)):
                    self._place_stray(file, folder)
            except InputError as error:
                self._on_error(error)

    def _read_file(self, file: SourceFile, name: str, folder: str) -> None:
        stem = _stem(name)
        if "/" in name:
            self._place_patch(file, stem, folder)
        elif (stem == _VARIABLES or stem.startswith(_GROUP)) and self._is_manifests(file):
            self._place_manifests(file, stem)
        elif self._has_role(file) or not is_misnamed(file, self._stems):
            self._place(file, stem, folder)
        else:
            self._place_stray(file, folder)

    def _is_manifests(self, file: SourceFile) -> bool:
        """These names had no role in repositories of format 1, where such a file goes on as it did."""
        if file.is_template or file.stem.endswith("-values") or file.name in self._schematics:
            return False
        return holds_objects(file) or not (file.stem in self._stems or holds_settings(file))

    def _read_any(self, path: str) -> SourceFile:
        """Without its text, if it has none."""
        with contextlib.suppress(InputError):
            if self._disk.has(path):
                return self._disk.read(path)
        return SourceFile(path, "")

    def _has_role(self, file: SourceFile) -> bool:
        """Other than that of manifests."""
        by_affix = file.stem.endswith("-values") or file.stem.startswith((_GROUP, _NODE))
        return by_affix or file.stem in self._stems or file.name in self._schematics

    def _place_stray(self, file: SourceFile, folder: str) -> None:
        """It is an error where the render cannot go on."""
        taken = [name for name in self._names[folder] if "/" not in name]
        found = stray(file, folder, self._stems, self._missing, taken)
        is_read = file.folder == folder and is_yaml(file.name)
        if found.chart in self._missing:
            self._missing.remove(found.chart)
            cause = f"it looks like the values of the chart {found.chart}, but its name does not say so"
        elif is_read and holds_settings(file):
            cause = "it holds no manifests, and its name is not that of a patch or a values file"
        else:
            if is_read:
                self._place(file, file.stem, folder)
            self._layout.strays.append(found)
            return
        self._on_error(InputError(cause, file=file.path, fix=found.fix))
        # `check` goes on as if it had the right name, so that what depends on the file is not reported too.
        with contextlib.suppress(InputError):
            if found.stem:
                self._place(file, found.stem, folder)

    def _place(self, file: SourceFile, stem: str, folder: str) -> None:
        layout = self._layout
        if stem in self._layers:
            self._place_patch(file, stem, folder)
        elif stem.endswith("-values"):
            _refuse_encrypted_template(file)
            name = self._component_name(file, stem.removesuffix("-values"), RELEASE_NAME)
            layout.values.setdefault(name, []).append(file)
        elif stem.startswith((_GROUP, _NODE)) and file.name not in self._schematics:
            self._place_patch(file, stem, folder)
        elif file.is_template:
            raise InputError(
                "only values files and Talos patches can be templates",
                file=file.path,
                fix="name it talos, talos-<role>, talos-group-<name>, talos-node-<name> or <chart>-values, "
                "then .yaml.j2; a file that other templates include belongs in a folder, "
                f"such as {folder}/include/",
            )
        elif stem == "talos-secrets":
            layout.bundle = file if folder == BOOTSTRAP else None  # a base's is another cluster's
        elif stem == "talos-schematic":
            layout.default_schematic = layout.schematics[file.name] = file
        elif file.name in self._schematics:
            layout.schematics[file.name] = file
        elif stem == _VARIABLES:
            layout.variables.append(file)
        elif folder != BOOTSTRAP and is_schematic(file):
            layout.unused_layers.append(file.path)
        else:
            self._place_manifests(file, stem)

    def _place_patch(self, file: SourceFile, layer: str, folder: str) -> None:
        _refuse_encrypted_template(file)
        if layer in self._layers:
            self._layout.patches.setdefault(layer, []).append(file)
        elif folder != BOOTSTRAP:
            self._layout.unused_layers.append(file.path)
        elif layer.startswith(_GROUP):
            name, known = layer.removeprefix(_GROUP), {g for node in self._cluster.nodes for g in node.groups}
            fix = did_you_mean(name, known) or f"give a node `groups: [{name}]`, or remove this patch"
            raise InputError(f"no node in cluster.yaml has the group {name}", file=file.path, fix=fix)
        else:
            name, known = layer.removeprefix(_NODE), {node.name for node in self._cluster.nodes}
            fix = did_you_mean(name, known) or "add the node, or remove this patch"
            raise InputError(f"cluster.yaml has no node named {name}", file=file.path, fix=fix)

    def _place_manifests(self, file: SourceFile, name: str) -> None:
        earlier = self._layout.manifests.get(name)
        if earlier and earlier.folder != file.folder:
            del self._layout.manifests[name]
        self._layout.manifests[self._component_name(file, name, _MANIFEST)] = file

    def _component_name(self, file: SourceFile, name: str, allowed: re.Pattern[str]) -> str:
        if not allowed.fullmatch(name):
            raise InputError(
                f"{name!r} cannot be the name of a release or a manifest",
                file=file.path,
                fix="rename the file: at most 53 lower-case letters, digits and `-`",
            )
        values = self._layout.values.get(name, []) if allowed is _MANIFEST else []
        if other := self._layout.manifests.get(name) or next(iter(values), None):
            raise InputError(
                f"this file and {other.path} would both be the component {name!r}",
                file=file.path,
                fix="rename the file of plain manifests, or append its documents to the values file",
            )
        return name

    def _add_charts_without_values(self) -> None:
        for name in self._missing:
            fix = did_you_mean(name, self._charts) or "add that file, or remove the entry"
            message = f"the chart {name} has no {BOOTSTRAP}/{name}-values.yaml"
            self._on_error(self._cluster_file.error(("charts", name), message, fix))
        for name in (name for name in self._local if name not in self._charts):
            if RELEASE_NAME.fullmatch(name) and name not in self._layout.manifests:
                self._layout.values[name] = []
            else:
                fix = (
                    "rename it: use at most 53 lower-case letters, digits and `-`, "
                    "and a name that no other component has"
                )
                self._on_error(
                    self._cluster_file.error(("charts", name), f"{name!r} cannot be a chart's name", fix)
                )

    def _require_group_files(self) -> None:
        """A misspelt group would leave a node without its patch."""
        named = {_stem(name) for names in self._names.values() for name in names}
        groups = [stem.removeprefix(_GROUP) for stem in named if stem.startswith(_GROUP)]
        first = {
            group: ("nodes", index, "groups", place)
            for index, node in reversed([*enumerate(self._cluster.nodes)])
            for place, group in enumerate(node.groups)
        }
        for group, entry in first.items():
            if (
                group not in groups
                or _GROUP + group in self._layout.manifests.keys() - self._layout.patches.keys()
            ):
                fix = f"add {BOOTSTRAP}/{_GROUP}{group}.yaml; it can be empty if only templates use the group"
                close = did_you_mean(group, set(groups) - {group})
                self._on_error(
                    self._cluster_file.error(entry, f"the group {group} has no patch file", close or fix)
                )


def _is_layer_folder(name: str) -> bool:
    return bool(re.match(rf"{_LAYER}\.d/", name))


def _stem(name: str) -> str:
    """What gives a file its role: its own name, or that of its layer's folder."""
    if _is_layer_folder(name):
        return name.partition("/")[0].removesuffix(".d")
    return SourceFile(name, "").stem if is_yaml(name) and "/" not in name else ""


def _in_order(name: str) -> tuple[bool, Sequence[str]]:
    """Of one role: the plain file, the encrypted one, the template, and then what is in a folder."""
    file = SourceFile(name, "")
    late = file.is_template or (file.stem == _VARIABLES and file.is_sops)
    return "/" in name, name.split("/") if "/" in name else (str(late), name)


def _refuse_encrypted_template(file: SourceFile) -> None:
    if file.is_template and file.is_sops:
        raise InputError(
            "a template cannot be encrypted",
            file=file.path,
            fix="put its secrets into talos-vars.sops.yaml, and use them as `{{ vars.NAME | tojson }}`",
        )
