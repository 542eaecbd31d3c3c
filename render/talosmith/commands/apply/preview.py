"""The report of a plan that the operator reads before confirming it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from talosmith.commands.apply.changes import Comparison
from talosmith.commands.apply.roll_out import turns
from talosmith.commands.apply.session import Session
from talosmith.commands.apply.upgrade import pods_lost, upgrade_steps
from talosmith.compare.describe import describe
from talosmith.compare.fold import fold
from talosmith.model import progress
from talosmith.model.findings import DANGERS, Finding, Report, Section, Severity, count, some
from talosmith.model.objects import ObjectId
from talosmith.model.urls import without_login
from talosmith.talos import steps
from talosmith.talos.nodes import NodeChange
from talosmith.talos.plan import Plan

_MOST_NAMED = 20


@progress.task("preparing the plan")
def preview(session: Session, comparison: Comparison, plan: Plan) -> Report:
    changes, shown = plan.changes, plan.changes.masker.shown
    alike: dict[tuple[Finding, ...], list[str]] = {}
    for step in turns(plan):
        alike.setdefault(tuple(dict.fromkeys(_about(session, changes.of(step.node)))), []).append(
            step.node.name
        )
    folded = fold(
        [
            each
            for each in changes.objects
            if each.change.after or (not changes.syncs and each.id in changes.removed)
        ]
    )
    removal = "Pruned by the sync" if changes.prunes else "Left in the cluster, for you to delete"
    sections = {
        **{", ".join(names): findings for findings, names in alike.items()},
        "Manifests": (*folded.images, *folded.presence, *folded.fields, *folded.repeated),
        "In the cluster, not as in git": _drifted(comparison),
        removal: [
            _finding("object-removed", "it was removed from git", id=shown(id))
            for id in changes.removed
            if changes.syncs
        ],
        "Not covered by this plan": _blind_spots(comparison, plan),
        DANGERS: (*_dangers(session, plan), *pods_lost(session, plan)),
        "Steps": plan.findings(partial(_remark, session, plan)),
        "Not done by this run": _postponed(plan),
    }
    scrubbed = session.snapshot.secrets.scrubbed
    return Report(
        title="Roll-out",
        summary=_summary(session, plan) + _reminder(sections[DANGERS]),
        sections=tuple(
            Section(title=title, findings=tuple(map(scrubbed, findings)), numbered=title == "Steps")
            for title, findings in sections.items()
        ),
    )


def left_to_do(session: Session, plan: Plan) -> Iterator[Finding]:
    """After a run: the commands of the plan that it has left to the operator."""
    yield from _postponed(plan)
    for step in plan.steps:
        name, lines = step.node.name, plan.command_lines(step)
        if isinstance(step, steps.UpgradeTalos) and not session.options.upgrade:
            yield _finding("roll-out", f"{name} {_runs(plan, step)}; `talosmith apply --upgrade` upgrades it")
        elif isinstance(step, steps.Configure) and step.reboots_afterwards and not session.options.may_reboot:
            message = f"a reboot of {name} is due, since its new config is not in effect until then:"
            yield replace(_finding("roll-out", message, "warning"), detail=lines[-1])


def _about(session: Session, change: NodeChange) -> Iterator[Finding]:
    if not change.running:
        message = "it has no config: it gets the cluster's keys, and installs Talos over what is on its disk"
        yield _finding("node-added", "it has to be reinstalled" if change.before else message)
        return
    yield from (_finding("config-moved", str(moved)) for moved in change.moved)
    if change.fields:
        hidden = (
            change.running.config.secret_fields,
            session.snapshot.secret_settings(change.node, change.after.config),
        )
        for words in (describe(field, *hidden) for field in change.fields):
            yield replace(_finding("config-changed", str(words)), detail=words.detail)
    elif change.differs and not (change.manifests or change.moved):
        what = "the order of a list changed" if change.differs_beyond_stamps else "only its stamps change"
        yield _finding("config-changed", what)
    if change.manifests:
        yield _finding("config-changed", "its manifests change")
        # A URL from a patch may hold a token, and so may one that was removed from git.
        names = {manifest.url: manifest.name for manifest in session.snapshot.external()}
        old, new = (
            state.config.downloads(change.running.talos).values() for state in (change.running, change.after)
        )
        for url in (url for url in new if url not in old):
            what = f"{names[url]} from {without_login(url)}" if url in names else "a new URL of a patch"
            yield _finding("external-manifest", f"downloads {what}")
        if gone := [url for url in old if url not in new]:
            yield _finding("external-manifest", f"no longer downloads {count(len(gone), 'URL')}")
    if not change.running.persists:
        yield _finding(
            "config-changed",
            "the config that it runs may not be the one saved for its next boot, "
            "as happens after --mode=try or --mode=staged",
        )


def _drifted(comparison: Comparison) -> Iterator[Finding]:
    """Only by name: a live value may be a secret that this very change takes out of git."""
    changes = comparison.changes
    if not comparison.live or not changes.syncs:
        return
    told = {*changes.leaving, *(each.id for each in changes.objects)}
    ids = [id for id in changes.live.drifted if id not in told]
    for id in ids[:_MOST_NAMED]:
        yield _finding(
            "changed",
            "the sync writes git's version; `talosmith drift` shows the difference",
            id=changes.masker.shown(id),
        )
    if ids[_MOST_NAMED:]:
        yield _finding("changed", f"and {len(ids) - _MOST_NAMED} more")
    yield from (f for f in comparison.live.drift.findings if f.rule == "downgrade" and f.object not in told)


def _blind_spots(comparison: Comparison, plan: Plan) -> Iterator[Finding]:
    if comparison.unread:
        message = f"{count(comparison.unread, 'external manifest')} could not be read here"
        yield _finding(
            "not-compared",
            f"{message}; apply checks again before the sync for changes that cannot be undone",
            "warning",
        )
    if not comparison.live and turns(plan) and not plan.changes.live.postponed:
        yield _finding(
            "not-compared", "once the Kubernetes API answers, a sync follows if the cluster differs from git"
        )


def _dangers(session: Session, plan: Plan) -> Iterator[Finding]:
    for danger in plan.dangers:
        finding = danger.finding
        if danger.loses and session.options.allows(danger.loses):
            finding = replace(finding, severity="warning", message=f"{finding.message} (allowed)", fix=None)
        yield finding


def _remark(session: Session, plan: Plan, step: steps.Step) -> str | None:
    """For a step that this run does not carry out as it is printed."""
    options = session.options
    if isinstance(step, steps.UPGRADING) and not options.upgrade:
        runs = f"; the node {_runs(plan, step)}" if isinstance(step, steps.UpgradeTalos) else ""
        return f"pass --upgrade, since apply upgrades a node only when asked to{runs}"
    if isinstance(step, steps.ConfirmNoEtcd | steps.Bootstrap) and not options.bootstrap:
        return "pass --bootstrap, or do this yourself"
    if isinstance(step, steps.Reset | steps.Remove):
        return "do this yourself"
    if isinstance(step, steps.Configure) and step.mode == "staged":
        return "apply only stages the config; reboot the node yourself"
    if isinstance(step, steps.Configure) and step.reboots and not options.may_reboot:
        return "pass --mode=auto, since apply reboots a node only when asked to"
    if isinstance(step, steps.Configure) and step.tries_first and options.mode != "try":
        return "pass --mode=try, or apply sends the config without trying it first"
    return None


def _runs(plan: Plan, step: steps.Step) -> str:
    change = plan.changes.of(step.node)
    talos, pin = plan.changes.talos_on(change), change.after.talos
    return f"runs Talos v{talos}, and the pin is v{pin}" if talos != pin else "runs a different schematic"


def _postponed(plan: Plan) -> Iterator[Finding]:
    changes = plan.changes
    if changes.sync_reason and changes.live.postponed:
        yield _finding(
            "roll-out", f"the sync is due ({changes.sync_reason}), but {changes.live.postponed}", "warning"
        )


def _summary(session: Session, plan: Plan) -> str:
    if any(danger.refused for danger in plan.dangers):
        return "This cannot be rolled out as it is."
    number, nodes, syncs = len(turns(plan)), count(len(plan.changes.nodes), "node"), plan.changes.syncs
    if number or syncs:
        sync = ", then a sync" if number else "; only a sync is due"
        sentences = [f"{number} of {nodes} to configure{sync if syncs else ''}."]
    else:
        sentences = [f"Nothing to send: {nodes} up to date."]
    if upgrades := [step for step in upgrade_steps(session, plan) if isinstance(step, steps.UpgradeTalos)]:
        sentences.append(f"{count(len(upgrades), 'node')} to upgrade and reboot.")
    if any(step.outage for step in upgrades):
        sentences.append("That means an outage: the Kubernetes API is down while a control plane reboots.")
    if session.options.bootstrap and plan.changes.live.lacks_etcd:
        sentences.append(f"Then etcd is started{' from the snapshot' if plan.changes.restores else ''}.")
    if silent := [n.name for n in session.cluster.nodes if all(c.node != n for c in plan.changes.nodes)]:
        sentences += [f"No answer yet from {some(silent, 'worker')}."] if session.options.bootstrap else []
    return " ".join(sentences)


def _reminder(dangers: Iterable[Finding]) -> str:
    """Dangers come first, so a long plan may have pushed them off the screen when the question is asked."""
    number = sum(finding.severity != "note" for finding in dangers)
    return f" See the {count(number, 'danger')} at the top." if number else ""


def _finding(rule: str, message: str, severity: Severity = "note", id: ObjectId | None = None) -> Finding:
    return Finding(rule=rule, severity=severity, message=message, object=id)
