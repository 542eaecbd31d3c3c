"""`apply --bootstrap`: starting etcd, once, and waiting until the cluster is ready."""

import contextlib
import shlex
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from talosmith.commands.apply import survey, sync
from talosmith.commands.apply.session import Session
from talosmith.commands.apply.survey import ClusterState, NoEtcdError
from talosmith.commands.apply.upgrade import etcd_fault
from talosmith.live.backups import verify_snapshot
from talosmith.live.nodes import address_of, list_nodes, role_of
from talosmith.model.cluster import CONTROL_PLANE, Cluster, Node
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, some
from talosmith.model.workloads import cni_name
from talosmith.programs import process
from talosmith.programs.talos_errors import Cause, NodeError
from talosmith.talos import steps
from talosmith.talos.etcd import State
from talosmith.talos.nodes import NodeChange
from talosmith.talos.plan import Plan

_AGAIN = "run `apply --bootstrap` again: it continues from here"


def verify_source(path: Path) -> None:
    try:
        verify_snapshot(path, str(path))
    except OSError as error:
        raise TalosmithError(f"cannot read {path}: {error.strerror}", fix="check its name") from None


def advice(cluster: Cluster) -> str:
    """For a run without --bootstrap. Talos's own refusal is guard enough only for a lone control plane."""
    text = (
        "The nodes have their config, and Kubernetes does not answer. If the cluster is new, "
        "run `talosmith apply --bootstrap`"
    )
    if len(cluster.control_planes) > 1:
        return f"{text}."
    (command,) = steps.Bootstrap(cluster.control_planes[0]).commands(cluster)
    login = 'eval "$(talosmith credentials access)"'
    return f"{text}, or start etcd by hand, once:\n  {login}\n  {shlex.join(command)}"


def read_cluster(session: Session, nodes: Sequence[NodeChange]) -> ClusterState | ClusterError:
    """A `NoEtcdError` if etcd has yet to be started. A node in maintenance mode has none."""
    installed = [change.node for change in nodes if change.node.is_control_plane and change.running]
    states = dict(
        zip(
            (n.name for n in installed),
            process.parallel(lambda n: session.talos(n).state()[0], installed),
            strict=True,
        )
    )
    running, stuck, failed = (
        [name for name in states if states[name] is state]
        for state in (State.RUNNING, State.STUCK, State.FAILED)
    )
    if (running and session.options.recover_from) or (stuck and not running):
        raise _has_data(session, [*running, *stuck])
    if running:
        session.operator.say(f"etcd runs on {', '.join(running)}, so it is not bootstrapped again")
        return survey.read_cluster(session)
    if failed:
        raise ClusterError(
            f"etcd was not started, since its service has failed on {', '.join(failed)}",
            fix="Talos gives up after half an hour with no cluster to join; `talosctl service etcd` shows "
            f"the cause. Reboot each with `talosctl reboot --wait=false`, then {_AGAIN}",
        )
    _refuse_a_live_cluster(session)
    return NoEtcdError("etcd has not been started")


def start(session: Session, plan: Plan) -> None:
    """The nodes have their config."""
    for step in plan.steps:
        if isinstance(step, steps.Bootstrap):
            _confirm_no_etcd(session)
            _refuse_a_live_cluster(session)
            _bootstrap(session, step)
    fix = f"look at its console; then {_AGAIN}"
    session.wait_for_each(
        "the nodes' services", session.cluster.nodes, lambda n: session.talos(n).unmet(ready=False), fix
    )
    session.wait("etcd", lambda: etcd_fault(session), f"see docs/runbooks.md; then {_AGAIN}")
    sync.await_api(session)


def await_ready(session: Session, plan: Plan) -> None:
    if _lacks_a_cni(session, plan):
        message = "the nodes will not be ready until you install a CNI, since git has none"
        session.operator.notes([Finding(rule="", severity="warning", message=message)])
        return
    fix = f"`kubectl get pods --all-namespaces` shows whether the CNI runs; correct it in git, then {_AGAIN}"
    session.wait_for_each(
        "the nodes to be ready", session.cluster.nodes, lambda n: session.talos(n).unmet(), fix
    )
    session.operator.say("every node is ready")


