"""The steps of a roll-out. Each run works out afresh what is left, so running it again finishes the job."""

import contextlib
from dataclasses import replace
from pathlib import Path

from talosmith.commands.apply import losses, pending, survey
from talosmith.commands.apply.configure import await_earlier_reboot, configure, install
from talosmith.commands.apply.difference import Differ
from talosmith.commands.apply.plan import Plan, make_plan
from talosmith.commands.apply.preview import left_to_do, preview
from talosmith.commands.apply.session import AGAIN, Operator, Options, Session
from talosmith.commands.apply.sync import await_api, sync
from talosmith.commands.check import check
from talosmith.commands.render import manifests_of, select_nodes
from talosmith.compare import rollout
from talosmith.live.credentials import Authorities
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.programs.talos_errors import Cause, NodeError
from talosmith.repo.repository import Repository
from talosmith.snapshot.assemble import Assembler, read_bundle
from talosmith.snapshot.renderer import Renderer

_UNCHANGED = "nothing was changed"


def apply(start: Path, sources: Sources, options: Options, operator: Operator) -> Report:
    """The closing report: `check`'s if that stops it, and otherwise the drift."""
    operator.progress("checking bootstrap/")
    if stopped := _mistakes(start, sources, operator):
        return stopped
    session, plan = _prepare(Repository.open(start), sources, options, operator)
    has_work = bool(plan.turns) or plan.syncs
    if isinstance(plan.cluster, ClusterError) and not options.insecure:
        if not plan.turns:
            raise plan.cluster
        message = f"the cluster could not be read, so only the nodes are compared: {plan.cluster.message}"
        operator.notes([Finding(rule="", severity="warning", message=message)])
    operator.show(preview(session, plan))
    if not has_work:
        return _verdict(plan, plan.live.drift) if plan.live else _not_bootstrapped(session)
    if options.dry_run:
        return Report(title="Roll-out", summary=f"A dry run: {_UNCHANGED}.", differs=True)
    _get_consent(session, plan)
    try:
        return _roll_out(session, plan)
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


def _prepare(
    repository: Repository, sources: Sources, options: Options, operator: Operator
) -> tuple[Session, Plan]:
    operator.progress("rendering")
    nodes = rollout.in_order(tuple(select_nodes(repository, options.nodes)))
    renderer = Renderer(repository, sources, keyless=False)
    bundle = read_bundle(repository, renderer.secrets)
    rendering, assembler = process.both(renderer.render, lambda: Assembler(renderer, bundle=bundle))
    configs = assembler.configs(manifests_of(renderer, rendering), nodes)
    session = Session(renderer, Authorities.from_bundle(bundle), options, operator)
    operator.progress("comparing with the nodes and the cluster")
    return session, make_plan(session, configs, Differ(session, rendering, assembler))


def _get_consent(session: Session, plan: Plan) -> None:
    if refused := losses.unallowed(plan.losses, session.options):
        raise losses.refusal([plan.differ.shown(each.id) for each in refused], _UNCHANGED)
    if session.options.yes:
        return
    if not session.operator.present:
        raise TalosmithError(f"there is no terminal to ask at; {_UNCHANGED}", fix="pass --yes, or --dry-run")
    if not session.operator.confirm(f"Roll this out to {session.cluster.name}?"):
        raise TalosmithError(f"not confirmed; {_UNCHANGED}")


def _roll_out(session: Session, plan: Plan) -> Report:
    await_earlier_reboot(session, plan)
    _take_turns(session, plan)
    if plan.live is None:
        if session.options.insecure:
            return _not_bootstrapped(session)
        if session.options.mode != "staged":
            _read_cluster_again(session, plan)
    if plan.syncs:
        sync(session, plan)
    session.operator.notes(left_to_do(session, plan))
    if session.options.mode == "staged" and (
        staged := [each for each in plan.turns if each.difference.findings]
    ):
        commands = [rollout.command(["reboot", *rollout.reach(session.cluster, e.node)]) for e in staged]
        summary = "\n  ".join(["Staged. Reboot one node at a time, then run apply again:", *commands])
        return Report(title="Roll-out", summary=summary)
    await_api(session)
    session.operator.progress("checking for drift")
    return _verdict(plan, survey.check_drift(session))


def _verdict(plan: Plan, drift: Report) -> Report:
    """A sync that is still due is a difference, also where no object shows it."""
    return replace(drift, differs=True) if plan.sync_reason and plan.postponed else drift


def _take_turns(session: Session, plan: Plan) -> None:
    marked = bool(plan.live and not plan.live.unfinished and plan.sync_reason) and _mark(session)
    for each in plan.turns:
        try:
            if each.is_new:
                install(session, each, cluster_is_up=plan.live is not None)
            else:
                configure(session, each)
        except NodeError as error:
            if marked and each is plan.turns[0] and error.cause is not Cause.UNREACHABLE:
                with contextlib.suppress(ClusterError), session.kubernetes() as api:
                    pending.clear(api)  # the first node refused, so nothing has begun
            raise


def _mark(session: Session) -> bool:
    try:
        with session.kubernetes() as api:
            pending.mark(api)
    except ClusterError as error:  # a cluster that cannot be written to needs its fix all the more
        session.operator.notes([Finding.from_error("", error, "warning")])
        return False
    return True


def _read_cluster_again(session: Session, plan: Plan) -> None:
    await_api(session)
    plan.cluster = survey.read_cluster(session)
    if isinstance(plan.cluster, ClusterError):
        raise plan.cluster
    if plan.sync_reason:
        _mark(session)


def _not_bootstrapped(session: Session) -> Report:
    node = session.cluster.control_planes[0]
    command = rollout.command(["bootstrap", *rollout.reach(session.cluster, node)])
    summary = (
        "The nodes have their config, and Kubernetes does not answer. If it is new, start it, once:\n"
        f'  eval "$(talosmith credentials access)"\n  {command}'
    )
    return Report(title="Roll-out", summary=summary)
