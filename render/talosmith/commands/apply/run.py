"""A run of `apply`. Each one works out afresh what is left, so running it again finishes the job."""

import shlex
from dataclasses import replace
from pathlib import Path

from talosmith.commands.apply import configure, handover, roll_out, survey, sync
from talosmith.commands.apply.changes import Comparison, compare
from talosmith.commands.apply.preview import left_to_do, preview
from talosmith.commands.apply.session import AGAIN, Operator, Options, Session
from talosmith.live.credentials import Authorities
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
from talosmith.talos.plan import Plan, make_plan

_UNCHANGED = "nothing was changed"


def apply(start: Path, sources: Sources, options: Options, operator: Operator) -> Report:
    """The closing report: `check`'s if that stops it, and otherwise the drift."""
    operator.progress("checking bootstrap/")
    if stopped := _mistakes(start, sources, operator):
        return stopped
    session, comparison = _compare(Repository.open(start), sources, options, operator)
    plan = make_plan(comparison.changes, options.mode)
    refused = [danger.finding.rule for danger in plan.dangers if danger.refused]
    if plan.changes.syncs and not refused:
        sync.require_talosctl(plan.changes)
    if isinstance(comparison.cluster, ClusterError) and not options.insecure:
        if not (roll_out.turns(plan) or refused):
            raise comparison.cluster
        message = (
            f"the cluster could not be read, so only the nodes are compared: {comparison.cluster.message}"
        )
        operator.notes([Finding(rule="", severity="warning", message=message)])
    operator.show(naming_strays(preview(session, comparison, plan), session.repository))
    if refused:
        summary = f"Refused ({', '.join(dict.fromkeys(refused))}); {_UNCHANGED}."
        return Report(title="Roll-out", summary=summary, complete=False)
    if not (roll_out.turns(plan) or plan.changes.syncs):
        return _verdict(plan, comparison.live.drift) if comparison.live else _not_bootstrapped(session)
    if options.dry_run:
        return Report(title="Roll-out", summary=f"A dry run: {_UNCHANGED}.", differs=True)
    _get_consent(session, plan)
    try:
        return _roll_out(session, comparison, plan)
    except KeyboardInterrupt:
        raise TalosmithError("interrupted, perhaps halfway", fix=AGAIN) from None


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


def _compare(
    repository: Repository, sources: Sources, options: Options, operator: Operator
) -> tuple[Session, Comparison]:
    operator.progress("rendering")
    nodes, secrets = repository.select_nodes(options.nodes), Decrypted()
    bundle = read_bundle(repository, secrets)
    snapshot = Snapshot(repository, sources, secrets, bundle=bundle)
    wanted = [snapshot.state(made.node, made.config) for made in snapshot.configs(nodes)]
    snapshot.applied()  # fetches the external manifests that are not at hand
    for error in mismatches(snapshot, ask_servers=True):
        raise error
    operator.notes(unlocked(snapshot))
    session = Session(snapshot, Authorities.from_bundle(bundle), options, operator)
    operator.progress("comparing with the nodes and the cluster")
    return session, compare(session, survey.read_nodes(session, wanted), survey.read_cluster(session))


def _get_consent(session: Session, plan: Plan) -> None:
    session.refuse_losses((danger.loses for danger in plan.dangers if danger.loses), _UNCHANGED)
    rebooting = [s.node.name for s in plan.steps if isinstance(s, steps.Configure) and s.mode == "auto"]
    if rebooting and not session.options.may_reboot:
        raise TalosmithError(
            f"this change needs a reboot of {', '.join(rebooting)}; {_UNCHANGED}",
            fix="run again with --mode=auto or --mode=reboot, or with --mode=staged to reboot later",
        )
    if session.options.yes:
        return
    if not session.operator.present:
        raise TalosmithError(f"there is no terminal to ask at; {_UNCHANGED}", fix="pass --yes, or --dry-run")
    if not session.operator.confirm(f"Roll this out to {session.cluster.name}?"):
        raise TalosmithError(f"not confirmed; {_UNCHANGED}")


def _roll_out(session: Session, comparison: Comparison, plan: Plan) -> Report:
    roll_out.take_turns(session, comparison, plan)
    if comparison.live is None and session.options.insecure:
        return _not_bootstrapped(session)
    if comparison.live is None and session.options.mode != "staged":
        sync.await_api(session)
        comparison = compare(session, plan.changes.nodes, survey.read_cluster(session))
        if isinstance(comparison.cluster, ClusterError):
            raise comparison.cluster
        plan = make_plan(comparison.changes, session.options.mode)
        for finding in (danger.finding for danger in plan.dangers if danger.refused):
            raise TalosmithError(f"{finding.message}; nothing was synced", file=finding.file, fix=finding.fix)
        roll_out.mark(session, plan)
        handover.let_argo_take_over(session, plan)
    if plan.changes.syncs:
        roll_out.synchronise(session, comparison, plan)
    session.operator.notes(map(session.snapshot.secrets.scrubbed, left_to_do(session, plan)))
    if any(isinstance(step, steps.Configure) and step.mode == "staged" for step in plan.steps):
        return Report(title="Roll-out", summary="Staged. Reboot one node at a time, then run apply again.")
    sync.await_api(session)
    configure.await_stamps(session, plan)
    session.operator.progress("checking for drift")
    return _verdict(plan, survey.check_drift(session))


def _verdict(plan: Plan, drift: Report) -> Report:
    """A sync that is still due is a difference, also where no object shows it."""
    return replace(drift, differs=True) if plan.changes.sync_reason and plan.changes.live.postponed else drift


def _not_bootstrapped(session: Session) -> Report:
    (command,) = steps.Bootstrap(session.cluster.control_planes[0]).commands(session.cluster)
    summary = (
        "The nodes have their config, and Kubernetes does not answer. If it is new, start it, once:\n"
        f'  eval "$(talosmith credentials access)"\n  {shlex.join(command)}'
    )
    return Report(title="Roll-out", summary=summary)
