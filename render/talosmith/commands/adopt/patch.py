"""The patch that turns talosctl's defaults into the running config."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.model.paths import ABSENT, FieldPath, find, last_key, leaves, same, with_value
from talosmith.talos.config import secret_fields

_DELETE = {"$patch": "delete"}
# talosctl replaces these. Any other list it appends to, and any other mapping it merges.
_REPLACED = {"podSubnets", "serviceSubnets", "auditPolicy", "configuration"}

_NODE_KINDS = re.compile(
    r"(Hostname|Link|LinkAlias|DummyLink|Bond|Bridge|VLAN|VRF|Wireguard|DHCPv[46]|Ethernet|Layer2VIP|HCloudVIP)Config"
)
_NODE_PATHS = (("machine", "network", "hostname"), ("machine", "network", "interfaces"))
_CONTROL_PLANE_KINDS = re.compile(
    r"Kube(AggregatorCA|AdmissionControl|AuditPolicy|Authentication|Authorizer|EtcdEncryption|ServiceAccount"
    r"|APIServer|ControllerManager|Scheduler|Proxy|FlannelCNI|CoreDNS|InlineManifest|ExternalManifest)Config"
)
# Most of `cluster` is for control planes, and so is the label that only their defaults have.
_EVERY_NODE_IN_CLUSTER = {"network", "discovery", "proxy"}
_CONTROL_PLANE_IN_MACHINE = {"nodeLabels", "controlPlane", "type"}

_FREE_TEXT = {"content", "contents", "manifest", "pods", "extraManifests", "username"}
_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|(api|access|auth|private)[-_]?key", re.IGNORECASE
)
_SECRET_TEXT = re.compile(
    r"://[^/\s]*@|://\S*\?|PRIVATE KEY|(secret|token|passw\w*|key)\s*[=:]|(?=[\w+=]*\d)[A-Za-z0-9+=_]{28}",
    re.IGNORECASE,
)


def derive(base: Sequence[Any], wanted: Sequence[Any]) -> list[dict[str, Any]]:
    """Patch documents, in order. What has to go is in one of its own, since lists only ever grow."""
    have, want = _by_identity(base), _by_identity(wanted)
    patches = []
    for key in want | have:
        identity = dict(key)
        if key not in want:
            patches.append(identity | _DELETE)
        elif key not in have:
            patches.append(identity | want[key])
        else:
            gone, new = _difference(have[key], want[key])
            patches += [identity | part for part in (gone, new) if part]
    return patches


def by_layer(patches: Sequence[dict[str, Any]], node: str | None) -> dict[str, list[dict[str, Any]]]:
    """Sorted into files, so that a second node gets neither the first one's address nor a refusal."""
    layers: dict[str, list[dict[str, Any]]] = {}
    for patch in patches:
        parts: dict[str, Any] = {}
        if "kind" in patch:
            parts[_layer_of_kind(patch["kind"], node)] = patch
        for path, value in () if parts else _settings(patch):
            layer = _layer_of_path(path, node)
            parts[layer] = with_value(parts.get(layer), path, value)
        for layer, part in parts.items():
            layers.setdefault(layer, []).append(part)
    return layers


def _secret_paths(document: dict[str, Any]) -> list[FieldPath]:
    """What may be a secret, by its name or its looks. A file's content can hold anything."""
    known = secret_fields(document)
    return [
        path
        for path, value in leaves(document)
        if value not in ("", None, [], {})
        and not isinstance(value, bool)
        and path[-1] != "$patch"
        and (
            known.covers(path)
            or _FREE_TEXT.intersection(path)
            or _SECRET_NAME.search(last_key(path))
            or (path[-1] != "image" and _SECRET_TEXT.search(str(value)))
        )
    ]


def secret_keys(documents: Sequence[dict[str, Any]]) -> list[str]:
    """The names for `encrypted_regex`."""
    paths = (path for document in documents for path in _secret_paths(document))
    # A static Pod is encrypted only where it takes text from outside, or it would have no kind or name left.
    names = (last_key(path) for path in paths if "pods" not in path or _is_pod_input(path))
    return sorted(set(names))


def _is_pod_input(path: FieldPath) -> bool:
    return last_key(path) in ("value", "args", "command") or "annotations" in path


def _by_identity(documents: Sequence[Any]) -> dict[tuple[tuple[str, str], ...], dict[str, Any]]:
    names = ("apiVersion", "kind", "name")
    return {
        tuple((name, each[name]) for name in names if name in each): {
            key: value for key, value in each.items() if key not in names
        }
        for each in documents
    }


def _difference(have: Mapping[str, Any], want: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What to delete first, and what to merge in then."""
    gone: dict[str, Any] = {}
    new: dict[str, Any] = {}
    for key in {**want, **have}:
        old, value = have.get(key), want.get(key)
        if same(old, value):
            continue
        if value is None:
            new[key] = _DELETE
        elif old is None or (key in _REPLACED and value):
            new[key] = value
        elif isinstance(old, dict) and isinstance(value, dict):
            for side, part in zip((gone, new), _difference(old, value), strict=True):
                if part:
                    side[key] = part
        elif isinstance(old, list) and isinstance(value, list) and same(old, value[: len(old)]):
            new[key] = value[len(old) :]
        elif isinstance(old, list | dict) or value == "":  # an empty text overrides nothing
            gone[key] = _DELETE
            new |= {key: value} if value != [] else {}
        else:
            new[key] = value
    return gone, new


def _settings(patch: dict[str, Any]) -> list[tuple[FieldPath, Any]]:
    """The main document, in pieces that each belong in one layer."""
    pieces: list[tuple[FieldPath, Any]] = [((key,), value) for key, value in patch.items()]
    for parent in (("machine",), ("cluster",), ("machine", "network")):
        if (found := find(patch, parent)) is not ABSENT and found and found != _DELETE:
            at = [path for path, _ in pieces].index(parent)
            pieces[at : at + 1] = [((*parent, key), value) for key, value in found.items()]
    return pieces


def _layer_of_kind(kind: str, node: str | None) -> str:
    if node and _NODE_KINDS.fullmatch(kind):
        return f"talos-node-{node}"
    return "talos-controlplane" if _CONTROL_PLANE_KINDS.fullmatch(kind) else "talos"


def _layer_of_path(path: FieldPath, node: str | None) -> str:
    if node and path in _NODE_PATHS:
        return f"talos-node-{node}"
    if path[0] == "cluster":
        return "talos" if path[-1] in _EVERY_NODE_IN_CLUSTER else "talos-controlplane"
    return "talos-controlplane" if path[-1] in _CONTROL_PLANE_IN_MACHINE else "talos"