def await_objects(session: Session) -> None:
    """Talos creates them in several passes. If some never come, the sync that follows says why."""

    def obstacle() -> str | None:
        missing = [finding for finding in survey.check_drift(session).findings if finding.rule == "missing"]
        return "some are missing" if missing else None

    with contextlib.suppress(ClusterError):
        session.wait(
            "Talos to create the objects", obstacle, "", min(session.options.wait, timedelta(minutes=2))
        )


def _confirm_no_etcd(session: Session) -> None:
    """Talos itself looks only at the one node's disk."""
    with_data = []

    def obstacle(node: Node) -> str | None:
        state, event = session.talos(node).state()
        if state in (State.RUNNING, State.STUCK):
            with_data.append(node.name)
        words = {State.STARTING: "etcd is not ready to be started yet", State.FAILED: "etcd has failed"}.get(
            state
        )
        return words and f"{words}{event and f' ({event})'}"

    fix = f"etcd was not started. Look at its console; then {_AGAIN}"
    session.wait_for_each("every control plane", session.cluster.control_planes, obstacle, fix)
    if with_data:
        raise _has_data(session, with_data)


def _bootstrap(session: Session, step: steps.Bootstrap) -> None:
    failures = []

    def obstacle(node: Node) -> str | None:
        try:
            session.talos(node).bootstrap(step)
        except NodeError as error:
            if error.cause is Cause.NOT_YET:
                return error.message
            failures.append(error)  # the call may have arrived, so only a new look can tell
        return None

    session.wait_for_each("the bootstrap", [step.node], obstacle, f"look at its console; then {_AGAIN}")
    for error in failures:
        raise error
    session.operator.say(f"{step.node.name}: etcd started{' from the snapshot' if step.snapshot else ''}")


def _refuse_a_live_cluster(session: Session) -> None:
    """No control plane of cluster.yaml runs etcd, so an API server at the endpoint has its etcd elsewhere.

    Only its address shows a Node to be one that was asked: new machines may have the old ones' names.
    """
    asked = {session.cluster.address_of(node) for node in session.cluster.control_planes}
    with session.kubernetes() as api:
        try:
            api.get("/version", seconds=min(5.0, process.time_limit()))
        except ClusterError:
            return
        try:
            live = [each for each in list_nodes(api) if role_of(each) == CONTROL_PLANE]
            names = [each["metadata"]["name"] for each in live if address_of(each) not in asked]
        except ClusterError:
            found = "though it lists no Nodes"
        else:
            if not names:
                return
            found = f"with the control planes {some(names, 'node')}"
    raise ClusterError(
        f"etcd was not started, since a cluster answers at {api.address}, {found}",
        fix="a bootstrap would start a second one. To join it, run `apply --insecure`; "
        "to replace it, switch its control planes off",
    )


def _has_data(session: Session, names: Sequence[str]) -> ClusterError:
    holders = ", ".join(dict.fromkeys(names))
    if session.options.recover_from:
        return ClusterError(
            f"nothing was restored, since there is etcd data on {holders}",
            fix="if an earlier run restored it, finish with `apply --bootstrap` alone; "
            "otherwise wipe etcd on every control plane, as in docs/runbooks.md",
        )
    return ClusterError(
        f"etcd was not started, since there is etcd data on {holders}",
        fix=f"if it is only starting, {_AGAIN}. If it has lost its quorum, see docs/runbooks.md",
    )


def _lacks_a_cni(session: Session, plan: Plan) -> bool:
    config = next(change.after.config for change in plan.changes.nodes if change.node.is_control_plane)
    found = any(cni_name(each.object) for each in session.snapshot.applied())
    return config.cni == "none" and not (found or session.snapshot.unread())
