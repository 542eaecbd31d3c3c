"""Settings with which kube-apiserver does not start, though talosctl accepts them."""

from collections.abc import Iterator
from typing import Any

from talosmith.model.paths import items_at, lookup
from talosmith.talos.config import MachineConfig


def unique_entries(config: MachineConfig) -> list[tuple[str, str]]:
    """The list entries that may appear only once, each with what it is. A patch adds to these lists."""
    return [(what, str(entry)) for what, entry in _entries(config) if entry]


def _entries(config: MachineConfig) -> Iterator[tuple[str, Any]]:
    for plugin in config.admission_plugins("PodSecurity"):
        for key in ("namespaces", "runtimeClasses", "usernames"):
            for entry in items_at(plugin, "configuration", "exemptions", key):
                yield f"Pod Security's exempt {key}", entry
    for authorizer in config.authorizers:
        yield "the names of the authorizers", lookup(authorizer, "name")
        if lookup(authorizer, "type") != "Webhook":
            yield "the types of the authorizers", lookup(authorizer, "type")
    # Here it is the kubelet that refuses the server's Pod.
    for volume in items_at(config.main, "cluster", "apiServer", "extraVolumes"):
        yield "the mount paths of the API server's extraVolumes", lookup(volume, "mountPath")
