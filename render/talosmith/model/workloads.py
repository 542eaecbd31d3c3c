"""Where each kind of workload has its Pod spec."""

import re
from typing import Any

from talosmith.model.objects import Body, KubeObject, identify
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
_CNIS = re.compile(r"cilium|calico|flannel|kube-router|kube-ovn|antrea|weave-net|kindnet|tigera|canal")
_NOT_A_CNI = re.compile(r"tetragon|envoy|hubble|multus|certgen")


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


def is_older(image: str, other: str) -> bool:
    """Whether both are versions of one image, and the first is the earlier."""
    (name, tag), (other_name, other_tag) = split_image(image), split_image(other)
    one, two = _release(tag), _release(other_tag)
    if name != other_name or one is None or two is None:
        return False
    # `16` stands for the newest 16.x. What else follows the numbers is a flavour, such as -alpine.
    length = min(len(one[0]), len(two[0]))
    return (one[0][:length], one[1]) < (two[0][:length], two[1])


def _release(tag: str) -> tuple[list[int], tuple[str, int]] | None:
    """A tag's numbers, and its rank among the pre-releases of that version."""
    match = re.fullmatch(
        r"v?(\d{1,4}(?:\.\d{1,9}){0,3})(?:-?(alpha|beta|pre|rc)\.?(\d{0,9}))?([-_+].*)?", tag
    )
    return match and ([*map(int, match[1].split("."))], (match[2] or "stable", int(match[3] or 0)))


def cni_name(workload: KubeObject) -> str | None:
    """Of the CNI that it runs, if any."""
    id = workload.id
    if id.group_kind != ("apps", "DaemonSet") and (id.kind, id.name) != ("Deployment", "tigera-operator"):
        return None
    # Not by who publishes an image: Cilium and Calico also publish tools.
    named = " ".join([id.name, *_programs(workload)])
    if (match := _CNIS.search(named)) and not _NOT_A_CNI.search(id.name):
        return "calico" if match[0] == "tigera" else match[0]
    return None


def is_argo_cd(workload: KubeObject) -> bool:
    named = "argocd" in workload.id.name and workload.id.name.endswith("application-controller")
    return workload.id.group == "apps" and (named or "argocd" in _programs(workload))


def _programs(workload: KubeObject) -> list[str]:
    return [split_image(image)[0].rpartition("/")[2] for image in images(workload.body).values()]
