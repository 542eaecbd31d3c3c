"""Objects that Talos once applied, that have left git, and that its next sync will prune."""

from talosmith.live.drift.expected import Expected, is_ignored
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding
from talosmith.model.objects import ObjectId
from talosmith.model.paths import lookup
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import inventory
from talosmith.talos.handover import Handover, find_handover
from talosmith.talos.pruning import is_talos_own, left_behind
from talosmith.talos.stamps import CONFIG_MAP_ID


def leftovers(snapshot: Snapshot, expected: Expected, api: Api) -> list[Finding]:
    try:
        listing = api.read(inventory.INVENTORY)
    except ForbiddenError:
        return [_unchecked("Talos's inventory may not be read")]
    if listing is None:
        return []
    if snapshot.unread("download", "patch", "secret"):
        return [_unchecked("a manifest is unread")]
    gone = [
        id
        for id in left_behind(inventory.listed(listing), (each.object.id for each in expected.applied))
        if not is_talos_own(id)
        and id != CONFIG_MAP_ID
        and not is_ignored(snapshot, id)
        and _may_exist(api, id)
        # An object with a random or secret name is in git under another one.
        and not snapshot.masker.is_unknown(id)
    ]
    handover = find_handover(dict.fromkeys(gone), (), snapshot.receivers() if gone else ())
    return [_pruned(id, handover) for id in gone]


def _pruned(id: ObjectId, handover: Handover) -> Finding:
    what, fix = "it has left git", "put it back in git, or run `talosmith apply` to let it go"
    app = handover.moved.get(id)
    if app or id in handover.kept:
        what = f"it has moved to the app {app.name}" if app else "an app's objects need it"
        fix = "run `talosmith apply`, which hands it over and deletes nothing"
    message = f"{what}, and the next `upgrade-k8s` will delete it"
    return Finding(
        rule="will-be-pruned",
        severity="error",
        message=message,
        object=id,
        fix=fix,
        app=app.name if app else None,
    )


def _may_exist(api: Api, id: ObjectId) -> bool:
    if id.kind == "Secret":
        return True  # not ours to read
    try:
        version = (
            lookup(api.get(f"/apis/{id.group}"), "preferredVersion", "groupVersion") if id.group else "v1"
        )
        body = {
            "apiVersion": version,
            "kind": id.kind,
            "metadata": {"namespace": id.namespace, "name": id.name},
        }
        return bool(version and api.read(body))
    except ClusterError:
        return True


def _unchecked(reason: str) -> Finding:
    return Finding(
        rule="inventory", severity="note", message=f"objects that left git were not looked for: {reason}"
    )
