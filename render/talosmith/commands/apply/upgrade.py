"""`apply --upgrade`: Talos on one node after another. It stops at the first failure."""

import contextlib
import shlex
from collections.abc import Iterator

from talosmith.commands.apply import drain
from talosmith.commands.apply.session import Session
from talosmith.live.backups import take_snapshot
from talosmith.model import progress
from talosmith.model.cluster import Node
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, some
from talosmith.model.workloads import has_condition
from talosmith.programs import process
from talosmith.talos import etcd, steps
from talosmith.talos.nodes import NodeChange
from talosmith.talos.plan import Plan
from talosmith.talos.upgrades import not_upgraded

_AGAIN = "run `apply --upgrade` again: it continues from here"
_INSTALL_TIME = 3
"""In units of --wait. Talos's own default is half an hour."""


def upgrade_steps(session: Session, plan: Plan) -> list[steps.Step]:
    """Those that this run carries out."""
    return [step for step in plan.steps if isinstance(step, steps.UPGRADING) and session.options.upgrade]


def pods_lost(session: Session, plan: Plan) -> Iterator[Finding]:
    for step in upgrade_steps(session, plan):
        if isinstance(step, steps.UpgradeTalos) and step.drains:
            with session.kubernetes() as api:
                pods = [
                    drain.title_of(p)
                    for p in drain.pods_to_evict(api, step.name)
                    if not drain.controller_of(p)
                ]
            if pods:
                message = (
                    f"the drain of {step.name} permanently deletes {some(pods, 'Pod')}, "
                    "which no controller will recreate"
                )
                yield Finding(rule="pod-lost", severity="warning", message=message)


def upgrade(session: Session, plan: Plan) -> None:
    for step in upgrade_steps(session, plan):
        match step:
            case steps.Backup():
                _back_up(session, step)
            case steps.EtcdGate():
                _gate(session, step.node)
            case steps.UpgradeTalos():
                with _naming_the_cordon(step):
                    _upgrade(session, step, plan.changes.of(step.node))
            case steps.FinishUpgrade():
                with _naming_the_cordon(step):
                    _finish(session, step, plan.changes.of(step.node))


def etcd_fault(session: Session) -> str | None:
    """Each member is asked by itself, since talosctl skips those that fail."""
    nodes = session.cluster.control_planes
    try:
        views = process.parallel(lambda node: session.talos(node).view(), nodes)
    except ClusterError as error:
        return error.message
    return etcd.fault({node.name: view for node, view in zip(nodes, views, strict=True)})


@contextlib.contextmanager
def _naming_the_cordon(step: steps.FinishUpgrade) -> Iterator[None]:
    """A node that is installing must stay cordoned, and the time to uncordon another may run out."""
    try:
        yield
    except KeyboardInterrupt:
        raise TalosmithError(
            f"interrupted during the upgrade of {step.name}, which may still be cordoned", fix=_AGAIN
        ) from None


def _back_up(session: Session, step: steps.Backup) -> None:
    path = session.repository.root / step.file
    session.operator.notes(take_snapshot([*map(session.talos, session.cluster.control_planes)], path))
    session.operator.say(f"etcd snapshot: {path}, verified")


def _gate(session: Session, node: Node) -> None:
    with progress.task("asking the etcd members"):
        fault = etcd_fault(session)
    if fault:
        raise ClusterError(
            f"{node.name} was not upgraded, since etcd may not survive its reboot: "
            + session.snapshot.secrets.scrub(fault),
            fix=f"correct that first (docs/runbooks.md), then {_AGAIN}",
        )


def _upgrade(session: Session, step: steps.UpgradeTalos, change: NodeChange) -> None:
    client, name = session.talos(step.node), step.node.name
    # An earlier run may have begun its install, which goes on without us.
    session.wait_for_each(
        name, [step.node], lambda _: client.unmet(ready=False), f"look at its console; then {_AGAIN}"
    )
    if not _has_moved(session, change):
        _drain(session, step)
        limit = session.options.wait * _INSTALL_TIME
        try:
            with progress.task(f"upgrading {name}, which reboots", limit=limit.total_seconds()):
                client.upgrade(step, limit)
        except TalosmithError as error:
            raise _stopped(session, step, change, error) from None
    _finish(session, step, change)


