"""The cluster's Node objects, and which of them a node of cluster.yaml is."""

import re
from collections.abc import Sequence

from talosmith.model.cluster import CONTROL_PLANE, Node
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body
from talosmith.model.paths import items_at, lookup
from talosmith.programs.kubernetes import Api, Resource
from talosmith.repo.repository import Repository
from talosmith.talos.images import schematic_of

NODES = Resource("v1", "nodes", namespaced=False)


def list_nodes(api: Api) -> list[Body]:
    items = lookup(api.get(NODES.path()), "items")
    if not isinstance(items, list):
        raise ClusterError(f"{api.address} answered with something other than nodes")
    return items


def matching(live: Sequence[Body], node: Node, repository: Repository) -> list[Body]:
    """By name; or by address, since a patch or DHCP may have given the machine another name."""
    cluster = repository.cluster
    if named := [each for each in live if each["metadata"]["name"] == node.name]:
        return named
    taken = {other.name for other in cluster.nodes}
    others = [each for each in live if each["metadata"]["name"] not in taken]
    found = [each for each in others if cluster.address_of(node) in names_of(each)]
    if not repository.cluster_file.value.get("nodes"):  # then every control plane has the one config
        found += (each for each in others if role_of(each) == CONTROL_PLANE and each not in found)
    return found


def names_of(live: Body) -> set[str]:
    """A Node's name and addresses."""
    return {live["metadata"]["name"], *(entry["address"] for entry in items_at(live, "status", "addresses"))}


def address_of(live: Body) -> str | None:
    addresses = items_at(live, "status", "addresses")
    return next((entry["address"] for entry in addresses if entry.get("type") == "InternalIP"), None)


def role_of(live: Body) -> str:
    labels = lookup(live, "metadata", "labels", default={})
    return CONTROL_PLANE if "node-role.kubernetes.io/control-plane" in labels else "worker"


def runs_talos(live: Body) -> bool:
    return str(lookup(live, "status", "nodeInfo", "osImage") or "Talos").startswith("Talos")


def talos_version(live: Body) -> str | None:
    match = re.fullmatch(r"Talos \((.+)\)", str(lookup(live, "status", "nodeInfo", "osImage")))
    return match[1] if match else None


def kubelet_version(live: Body) -> str | None:
    return lookup(live, "status", "nodeInfo", "kubeletVersion") or None


def schematic(live: Body) -> str | None:
    """Talos publishes each extension as a label, or as an annotation where the value is too long for one."""
    metadata, prefix = live["metadata"], "extensions.talos.dev/"
    published = {**lookup(metadata, "labels", default={}), **lookup(metadata, "annotations", default={})}
    extensions = {
        key.removeprefix(prefix): str(value) for key, value in published.items() if key.startswith(prefix)
    }
    return schematic_of(extensions)
