"""Objects that Talos applied, that were removed from git, and that its next sync will prune."""

from dataclasses import replace

from talosmith.live.drift.expected import Expected, is_ignored
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding, count
from talosmith.model.objects import Body, ObjectId
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import inventory
from talosmith.talos.handover import Handover, Receiver, find_handover, with_marked
from talosmith.talos.pruning import is_talos_own, left_behind
from talosmith.talos.stamps import CONFIG_MAP_ID

_HAND_OVER = "run `talosmith apply`, which hands it over and deletes nothing"


def leftovers(snapshot: Snapshot, expected: Expected, api: Api) -> list[Finding]:
    try:
        listing = api.read(inventory.INVENTORY)
    except ForbiddenError:
        return [_unchecked("these credentials are not allowed to read Talos's inventory")]
    if listing is None:
        return []
    if snapshot.unread("download", "patch", "secret"):
        return [_unchecked("a manifest could not be read")]
    listed = [
        id
        for id in left_behind(inventory.listed(listing), (each.object.id for each in expected.applied))
        if not is_talos_own(id)
        and id != CONFIG_MAP_ID
        and not is_ignored(snapshot, id)
        # An object with a random or secret name is in git under another one.
        and not snapshot.masker.is_unknown(id)
    ]
    live = {id: body for id in listed if (body := _read(api, id)) is not None}
    apps = with_marked(snapshot.receivers(), filter(None, live.values()), {}) if live else ()
    handover = find_handover(dict.fromkeys(live), (), apps)
    findings = [_moved(app, handover) for app in handover.receivers]
    fix = "put it back in git, or run `talosmith apply` to delete it"
    if handover:  # the inventory does not say which component an object came with
        fix = "run `talosmith apply`, which keeps it if the rest of its component moves to an app"
    for id in live:
        if id in handover.kept:
            findings.append(_pruned("an app's objects need it", _HAND_OVER, id))
        elif id not in handover.moved:
            findings.append(_pruned("it was removed from git", fix, id))
    return findings


def _moved(app: Receiver, handover: Handover) -> Finding:
    first, *others = (each.id for each in handover.objects_of(app))
    why = f"it has moved to the app {app.name}" + (f" with {count(len(others), 'other')}" if others else "")
    return replace(_pruned(why, _HAND_OVER, first), app=app.name, detail="\n".join(map(str, others)) or None)


def _pruned(why: str, fix: str, id: ObjectId) -> Finding:
    message = f"{why}, and the next `upgrade-k8s` will delete it"
    return Finding(rule="will-be-pruned", severity="error", message=message, object=id, fix=fix)


def _read(api: Api, id: ObjectId) -> Body | None:
    """Empty for one that may exist. A Secret is not ours to read."""
    try:
        return {} if id.kind == "Secret" else api.find(id)
    except ClusterError:
        return {}


def _unchecked(reason: str) -> Finding:
    return Finding(
        rule="inventory",
        severity="note",
        message=f"objects that were removed from git were not looked for: {reason}",
    )
