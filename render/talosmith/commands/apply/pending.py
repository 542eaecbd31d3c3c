"""A ConfigMap that exists from before the first node gets a config until the roll-out has ended.

Drift shows most unfinished runs, but not a restart that is still due, or a change to Talos's own manifests
or to an ignored field. It is in the cluster, so that anyone's next run sees it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from talosmith.model.errors import ClusterError
from talosmith.model.objects import ObjectId
from talosmith.model.paths import lookup
from talosmith.programs.kubernetes import Api
from talosmith.talos import inventory

_NAME = "talosmith-sync-pending"
_PATH = f"/api/v1/namespaces/kube-system/configmaps/{_NAME}"
_NOTE = "`talosmith apply` has begun a roll-out. Running it again finishes it, and removes this."


class Pending(NamedTuple):
    """What a later run could no longer work out."""

    restarts: Sequence[ObjectId]
    kept: Sequence[ObjectId]
    """Objects of a component that is handed over, which its app lacks."""


def read(api: Api) -> Pending | None:
    """None unless a run is unfinished."""
    if (found := api.get(_PATH)) is None:
        return None
    lists = (str(lookup(found, "data", name, default="")).split() for name in Pending._fields)
    return Pending(*(inventory.listed({"data": keys}) for keys in lists))


def write(api: Api, pending: Pending) -> None:
    data = {
        name: "\n".join(map(inventory.key, dict.fromkeys(ids))) for name, ids in pending._asdict().items()
    }
    data["note"] = _NOTE
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _NAME}, "data": data}
    path = f"{_PATH}?fieldManager=talosmith&force=true"
    response = api.request("PATCH", path, body, content_type="application/apply-patch+yaml")
    if not response.ok:
        raise ClusterError(f"ConfigMap/kube-system/{_NAME} could not be made: {response.message}")


def clear(api: Api) -> None:
    response = api.request("DELETE", _PATH)
    if not response.ok and response.status != 404:
        raise ClusterError(
            f"ConfigMap/kube-system/{_NAME} could not be deleted: {response.message}", fix="run apply again"
        )
