"""The ConfigMap in which Talos 1.13 and later lists what it has applied, and so what it may prune."""

from collections.abc import Iterable

from talosmith.model.objects import RBAC, Body, ObjectId
from talosmith.model.paths import lookup

INVENTORY: Body = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"namespace": "kube-system", "name": "talos-bootstrap-manifests-inventory"},
}
MANAGER = "talos"
"""The field manager of its server-side apply."""
OWNER = "config.k8s.io/owning-inventory"
"""The annotation that names it, on each of those objects."""


def key(id: ObjectId) -> str:
    return (
        f"{id.namespace}_{id.name.replace(':', '__') if id.group == RBAC else id.name}_{id.group}_{id.kind}"
    )


def forgetting(ids: Iterable[ObjectId]) -> Body:
    """The merge patch after which Talos no longer prunes these."""
    return {"data": dict.fromkeys(map(key, ids))}


def listed(inventory: Body) -> list[ObjectId]:
    """Each key is `<namespace>_<name>_<group>_<kind>`, with `__` for a colon."""
    ids = []
    for entry in lookup(inventory, "data", default={}):
        namespace, _, rest = entry.partition("_")
        if len(parts := rest.rsplit("_", 2)) == 3:
            name, group, kind = parts
            ids.append(ObjectId(group, kind, namespace, name.replace("__", ":") if group == RBAC else name))
    return ids
