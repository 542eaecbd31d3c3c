"""A ConfigMap that exists from before the first node gets a config until the roll-out has ended.

Drift shows most unfinished runs, but not a restart that is still due, or a change to Talos's own manifests
or to an ignored field. It is in the cluster, so that anyone's next run sees it.
"""

from collections.abc import Iterable

from talosmith.model.errors import ClusterError
from talosmith.model.objects import ObjectId
from talosmith.model.paths import lookup
from talosmith.programs.kubernetes import Api

_NAME = "talosmith-sync-pending"
_PATH = f"/api/v1/namespaces/kube-system/configmaps/{_NAME}"
_NOTE = "`talosmith apply` has begun a roll-out. Running it again finishes it, and removes this."


def read(api: Api) -> list[ObjectId] | None:
    """The workloads that an unfinished run has yet to restart. None if there is no such run."""
    found = api.get(_PATH)
    names = (line.split("/") for line in lookup(found, "data", "restart", default="").split())
    return None if found is None else [ObjectId("apps", *parts) for parts in names if len(parts) == 3]


def write(api: Api, restarts: Iterable[ObjectId]) -> None:
    data = {"note": _NOTE, "restart": "\n".join(map(str, restarts))}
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
