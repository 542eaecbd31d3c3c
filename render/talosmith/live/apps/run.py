"""From a selection of apps and a cluster to the report."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from talosmith.live.apps.check import Check
from talosmith.live.apps.expected import ExpectedApps
from talosmith.live.apps.revisions import Revisions
from talosmith.live.apps.status import Application
from talosmith.live.apps.verdict import listed, verdict
from talosmith.live.drift.expected import Selection, is_ignored
from talosmith.live.drift.nodes import unreadable
from talosmith.live.drift.observe import Observed, Observer, autoscaled
from talosmith.live.drift.report import grouped, in_sections
from talosmith.model import argo
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding, Report, Severity, count
from talosmith.model.objects import ObjectId, reference
from talosmith.model.paths import lookup
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.snapshot.snapshot import Snapshot

_API_VERSION = "argoproj.io/v1alpha1"
_WHERE = {
    "level": ("the checkout has uncommitted changes, which Argo CD cannot see", "commit and push them"),
    "ahead": (
        "Argo CD is at {commit}, and has not reached the checkout's commit yet",
        "push it and wait, unless `targetRevision` holds the app back",
    ),
    "behind": ("the checkout is behind {commit}, where Argo CD is", "run `git pull`"),
    "apart": (
        "Argo CD is at {commit}, which has diverged from the checkout",
        "check out the branch that it follows",
    ),
}


def drift_of_apps(
    snapshot: Snapshot, connection: contextlib.AbstractContextManager[Api], selection: Selection
) -> Report:
    expected = ExpectedApps(snapshot, selection.apps or ())
    expected.require()
    with connection as api, Revisions(expected) as revisions:
        with contextlib.suppress(ForbiddenError):
            api.version()
        checks = _read(api, expected)
        commits_of_sets = _commits_of_sets(checks.values())
        for check in checks.values():
            if not check.error:
                check.settle(revisions, commits_of_sets)
        objects = [applied for check in checks.values() for applied in check.objects]
        cluster = snapshot.repository.cluster
        scaled = autoscaled([applied.object for applied in expected.applied])
        observer = Observer(
            api, cluster.drift_ignored, scaled, cluster.drift_controllers, applier=argo.MANAGER
        )
        observed = process.parallel(observer.observe, objects, "reading live objects")
        by_app: dict[str, list[Observed]] = {name: [] for name in checks}
        for object in observed:
            by_app[object.component.name].append(object)
        stopped = {name: c for name, c in checks.items() if c.live and c.live.has_stopped(expected.settings)}
        findings = [*_stopped(list(stopped.values())), *_applications(checks, revisions)]
        for name, check in checks.items():
            fields = list(check.explain(by_app[name], revisions, show_live=selection.show_live))
            findings += (*_verdict(snapshot, check, is_stopped=name in stopped), *fields)
        findings += _revisions([check for name, check in checks.items() if name not in stopped], revisions)
        findings += _passed_over(expected, checks)
    findings = [snapshot.secrets.scrubbed(_for_apps(finding)) for finding in findings]
    return _report(list(checks.values()), observed, findings)


def _read(api: Api, expected: ExpectedApps) -> dict[str, Check]:
    errors: dict[ObjectId, ClusterError] = {}

    def read(id: ObjectId) -> Application | None:
        try:
            body = api.read(reference(_API_VERSION, id))
        except ClusterError as error:
            body, errors[id] = None, error
        return Application(body) if body else None

    ids = expected.applications
    live = dict(zip(ids, process.parallel(read, ids, "reading Applications"), strict=True))
    return {
        name: Check(app, live[app.id], errors.get(app.id), live[app.parent] if app.parent else None)
        for name, app in expected.apps.items()
    }


def _commits_of_sets(checks: Iterable[Check]) -> dict[ObjectId, dict[str, None]]:
    """The commits that the apps of each ApplicationSet are at, in order."""
    commits: dict[ObjectId, dict[str, None]] = {}
    for check in checks:
        if check.live and (owner := check.expected.app.generated_by):
            commits.setdefault(owner.id, {}).update(dict.fromkeys(check.live.commits))
    return commits


def _for_apps(finding: Finding) -> Finding:
    """The Roles that plain `drift` prints do not cover apps."""
    return replace(
        finding, fix=finding.fix and finding.fix.replace("--print-rbac USER", "--print-rbac USER --apps")
    )


def _about(checks: Sequence[Check], rule: str, severity: Severity, message: str, fix: str | None) -> Finding:
    """One finding for a cause that several apps share."""
    finding = checks[0].expected.finding(rule, severity, message, fix)
    if len(checks) == 1:
        return finding
    names = listed(check.name for check in checks)
    return replace(finding, app=None, file=None, line=None, message=f"the apps {names}: {message}")


def _stopped(checks: list[Check]) -> Iterator[Finding]:
    if checks:
        message = "Argo CD's controller has not reported for a long time, so its status is out of date"
        fix = f"look at argocd-application-controller in the namespace {checks[0].expected.id.namespace}"
        yield _about(checks, "controller-stopped", "error", message, fix)


def _verdict(snapshot: Snapshot, check: Check, *, is_stopped: bool) -> Iterator[Finding]:
    if not check.live:
        return
    if lookup(check.live.body, "metadata", "deletionTimestamp"):
        fix = f"if it hangs, look at its finalizers: `argocd app get {check.name}`"
        yield check.expected.finding("missing", "error", "its Application is being deleted", fix)
    elif check.live.status("sync", "status") or check.live.errors:
        ignored = {id for id in check.live.out_of_sync if is_ignored(snapshot, id)}
        yield from verdict(check.expected, check.live, check.explained | ignored)
    elif not is_stopped:
        message = "Argo CD has not looked at its Application yet"
        yield check.expected.finding("unavailable", "error", message, "try again in a minute")


def _applications(checks: Mapping[str, Check], revisions: Revisions) -> Iterator[Finding]:
    """Those that cannot be read, are missing, or are not git's. One ApplicationSet gets one finding."""
    faulty: dict[tuple[object, bool], list[Check]] = {}
    for check in checks.values():
        app, holder = check.expected.app, check.expected.holder
        if check.error:
            yield replace(unreadable(check.expected.id, check.error), app=app.name)
        elif not check.behind and not check.agrees_with(revisions.checkout):
            faulty.setdefault((holder.object.id if holder else app.name, not check.live), []).append(check)
    for (_, missing), group in faulty.items():
        app, holder = group[0].expected.app, group[0].expected.holder
        parent = group[0].expected.parent
        rule = "missing" if missing else "changed"
        what = "is not in the cluster" if missing else "has a source or destination that differs from git"
        message = f"the Application {what}, so no object was compared"
        made_by = app.generated_by
        if not app.application:
            yield _about(group, "unread", "note", "no Application has its name, so it was not compared", None)
        elif made_by:
            excused = not missing and lookup(made_by.body, "spec", "ignoreApplicationDifferences")
            fix = f"look at the ApplicationSet {made_by.id.name}, and at argocd-applicationset-controller"
            yield _about(group, "unread" if excused else rule, "note" if excused else "error", message, fix)
        elif parent and parent.name != app.name and parent.name in checks:
            yield _about(group, "unread", "note", f"{message}; it belongs to {parent.name}", None)
        else:
            fix = "run `talosmith apply`" if holder and not holder.app else "apply it with kubectl"
            yield _about(
                group, rule, "error", message, f"run `argocd app sync {parent.name}`" if parent else fix
            )


