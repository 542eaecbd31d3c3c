"""A plan as the report that the operator says yes or no to."""

from collections.abc import Iterator
from dataclasses import replace

from talosmith.commands.apply.losses import allow_flags
from talosmith.commands.apply.plan import NodePlan, Plan
from talosmith.commands.apply.session import Session
from talosmith.compare import rollout
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding, Report, Section, Severity, count
from talosmith.model.objects import ObjectId

_MOST_NAMED = 20


def preview(session: Session, plan: Plan) -> Report:
    alike: dict[tuple[Finding, ...], list[str]] = {}
    for each in plan.turns:
        alike.setdefault(_about(each), []).append(each.node.name)
    removal = "Pruned by the sync" if plan.server_side else "Left in the cluster, for you to delete"
    sections = {
        **{", ".join(names): findings for findings, names in alike.items()},
        "In the cluster, not as in git": tuple(_drifted(plan)),
        removal: tuple(_finding("it has left git", id=plan.differ.shown(id)) for id in plan.removed),
        "Not foreseen": tuple(_blind_spots(plan)),
        "Cannot be undone": tuple(_losses(session, plan)),
        "Steps": tuple(map(_finding, _steps(session, plan))),
        "Not done by this run": tuple(left_to_do(session, plan)),
    }
    return Report(
        title="Roll-out",
        summary=_summary(plan),
        sections=tuple(
            Section(title=title, findings=tuple(session.renderer.secrets.scrubbed(each) for each in findings))
            for title, findings in sections.items()
        ),
    )


def left_to_do(session: Session, plan: Plan) -> Iterator[Finding]:
    if plan.sync_reason and plan.postponed:
        yield _finding(f"the sync is due ({plan.sync_reason}), but {plan.postponed}", "warning")
    pin = session.repository.talos
    for each in plan.nodes:
        name, talos = each.node.name, each.state.talos
        if not talos or not (command := plan.talos_upgrades.get(name)):
            continue
        state = f"runs Talos v{talos}, and the pin is v{pin}" if talos != pin else "runs another schematic"
        if talos > pin:
            yield _finding(f"{name} {state}", "warning", fix="raise the pin")
        elif pin.minor > talos.minor + 1:
            yield _finding(
                f"{name} {state}", "warning", fix="Talos moves one minor at a time: pin the next one"
            )
        else:
            message = f"{name} {state}; this upgrades and reboots it:"
            yield session.renderer.secrets.scrubbed(replace(_finding(message), detail=command))


def _about(plan: NodePlan) -> tuple[Finding, ...]:
    if plan.is_new:
        message = "it has no config: it gets the cluster's keys, and installs Talos over what is on its disk"
        return (_finding(message, "warning"),)
    unsaved = _finding("it may not boot with the config that it runs, as after --mode=try or --mode=staged")
    return plan.difference.findings + (() if plan.state.persists else (unsaved,))


def _drifted(plan: Plan) -> Iterator[Finding]:
    """Only by name: a live value may be a secret that this very change takes out of git."""
    if not plan.live or not plan.syncs:
        return
    told = set(plan.removed).union(*(each.difference.objects for each in plan.nodes))
    ids = [id for id in plan.drifted if id not in told]
    for id in ids[:_MOST_NAMED]:
        yield _finding("the sync writes git's version; `talosmith drift` shows how", id=plan.differ.shown(id))
    if ids[_MOST_NAMED:]:
        yield _finding(f"and {len(ids) - _MOST_NAMED} more")
    yield from (each for each in plan.live.drift.findings if each.rule == "downgrade")


def _blind_spots(plan: Plan) -> Iterator[Finding]:
    if plan.unread:
        yield _finding(
            f"{count(plan.unread, 'new external manifest')} could not be read here; "
            "what cannot be undone is looked for again before the sync",
            "warning",
        )


def _losses(session: Session, plan: Plan) -> Iterator[Finding]:
    for loss in plan.losses:
        id = plan.differ.shown(loss.id)
        if session.options.allows(loss.id):
            yield _finding(f"{loss.what} (allowed)", "warning", id)
        else:
            yield _finding(loss.what, "error", id, f"if you mean it, add {allow_flags([id])}")


def _steps(session: Session, plan: Plan) -> Iterator[str]:
    for each in plan.turns:
        how = "--insecure" if each.is_new else f"--mode={each.mode(session.options.mode)}"
        held = ", with the Kubernetes images at their live version" if each.sent is not each.rendered else ""
        yield f"apply-config {how} on {each.node.name}{held}"
    if plan.postponed:
        return
    if isinstance(plan.cluster, ClusterError) and plan.turns:
        yield "wait for the Kubernetes API, and sync if the cluster differs from git"
    if plan.syncs:
        yield "wait until the control planes serve git's manifests"
        for id, finished in plan.jobs.items():
            when = "" if finished else " once it has finished"
            yield f"delete {plan.differ.shown(id)}{when}; it runs again"
        words = rollout.upgrade_k8s(
            session.cluster, plan.control_planes[0].node, session.repository.kubernetes
        )
        yield f"{rollout.command(words)}, since {plan.sync_reason}"
        if plan.behind and plan.live and plan.live.foreign_nodes:
            yield "move the kubelets with apply-config, since upgrade-k8s fails on a node without Talos"


def _summary(plan: Plan) -> str:
    if not plan.turns and not plan.syncs:
        return f"Nothing to send: {count(len(plan.nodes), 'node')} up to date."
    sync = ", then a sync" if plan.syncs and plan.turns else "; only a sync is due" if plan.syncs else ""
    return f"{len(plan.turns)} of {count(len(plan.nodes), 'node')} to configure{sync}."


def _finding(
    message: str, severity: Severity = "note", id: ObjectId | None = None, fix: str | None = None
) -> Finding:
    return Finding(rule="", severity=severity, message=message, object=id, fix=fix)
