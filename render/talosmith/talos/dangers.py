"""The dangers of a roll-out for Kubernetes objects: what can lose data or be refused."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from talosmith.compare.dangers import (
    REPLACED_SECRET,
    downgrades,
    dropped_versions,
    lost_with,
    refused_update,
    restart_needed,
)
from talosmith.compare.objects import MaskedChange
from talosmith.model.findings import Finding, Severity, some
from talosmith.model.objects import ObjectId
from talosmith.model.paths import FieldPath, to_dotted, to_pointer
from talosmith.model.versions import spell
from talosmith.model.workloads import expires
from talosmith.talos.changes import ChangeSet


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
    fix = f"if you intend this, run `talosmith apply` with {allow_flags([shown])}"
    return Danger(Finding(rule=rule, severity="error", message=message, object=shown, fix=fix), loses=id)


def object_dangers(changes: ChangeSet) -> Iterator[Danger]:
    yield from (Danger(_immutable(each, path)) for each, path in changes.immutable)
    yield from _removals(changes)
    for id in changes.replaced_secrets:
        yield loss("secret-replaced", id, changes.masker.shown(id), REPLACED_SECRET)
    immutable: dict[ObjectId, list[FieldPath]] = {}
    for each, path in changes.immutable:
        immutable.setdefault(each.id, []).append(path)
    for each in changes.objects:
        dropped = dropped_versions(each, immutable.get(each.id, ()))
        yield from map(Danger, (*dropped, *_moved_source(each), *downgrades(each)))
    yield from map(Danger, (*_without_namespace(changes), *_stale(changes)))


def _immutable(each: MaskedChange, path: FieldPath) -> Finding:
    if not each.id.is_job:
        return refused_update(each, path)
    severity: Severity = "note" if expires((each.change.before or each.object).body) else "warning"
    message = f"{to_dotted(path)} is immutable, so the Job is deleted if it still exists, and runs again"
    return each.finding("immutable-field", message, severity, path=to_pointer(path))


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


def _moved_source(each: MaskedChange) -> Iterator[Finding]:
    if each.id.group_kind == ("argoproj.io", "Application") and any(
        change.path[:2] in (("spec", "source"), ("spec", "sources"))
        and {"path", "directory"}.intersection(change.path[2:4])
        for change in each.fields
    ):
        message = (
            "its path or include changed; Argo CD reads the git branch, and prunes what it does not find"
        )
        yield each.finding("merge-first", message, "warning", fix="merge this change before you apply it")


def _without_namespace(changes: ChangeSet) -> Iterator[Finding]:
    pairs = zip(changes.served, changes.applied, strict=True)
    if ids := [placed.id for written, placed in pairs if placed.id.namespace and not written.id.namespace]:
        names = some([str(changes.masker.shown(id)) for id in ids], "object")
        yield Finding(
            rule="no-namespace",
            severity="error",
            message=f"the sync fails on {names}: `upgrade-k8s` needs a namespace, "
            "though a booting node would use `default`",
            fix="give the manifest a namespace, or move it to a file in bootstrap/, where talosmith adds one",
        )


def _stale(changes: ChangeSet) -> Iterator[Finding]:
    shown = changes.masker.shown
    fix = (
        "the plan restarts them; if the change comes from git, the chart's checksum option, "
        "such as rollOutCiliumPods, lets the sync do that instead"
    )
    for id, sources in changes.stale_workloads.items():
        if sources:
            yield restart_needed(shown(id), map(shown, sources), fix)
