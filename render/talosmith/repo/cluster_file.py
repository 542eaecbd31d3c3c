"""The settings of cluster.yaml, merged over those of its bases."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.model import yaml
from talosmith.model.cluster import (
    CONTROL_PLANE,
    ChartOptions,
    ChartPatch,
    Cluster,
    DeclaredApp,
    Exemption,
    Node,
    Selector,
    StandInRule,
)
from talosmith.model.errors import InputError
from talosmith.model.objects import Target
from talosmith.model.paths import ABSENT, FieldPath, find, lookup, parse_pointer
from talosmith.repo.cluster_part import ClusterPart, one_or_many
from talosmith.repo.files import SourceFile


class ClusterFile:
    def __init__(self, own: SourceFile | ClusterPart, bases: Sequence[ClusterPart] = ()) -> None:
        self.parts = (*bases, own if isinstance(own, ClusterPart) else ClusterPart(own))
        """The bases, in the order in which they apply, then the cluster's own."""
        self.path = own.path
        self.value = functools.reduce(_laid_over, (part.value for part in self.parts))
        for key in ("name", "endpoint"):
            if key not in self.value:
                raise self.error((), f"the file lacks the key {key!r}", f"add `{key}:`")
        self.cluster = self._cluster()

    def part_with(self, path: FieldPath) -> ClusterPart:
        """The one whose entry at `path` counts; if none has that, the cluster's own."""
        having = (part for part in reversed(self.parts) if lookup(part.value, *path) is not None)
        empty = (part for part in reversed(self.parts) if find(part.value, path) is not ABSENT)
        return next(having, None) or next(empty, self.parts[-1])

    def place(self, path: FieldPath) -> tuple[str, int]:
        """The file and the line of the entry at `path`."""
        part = self.part_with(path)
        return part.path, part.line_of(path)

    def error(self, path: FieldPath, message: str, fix: str | None) -> InputError:
        """An error about the entry at `path`."""
        return self.part_with(path).error(path, message, fix)

    def _get(self, *path: str | int, default: Any = None) -> Any:
        return lookup(self.value, *path, default=default)

    def _items(self, *path: str) -> list[tuple[Any, int]]:
        """A list's entries, each with its line."""
        part, items = self.part_with(path), self._get(*path, default=[])
        return [(item, part.line_of((*path, index))) for index, item in enumerate(items)]

    def _cluster(self) -> Cluster:
        version = self._get("configVersion", default="").removeprefix("v").split(".")
        kubernetes = self._get("access", "kubernetes")
        if kubernetes and not kubernetes.startswith("https://"):
            has_port = ":" in kubernetes.rpartition("]")[2]
            kubernetes = f"https://{kubernetes}{'' if has_port else ':6443'}"
        return Cluster(
            name=self.value["name"],
            endpoint=self.value["endpoint"],
            config_version=(int(version[0]), int(version[1])) if len(version) > 1 else None,
            mode=self._get("mode", default="metal"),
            installer=self._get("installer"),
            stamp=self._get("stamp", default=False),
            nodes=self._nodes(),
            talos_access=one_or_many(self._get("access", "talos")),
            kubernetes_access=kubernetes,
            charts={name: self._chart(name) for name in self._get("charts", default={})},
            external_manifests=self._get("externalManifests", default={}),
            drift_ignore=self._selectors("drift", "ignore"),
            drift_controllers=one_or_many(self._get("drift", "controllers")),
            check_ignore=tuple(
                Exemption(
                    e["rule"],
                    Target(e["target"]) if "target" in e else None,
                    e.get("file"),
                    e.get("path"),
                    line,
                )
                for e, line in self._items("check", "ignore")
            ),
            check_secrets=tuple(map(Target, self._get("check", "secrets", default=[]))),
            scopes=self._get("scopes", default={}),
            stand_ins=tuple(
                StandInRule(e["file"], parse_pointer(e["path"]), e.get("format"), e.get("value"))
                for e in self._get("standIns", default=[])
            ),
            deploy=tuple(
                DeclaredApp(
                    e["path"],
                    e.get("namespace"),
                    e.get("recurse", False),
                    one_or_many(e.get("exclude")),
                    line,
                )
                for e, line in self._items("deploy")
            ),
        )

    def _nodes(self) -> tuple[Node, ...]:
        nodes: dict[str, Node] = {}
        for index, entry in enumerate(self._get("nodes", default=[])):
            if entry["name"] in nodes:
                raise self.error(
                    ("nodes", index), f"two nodes are named {entry['name']}", "rename one of them"
                )
            groups = tuple(dict.fromkeys(one_or_many(entry.get("groups"))))
            nodes[entry["name"]] = Node(**entry | {"vars": entry.get("vars") or {}, "groups": groups})
        if nodes and not any(node.is_control_plane for node in nodes.values()):
            raise self.error(("nodes",), "no node is a control plane", "give one `role: controlplane`")
        return tuple(nodes.values()) or (Node(CONTROL_PLANE, hostname=False),)

    def _chart(self, name: str) -> ChartOptions:
        return ChartOptions(
            namespace=self._get("charts", name, "namespace", default=name),
            namespace_labels=self._get("charts", name, "namespaceLabels", default={}),
            namespace_annotations=self._get("charts", name, "namespaceAnnotations", default={}),
            api_versions=one_or_many(self._get("charts", name, "apiVersions")),
            expect=self._selectors("charts", name, "expect"),
            forbid=self._selectors("charts", name, "forbid"),
            drop=self._selectors("charts", name, "drop"),
            patches=self._patches("charts", name, "patches"),
        )

    def _patches(self, *path: str) -> tuple[ChartPatch, ...]:
        file, patches = self.part_with(path).path, []
        for index, (entry, line) in enumerate(self._items(*path)):
            patch, target = entry["patch"], entry.get("target")
            try:
                patch = yaml.load(patch, file) if isinstance(patch, str) else patch
            except InputError as error:
                message = f"line {error.line} of this patch: {error.message}"
                raise self.error((*path, index, "patch"), message, error.fix) from None
            if isinstance(target, str):
                target = _kustomize_target(Target(target))
            if not (patch and isinstance(patch, dict | list)):
                fix = "write the fields to merge, or a list of JSON patch operations"
                raise self.error((*path, index, "patch"), "this is not a valid patch", fix)
            if not (target or (lookup(patch, "kind") and lookup(patch, "metadata", "name"))):
                fix = "add `target: {kind: ..., name: ...}`"
                raise self.error((*path, index), "this patch does not say which objects it is for", fix)
            patches.append(ChartPatch(target or {}, patch, file, line))
        return tuple(patches)

    def _selectors(self, *path: str) -> tuple[Selector, ...]:
        entries = [({"target": e} if isinstance(e, str) else e, line) for e, line in self._items(*path)]
        file = self.part_with(path).path
        return tuple(
            Selector(
                Target(e["target"]), parse_pointer(e.get("path", "")), e.get("value", ABSENT), file, line
            )
            for e, line in entries
        )


def _laid_over(base: Any, over: Any) -> Any:
    """Mappings merge by key. A key with nothing below it, as when all is commented out, changes nothing."""
    if isinstance(base, Mapping) and isinstance(over, Mapping):
        return {**base, **{key: _laid_over(base.get(key), item) for key, item in over.items()}}
    return base if over is None else over


def _kustomize_target(target: Target) -> dict[str, str]:
    """kustomize takes a regular expression for each part."""
    kind, *rest = target.text.split("/")
    kind, _, group = kind.partition(".")
    parts = {"group": group, "kind": kind, **dict(zip(("name", "namespace"), reversed(rest), strict=False))}
    patterns = {key: ".*".join(map(re.escape, text.split("*"))) for key, text in parts.items() if text}
    return patterns | {"kind": f"(?i){patterns.get('kind', '.*')}"}
