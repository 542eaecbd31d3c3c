"""What cluster.yaml says. docs/repository.md describes each key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from talosmith.model.objects import ByTarget, Target
from talosmith.model.paths import ABSENT, FieldPath
from talosmith.model.versions import Minor

CONTROL_PLANE = "controlplane"


@dataclass(frozen=True)
class Node:
    name: str
    role: str = CONTROL_PLANE
    address: str | None = None
    vars: Mapping[str, Any] = field(default_factory=dict)
    hostname: bool = True
    schematic: str | None = None
    installer: str | None = None
    groups: tuple[str, ...] = ()

    @property
    def layers(self) -> tuple[str, ...]:
        """The names of its patch files, in the order in which they apply."""
        groups = (f"talos-group-{group}" for group in self.groups)
        return ("talos", f"talos-{self.role}", *groups, f"talos-node-{self.name}")

    @property
    def is_control_plane(self) -> bool:
        return self.role == CONTROL_PLANE


@dataclass(frozen=True)
class Selector:
    """Some objects, or with a path one field of each."""

    target: Target
    path: FieldPath = ()
    value: Any = ABSENT
    file: str | None = field(default=None, compare=False)
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ChartPatch:
    """An entry of a chart's `patches`, in kustomize's words."""

    target: Mapping[str, str]
    patch: Any
    """A mapping for a strategic merge, or a list of JSON patch operations."""
    file: str = field(compare=False)
    line: int = field(compare=False)


@dataclass(frozen=True)
class ChartOptions:
    namespace: str
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    namespace_annotations: Mapping[str, str] = field(default_factory=dict)
    api_versions: tuple[str, ...] = ()
    expect: tuple[Selector, ...] = ()
    forbid: tuple[Selector, ...] = ()
    drop: tuple[Selector, ...] = ()
    patches: tuple[ChartPatch, ...] = ()


@dataclass(frozen=True)
class StandInRule:
    file: str
    path: FieldPath
    format: str | None
    value: Any


@dataclass(frozen=True)
class Exemption:
    """An entry of `check.ignore`."""

    rule: str
    target: Target | None
    file: str | None
    path: str | None
    line: int = field(compare=False)


@dataclass(frozen=True)
class DeclaredApp:
    """An entry of `deploy`."""

    path: str
    namespace: str | None
    recurse: bool
    exclude: tuple[str, ...]
    line: int = field(compare=False)


@dataclass(frozen=True, kw_only=True)
class Cluster:
    name: str
    endpoint: str
    config_version: Minor | None
    mode: str
    installer: str | None
    stamp: bool
    nodes: tuple[Node, ...]
    talos_access: tuple[str, ...]
    kubernetes_access: str | None
    charts: Mapping[str, ChartOptions]
    external_manifests: Mapping[str, str]
    drift_ignore: tuple[Selector, ...]
    drift_controllers: tuple[str, ...]
    check_ignore: tuple[Exemption, ...]
    check_secrets: tuple[Target, ...]
    scopes: Mapping[str, str]
    stand_ins: tuple[StandInRule, ...]
    deploy: tuple[DeclaredApp, ...]

    @property
    def kubernetes_url(self) -> str:
        """The Kubernetes API as the operator reaches it."""
        return self.kubernetes_access or self.endpoint

    @cached_property
    def drift_ignored(self) -> ByTarget[FieldPath]:
        """The paths of `drift_ignore`, where `()` is the whole object."""
        return ByTarget((rule.target, rule.path) for rule in self.drift_ignore)

    @property
    def control_planes(self) -> list[Node]:
        """There is always one."""
        return [each for each in self.nodes if each.is_control_plane]

    def talos_endpoints(self, node: Node) -> tuple[str, ...]:
        """Through which addresses the operator reaches a node. Workers are reached through control planes."""
        if self.talos_access:
            return self.talos_access
        relays = [node] if node.is_control_plane else self.control_planes
        return tuple(self.address_of(each) for each in relays)

    def address_of(self, node: Node) -> str:
        """A lone node is at the endpoint; one among several goes by its name."""
        if node.address or len(self.nodes) > 1:
            return node.address or node.name
        return self.endpoint_host

    @property
    def endpoint_host(self) -> str:
        host = self.endpoint.removeprefix("https://").partition("/")[0]
        return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
