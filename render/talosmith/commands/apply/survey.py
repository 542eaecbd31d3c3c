"""What the nodes and the cluster hold now. Nothing here changes anything."""

from dataclasses import dataclass, field

from talosmith.commands.apply import pending
from talosmith.commands.apply.config import Config
from talosmith.commands.apply.images import version_of
from talosmith.commands.apply.session import Session
from talosmith.live.drift import Selection, drift
from talosmith.model import workloads
from talosmith.model.cluster import Node
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, Report, Section
from talosmith.model.objects import Body, ObjectId
from talosmith.model.paths import lookup
from talosmith.model.versions import Version
from talosmith.programs import process
from talosmith.programs.kubernetes import Api
from talosmith.programs.talos_errors import Cause, NodeError
from talosmith.talos import inventory

_FIRST_CONTACT_SECONDS = 10.0  # an urgent fix may be for the very server that does not answer
_LISTS_SAVED_SINCE = (1, 10)
_CONTROL_PLANE_PODS = (
    "/api/v1/namespaces/kube-system/pods"
    "?labelSelector=k8s-app+in+(kube-apiserver,kube-controller-manager,kube-scheduler)"
)


@dataclass(frozen=True)
class NodeState:
    node: Node
    talos: Version | None = None
    running: Config | None = None
    """None in maintenance mode."""
    persists: bool = True
    """Whether it will boot with the config that it runs."""


@dataclass(frozen=True)
class ClusterState:
    versions: frozenset[Version]
    """Of the control plane's components."""
    foreign_nodes: bool
    """Some Node does not run Talos."""
    unfinished: bool
    """An earlier run did not get to the end of its sync."""
    inventory: list[ObjectId] = field(repr=False)
    drift: Report = field(repr=False)


def read_nodes(session: Session, nodes: list[Node]) -> list[NodeState]:
    """All or none: a roll-out that is sure to stop halfway is not begun."""

    def read(node: Node) -> NodeState | NodeError:
        try:
            return _read_node(session, node)
        except NodeError as error:
            return error

    results = process.parallel(read, nodes)
    states = [each for each in results if isinstance(each, NodeState)]
    for error in (each for each in results if isinstance(each, NodeError)):
        if states and error.cause is Cause.UNREACHABLE:
            others = " ".join(f"--node {each.node.name}" for each in states)
            error.fix = f"{error.fix}; or go on with the nodes that answer: {others}"
        raise error
    return states


def _read_node(session: Session, node: Node) -> NodeState:
    client = session.talos(node)
    if session.options.insecure and client.in_maintenance():
        return NodeState(node)
    try:
        talos = client.version()
    except NodeError as error:
        if error.cause is Cause.OTHER_CA and not session.options.insecure and client.in_maintenance():
            fix = "for a first install, pass --insecure"
            raise NodeError(Cause.OTHER, f"{node.name} has no config yet", fix) from None
        raise
    configs = client.configs()
    running = Config(configs.running, node.name)
    if configs.saved:
        return NodeState(node, talos, running, running.equals(configs.saved))
    cannot_tell = talos is not None and talos.series < _LISTS_SAVED_SINCE
    return NodeState(node, talos, running, configs.as_booted or cannot_tell)


def read_cluster(session: Session) -> ClusterState | ClusterError:
    try:
        with session.kubernetes() as api:
            api.get("/version", seconds=min(_FIRST_CONTACT_SECONDS, process.time_limit()))
            pods = lookup(api.get(_CONTROL_PLANE_PODS), "items", default=[])
            images = [each for pod in pods for each in workloads.images(_as_pod(pod)).values()]
            listing = api.read(inventory.INVENTORY)
            return ClusterState(
                versions=frozenset(filter(None, map(version_of, images) if images else [api.version()])),
                foreign_nodes=not all(map(runs_talos, node_objects(api))),
                unfinished=pending.is_marked(api),
                inventory=inventory.listed(listing) if listing else [],
                drift=check_drift(session),
            )
    except ClusterError as error:
        return error


def check_drift(session: Session) -> Report:
    if not session.repository.component_names and not session.cluster.external_manifests:
        return Report(title="Drift", summary="No drift: git has no manifests.")
    try:
        return drift(session.renderer, session.kubernetes(), Selection(secrets=True, mask_live=True))
    except ClusterError:
        raise
    except TalosmithError as error:  # such as a stand-in's, which must not hold up a fix
        sections = (Section(findings=(Finding.from_error("incomplete", error),)),)
        return Report(title="Drift", summary="Drift was not checked.", sections=sections, complete=False)


def node_objects(api: Api) -> list[Body]:
    return list(lookup(api.get("/api/v1/nodes"), "items", default=[]))


def runs_talos(node: Body) -> bool:
    return str(lookup(node, "status", "nodeInfo", "osImage") or "Talos").startswith("Talos")


def _as_pod(item: Body) -> Body:
    """The items of a list have no kind."""
    return {"apiVersion": "v1", "kind": "Pod", **item}
