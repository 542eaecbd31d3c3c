"""What topf.yaml says. The format is pkg/config in https://github.com/postfinance/topf."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from talosmith.commands.importing.source import SourceText
from talosmith.model import yaml
from talosmith.model.cluster import CONTROL_PLANE
from talosmith.model.errors import InputError
from talosmith.model.paths import FieldPath, lookup, to_dotted
from talosmith.model.schematic import EMPTY_SCHEMATIC

ROLES = {"control-plane": CONTROL_PLANE, "worker": "worker"}

_IMAGE = {"talosVersion": str, "schematicId": str, "factory": str, "platform": str, "secureboot": bool}
_NODE = {"host": str, "ip": str, "role": str, "data": dict, "classes": list, **_IMAGE}
_CLUSTER = {
    **dict.fromkeys(("clusterName", "clusterEndpoint", "kubernetesVersion", "patchesDir", "configDir"), str),
    **dict.fromkeys(("secretsPath", "secretsProvider", "nodesProvider", "dataProvider"), str),
    "nodes": list,
    "data": dict,
    **_IMAGE,
}
_TYPE_NAMES = {str: "text (quote it)", bool: "true or false", dict: "a mapping", list: "a list"}
_MAY_BE_SECRET = {"data", "ip", "patchesDir", "secretsPath", "secretsProvider"}
_PROVIDERS = {
    "nodesProvider": "run it with the arguments `nodes CLUSTER-NAME`, add what it prints to `nodes`",
    "dataProvider": "merge what it prints into `data`",
}


@dataclass(frozen=True, eq=False)
class TopfNode:
    index: int
    value: Mapping[str, Any] = field(repr=False)
    """Its entry under `nodes`, without empty fields."""
    cluster: Mapping[str, Any] = field(repr=False)

    @property
    def host(self) -> str:
        return str(self.value["host"])

    @property
    def name(self) -> str:
        """`host` may have capitals, or be an IPv6 address."""
        return re.sub(r"[^a-z0-9.]+", "-", self.host.lower()).strip(".-")

    @property
    def role(self) -> str:
        return ROLES[self.value["role"]]

    @property
    def data(self) -> dict[str, Any]:
        return dict(self.value.get("data", {}))

    @property
    def schematic(self) -> str:
        """An ID, or `@` and a file."""
        return str(self._inherited("schematicId", EMPTY_SCHEMATIC))

    @property
    def installer(self) -> str:
        """The repository, without the schematic. A node cannot turn the cluster's `secureboot` off."""
        factory, platform = (
            self._inherited("factory", "factory.talos.dev"),
            self._inherited("platform", "metal"),
        )
        return (
            f"{factory}/{platform}-installer{'-secureboot' if self._inherited('secureboot', False) else ''}"
        )

    def _inherited(self, key: str, default: Any) -> Any:
        return self.value.get(key) or self.cluster.get(key) or default


class TopfConfig:
    def __init__(self, file: SourceText) -> None:
        self.label = file.label
        documents = yaml.load_documents(file.text, file.label, yaml.Reader.STRICT)
        self._document = next((each for each in documents if each.value), documents[0])
        self._has_lines = file.sops is None
        self.secrets = [path for _, path in file.secrets]
        self.unknown: list[FieldPath] = []
        """The keys that topf ignores."""
        self.value = self._fields((), _CLUSTER, ("clusterName", "clusterEndpoint", "kubernetesVersion"))
        self._refuse_programs()
        self._refuse_secret_settings()
        self.nodes = list(self._nodes())

    def is_secret(self, *path: str | int) -> bool:
        """Whether anything at or below `path` was encrypted."""
        return any(secret[: len(path)] == path for secret in self.secrets)

    def line_of(self, path: FieldPath) -> int | None:
        return self._document.line_of(path) if self._has_lines else None

    def error(self, path: FieldPath, message: str, fix: str) -> InputError:
        return InputError(message, file=self.label, line=self.line_of(path), fix=fix)

    def _fields(
        self, path: FieldPath, types: Mapping[str, type], required: tuple[str, ...]
    ) -> dict[str, Any]:
        value = lookup(self._document.value, *path)
        if not isinstance(value, dict):
            raise self.error(path, f"{to_dotted(path) or 'it'} must be a mapping", "see topf's documentation")
        self.unknown += [(*path, key) for key in value if key not in types]
        fields = {key: item for key, item in value.items() if key in types and item not in (None, "")}
        for key, item in fields.items():
            if types[key] is str and type(item) is int:
                fields[key] = str(item)
            elif not isinstance(item, types[key]):
                place = (*path, key)
                raise self.error(place, f"{to_dotted(place)} must be {_TYPE_NAMES[types[key]]}", "correct it")
        for key in required:
            if key not in fields:
                raise self.error(path, f"{to_dotted((*path, key))} is missing", "add it")
        return fields

    def _refuse_programs(self) -> None:
        if "configDir" in self.value:
            raise self.error(("configDir",), "topf no longer takes configDir", "rename it to patchesDir")
        for key, way_out in _PROVIDERS.items():
            if key in self.value:
                raise self.error(
                    (key,),
                    f"{key} names a program, and talosmith never runs your programs",
                    f"{way_out} in a copy of this file beside it, remove {key} there, and import the copy",
                )

    def _refuse_secret_settings(self) -> None:
        places = (path[:3] if path[0] == "nodes" else path[:1] for path in self.secrets)
        names = dict.fromkeys(str(place[-1]) for place in places if place not in self.unknown)
        if public := [name for name in names if name in _NODE | _CLUSTER and name not in _MAY_BE_SECRET]:
            raise InputError(
                "these keys are encrypted, and cluster.yaml would hold them in plain text: "
                f"{', '.join(public)}",
                file=self.label,
                fix="if they may be in plain text, import a copy beside it that encrypts only the rest: "
                "`sops decrypt FILE | sops encrypt --encrypted-regex '^(data|ip)$' --filename-override "
                "FILE /dev/stdin > COPY`",
            )

    def _nodes(self) -> Iterator[TopfNode]:
        names: set[str] = set()
        for index in range(len(self.value.get("nodes", []))):
            path = ("nodes", index)
            node = TopfNode(index, self._fields(path, _NODE, ("host", "role")), self.value)
            if node.value["role"] not in ROLES:
                raise self.error(
                    (*path, "role"), f"{node.host} has no known role", f"use {' or '.join(ROLES)}"
                )
            if node.name in names:
                raise self.error(path, f"a second node would be named {node.name}", "give it another `host`")
            names.add(node.name)
            yield node
        if not any(lookup(node, "role") == "control-plane" for node in self.value.get("nodes", [])):
            raise self.error(("nodes",), "`nodes` has no control plane", "add one")
