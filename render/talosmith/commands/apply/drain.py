"""Taking a Node out of service for an upgrade, and leaving it as it was found.

An annotation holds its earlier state meanwhile. It is on the Node, so that anyone's next run sees it.
"""

from typing import Any
from urllib.parse import quote

from talosmith.commands.apply.session import Session
from talosmith.live.nodes import NODES
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body
from talosmith.model.paths import items_at, lookup
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, Resource
from talosmith.talos.steps import BEFORE_UPGRADE

_PODS = Resource("v1", "pods", namespaced=True)


def is_held(node: Body) -> bool:
    return lookup(node, "metadata", "annotations", BEFORE_UPGRADE) is not None


def was_cordoned(node: Body) -> bool:
    """By someone else, who has not lifted it since. Talos lifts a cordon of its own as it boots."""
    notes = lookup(node, "metadata", "annotations", default={})
    is_ours = notes.get(BEFORE_UPGRADE) == "schedulable" or "talos.dev/cordoned" in notes
    return bool(lookup(node, "spec", "unschedulable")) and not is_ours


def hold(session: Session, name: str) -> None:
    with session.kubernetes() as api:
        before = "cordoned" if was_cordoned(read_node(api, name)) else "schedulable"
        _patch(api, name, before, cordoned=True)


def release(session: Session, name: str) -> bool:
    """Returns whether it stays cordoned."""
    with session.kubernetes() as api:
        cordoned = was_cordoned(read_node(api, name))
        _patch(api, name, None, cordoned=cordoned)
    return cordoned


def read_node(api: Api, name: str) -> Body:
    if not (node := api.get(NODES.path(name=name))):
        raise ClusterError(
            f"the cluster has no Node {name}", fix="check its name and address in cluster.yaml"
        )
    return dict(node)


def drain(session: Session, name: str, fix: str) -> bool:
    """By evictions, which the API server holds to the PodDisruptionBudgets. Returns whether it took any."""
    had_pods = False

    def obstacle() -> str | None:
        nonlocal had_pods
        with session.kubernetes() as api:
            pods = pods_to_evict(api, name)
            had_pods |= bool(pods)
            return "; ".join(filter(None, process.parallel(lambda pod: _evict(api, pod), pods)))

    session.wait(f"the drain of {name}", obstacle, fix)
    return had_pods


def pods_to_evict(api: Api, name: str) -> list[Body]:
    """As for `kubectl drain`: a DaemonSet's and the kubelet's own stay, and so do those that have ended."""
    pods = items_at(api.get(f"/api/v1/pods?fieldSelector={quote(f'spec.nodeName={name}')}"), "items")
    return [
        pod
        for pod in pods
        if controller_of(pod) != "DaemonSet"
        and not lookup(pod, "metadata", "annotations", "kubernetes.io/config.mirror")
        and lookup(pod, "status", "phase") not in ("Succeeded", "Failed")
    ]


def controller_of(pod: Body) -> str | None:
    owners = items_at(pod, "metadata", "ownerReferences")
    return next((str(owner["kind"]) for owner in owners if owner.get("controller")), None)


def title_of(pod: Body) -> str:
    return f"Pod/{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _evict(api: Api, pod: Body) -> str | None:
    """Why it may still be there."""
    metadata = {key: pod["metadata"][key] for key in ("namespace", "name")}
    if not lookup(pod, "metadata", "deletionTimestamp"):
        # With its UID, since a StatefulSet's next Pod has the same name, on another node.
        options = {"preconditions": {"uid": pod["metadata"]["uid"]}}
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": metadata,
            "deleteOptions": options,
        }
        response = api.request("POST", f"{_PODS.path(**metadata)}/eviction", eviction, seconds=5)
        if not response.ok and response.status not in (404, 409):
            cause = lookup(response.body, "details", "causes", 0, "message") or response.message
            return f"{title_of(pod)} cannot be evicted: {cause}"
    still = api.get(_PODS.path(**metadata))
    return (
        f"{title_of(pod)} has not ended"
        if lookup(still, "metadata", "uid") == pod["metadata"]["uid"]
        else None
    )


def _patch(api: Api, name: str, before: str | None, *, cordoned: bool) -> None:
    body: dict[str, Any] = {
        "metadata": {"annotations": {BEFORE_UPGRADE: before}},
        "spec": {"unschedulable": cordoned or None},
    }
    path = f"{NODES.path(name=name)}?fieldManager=talosmith"
    response = api.request("PATCH", path, body, content_type="application/merge-patch+json")
    if not response.ok:
        raise ClusterError(f"Node/{name} could not be changed: {response.message}", fix="run apply again")
