"""A machine config in a form that `changes` can compare, and the fields of it that are secret by nature."""

import re
from typing import Any

from talosmith.compare.marks import Fields
from talosmith.model import machine_config
from talosmith.model.paths import ABSENT, find, leaves, lookup, without

_MANIFESTS = (("cluster", "inlineManifests"), ("cluster", "extraManifests"))
_SECRET_NAME = re.compile(
    r"(private|preshared)?key|.*(secret|token|passphrase|password)|crt|auth", re.IGNORECASE
)
_SECRET_HOLDERS = {"extraManifestHeaders", "headers", "env", "environment", "variables"}


def config_tree(documents: machine_config.Documents) -> dict[str, Any]:
    """One mapping: the main document's keys, and `Kind` or `Kind/name` for each other document.

    Manifests are left out. They are compared as objects and URLs.
    """
    tree = dict(machine_config.main_document(documents))
    for path in _MANIFESTS:
        tree = tree if find(tree, path) is ABSENT else without(tree, path)
    for document in documents:
        kind = document.get("kind") if isinstance(document, dict) else None
        if kind and kind not in (machine_config.INLINE_KIND, machine_config.EXTERNAL_KIND):
            fields = {
                key: value for key, value in document.items() if key not in ("apiVersion", "kind", "name")
            }
            tree[f"{kind}/{document['name']}" if "name" in document else kind] = fields
    return tree


def secret_fields(tree: dict[str, Any]) -> Fields:
    """What the bundle gives, and credentials by their names. Probing finds the rest."""
    return Fields(
        frozenset(
            path
            for path, _ in leaves(tree)
            if path in (("cluster", "id"), ("DiscoveryIdentityConfig", "clusterID"))
            or (path and _SECRET_NAME.fullmatch(str(path[-1])))
            or _SECRET_HOLDERS.intersection(path)
        )
    )


def hostname_in(tree: dict[str, Any]) -> str | None:
    name = lookup(tree, "HostnameConfig", "hostname") or lookup(tree, "machine", "network", "hostname")
    return str(name) if name else None
