"""The manifests that a control plane serves. They follow its config late, and `upgrade-k8s` does not wait."""

import contextlib
from collections.abc import Mapping
from typing import Any

from talosmith.commands.apply.config import USER_PREFIX, Config
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import count
from talosmith.model.objects import Body
from talosmith.model.paths import lookup, same
from talosmith.programs.sources import Sources
from talosmith.talos.inventory import OWNER

Served = Mapping[str, list[Body]]
"""By Talos's ID for each manifest."""


def new_urls(served: Served, before: Config, after: Config) -> dict[str, str]:
    """What a node has yet to download, by ID."""
    return {
        id: url for id, url in after.downloads.items() if id not in served or before.downloads.get(id) != url
    }


def download(urls: Mapping[str, str], sources: Sources) -> dict[str, list[Body]]:
    """Those that can be had from here. The node may have a way that this machine lacks."""
    found = {}
    for id, url in urls.items():
        with contextlib.suppress(TalosmithError):
            found[id] = [each.body for each in sources.manifest(ExternalManifest("", url)).objects]
    return found


def lag(served: Served, config: Config, downloads: Served) -> str | None:
    """In what a node is behind `config`, if it is. `downloads` are what its `new_urls` hold."""
    for id, objects in config.inline.items():
        name = id.removeprefix(USER_PREFIX)
        if objects is None:
            return f"the inline manifest {name} is not a list of Kubernetes objects"
        if id not in served or not _equal(served[id], [each.body for each in objects]):
            return f"it does not serve the new {name}"
    # In the older shape the URL is the ID. From Talos 1.14 a name is, and only the contents tell.
    missing = [
        id
        for id, url in config.downloads.items()
        if id not in served or (url not in id and id in downloads and not _equal(served[id], downloads[id]))
    ]
    if missing:
        return f"it has yet to download {count(len(missing), 'external manifest')}"
    known = config.inline.keys() | config.downloads.keys()
    if stale := [id for id in served if is_users(id) and id not in known]:
        return f"it still serves {count(len(stale), 'manifest')} that git has dropped"
    return None


def is_users(id: str) -> bool:
    """As opposed to Talos's own."""
    return id.startswith(USER_PREFIX) or "://" in id


def objects_in(served: Served) -> list[Body]:
    paths = (("apiVersion",), ("kind",), ("metadata", "name"))
    bodies = (body for each in served.values() for body in each)
    return [body for body in bodies if all(isinstance(lookup(body, *path), str) for path in paths)]


def _equal(served: list[Body], wanted: list[Body]) -> bool:
    return same([_comparable(each) for each in served], [_comparable(each) for each in wanted])


def _comparable(body: Body) -> Any:
    """Without what a node may fill in as it applies the object."""
    metadata = lookup(body, "metadata", default={})
    notes = {key: text for key, text in lookup(metadata, "annotations", default={}).items() if key != OWNER}
    filled = {"annotations": notes, "namespace": metadata.get("namespace") or "default"}
    return _as_printed(body | {"metadata": metadata | filled})


def _as_printed(value: Any) -> Any:
    """Talos's YAML encoder may drop the white space with which a text of several lines starts."""
    if isinstance(value, dict):
        return {key: _as_printed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_printed(item) for item in value]
    return value.lstrip() if isinstance(value, str) and "\n" in value else value
