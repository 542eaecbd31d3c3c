"""A node's config as far as it can be told without talosctl, which `drift` and `join` do not need.

It says which manifests, images and names a node gets. It is never shown, and never sent to a node.
"""

from collections.abc import Sequence
from typing import Any

from talosmith.model.cluster import Cluster, Node
from talosmith.model.paths import FieldPath, lookup
from talosmith.model.versions import Minor, Version
from talosmith.talos import versions
from talosmith.talos.config import KUBERNETES_IMAGES, MachineConfig, Setting, tree_key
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
    typed = versions.has_typed_documents(shape)
    values: dict[FieldPath, Any] = {key.paths[0 if typed else -1]: value for key, value in settings.items()}
    if typed:
        values |= {("KubeNetworkConfig",): {}, ("KubeFlannelCNIConfig",): {}}
    hostname = hostname_patch(node.name, patches, shape) if node.hostname else None
    documents: dict[str, Any] = {}
    for patch in (*documents_setting(values), hostname or {}, *patches):
        documents = _patched(documents, {tree_key(patch) if "kind" in patch else "": patch})
    return MachineConfig(list(documents.values()))


def _patched(old: Any, new: Any, key: str = "") -> Any:
    """Mappings merge, lists grow, and `$patch: delete` removes."""
    if isinstance(new, dict):
        old = old if isinstance(old, dict) else {}
        both = old | {name: _patched(old.get(name), item, name) for name, item in new.items()}
        return {name: item for name, item in both.items() if not lookup(new, name, "$patch")}
    if isinstance(new, list) and isinstance(old, list) and not (new and key.endswith("Subnets")):
        gone = [item.get("name") for item in new if lookup(item, "$patch")]
        return [item for item in (*old, *new) if not (isinstance(item, dict) and item.get("name") in gone)]
    return old if new in (None, "") and old is not None else new
