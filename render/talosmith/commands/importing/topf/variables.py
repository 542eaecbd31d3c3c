"""What a template sees in topf, and where talosmith keeps each of those values."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.commands.importing.go_template import GoTemplate
from talosmith.commands.importing.imported import Imported
from talosmith.commands.importing.topf.config import TopfConfig, TopfNode
from talosmith.commands.importing.topf.expressions import (
    BARE_TALOS,
    ROLE,
    TALOS,
    Binding,
    Expression,
    constant,
)
from talosmith.model import pins
from talosmith.model.paths import FieldPath, with_value
from talosmith.model.versions import spell

_NODE_SETTINGS = {"TalosVersion": "talosVersion", "Factory": "factory", "Platform": "platform"}
_KUBERNETES = Expression(f'pins["{pins.KUBERNETES}"]')


class Variables:
    """Making one moves `data` into the import's variables, each encrypted if it was."""

    def __init__(self, config: TopfConfig, imported: Imported, templates: Sequence[GoTemplate]) -> None:
        self._config, self._imported = config, imported
        self._data: dict[str, Any] = config.value.get("data", {})
        self._words = " ".join(word for each in templates for action in each.actions for word in action.words)
        self._all = dict(self._data)
        """Plain and encrypted together, as a template sees `vars`."""
        self.environment: dict[str, str] = {}
        self.schematics: dict[TopfNode, str] = {}
        """Each node's ID, once it is known."""
        self.of_node: dict[TopfNode, dict[str, Any]] = {}
        """`node.vars`."""
        self.secret_names = {key for key in self._data if config.is_secret("data", key)}
        """The names by which a template reaches a secret."""
        self._sort(("data",), self._data)
        self._node_fields = self._sort_nodes()
        self.environment_root = self._read_environment(templates)

    def keep_secret(self, path: FieldPath, value: Any) -> Expression:
        """Add an encrypted variable. Its first name gives way to one in `data`."""
        name = str(path[0])
        while name in self._data:
            name += "_"
        self._imported.secret_vars = with_value(self._imported.secret_vars, (name, *path[1:]), value)
        self._all = with_value(self._all, (name, *path[1:]), value)
        place = Expression("vars", [self._all])
        for key in (name, *path[1:]):
            place = place.member(str(key))
        return place

    def in_topf(self, node: TopfNode) -> dict[str, Any]:
        """The node is taken to run what topf.yaml says, as after `topf upgrade`."""
        cluster = self._config.value
        schematic = self.schematics.get(node, node.schematic)
        running = {"TalosVersion": str(self._imported.talos), "SchematicID": schematic, "Stage": "running"}
        return {
            "ClusterName": cluster["clusterName"],
            "ClusterEndpoint": cluster["clusterEndpoint"],
            "KubernetesVersion": cluster["kubernetesVersion"],
            "TalosVersion": cluster.get("talosVersion", ""),
            "SchematicID": schematic,
            "Data": self._data,
            "Node": _node_in_topf(node) | {"RuntimeData": running, "ResolvedSchematicID": schematic},
            **({"Nodes": [*map(_node_in_topf, self._config.nodes)]} if ".Nodes" in self._words else {}),
        }

    def in_talosmith(self, node: TopfNode) -> dict[str, Any]:
        imported = self._imported
        own = {
            "name": node.name,
            "role": node.role,
            "vars": self.of_node[node],
            "address": self.address(node),
        }
        return {
            "cluster": {
                "name": imported.name,
                "endpoint": imported.endpoint,
                "configVersion": spell(imported.config_version),
            },
            "pins": {pins.TALOS: f"v{imported.talos}", pins.KUBERNETES: f"v{imported.kubernetes}"},
            "vars": self._all,
            "node": own | {"schematic": self.schematics[node]},
        }

    def address(self, node: TopfNode) -> str:
        """topf dials `host` if there is no `ip`. So must talosmith, if the `ip` is encrypted."""
        return (
            node.host
            if self._config.is_secret("nodes", node.index, "ip")
            else node.value.get("ip", node.host)
        )

    def root(self) -> Expression:
        """From the names in `in_topf` to those in `in_talosmith`."""
        cluster, schematic = self._config.value, Expression("node.schematic")
        running = Expression("", fields={"TalosVersion": BARE_TALOS, "SchematicID": schematic})
        node = self._node_fields | {"Role": ROLE, "RuntimeData": running, "ResolvedSchematicID": schematic}
        for name, key in _NODE_SETTINGS.items():
            if not any(key in each.value for each in self._config.nodes):
                node[name] = constant("")
        bare_kubernetes = Expression(f'{_KUBERNETES} | trim("v")', binding=Binding.FILTER)
        fields = {
            "ClusterName": Expression("cluster.name"),
            "ClusterEndpoint": Expression("cluster.endpoint"),
            "KubernetesVersion": _KUBERNETES if cluster["kubernetesVersion"][0] == "v" else bare_kubernetes,
            "TalosVersion": TALOS if cluster.get("talosVersion", "").startswith("v") else BARE_TALOS,
            "SchematicID": schematic,
            "Data": Expression("vars", [self._data]),
            "Node": Expression("", fields=node),
        }
        return Expression("", fields=fields)

    def _sort(self, path: FieldPath, value: Any) -> None:
        """A list with one secret is encrypted whole, since variables merge only by key."""
        imported = self._imported
        if not self._config.is_secret(*path):
            imported.vars = with_value(imported.vars, path[1:], value)
        elif isinstance(value, dict):
            for key, item in value.items():
                self._sort((*path, key), item)
        else:
            imported.secret_vars = with_value(imported.secret_vars, path[1:], value)

    def _sort_nodes(self) -> dict[str, Expression]:
        """A node's `vars` are in plain text, so its secrets go under `vars.nodes`, by its name."""
        config, nodes = self._config, self._config.nodes
        data = {node: node.data for node in nodes}
        hidden = {key for n in nodes for key in n.data if config.is_secret("nodes", n.index, "data", key)}
        self.secret_names |= hidden
        # Where a node's name or address is not what topf gave a template, that becomes a variable too.
        fields = {"Host": Expression("node.name"), "IP": Expression("node.address")}
        moved = {}
        for field, key, ours in (("Host", "host", lambda node: node.name), ("IP", "ip", self.address)):
            is_secret = any(config.is_secret("nodes", node.index, key) for node in nodes)
            if is_secret or (f".{field}" in self._words and any(n.value.get(key) != ours(n) for n in nodes)):
                moved[field] = name = key if not any(key in node.data for node in nodes) else f"topf_{key}"
                for node in nodes:
                    data[node][name] = node.value.get(key, "")
                hidden |= {name} if is_secret else set()
                self.secret_names |= {field, "Endpoint"} if is_secret else set()
        self.of_node = {node: {k: v for k, v in data[node].items() if k not in hidden} for node in nodes}
        homes = {}
        if hidden:
            secrets = {node.name: {k: v for k, v in data[node].items() if k in hidden} for node in nodes}
            homes = dict.fromkeys(hidden, f"{self.keep_secret(('nodes',), secrets)}[node.name]")
        own = Expression("node.vars", list(data.values()), homes=homes)
        return fields | {field: own.member(name) for field, name in moved.items()} | {"Data": own}

    def _read_environment(self, templates: Sequence[GoTemplate]) -> Expression:
        """What is kept out of git may well be a secret, so each value is encrypted."""
        for template in templates:
            self.environment |= {name: os.environ.get(name, "") for name in template.environment}
        root = self.keep_secret(("env",), self.environment) if self.environment else Expression("")
        for template in templates:
            for name in template.environment:
                state = (
                    "holds its value in this shell" if self.environment[name] else "is empty, as it is here"
                )
                self._imported.note(
                    "note" if self.environment[name] else "warning",
                    f"it reads the environment variable {name}, which became {root.member(name)} and {state}",
                    file=template.label,
                    fix="to change it, run `sops edit bootstrap/talos-vars.sops.yaml`",
                )
        self.secret_names |= {"env"} if any(self.environment.values()) else set()
        return root


def _node_in_topf(node: TopfNode) -> dict[str, Any]:
    value: Mapping[str, Any] = node.value
    return {
        "Host": node.host,
        "IP": value.get("ip"),
        "Endpoint": value.get("ip", node.host),
        "Role": value["role"],
        "Data": node.data,
        "SchematicID": value.get("schematicId", ""),
        "SecureBoot": value.get("secureboot", False),
        **{name: value.get(key, "") for name, key in _NODE_SETTINGS.items()},
    }
