"""What Argo CD will do with a change, by each app's sync policy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from talosmith.commands.diff.app_objects import HASHED
from talosmith.compare import dangers
from talosmith.compare.immutable import immutable_changes
from talosmith.compare.objects import MaskedChange
from talosmith.compare.restarts import changed_paths, stale_workloads
from talosmith.model.argo import is_hook
from talosmith.model.findings import Finding, Severity, some
from talosmith.model.objects import CRD, KubeObject, ObjectId
from talosmith.model.paths import FieldPath, items_at, lookup, to_dotted
from talosmith.model.workloads import expires
from talosmith.snapshot.argo import App
from talosmith.snapshot.argo.applications import is_application

_OPTIONS = "argocd.argoproj.io/sync-options"


@dataclass(frozen=True)
class Fate:
    """Of an object that is removed from git."""

    deleted: bool
    why: str


def when_removed(app: App, each: KubeObject) -> Fate:
    """`app` is as the change leaves it."""
    options = _options(app, each)
    if not app.application:
        return Fate(False, "no Application says whether the app prunes")
    if "Prune=false" in options:
        return Fate(False, "Prune=false keeps it")
    if "Prune=confirm" in options:
        return Fate(False, "pruning it needs a confirmation")
    if not app.prunes:
        return Fate(False, f"the app {app.name} prunes only when asked to")
    if not (app.objects or lookup(app.application, "spec", "syncPolicy", "automated", "allowEmpty")):
        return Fate(False, f"without allowEmpty, Argo CD does not empty the app {app.name} by itself")
    return Fate(True, f"the app {app.name} prunes")


def deleted_with(app: App) -> list[KubeObject]:
    """What goes when its Application is deleted. Argo CD spares CRDs: shouldBeDeleted in its controller."""
    return [
        each
        for each in app.objects
        if app.cascades
        and each.id.kind != CRD
        and "Delete=false" not in _options(app, each)
        and each.annotation("helm.sh/resource-policy") != "keep"
    ]


def removed_app(app: App, fate: Fate, successor: str | None) -> Finding:
    """`fate` is that of its Application."""
    what = f"the app {app.name} is {f'renamed to {successor}' if successor else 'removed'}"
    if successor == app.name:
        what = f"the app {app.name} leaves its ApplicationSet, and will be created again"
    doomed = [each.id for each in deleted_with(app)]
    losses = [id for id in doomed if dangers.lost_with(id)]
    objects = _names(losses or doomed) if app.whole or doomed else "its objects"
    others = " and the rest of its objects" if losses and len(doomed) > len(losses) else ""
    cascades = bool(doomed) or (not app.whole and app.cascades)
    severity: Severity = "warning"
    rule, fix, detail = "orphaned", None, "\n".join(map(str, losses)) if len(losses) > 3 else None
    if not fate.deleted:
        message = f"{what}, but its Application stays, since {fate.why}"
        if cascades:
            message += f"; deleting it deletes {objects}{others}"
    elif cascades:
        rule, severity = "pruned", "error" if losses else "warning"
        message = f"{what}, and its finalizer deletes {objects}{others}"
        first = "set preserveResourcesOnDeletion" if app.generated_by else "remove the finalizer"
        fix = f"to keep them, {first} in an earlier change"
    elif successor:
        severity, message = "note", f"{what}, and its objects stay"
    else:
        message, fix = f"{what}, and its objects stay in the cluster", "delete them by hand"
    return Finding(rule=rule, severity=severity, message=message, file=app.file, fix=fix, detail=detail)


def removed_objects(app: App, removed: Iterable[MaskedChange]) -> Iterator[Finding]:
    lesser: dict[Fate, list[ObjectId]] = {}
    for each in removed:
        if (
            is_hook(each.object)
            or expires(each.object.body)
            or each.is_unknown
            or is_application(each.object)
        ):
            continue
        fate, lost = when_removed(app, each.object), dangers.lost_with(each.id)
        if lost and fate.deleted:
            fix = f"to keep it, annotate it with `{_OPTIONS}: Prune=false` in an earlier change"
            yield each.finding("pruned", f"Argo CD will prune it, and with it {lost}", "error", fix=fix)
        elif lost:
            message = f"it stays, since {fate.why}; deleting it loses {lost}"
            yield each.finding("orphaned", message, "warning")
        else:
            lesser.setdefault(fate, []).append(each.id)
    for fate, ids in lesser.items():
        rule, message = "pruned", f"Argo CD will prune {_names(ids)}"
        if not fate.deleted:
            rule, message = "orphaned", f"{_names(ids)} will stay, since {fate.why}"
        yield Finding(rule=rule, severity="warning", message=message, file=app.file, line=app.line)


def changed_objects(app: App, changes: Sequence[MaskedChange]) -> Iterator[Finding]:
    staying = [each for each in changes if each.change.after]
    for each in staying:
        before, after = each.change.before, each.object
        made_anew = is_hook(after) or each.id.name.endswith(HASHED)
        immutable = immutable_changes(before.body, after.body) if before and not made_anew else []
        yield from (_immutable(app, each, path) for path in immutable if not _is_left_alone(app, each.id))
        yield from dangers.dropped_versions(each, immutable)
        yield from dangers.downgrades(each)
    if not staying:
        return
    masker, added = staying[0].after, {each.id for each in staying if not each.change.before}
    for secret in app.objects:
        id = secret.id
        if (
            id not in added
            and masker.is_generated_secret(id)
            and not (is_hook(secret) or _is_left_alone(app, id))
        ):
            fix = "name an existing Secret, or use ignoreDifferences with RespectIgnoreDifferences=true"
            yield Finding(
                rule="secret-replaced",
                severity="warning",
                message=dangers.REPLACED_SECRET,
                object=masker.shown(id),
                file=secret.file,
                fix=fix,
            )
    paths = {each.id: changed_paths(each.change) for each in staying}
    for id, sources in stale_workloads(app.objects, paths, masker).items():
        yield dangers.restart_needed(
            id, sources, "restart them after the sync, or add a checksum annotation to the Pod template"
        )


def _immutable(app: App, each: MaskedChange, path: FieldPath) -> Finding:
    finding, options = dangers.refused_update(each, path), _options(app, each.object)
    # Replace=true alone is an update like any other.
    if "Force=true" in options:
        lost = dangers.lost_data(each.id)
        message = f"{to_dotted(path)} is immutable, so Force=true deletes the object and creates it again"
        if lost:
            return replace(finding, message=f"{message}, which loses {lost}")
        return replace(finding, severity="warning", message=message, fix=None)
    if each.id.is_job and each.change.before and expires(each.change.before.body):
        return replace(finding, severity="warning", message=f"{finding.message} while the old Job exists")
    return finding


def _options(app: App, each: KubeObject) -> set[str]:
    return {*(app.sync_options or ()), *(option.strip() for option in each.annotation(_OPTIONS).split(","))}


def _is_left_alone(app: App, id: ObjectId) -> bool:
    """Whether a sync keeps some of the live object's fields, so that there is no telling what it sends."""
    return "RespectIgnoreDifferences=true" in (app.sync_options or ()) and any(
        lookup(rule, "kind") in (id.kind, "*") and lookup(rule, "name", default=id.name) == id.name
        for rule in items_at(app.application, "spec", "ignoreDifferences")
    )


def _names(ids: Iterable[ObjectId]) -> str:
    return some(sorted(map(str, ids)), "object")
