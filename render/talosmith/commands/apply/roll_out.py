"""Carrying a plan out, step by step."""

import contextlib

from talosmith.commands.apply import configure, handover, objects, pending, sync
from talosmith.commands.apply.changes import Comparison
from talosmith.commands.apply.session import Session
from talosmith.commands.apply.upgrade import upgrade_steps
from talosmith.model import progress
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.programs.talos_errors import Cause, NodeError
from talosmith.talos import steps
from talosmith.talos.plan import Plan


def turns(plan: Plan) -> list[steps.SendConfig]:
    """The steps that come before the sync."""
    return [step for step in plan.steps if isinstance(step, steps.Configure | steps.Install)]


def has_work(session: Session, plan: Plan) -> bool:
    starts_etcd = session.options.bootstrap and any(isinstance(step, steps.Bootstrap) for step in plan.steps)
    return bool(turns(plan) or plan.changes.syncs or starts_etcd or upgrade_steps(session, plan))


def take_turns(session: Session, comparison: Comparison, plan: Plan) -> None:
    changes = plan.changes
    configs = [configure.config_to_send(changes.of(step.node).after, step) for step in turns(plan)]
    configure.await_earlier_reboot(session, plan)
    handover.let_argo_take_over(session, plan)
    newly_marked = bool(comparison.live) and mark(session, plan) and not changes.live.unfinished
    with progress.task("configuring the nodes", total=len(configs)) as task:
        for step, config in zip(turns(plan), configs, strict=True):
            running = changes.of(step.node).running
            try:
                if running and isinstance(step, steps.Configure):
                    configure.configure(session, step, running.config, config)
                else:
                    configure.install(session, step.node, config, cluster_is_up=comparison.live is not None)
            except NodeError as error:
                if newly_marked and step is turns(plan)[0] and error.cause is not Cause.UNREACHABLE:
                    with contextlib.suppress(ClusterError), session.kubernetes() as api:
                        pending.clear(api)  # the first node refused, so nothing has begun
                raise
            task.advance()


def synchronise(session: Session, comparison: Comparison, plan: Plan) -> None:
    changes = plan.changes
    served: list[KubeObject] = []
    for step in plan.steps:
        match step:
            case steps.AwaitManifests():
                found = sync.await_manifests(session, comparison, changes.of(step.node))
                if step.node == changes.control_planes[0].node:
                    served = found
            case steps.Release():
                handover.release(session, step)
            case steps.Sync():  # it sees to each DeleteJob, since a Job may be back for a second attempt
                sync.refuse_unforeseen(session, changes, served)
                sync.sync(session, changes, step, served)
            case steps.MoveKubelet():
                configure.move_kubelet(session, step.node, changes.of(step.node).after.config)
            case steps.Restart():
                objects.restart(session, step.id)
    with session.kubernetes() as api:
        pending.clear(api)


def mark(session: Session, plan: Plan) -> bool:
    """Note in the cluster that a sync is due, if one is."""
    if not plan.changes.sync_reason:
        return False
    live, kept = plan.changes.live, plan.changes.handover.kept
    restarts = [step.id for step in plan.steps if isinstance(step, steps.Restart)]
    try:
        with session.kubernetes() as api:
            pending.write(api, pending.Pending([*live.restarts_due, *restarts], [*live.kept, *kept]))
    except ClusterError as error:  # a cluster that cannot be written to needs its fix all the more
        session.operator.notes([Finding.from_error("", error, "warning")])
        return False
    return True
