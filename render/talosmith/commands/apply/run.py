"""A run of `apply`. Each one works out again what is left, so running it again finishes the job."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from talosmith.commands.apply import configure, first_boot, handover, roll_out, survey, sync, upgrade
from talosmith.commands.apply.changes import Comparison, compare
from talosmith.commands.apply.preview import left_to_do, preview
from talosmith.commands.apply.session import Operator, Options, Session
from talosmith.live.credentials import Authorities
from talosmith.model import progress
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.rules.run import check
from talosmith.snapshot.assemble import read_bundle
from talosmith.snapshot.downloads import mismatches, unlocked
from talosmith.snapshot.secrets import Decrypted
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.strays import naming_strays
from talosmith.talos import steps
from talosmith.talos.nodes import NodeChange, NodeState
from talosmith.talos.plan import Plan, make_plan

_UNCHANGED = "nothing was changed"


def apply(start: Path, sources: Sources, options: Options, operator: Operator) -> Report:
    """The closing report: `check`'s if that stops it, and otherwise the drift."""
    if options.recover_from:
        with progress.task("verifying the snapshot"):
            first_boot.verify_source(options.recover_from)
    if stopped := _mistakes(start, sources, operator):
        return stopped
    session, wanted = _render(Repository.open(start), sources, options, operator)
    comparison, plan = _compare(session, wanted)
    refused = [danger.finding.rule for danger in plan.dangers if danger.refused]
    if plan.changes.syncs and not refused:
        sync.require_talosctl(session, plan.changes)
    if isinstance(comparison.cluster, ClusterError) and not options.insecure:
        if options.upgrade or not (roll_out.turns(plan) or refused):
            raise comparison.cluster
        message = (
            f"the cluster could not be read, so only the nodes are compared: {comparison.cluster.message}"
        )
        operator.notes([Finding(rule="", severity="warning", message=message)])
    operator.show(naming_strays(preview(session, comparison, plan), session.repository))
    if refused:
        summary = f"Refused ({', '.join(dict.fromkeys(refused))}); {_UNCHANGED}."
        return Report(title="Roll-out", summary=summary, complete=False)
    if roll_out.has_work(session, plan):
        if options.dry_run:
            return Report(title="Roll-out", summary=f"A dry run: {_UNCHANGED}.", differs=True)
        _get_consent(session, plan)
    elif options.dry_run or not options.bootstrap:
        return _verdict(plan, comparison.live.drift) if comparison.live else _not_bootstrapped(session)
    try:
        with progress.task(f"rolling out to {session.cluster.name}"):
            if options.bootstrap:
                return _bootstrap(session, wanted, comparison, plan)
            if upgrade.upgrade_steps(session, plan) and not plan.changes.upgrades_last:
                upgrade.upgrade(session, plan)
                comparison, plan = _what_is_left(session, wanted)
            return _roll_out(session, comparison, plan)
    except KeyboardInterrupt:
        raise TalosmithError(
            "interrupted, perhaps halfway", fix="run apply again, with the same flags"
        ) from None


@progress.task("checking bootstrap/")
def _mistakes(start: Path, sources: Sources, operator: Operator) -> Report | None:
    errors = [each for each in check(start, sources, deploy=False).findings if each.severity == "error"]
    # What `check` could not do without the key or a download is no mistake, and must not hold up a fix.
    if mistakes := tuple(each for each in errors if each.rule != "incomplete"):
        summary = f"{count(len(mistakes), 'error')} in bootstrap/; {_UNCHANGED}."
        return Report(title="Roll-out", summary=summary, sections=(Section(findings=mistakes),))
    operator.notes(
        replace(each, severity="warning", message=f"not checked: {each.message}") for each in errors
    )
    return None


@progress.task("rendering")
def _render(
    repository: Repository, sources: Sources, options: Options, operator: Operator
) -> tuple[Session, list[NodeState]]:
    nodes, secrets = repository.select_nodes(options.nodes), Decrypted()
    bundle = read_bundle(repository, secrets)
    snapshot = Snapshot(repository, sources, secrets, bundle=bundle)
    wanted = [snapshot.state(made.node, made.config) for made in snapshot.configs(nodes)]
    snapshot.applied()  # fetches the external manifests that are not on this machine yet
    for error in mismatches(snapshot, ask_servers=True):
        raise error
    operator.notes(unlocked(snapshot))
    return Session(snapshot, Authorities.from_bundle(bundle), options, operator), wanted


