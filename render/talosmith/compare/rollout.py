"""talosctl's arguments for each step of a roll-out. `diff` prints them, and `apply` runs them."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.model.cluster import Cluster, Node
from talosmith.model.objects import CRD, ObjectId
from talosmith.model.paths import FieldPath, with_value
from talosmith.model.versions import Version
from talosmith.model.workloads import WORKLOADS

_LOSSES = {
    ("", "Namespace"): "everything in it",
    ("apiextensions.k8s.io", CRD): "every object of that kind",
    ("", "PersistentVolumeClaim"): "its data",
    ("", "PersistentVolume"): "its data",
    **dict.fromkeys(WORKLOADS, "its Pods"),
}


def command(words: Sequence[str]) -> str:
    """As one types it."""
    return shlex.join(["talosctl", *words])


def reach(cluster: Cluster, node: Node) -> list[str]:
    return ["--nodes", cluster.address_of(node), "--endpoints", ",".join(cluster.talos_endpoints(node))]


def upgrade(cluster: Cluster, node: Node, image: str) -> list[str]:
    """It reboots the node."""
    return ["upgrade", "--image", image, *reach(cluster, node)]


def apply_config(cluster: Cluster, node: Node, file: str, mode: str | None = None) -> list[str]:
    """Without a `mode`, Talos 1.12 and 1.13 reboot where the change needs it."""
    return ["apply-config", *([f"--mode={mode}"] if mode else []), "--file", file, *reach(cluster, node)]


def upgrade_k8s(cluster: Cluster, node: Node, to: Version) -> list[str]:
    """For the whole cluster, from the manifests that the control plane `node` holds.

    `to` is always given: the default is whichever version talosctl was built with.
    """
    api = []
    if cluster.kubernetes_access:
        # talosctl takes no path, and would make a missing port 6443.
        host = cluster.kubernetes_access.removeprefix("https://").partition("/")[0]
        api = ["--endpoint", f"https://{host}{'' if ':' in host.rpartition(']')[2] else ':443'}"]
    return ["upgrade-k8s", "--to", str(to), *reach(cluster, node), *api]


def image_patches(images: Mapping[FieldPath, str]) -> list[dict[str, Any]]:
    """The patch documents that set these images, each by its path in a `config_tree`."""
    main: dict[str, Any] = {}
    typed = []
    for path, image in images.items():
        if path[0] in ("machine", "cluster"):
            main = with_value(main, path, image)
        else:
            typed.append({"apiVersion": "v1alpha1", "kind": path[0], "image": image})
    return [main, *typed] if main else typed


def in_order(nodes: tuple[Node, ...]) -> list[Node]:
    """Control planes go first, since a kubelet may not be newer than its API server."""
    return sorted(nodes, key=lambda node: not node.is_control_plane)


def is_irreversible(id: ObjectId) -> bool:
    """Whether pruning this object loses something that applying it again does not bring back."""
    return id[:2] in _LOSSES


def lost_with(id: ObjectId) -> str | None:
    """What goes when such an object does."""
    return _LOSSES.get(id[:2])
