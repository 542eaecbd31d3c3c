"""`status`: the live nodes and workloads, beside what the repository pins. It only reads."""

from talosmith.compare.mask import MASK, Masker, masked_unless_harmless
from talosmith.live.nodes import NODES, kubelet_version, list_nodes, matching, role_of, talos_version
from talosmith.model.components import Component
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.objects import Body, KubeObject
from talosmith.model.paths import lookup
from talosmith.model.status import ComponentStatus, NodeStatus, Pinned, State, Status, WorkloadStatus
from talosmith.model.workloads import has_condition, images
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.downloads import mismatches
from talosmith.snapshot.snapshot import Snapshot

_LONG_RUNNING = {("apps", "Deployment"), ("apps", "DaemonSet"), ("apps", "StatefulSet")}
_POD_SPEC = ("spec", "template", "spec")


def status(repository: Repository, sources: Sources, api: Api) -> Status:
    api.version()  # a server that is down is one error, not a screen of unknowns
    gaps: list[TalosmithError] = []
    snapshot = Snapshot(repository, sources)
    rendering, nodes = process.both(snapshot.rendering, lambda: _nodes(repository, api, gaps))
    rendered = {each.name: each for each in rendering.components}

    def look_at(name: str) -> ComponentStatus:
        version = repository.releases[name].ref.version if name in repository.releases else None
        if name not in rendered:
            return ComponentStatus(name, version, None)
        workloads = [each for each in rendered[name].all_objects if each.id.group_kind in _LONG_RUNNING]
        return ComponentStatus(
            name,
            version,
            tuple(_workload(each, rendered[name], snapshot.masker, api, gaps) for each in workloads),
        )

    components = process.parallel(look_at, repository.component_names, "reading components")
    gaps += (unread.error for unread in snapshot.unread())
    gaps += mismatches(snapshot)
    distinct = sorted({str(each): each for each in gaps}.items())
    return Status(
        repository.cluster.name, api.address, nodes, tuple(components), tuple(each for _, each in distinct)
    )


def _nodes(repository: Repository, api: Api, gaps: list[TalosmithError]) -> tuple[NodeStatus, ...]:
    declared = repository.cluster.nodes
    try:
        live, listed = list_nodes(api), True
    except ClusterError as error:
        gaps.append(_gap("list nodes", error))
        live, listed = [found for node in declared if (found := _get_node(api, node.name))], False
    shown = []
    for node in declared:
        if found := next(iter(matching(live, node, repository)), None):
            live.remove(found)
            shown.append(_node(found, repository, declared=True))
        else:
            pins = Pinned(f"v{repository.talos}"), Pinned(f"v{repository.kubernetes}")
            shown.append(
                NodeStatus(node.name, node.role, node.address, "missing" if listed else "unknown", *pins)
            )
    return (*shown, *(_node(each, repository, declared=False) for each in live))


def _get_node(api: Api, name: str) -> Body | None:
    try:
        found: Body | None = api.get(NODES.path(name=name))
    except ClusterError:
        return None
    return found


def _node(live: Body, repository: Repository, *, declared: bool) -> NodeStatus:
    addresses = lookup(live, "status", "addresses", default=[])
    address = lookup(sorted(addresses, key=lambda each: each.get("type") != "InternalIP"), 0, "address")
    system = lookup(live, "status", "nodeInfo", "osImage") or None
    talos = talos_version(live)
    return NodeStatus(
        live["metadata"]["name"],
        role_of(live),
        address,
        "ready" if has_condition(live, "Ready") else "not-ready",
        Pinned(f"v{repository.talos}" if talos or declared else None, talos),
        Pinned(f"v{repository.kubernetes}", kubelet_version(live)),
        system,
        bool(lookup(live, "spec", "unschedulable")),
    )


def _workload(
    wanted: KubeObject,
    component: Component,
    masker: Masker,
    api: Api,
    gaps: list[TalosmithError],
) -> WorkloadStatus:
    id = wanted.id
    try:
        live = api.read(wanted.body)
    except ClusterError as error:
        gaps.append(_gap(f"get {id.kind}s in {id.namespace}", error))
        return WorkloadStatus(id, "unknown")
    if live is None and masker.is_unknown(id):
        message = f"a {id.kind}'s name is random or comes from a secret, so it cannot be looked up"
        gaps.append(TalosmithError(message, file=component.file))
        return WorkloadStatus(id._replace(name=MASK), "unknown")
    if live is None:
        return WorkloadStatus(id, "missing")
    pinned = images(wanted.body)
    shown = []
    for container, image in images(live).items():
        if not component.has_secrets or pinned.get(container) == image:
            shown.append(Pinned(pinned.get(container), image))
        elif _comes_from_a_secret(wanted, container, masker):
            shown.append(Pinned(None, MASK))
        else:
            shown.append(Pinned(pinned.get(container), masked_unless_harmless(image, ("image",))))
    return WorkloadStatus(id, *_readiness(live), tuple(dict.fromkeys(shown)))


def _comes_from_a_secret(wanted: KubeObject, container: str, masker: Masker) -> bool:
    """For a container that the keyless render lacks, a secret may be the reason."""
    secret = masker.marks(wanted.id).secret
    for key in ("initContainers", "containers"):
        for index, each in enumerate(lookup(wanted.body, *_POD_SPEC, key, default=[])):
            if lookup(each, "name") == container:
                return secret.covers((*_POD_SPEC, key, index, "image"))
    return bool(secret)


def _readiness(live: Body) -> tuple[State, int, int]:
    seen = live.get("status") or {}
    if live["kind"] == "DaemonSet":
        keys, desired = ("numberReady", "updatedNumberScheduled"), seen.get("desiredNumberScheduled", 0)
    else:
        keys, desired = ("readyReplicas", "updatedReplicas"), lookup(live, "spec", "replicas", default=1)
    ready, updated = (seen.get(key, 0) for key in keys)
    strategy = lookup(live, "spec", "updateStrategy")
    by_hand = lookup(strategy, "type") == "OnDelete" or lookup(strategy, "rollingUpdate", "partition")
    # Old Pods stay ready while new ones crash.
    rolled_out = by_hand or (updated >= desired and seen.get("replicas", 0) <= updated)
    observed = seen.get("observedGeneration", 0) >= lookup(live, "metadata", "generation", default=0)
    return "ready" if observed and rolled_out and ready >= desired else "not-ready", ready, desired


def _gap(action: str, error: ClusterError) -> TalosmithError:
    if isinstance(error, ForbiddenError):
        return TalosmithError(f"these credentials are not allowed to {action}")
    return TalosmithError(f"cannot {action}: {error.message}", fix=error.fix)
