"""Which patch file a control plane's setting belongs in: every node's, the control planes', or its own."""

from collections.abc import Iterator, Sequence
from typing import Any

from talosmith.model.paths import FieldPath, with_value
from talosmith.talos.config import EXTERNAL_KIND, INLINE_KIND, Setting, kind_of


def _paths(parent: FieldPath, keys: str, suffix: str = "") -> list[FieldPath]:
    return [(*parent, key + suffix) for key in keys.split()]


_ONE_NODE = {
    *_paths(("machine", "network"), "hostname interfaces"),
    *_paths((), "BGPInstance Bond Bridge DHCPv4 DHCPv6 DummyLink Ethernet HCloudVIP Hostname", "Config"),
    *_paths((), "Layer2VIP Link LinkAlias Veth VLAN VRF Wireguard", "Config"),
}
# From v1alpha1_validation.go and ControlplaneOnlyConfig in Talos's pkg/machinery/config.
_REFUSED_ON_WORKERS = {
    *Setting.TALOS_API_ACCESS.paths,
    *_paths((), "KubeAdmissionControl KubeAggregatorCA KubeAPIServer KubeAuditPolicy", "Config"),
    *_paths((), "KubeAuthentication KubeAuthorizer KubeControllerManager KubeCoreDNS", "Config"),
    *_paths((), "KubeEtcdEncryption KubeFlannelCNI KubeProxy KubeScheduler KubeServiceAccount", "Config"),
    ("machine", "ca"),
}
_CONTROL_PLANES = {
    *_REFUSED_ON_WORKERS,
    # A worker has no use for these, or lacks the defaults that a patch may delete.
    ("cluster",),
    (INLINE_KIND,),
    (EXTERNAL_KIND,),
    ("KubeAPIServerCAConfig", "issuingCA"),
    *_paths(("KubeNodeConfig",), "labels taints"),
    *_paths(("machine",), "controlPlane nodeLabels type"),
}
_EVERY_NODE = set(
    _paths(
        ("cluster",),
        "acceptedCAs clusterName controlPlane discovery externalCloudProvider id network secret token",
    )
)
_PARENTS = {path[:end] for path in _ONE_NODE | _CONTROL_PLANES | _EVERY_NODE for end in range(len(path))}


def by_layer(patches: Sequence[dict[str, Any]], node: str | None) -> dict[str, list[dict[str, Any]]]:
    """Sorted into files, so that a second node gets neither the first one's address nor a refusal."""
    layers: dict[str, list[dict[str, Any]]] = {}
    for patch in patches:
        identity = {key: patch[key] for key in ("apiVersion", "kind", "name") if key in patch}
        kind = (patch["kind"],) if "kind" in patch else ()
        parts: dict[str, Any] = {}
        for path, value in _settings(kind, {key: patch[key] for key in patch if key not in identity}):
            layer, inside = _layer(path, node), path[len(kind) :]
            parts[layer] = identity | with_value(parts.get(layer), inside, value)
        for layer, part in parts.items():
            layers.setdefault(layer, []).append(part)
    return layers


def is_for_one_node(path: FieldPath) -> bool:
    return any(path[:end] in _ONE_NODE for end in range(1, len(path) + 1))


def is_refused_on_workers(path: FieldPath) -> bool:
    steps = (kind_of(path), *path[1:])
    return any(steps[: len(refused)] == refused for refused in _REFUSED_ON_WORKERS)


def _settings(path: FieldPath, value: Any) -> Iterator[tuple[FieldPath, Any]]:
    """In pieces that each belong in one layer."""
    if path in _PARENTS and value and "$patch" not in value:
        for key, item in value.items():
            yield from _settings((*path, key), item)
    else:
        yield path, value


def _layer(path: FieldPath, node: str | None) -> str:
    if path in _ONE_NODE:  # an interface may hold a shared IP, which a worker refuses
        return f"talos-node-{node}" if node else "talos-controlplane"
    for_control_planes = path in _CONTROL_PLANES or path[:1] in _CONTROL_PLANES
    return "talos-controlplane" if for_control_planes and path not in _EVERY_NODE else "talos"