def _drain(session: Session, step: steps.UpgradeTalos) -> None:
    fix = (
        f"nothing was installed, and {step.name} is {'uncordoned' if step.uncordons else 'still cordoned'}. "
        f"Give that Pod somewhere else to run, or pass --no-drain; then {_AGAIN}"
    )
    drain.hold(session, step.name)
    try:
        if step.drains and drain.drain(session, step.name, fix) and step.node.is_control_plane:
            _gate(session, step.node)  # once more, since a drain can take minutes
    except (TalosmithError, KeyboardInterrupt):
        drain.release(session, step.name)
        raise


def _finish(session: Session, step: steps.FinishUpgrade, change: NodeChange) -> None:
    client, name = session.talos(step.node), step.node.name

    def obstacle(node: Node) -> str | None:
        with session.kubernetes() as api:
            is_ready = has_condition(drain.read_node(api, step.name), "Ready")
        found = client.unmet() or (None if is_ready else "its Node is not ready")
        return found or (etcd_fault(session) if node.is_control_plane else None)

    try:
        session.wait_for_each(name, [step.node], lambda _: client.unmet(ready=False), "look at its console")
        talos, schematic = process.both(client.version, client.schematic)
        if wrong := not_upgraded(change.after, talos, schematic):
            raise ClusterError(f"{name} is back, but {wrong}", fix="`talosctl dmesg` may show why")
        session.wait_for_each(name, [step.node], obstacle, "see `talosctl dmesg` and `kubectl describe node`")
    except ClusterError as error:
        raise _stopped(session, step, change, error) from None
    cordoned = "; it stays cordoned, as it was before" if drain.release(session, step.name) else ""
    old = change.running
    if change.needs_upgrade and old and (old.talos, old.schematic) == (talos, schematic):
        message = (
            f"{name} is ready{cordoned}. Its version and its schematic are as before, "
            "so nothing shows whether it booted the new image"
        )
        session.operator.notes([Finding(rule="", severity="warning", message=message)])
    else:
        session.operator.say(f"{name}: upgraded to Talos v{talos}, and ready{cordoned}")


def _has_moved(session: Session, change: NodeChange) -> bool:
    """Whether it runs something else than when this run began."""
    assert change.running
    client = session.talos(change.node)
    return process.both(client.version, client.schematic) != (change.running.talos, change.running.schematic)


def _stopped(
    session: Session, step: steps.FinishUpgrade, change: NodeChange, error: TalosmithError
) -> TalosmithError:
    """With the way back. A rollback boots the other image, which after a failed boot is the bad one."""
    with contextlib.suppress(ClusterError):
        is_as_it_was = change.needs_upgrade and not _has_moved(session, change)
        if is_as_it_was and not session.talos(step.node).unmet(ready=False):
            drain.release(session, step.name)
            back = f"{step.node.name} runs what it ran before, so there is nothing to roll back"
            return ClusterError(
                error.message, fix=f"{error.fix}\n{back}. No further node was changed; {_AGAIN}"
            )
    commands = [["talosctl", "rollback", *steps.reach(session.cluster, step.node)]]
    commands += [["kubectl", "uncordon", step.name]] if step.uncordons else []
    commands.append(steps.forget_upgrade(step.name))
    back = "\n".join(f"  {shlex.join(command)}" for command in commands)
    return ClusterError(
        error.message,
        fix=f"{error.fix}\nNo further node was changed, and {step.name} stays cordoned. Once it is healthy, "
        f"{_AGAIN}.\nTo go back, if it runs the new version:\n"
        f'  eval "$(talosmith credentials access)"\n{back}',
    )
