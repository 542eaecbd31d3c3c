"""What in a roll-out can lose data or be refused. This file has the objects' dangers."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from talosmith.compare.objects import MaskedChange
from talosmith.model.findings import Finding, Severity, some
from talosmith.model.objects import CRD, ObjectId
from talosmith.model.paths import ABSENT, FieldPath, to_dotted, to_pointer
from talosmith.model.versions import spell
from talosmith.model.workloads import WORKLOADS, expires, is_older, split_image
from talosmith.talos.changes import ChangeSet
from talosmith.talos.pruning import lost_with


@dataclass(frozen=True)
class Danger:
    finding: Finding
    refused: bool = False
    """No flag gets `apply` past it."""
    loses: ObjectId | None = None
    """It cannot be undone, so `apply` needs an --allow that matches this."""


def allow_flags(ids: Iterable[ObjectId]) -> str:
    return " ".join(f"--allow {shlex.quote(str(id))}" for id in dict.fromkeys(ids))


def loss(rule: str, id: ObjectId, shown: ObjectId, message: str) -> Danger:
    fix = f"if you mean it, give `talosmith apply` {allow_flags([shown])}"
    return Danger(Finding(rule=rule, severity="error", message=message, object=shown, fix=fix), loses=id)


def object_dangers(changes: ChangeSet) -> Iterator[Danger]:
    yield from (Danger(_immutable(each, path)) for each, path in changes.immutable)
    yield from _removals(changes)
    for id in changes.replaced_secrets:
        message = "its chart makes it anew on each render, so the sync replaces the live keys or passwords"
        yield loss("secret-replaced", id, changes.masker.shown(id), message)
    for each in changes.objects:
        yield from map(Danger, (*_dropped_versions(changes, each), *_moved_source(each), *_downgrades(each)))
    yield from map(Danger, (*_without_namespace(changes), *_stale(changes)))


def _immutable(each: MaskedChange, path: FieldPath) -> Finding:
    severity: Severity = "error"
    message = f"{to_dotted(path)} is immutable, so the API server will refuse the update"
    fix: str | None = "undo the change, or delete the object before the sync"
    if each.id.is_job:
        severity, fix = "note" if expires((each.change.before or each.object).body) else "warning", None
        message = f"{to_dotted(path)} is immutable, so the Job is deleted if it still exists, and runs again"
    elif each.verb != "changed" and all(each.hides(c) for c in each.fields if c.path[: len(path)] == path):
        severity, message = "warning", f"{message}, unless the secret was only re-encrypted"
    elif (lost := lost_with(each.id)) and each.id.group_kind not in WORKLOADS:
        fix = f"keep the old value: deleting the object loses {lost}"
    return each.finding("immutable-field", message, severity, path=to_pointer(path), fix=fix)


def _removals(changes: ChangeSet) -> Iterator[Danger]:
    rule, fate = "pruned", "`upgrade-k8s` will prune"
    if not changes.prunes:
        rule, fate = "orphaned", f"Talos {spell(changes.sync_version.series)} never prunes, and will orphan"
    known = {each.id: each for each in changes.objects}
    lesser = []
    for id in changes.removed:
        if id in known:
            finding = known[id].finding(rule, f"{fate} it", "warning")
        else:
            finding = Finding(
                rule=rule, severity="warning", message=f"{fate} it", object=changes.masker.shown(id)
            )
        if (lost := lost_with(id)) and changes.prunes:
            danger = loss(rule, id, finding.object or id, f"{fate} it, and with it {lost}")
            yield replace(danger, finding=replace(danger.finding, file=finding.file, line=finding.line))
        elif lost:
            yield Danger(replace(finding, message=f"{fate} it; delete it by hand"))
        elif not (id in known and known[id].is_unknown):
            lesser.append(finding)
    if len(lesser) == 1:
        yield Danger(lesser[0])
    elif lesser:
        names = some(sorted(str(finding.object) for finding in lesser), "removed object")
        yield Danger(Finding(rule=rule, severity="warning", message=f"{fate} {names}"))


def _dropped_versions(changes: ChangeSet, each: MaskedChange) -> Iterator[Finding]:
    if each.id.kind != CRD or (each, ("spec", "versions")) in changes.immutable:
        return  # the loss of its storage version is refused outright
    for change in each.fields:
        if change.path[:-1] == ("spec", "versions") and change.after is ABSENT:
            message = f"{each.words(change).label} is removed, which fails while objects are stored in it"
            fix = "migrate them, and take the version out of status.storedVersions"
            yield each.finding("crd-version-removed", message, "warning", fix=fix)


def _moved_source(each: MaskedChange) -> Iterator[Finding]:
    if each.id.group_kind == ("argoproj.io", "Application") and any(
        change.path[:2] in (("spec", "source"), ("spec", "sources"))
        and {"path", "directory"}.intersection(change.path[2:4])
        for change in each.fields
    ):
        message = "its path or include changed; Argo CD reads the branch, and prunes what it does not find"
        yield each.finding("merge-first", message, "warning", fix="merge this change before you apply it")


def _downgrades(each: MaskedChange) -> Iterator[Finding]:
    for change in each.fields:
        old, new = str(change.before), str(change.after)
        if change.path[-1:] == ("image",) and is_older(new, old) and not each.hides(change):
            name, tag = split_image(new)
            yield each.finding(
                "downgrade", f"{name} is downgraded from {split_image(old)[1]} to {tag}", "warning"
            )


def _without_namespace(changes: ChangeSet) -> Iterator[Finding]:
    pairs = zip(changes.served, changes.applied, strict=True)
    if ids := [placed.id for written, placed in pairs if placed.id.namespace and not written.id.namespace]:
        names = some([str(changes.masker.shown(id)) for id in ids], "object")
        yield Finding(
            rule="no-namespace",
            severity="error",
            message=f"the sync fails on {names}: "
            "`upgrade-k8s` needs a namespace, though a node takes `default`",
            fix="give the manifest a namespace, or move it to a file in bootstrap/, where talosmith adds one",
        )


def _stale(changes: ChangeSet) -> Iterator[Finding]:
    shown = changes.masker.shown
    for id, sources in changes.stale_workloads.items():
        if names := " and ".join(str(shown(source)) for source in sources):
            yield Finding(
                rule="restart-needed",
                severity="warning",
                message=f"{names} changes and this Pod template does not, "
                "so the Pods keep the old settings until they restart",
                object=shown(id),
                fix="the plan restarts them; "
                "a chart's own checksum option, such as rollOutCiliumPods, makes the sync do it",
            )
