"""A ConfigMap that stands from before the first node gets a config until the sync has ended.

Drift shows most unfinished runs, but not one that changed only Talos's own manifests or an ignored
field. The mark is in the cluster, so that anyone's next run sees it.
"""

from talosmith.model.errors import ClusterError
from talosmith.programs.kubernetes import Api

_NAME = "talosmith-sync-pending"
_COLLECTION = "/api/v1/namespaces/kube-system/configmaps"
_MARK = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": _NAME},
    "data": {
        "note": "`talosmith apply` has begun a roll-out. Running it again finishes it, and removes this."
    },
}


def is_marked(api: Api) -> bool:
    return api.get(f"{_COLLECTION}/{_NAME}") is not None


def mark(api: Api) -> None:
    response = api.request("POST", _COLLECTION, _MARK)
    if not response.ok and response.status != 409:
        raise ClusterError(f"ConfigMap/kube-system/{_NAME} could not be made: {response.message}")


def clear(api: Api) -> None:
    response = api.request("DELETE", f"{_COLLECTION}/{_NAME}")
    if not response.ok and response.status != 404:
        raise ClusterError(
            f"ConfigMap/kube-system/{_NAME} could not be deleted: {response.message}", fix="run apply again"
        )
