"""Argo CD's own verdict on an app, with one finding for each cause."""

from collections.abc import Collection, Iterable, Iterator

from talosmith.live.apps.expected import ExpectedApp
from talosmith.live.apps.status import PATIENCE, Application, age, object_id, reasons
from talosmith.model.findings import Finding, first_of
from talosmith.model.objects import ObjectId
from talosmith.model.paths import items_at, lookup

_MOST_NAMED = 8
_FAILED = ("Failed", "Error")


def verdict(expected: ExpectedApp, live: Application, explained: Collection[ObjectId]) -> Iterator[Finding]:
    """`explained` are the objects that have a finding of their own, or are under `drift.ignore`."""
    name, errors = expected.app.name, live.errors
    look = f"read Argo CD's own message, which may hold a secret: `argocd app get {name}`"
    pending = {id: prune for id, prune in live.out_of_sync.items() if id not in explained}
    unsynced = live.status("sync", "status") == "OutOfSync"
    phase, failed = live.status("operationState", "phase"), _has_failed(live)
    is_syncing = phase == "Running" and age(live.status("operationState", "startedAt")) < PATIENCE
    if failed:
        errors.pop("SyncError", None)  # it repeats the failure
    if errors:
        message = f"Argo CD reports {', '.join(errors)}{reasons(*errors.values())}"
        yield expected.finding("app-error", "error", message + _objects(pending), look)
    elif failed:
        yield expected.finding("sync-failed", "error", _failure(live) + _objects(pending), look)
    elif unsynced and is_syncing:
        message = f"a sync is under way{_objects(pending)}"
        yield expected.finding("out-of-sync", "warning", message, "check again when it has ended")
    elif pending or (unsynced and not live.out_of_sync):
        stuck = phase in ("Running", "Terminating")
        message = "Argo CD calls it OutOfSync" + (", and its sync does not end" if stuck else "")
        fix = f"run `argocd app sync {name}{' --prune' if any(pending.values()) else ''}`"
        fix = look if stuck else f"look at `argocd app diff {name}`, then {fix}"
        yield expected.finding("out-of-sync", "error", message + _objects(pending), fix)
    elif not unsynced and live.status("sync", "status") != "Synced":
        yield expected.finding("app-error", "error", "Argo CD cannot tell whether it is in sync", look)

    # Such as SharedResourceWarning, for an object that bears another app's mark.
    if warnings := live.conditions("Warning"):
        yield expected.finding("app-warning", "warning", f"Argo CD reports {', '.join(warnings)}", look)

    health = live.status("health", "status")
    # Missing objects are also out of sync, and a failed comparison leaves the health unknown.
    if health == "Degraded" or (health == "Missing" and not (unsynced or errors or explained)):
        entries = items_at(live.status("resources"))
        ill = [object_id(entry) for entry in entries if lookup(entry, "health", "status") == health]
        message = f"Argo CD calls it {health}" + (f": {listed(ill)}" if ill else "")
        yield expected.finding("unhealthy", "error", message, look)
    elif health in ("Progressing", "Suspended", "Unknown") and not (errors or is_syncing):
        yield expected.finding("unhealthy", "note", f"Argo CD calls its health {health}")


def listed(names: Iterable[object]) -> str:
    return first_of(list(map(str, names)), _MOST_NAMED)


def _has_failed(live: Application) -> bool:
    """A failure stays on record after a later commit has made the sync needless."""
    tried = live.status("operationState", "syncResult")
    keys = (key for key in ("revision", "revisions") if lookup(tried, key))
    outdated = any(tried[key] != live.status("sync", key) for key in keys)
    is_over = outdated and live.status("sync", "status") == "Synced"
    return live.status("operationState", "phase") in _FAILED and not is_over


def _failure(live: Application) -> str:
    results = items_at(live.status("operationState", "syncResult", "resources"))
    failed = [r for r in results if lookup(r, "status") == "SyncFailed" or lookup(r, "hookPhase") in _FAILED]
    why = reasons(live.status("operationState", "message"), *(lookup(r, "message") for r in failed))
    return "the last sync failed" + (f" on {listed(map(object_id, failed))}" if failed else "") + why


def _objects(pending: dict[ObjectId, bool]) -> str:
    groups = {
        "out of sync": [id for id, prune in pending.items() if not prune],
        "removed from git, and not pruned": [id for id, prune in pending.items() if prune],
    }
    return "".join(f"; {title}: {listed(ids)}" for title, ids in groups.items() if ids)