@progress.task("comparing with the nodes and the cluster")
def _compare(session: Session, wanted: Sequence[NodeState]) -> tuple[Comparison, Plan]:
    nodes, options = survey.read_nodes(session, wanted), session.options
    cluster = first_boot.read_cluster(session, nodes) if options.bootstrap else survey.read_cluster(session)
    comparison = compare(session, nodes, cluster)
    return comparison, make_plan(comparison.changes, options.mode, must_upgrade=options.upgrade)


@progress.task("comparing with the nodes and the cluster")
def _what_is_left(session: Session, wanted: Sequence[NodeState]) -> tuple[Comparison, Plan]:
    """After an upgrade or a first boot. The operator has agreed to the roll-out, but to no new loss."""
    comparison, plan = _plan_again(session, survey.read_nodes(session, wanted))
    _refuse_unasked(session, plan, "nothing was synced")
    if plan.changes.syncs:
        sync.require_talosctl(session, plan.changes)
    return comparison, plan


@progress.task("comparing with the nodes and the cluster")
def _plan_again(session: Session, nodes: Sequence[NodeChange]) -> tuple[Comparison, Plan]:
    """Halfway through a roll-out, against the cluster as it is now."""
    comparison = compare(session, nodes, survey.read_cluster(session))
    if isinstance(comparison.cluster, ClusterError):
        raise comparison.cluster
    plan = make_plan(comparison.changes, session.options.mode)
    for finding in (danger.finding for danger in plan.dangers if danger.refused):
        raise TalosmithError(f"{finding.message}; nothing was synced", file=finding.file, fix=finding.fix)
    return comparison, plan


def _refuse_unasked(session: Session, plan: Plan, state: str) -> None:
    session.refuse_losses((danger.loses for danger in plan.dangers if danger.loses), state)
    rebooting = [s.node.name for s in plan.steps if isinstance(s, steps.Configure) and s.mode == "auto"]
    if rebooting and not session.options.may_reboot:
        raise TalosmithError(
            f"this change needs a reboot of {', '.join(rebooting)}; {state}",
            fix="run again with --mode=auto or --mode=reboot, or with --mode=staged to reboot later",
        )


def _get_consent(session: Session, plan: Plan) -> None:
    _refuse_unasked(session, plan, _UNCHANGED)
    if session.options.yes:
        return
    if not session.operator.present:
        raise TalosmithError(f"there is no terminal to ask on; {_UNCHANGED}", fix="pass --yes, or --dry-run")
    if not session.operator.confirm(f"Roll this out to {session.cluster.name}?"):
        raise TalosmithError(f"not confirmed; {_UNCHANGED}")


def _bootstrap(session: Session, wanted: Sequence[NodeState], comparison: Comparison, plan: Plan) -> Report:
    """A cluster that was up already gets its sync first, which may be what makes it ready."""
    roll_out.take_turns(session, comparison, plan)
    if plan.changes.syncs:
        roll_out.synchronise(session, comparison, plan)
    first_boot.start(session, plan)
    first_boot.await_ready(session, plan)
    if not plan.changes.restores:
        first_boot.await_objects(session)
    return _roll_out(session, *_what_is_left(session, wanted))


def _roll_out(session: Session, comparison: Comparison, plan: Plan) -> Report:
    roll_out.take_turns(session, comparison, plan)
    if comparison.live is None and session.options.insecure:
        return _not_bootstrapped(session)
    if comparison.live is None and session.options.mode != "staged":
        sync.await_api(session)
        comparison, plan = _plan_again(session, plan.changes.nodes)
        roll_out.mark(session, plan)
        handover.let_argo_take_over(session, plan)
    if plan.changes.syncs:
        roll_out.synchronise(session, comparison, plan)
    if plan.changes.upgrades_last:
        upgrade.upgrade(session, plan)
    session.operator.notes(map(session.snapshot.secrets.scrubbed, left_to_do(session, plan)))
    if any(isinstance(step, steps.Configure) and step.mode == "staged" for step in plan.steps):
        return Report(title="Roll-out", summary="Staged. Reboot one node at a time, then run apply again.")
    sync.await_api(session)
    configure.await_stamps(session, plan)
    with progress.task("checking for drift"):
        return _verdict(plan, survey.check_drift(session))


def _verdict(plan: Plan, drift: Report) -> Report:
    """A sync that is still due is a difference, also where no object shows it."""
    return replace(drift, differs=True) if plan.changes.sync_reason and plan.changes.live.postponed else drift


def _not_bootstrapped(session: Session) -> Report:
    return Report(title="Roll-out", summary=first_boot.advice(session.cluster))
