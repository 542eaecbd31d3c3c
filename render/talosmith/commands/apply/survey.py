"""What the nodes and the cluster hold now. Nothing here changes anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from talosmith.commands.apply import pending
from talosmith.commands.apply.pending import Pending
from talosmith.commands.apply.session import Session
from talosmith.live.drift import Selection, drift
from talosmith.live.nodes import list_nodes
from talosmith.model import workloads
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, Report, Section
from talosmith.model.objects import Body, ObjectId
from talosmith.model.paths import lookup
from talosmith.model.versions import Version
from talosmith.programs import process
from talosmith.programs.talos_errors import Cause, NodeError
from talosmith.repo.layout import BUNDLE_FILE
from talosmith.talos import inventory
from talosmith.talos.config import MachineConfig
from talosmith.talos.images import Image
from talosmith.talos.nodes import NodeChange, NodeState
from talosmith.talos.versions import lists_saved_config

_FIRST_CONTACT_SECONDS = 10.0  # an urgent fix may be for the very server that does not answer
_CONTROL_PLANE_PODS = (
    "/api/v1/namespaces/kube-system/pods"
    "?labelSelector=k8s-app+in+(kube-apiserver,kube-controller-manager,kube-scheduler)"
)


@dataclass(frozen=True)
class ClusterState:
    versions: frozenset[Version]
    """Of the control plane's components."""
    nodes: list[Body] = field(repr=False)
    pending: Pending | None
    """None unless an earlier run did not get to its end."""
    inventory: list[ObjectId] = field(repr=False)
    drift: Report = field(repr=False)


class NoEtcdError(ClusterError):
    """No control plane has etcd data, so there is no cluster to read."""


def read_nodes(session: Session, wanted: Sequence[NodeState]) -> list[NodeChange]:
    """All or none: a roll-out that is sure to stop halfway is not begun.

    With --bootstrap a silent worker is left out, since it may answer only once the cluster is up.
    """

    def read(state: NodeState) -> NodeChange | NodeError:
        try:
            return NodeChange(_read_node(session, state), state)
        except NodeError as error:
            return error

    results = process.parallel(read, wanted, "reading the nodes' configs")
    changes = [result for result in results if isinstance(result, NodeChange)]
    unanswered = {Cause.UNREACHABLE}
    if any(change.node.is_control_plane and not change.before for change in changes):
        unanswered.add(Cause.OTHER_CA)  # that of the control plane which would relay the call
    for state, error in zip(wanted, results, strict=True):
        if not isinstance(error, NodeError):
            continue
        if session.options.bootstrap and not state.node.is_control_plane and error.cause in unanswered:
            continue
        if session.options.bootstrap and error.cause is Cause.UNREACHABLE:
            error.fix = f"{error.fix}. Every control plane must answer, since any may hold the cluster's etcd"
        elif changes and error.cause is Cause.UNREACHABLE:
            others = " ".join(f"--node {change.node.name}" for change in changes)
            error.fix = f"{error.fix}; or continue with the nodes that answer: {others}"
        raise error
    return changes


def _read_node(session: Session, wanted: NodeState) -> NodeState | None:
    node, client = wanted.node, session.talos(wanted.node)
    if session.options.insecure and client.in_maintenance():
        return None
    try:
        talos = client.version() or wanted.talos
    except NodeError as error:
        if error.cause is Cause.OTHER_CA and not session.options.insecure and client.in_maintenance():
            fix = "for a new cluster pass --bootstrap; to add a node, pass --insecure"
            raise NodeError(Cause.OTHER, f"{node.name} has no config yet", fix) from None
        raise
    configs, schematic = process.both(client.configs, client.schematic)
    running = MachineConfig.parse(configs.running, node.name)
    if other := running.other_authority(wanted.config):
        raise ClusterError(
            f"the {other} CA of {node.name} is not this repository's, so it belongs to another cluster",
            file=BUNDLE_FILE,
            fix="check the node's address; after `talosctl rotate-ca`, update the secrets bundle",
        )
    persists = (
        running.equals(configs.saved) if configs.saved else configs.as_booted or not lists_saved_config(talos)
    )
    state = NodeState(node, running, talos, schematic, persists=persists)
    return replace(state, hostname=client.hostname()) if NodeChange(state, wanted).renames else state


def read_cluster(session: Session) -> ClusterState | ClusterError:
    try:
        with session.kubernetes() as api:
            api.get("/version", seconds=process.time_limit(_FIRST_CONTACT_SECONDS))
            pods = lookup(api.get(_CONTROL_PLANE_PODS), "items", default=[])
            running = [
                Image(image).version for pod in pods for image in workloads.images(_as_pod(pod)).values()
            ]
            return ClusterState(
                versions=frozenset(filter(None, running or [api.version()])),
                nodes=list_nodes(api),
                pending=pending.read(api),
                inventory=inventory.listed(api.read(inventory.INVENTORY) or {}),
                drift=check_drift(session),
            )
    except ClusterError as error:
        return error


def check_drift(session: Session) -> Report:
    if not (session.snapshot.applied() or session.snapshot.unread() or session.cluster.stamp):
        return Report(title="Drift", summary="No drift: git has no manifests.")
    try:
        return drift(session.snapshot, session.kubernetes(), Selection(secrets=True))
    except ClusterError:
        raise
    except TalosmithError as error:  # which must not hold up a fix
        sections = (Section(findings=(Finding.from_error("incomplete", error),)),)
        return Report(title="Drift", summary="Drift was not checked.", sections=sections, complete=False)


def _as_pod(item: Body) -> Body:
    """The items of a list have no kind."""
    return {"apiVersion": "v1", "kind": "Pod", **item}
