"""The manifests that a control plane lists. They lag behind its config, and `upgrade-k8s` does not wait."""

from collections.abc import Mapping

from talosmith.model.findings import count
from talosmith.model.objects import Body, KubeObject
from talosmith.model.paths import lookup
from talosmith.model.versions import Version
from talosmith.talos.config import USER_PREFIX, MachineConfig
from talosmith.talos.inventory import OWNER
from talosmith.talos.printing import may_be_unprintable, prints_as
from talosmith.talos.pruning import switched_off

Served = Mapping[str, list[Body] | None]
"""By Talos's ID for each manifest. None is one that talosctl cannot print."""


def objects_in(served: Served) -> list[KubeObject]:
    paths = (("apiVersion",), ("kind",), ("metadata", "name"))
    bodies = (body for manifest in served.values() for body in manifest or ())
    return [KubeObject(b, "") for b in bodies if all(isinstance(lookup(b, *path), str) for path in paths)]


def to_be_served(
    served: Served, config: MachineConfig, talos: Version, downloads: Served
) -> list[KubeObject]:
    """What a node that serves `served` will serve with `config`, once it has the new `downloads`."""
    off, urls = switched_off(config), config.downloads(talos)
    kept = {
        id: bodies
        for id, bodies in served.items()
        if (id in urls if _is_users(id) else not id.startswith(off))
    }
    return [*objects_in({**kept, **downloads}), *config.objects]


def lag(served: Served, config: MachineConfig, talos: Version, downloads: Served) -> str | None:
    """In what a node is behind `config`, if it is. `downloads` are what its new URLs hold."""
    for name, objects in config.inline.items():
        id = USER_PREFIX + name
        if objects is None:
            return f"the inline manifest {name} is not a list of Kubernetes objects"
        if id not in served or not _equal(served[id], [each.body for each in objects]):
            return f"it does not list the new {name} yet"
    # In the older shape the URL is the ID. From Talos 1.14 a name is, and only the contents tell.
    urls = config.downloads(talos)
    missing = [
        id
        for id, url in urls.items()
        if id not in served or (url not in id and (new := downloads.get(id)) and not _equal(served[id], new))
    ]
    if missing:
        return f"it has yet to download {count(len(missing), 'external manifest')}"
    known = {USER_PREFIX + name for name in config.inline} | urls.keys()
    if stale := [id for id in served if _is_users(id) and id not in known]:
        return f"it still lists {count(len(stale), 'manifest')} that git no longer has"
    return None


def _is_users(id: str) -> bool:
    """As opposed to Talos's own."""
    return id.startswith(USER_PREFIX) or "://" in id


def _equal(served: list[Body] | None, wanted: list[Body]) -> bool:
    if served is None:
        return may_be_unprintable(wanted)  # if not, it is an older one
    return len(served) == len(wanted) and all(map(_is_served_as, wanted, served))


def _is_served_as(wanted: Body, served: Body) -> bool:
    # From Talos 1.13, a node takes the namespace off a cluster-scoped object.
    scoped = bool(lookup(served, "metadata", "namespace"))
    return prints_as(_comparable(wanted, scoped), _comparable(served, scoped))


def _comparable(body: Body, scoped: bool) -> Body:
    """Without what a node may fill in as it applies the object."""
    metadata = lookup(body, "metadata", default={})
    notes = {key: text for key, text in lookup(metadata, "annotations", default={}).items() if key != OWNER}
    namespace = (metadata.get("namespace") or "default") if scoped else ""
    return body | {"metadata": metadata | {"annotations": notes, "namespace": namespace}}
