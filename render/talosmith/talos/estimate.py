"""A node's config as far as it can be told without talosctl: its defaults and its patches, with no keys.

`drift` and `join` need no more, and `check` and `diff` fall back on it. It is never sent to a node.
"""

from collections.abc import Sequence
from typing import Any

from talosmith.model.cluster import Cluster, Node
from talosmith.model.paths import FieldPath, lookup
from talosmith.model.versions import Minor, Version
from talosmith.talos import defaults, typed, versions
from talosmith.talos.config import KUBERNETES_IMAGES, MachineConfig, Setting, tree_key
from talosmith.talos.derive import is_replaced
from talosmith.talos.patches import documents_setting, hostname_patch


def estimate(
    cluster: Cluster, node: Node, shape: Minor, kubernetes: Version, installer: str, patches: Sequence[Any]
) -> MachineConfig:
    settings = {
        Setting.ROLE: node.role,
        Setting.CLUSTER_NAME: cluster.name,
        Setting.ENDPOINT: cluster.endpoint,
        Setting.INSTALLER: installer,
        **{
            setting: f"{repository}:v{kubernetes}"
            for setting, repository in KUBERNETES_IMAGES.values()
            if node.is_control_plane or setting is Setting.KUBELET_IMAGE
        },
    }
    control_plane = node.is_control_plane
    values = defaults.old_shape(control_plane) | {key.paths[-1]: value for key, value in settings.items()}
    if versions.has_typed_documents(shape):
        moved = typed.typed_values(MachineConfig(documents_setting(values)).tree)
        values = {
            **{path: v for path, v in values.items() if not any(path[: len(s)] == s for s in typed.SECTIONS)},
            **defaults.from_the_bundle(control_plane),
            **defaults.implied(control_plane),
            **defaults.new_in_typed_shape(control_plane),
            **moved,
        }
    if versions.has_hostname_document(shape):
        values["HostnameConfig", "auto"] = "stable"
    hostname = hostname_patch(node.name, patches, shape) if node.hostname else None
    documents: dict[str, Any] = {}
    for patch in (*documents_setting(values), hostname or {}, *patches):
        documents = _patched(documents, {tree_key(patch) if "kind" in patch else "": patch}, ())
    return MachineConfig(list(documents.values()))


def _patched(old: Any, new: Any, path: FieldPath) -> Any:
    """Mappings merge, lists grow, and `$patch: delete` removes."""
    if new and is_replaced(path):
        old = None
    if isinstance(new, dict):
        old = old if isinstance(old, dict) else {}
        both = old | {name: _patched(old.get(name), item, (*path, name)) for name, item in new.items()}
        return {name: item for name, item in both.items() if not lookup(new, name, "$patch")}
    if isinstance(new, list) and isinstance(old, list):
        for item in new:
            old = _with_item(old, item, path)
        return old
    return old if new in (None, "") and old is not None else new


def _with_item(items: list[Any], item: Any, path: FieldPath) -> list[Any]:
    if lookup(item, "$patch"):  # talosctl finds it by the first other key
        key = next((key for key in item if key != "$patch"), "")
        return [other for other in items if lookup(other, key) != item.get(key)]
    key = {"admissionControl": "name", "interfaces": "interface", "vlans": "vlanId"}.get(str(path[-1]), "")
    for index, other in enumerate(items):
        if lookup(item, key) is not None and lookup(other, key) == item[key]:
            return [*items[:index], _patched(other, item, (*path, index)), *items[index + 1 :]]
    return [*items, item]