def _revisions(checks: list[Check], revisions: Revisions) -> Iterator[Finding]:
    """One finding for each commit that Argo CD is at, and that matters."""
    behind: dict[str, list[Check]] = {}
    guessed: dict[tuple[str, ...], list[Check]] = {}
    for check in checks:
        if check.behind:
            behind.setdefault(check.behind, []).append(check)
        elif check.is_guess and check.live and check.live.status("sync", "status") and not check.live.errors:
            guessed.setdefault(tuple(check.live.commits), []).append(check)
    for commit, group in behind.items():
        where, fix = _WHERE[revisions.relation(commit)]
        changed = listed(dict.fromkeys(id for check in group for id in check.changed))
        message = f"{where.format(commit=commit[:12])}; that changes {changed}"
        yield _about(group, "other-revision", "warning", message, fix)
    for commits, group in guessed.items():
        lacking = not all(map(revisions.has, commits))
        why = "which this clone lacks" if lacking else "where the app could not be rendered"
        message = f"Argo CD is at {', '.join(commit[:12] for commit in commits) or 'no commit'}, {why}"
        if undecided := [check for check in group if check.undecided]:
            differing = listed(id for check in undecided for id in check.undecided)
            message += f"; that may be why the checkout differs in {differing}"
            fix = "run `git fetch`; in GitHub Actions, check out with `fetch-depth: 0`"
            yield _about(undecided, "unavailable", "error", message, fix if lacking else "check it out")
        else:
            yield _about(group, "other-revision", "note", f"{message}, so the checkout was compared", None)


def _passed_over(expected: ExpectedApps, checks: Mapping[str, Check]) -> Iterator[Finding]:
    others = [app for app in expected.read.apps if app.name not in checks]
    failures, other_files = set(expected.failures), {app.file for app in others}
    for finding in expected.read.findings:
        message = f"its objects were not compared: {finding.message}" if finding.app else finding.message
        if finding in failures:
            yield replace(finding, rule="unavailable", severity="error", message=message)
        elif finding.app in checks or not (finding.app or finding.file in other_files):
            yield replace(finding, rule="unread", severity="note", message=message, fix=None)
    if encrypted := [check for check in checks.values() if check.expected.encrypted]:
        message = "the Application holds an encrypted value, so no object was compared"
        yield _about(encrypted, "secret-derived", "note", message, None)
    for what, names in (
        ("the preview apps of", [app.generated_by.id.name for app in others if app.generated_by]),
        ("since no Application points there,", [app.file for app in others if not app.application]),
    ):
        if names:
            yield Finding(rule="unread", severity="note", message=f"not compared: {what} {listed(names)}")


def _report(checks: list[Check], observed: list[Observed], findings: list[Finding]) -> Report:
    groups = grouped(findings)
    outcome = "Drift" if groups["Drift"] else "Incomplete" if groups["Not checked"] else "No drift"
    apps, objects = sum(bool(check.live) for check in checks), sum(not o.error for o in observed)
    counts = [f"{count(apps, 'app')}, {count(objects, 'object')} compared"]
    compared = [check.expected for check in checks if check.base]
    if secrets := sum(app.skipped_secrets for app in compared):
        counts.append(f"{count(secrets, 'Secret')} skipped")
    if ignored := sum(app.ignored for app in compared):
        counts.append(f"{ignored} ignored")
    remarks = [f"{outcome}: {', '.join(counts)}."]
    if elsewhere := [check.name for check in checks if check.behind]:
        remarks.append(f"At a different revision from the checkout: {listed(elsewhere)}.")
    if unread := [check.name for check in checks if not check.base]:
        remarks.append(f"Objects not compared: {listed(unread)}.")
    if any(finding.rule == "unread" and not finding.app for finding in findings):
        remarks.append("Some apps were skipped: see the notes.")
    return in_sections(groups, " ".join(remarks))
