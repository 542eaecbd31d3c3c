"""The dangers of a changed object, whoever applies it."""

from collections.abc import Iterable, Iterator

from talosmith.compare.objects import MaskedChange
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import CRD, ObjectId
from talosmith.model.paths import ABSENT, FieldPath, to_dotted, to_pointer
from talosmith.model.workloads import WORKLOADS, is_older, split_image

REPLACED_SECRET = (
    "its chart generates it again on each render, so the sync replaces the live keys or passwords"
)
_LOSSES = {
    ("", "Namespace"): "everything in it",
    ("apiextensions.k8s.io", CRD): "every object of that kind",
    ("", "PersistentVolumeClaim"): "its data",
    ("", "PersistentVolume"): "its data",
    **dict.fromkeys(WORKLOADS, "its Pods"),
}


def lost_with(id: ObjectId) -> str | None:
    """What goes when this object does, and does not come back when it is applied again."""
    return _LOSSES.get(id.group_kind)


def lost_data(id: ObjectId) -> str | None:
    """As `lost_with`, but a workload's Pods do come back."""
    return None if id.group_kind in WORKLOADS else lost_with(id)


def refused_update(each: MaskedChange, path: FieldPath) -> Finding:
    severity: Severity = "error"
    message = f"{to_dotted(path)} is immutable, so the API server will refuse the update"
    fix = "undo the change, or delete the object before the sync"
    if each.verb != "changed" and all(each.hides(c) for c in each.fields if c.path[: len(path)] == path):
        severity, message = "warning", f"{message}, unless the secret was only re-encrypted"
    elif lost := lost_data(each.id):
        fix = f"keep the old value: deleting the object loses {lost}"
    return each.finding("immutable-field", message, severity, path=to_pointer(path), fix=fix)


def dropped_versions(each: MaskedChange, immutable: Iterable[FieldPath]) -> Iterator[Finding]:
    if each.id.kind != CRD or ("spec", "versions") in immutable:
        return  # the loss of its storage version is refused outright
    for change in each.fields:
        if change.path[:-1] == ("spec", "versions") and change.after is ABSENT:
            message = f"{each.words(change).label} is removed, which fails while objects are stored in it"
            fix = "migrate them, and take the version out of status.storedVersions"
            yield each.finding("crd-version-removed", message, "warning", fix=fix)


def downgrades(each: MaskedChange) -> Iterator[Finding]:
    for change in each.fields:
        old, new = str(change.before), str(change.after)
        if change.path[-1:] == ("image",) and is_older(new, old) and not each.hides(change):
            name, tag = split_image(new)
            yield each.finding(
                "downgrade", f"{name} is downgraded from {split_image(old)[1]} to {tag}", "warning"
            )


def restart_needed(workload: ObjectId, sources: Iterable[ObjectId], fix: str) -> Finding:
    return Finding(
        rule="restart-needed",
        severity="warning",
        message=f"{' and '.join(map(str, sources))} changes and this Pod template does not, "
        "so the Pods keep the old settings until they restart",
        object=workload,
        fix=fix,
    )
