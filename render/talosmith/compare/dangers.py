"""What in a change of objects can lose data, be refused, or need a step of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from talosmith.compare.fold import Reviewed, some
from talosmith.compare.immutable import immutable_changes
from talosmith.compare.rollout import lost_with
from talosmith.model.findings import Finding
from talosmith.model.objects import CRD
from talosmith.model.paths import ABSENT, to_pointer
from talosmith.model.versions import PRUNES_SINCE, Version, spell
from talosmith.model.workloads import expires, split_image


def dangers(objects: Sequence[Reviewed], talos: Version) -> list[Finding]:
    """`talos` is the version that will apply the objects."""
    found = list(_left_behind(objects, talos))
    for each in objects:
        found += [*_immutable(each), *_dropped_versions(each), *_hand_over(each)]
    return found


def image_downgrades(objects: Sequence[Reviewed]) -> Iterator[Finding]:
    for each in objects:
        for change in each.change.changes:
            if change.path[-1:] == ("image",) and not each.hides(change):
                (old, old_tag), (new, new_tag) = (split_image(str(v)) for v in (change.before, change.after))
                before, after = Version.parse(old_tag), Version.parse(new_tag)
                # What follows the numbers in a tag is mostly a flavour, such as -alpine.
                if (
                    old == new
                    and before
                    and after
                    and (after.series, after.patch) < (before.series, before.patch)
                ):
                    message = f"{new} is downgraded from {old_tag} to {new_tag}"
                    yield replace(each.finding("downgrade", message), severity="warning")


def _left_behind(objects: Sequence[Reviewed], talos: Version) -> Iterator[Finding]:
    prunes = talos.series >= PRUNES_SINCE
    rule = "pruned" if prunes else "orphaned"
    fate = (
        "`upgrade-k8s` will prune" if prunes else f"Talos {spell(talos.series)} never prunes, and will orphan"
    )
    lesser = []
    for each in objects:
        if each.change.after or expires(each.object.body):
            continue
        loss = lost_with(each.change.id)
        if prunes and loss:
            fix = "to keep it, pass `--manifests-no-prune` to `upgrade-k8s`"
            yield replace(each.finding(rule, f"{fate} it, and with it {loss}"), severity="error", fix=fix)
        elif loss:
            yield replace(each.finding(rule, f"{fate} it; delete it by hand"), severity="warning")
        elif not each.uncertain:
            lesser.append(each)
    if len(lesser) == 1:
        yield replace(lesser[0].finding(rule, f"{fate} it"), severity="warning")
    elif lesser:
        names = some([str(each.change.id) for each in lesser], "removed object")
        yield Finding(rule=rule, severity="warning", message=f"{fate} {names}")


def _dropped_versions(each: Reviewed) -> Iterator[Finding]:
    for change in each.change.changes if each.change.id.kind == CRD else ():
        if change.path[:-1] == ("spec", "versions") and change.after is ABSENT:
            message = f"{each.words(change).label} is removed, which fails while objects are stored in it"
            fix = "migrate them, and take the version out of status.storedVersions"
            yield replace(each.finding("crd-version-removed", message), severity="warning", fix=fix)


def _hand_over(each: Reviewed) -> Iterator[Finding]:
    if each.change.id[:2] == ("argoproj.io", "Application") and any(
        change.path[:2] in (("spec", "source"), ("spec", "sources"))
        and {"path", "directory"}.intersection(change.path[2:4])
        for change in each.change.changes
    ):
        message = "its path or include changed; Argo CD reads the branch, and prunes what it does not find"
        fix = "merge this change before you apply it"
        yield replace(each.finding("merge-first", message), severity="warning", fix=fix)


def _immutable(each: Reviewed) -> Iterator[Finding]:
    id, before, after = each.change.id, each.change.before, each.change.after
    if before is None or after is None:
        return
    for path in immutable_changes(before.body, after.body):
        message = f"{'.'.join(map(str, path))} is immutable, so the API server will refuse the update"
        fix = "delete the object before `upgrade-k8s`" + ", unless it has expired" * expires(before.body)
        if id.kind in (CRD, "PersistentVolumeClaim"):
            fix = f"keep the old value: deleting the object loses {lost_with(id)}"
        yield replace(
            each.finding("immutable-field", message), severity="error", path=to_pointer(path), fix=fix
        )
