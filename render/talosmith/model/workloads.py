"""Where the kinds that run Pods keep their Pod."""

from typing import Any

from talosmith.model.objects import Body, identify
from talosmith.model.paths import FieldPath, lookup

_TEMPLATE = ("spec", "template")
_POD_PATHS: dict[tuple[str, str], FieldPath] = {
    ("", "Pod"): (),
    ("", "ReplicationController"): _TEMPLATE,
    ("apps", "DaemonSet"): _TEMPLATE,
    ("apps", "Deployment"): _TEMPLATE,
    ("apps", "ReplicaSet"): _TEMPLATE,
    ("apps", "StatefulSet"): _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
}
WORKLOADS = frozenset(_POD_PATHS)
"""As (group, kind)."""


def pod_path(body: Body) -> FieldPath | None:
    """The path of the mapping that holds the Pod's `metadata` and `spec`; None for other kinds."""
    return _POD_PATHS.get(identify(body)[:2])


def containers(body: Body) -> list[dict[str, Any]]:
    """A workload's init containers and containers."""
    path = pod_path(body)
    if path is None:
        return []
    lists = (lookup(body, *path, "spec", key) for key in ("initContainers", "containers"))
    return [each for items in lists if isinstance(items, list) for each in items if isinstance(each, dict)]


def images(body: Body) -> dict[str, str]:
    """A workload's images, by container name."""
    return {str(each.get("name")): str(each["image"]) for each in containers(body) if each.get("image")}


def split_image(image: str) -> tuple[str, str]:
    """An image's repository and tag, without any digest."""
    name = image.partition("@")[0]
    repository, colon, tag = name.rpartition(":")
    return (repository, tag) if colon and "/" not in tag else (name, "")


def expires(body: Body) -> bool:
    """Whether it is a Job that goes by itself once it has finished."""
    return body["kind"] == "Job" and lookup(body, "spec", "ttlSecondsAfterFinished") is not None


def has_condition(live: Body, *types: str) -> bool:
    """Whether a live Job or Node says that one of these holds."""
    return any(
        lookup(each, "type") in types and lookup(each, "status") == "True"
        for each in lookup(live, "status", "conditions", default=[])
    )
