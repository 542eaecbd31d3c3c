"""Comparing the Kubernetes objects of two revisions. Only what can differ is read from both."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from talosmith.commands.diff.secrets import new_ciphertexts, secrets_used
from talosmith.commands.diff.sides import Sides
from talosmith.compare.mask import Masker
from talosmith.compare.normalise import normalise
from talosmith.compare.objects import MaskedChange, ObjectChange, object_changes
from talosmith.model.charts import ChartFolder
from talosmith.model.errors import InputError, LockError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.urls import without_login
from talosmith.programs import process
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.charts import chart_contents
from talosmith.snapshot.external import Manifest
from talosmith.snapshot.includes import included_paths
from talosmith.snapshot.snapshot import Applied, Snapshot
from talosmith.snapshot.stamps import component_digest


@dataclass
class ManifestChanges:
    objects: list[MaskedChange]
    findings: list[Finding]
    """About secrets, external manifests and renamed files."""
    unstable: int
    """How many fields were left out because they differ on every render."""


def manifest_changes(sides: Sides) -> ManifestChanges:
    base, head = sides.base, sides.head
    names = {name for side in sides.both for name in side.repository.component_names}
    changed = {name for name in names if _can_differ(name, base, head)}
    manifests = _changed_manifests(sides)
    # Plain manifests cost nothing, and may hold a changed chart's Namespace or CRDs.
    plain = {name for side in sides.both for name in side.repository.layout.manifests}
    wanted = changed | plain if changed else changed
    old, new, found = _compare(sides, wanted, manifests)
    if namespaces := {change.id.name for change in found if change.id.is_namespace}:
        wanted |= {name for side in sides.both for name in side.repository.charts_in(namespaces)}
        old, new, found = _compare(sides, wanted, manifests)
    owners = {each.object.id: each.component.name for each in (*old, *new)}
    found = [change for change in found if change.id.is_namespace or owners[change.id] not in names - changed]
    process.parallel(lambda side: side.probe(change.id for change in found), sides.both)

    harmless = {file.path for side in sides.both for name in names - changed for file in _files(side, name)}
    for side in sides.both:
        for unread in side.unread():
            only_warns = (
                unread.manifest and unread.part != "patch" and not isinstance(unread.error, LockError)
            )
            if unread.error.file not in harmless and not only_warns:
                sides.fail(side, unread.error)
    if any(change.after is None for change in found):  # it may also come from a part that did not change
        kept = {each.object.id for each in head.applied()}
        found = [change for change in found if change.after or change.id not in kept]

    rotated = {
        name: new_ciphertexts(*(secrets_used(side, _files(side, name)) for side in (base, head)))
        for name in sorted(changed)
    }
    secrets = dict.fromkeys(secret for own in rotated.values() for secret in own)
    masked = [
        MaskedChange(change, base.masker if base else Masker(), head.masker, from_git=True)
        for change in found
    ]
    masked = [replace(each, verb=sides.verb(*rotated.get(owners[each.id], ()))) for each in masked]
    return ManifestChanges(
        without_twins([each for each in masked if each.is_real]),
        [*map(sides.secret_finding, secrets), *_manifest_findings(sides, *manifests), *_moves(old, new)],
        sum(len(each.change.changes) - len(each.fields) for each in masked),
    )


def _files(side: Snapshot | None, name: str) -> list[SourceFile]:
    return side.repository.layout.files_of(name) if side else []


def _can_differ(name: str, base: Snapshot | None, head: Snapshot) -> bool:
    """Comments, layout and sops's own block make no difference."""
    inputs = []
    for side in (base, head):
        if side is None or name not in side.repository.component_names:
            return True
        repository, release = side.repository, side.repository.releases.get(name)
        try:
            digest = component_digest(repository, name)
        except TalosmithError:  # rendering it gives the message
            return True
        chart = release and (release.ref, release.options, repository.kubernetes)
        inputs.append(
            (digest, {file.is_sops for file in _files(side, name)}, chart, repository.cluster.scopes)
        )
    return inputs[0] != inputs[1]


def _at_the_change(applied: list[Applied], base: Repository, head: Repository) -> list[Applied]:
    """What a chart makes names its last values file. A change names the file in which it was made."""

    def changed_file(name: str) -> str | None:
        old, new = base.releases[name], head.releases[name]
        paths = [file.path for file in new.files if file not in old.files]
        if paths:
            return paths[-1]
        with contextlib.suppress(InputError):
            if isinstance(old.ref, ChartFolder) and isinstance(new.ref, ChartFolder):
                before, after = chart_contents(base.disk, old.ref), chart_contents(head.disk, new.ref)
                if before != after:
                    paths = [path for path in after if before.get(path) != after[path]]
                    return paths[0] if len(paths) == 1 else new.source
            for path in sorted(included_paths(head, new.files)):
                if not base.disk.has(path) or base.disk.read(path) != head.disk.read(path):
                    return path
        patches = [(each.target, each.patch) for each in old.options.patches]
        return next((p.file for p in new.options.patches if (p.target, p.patch) not in patches), None)

    names = {each.component.name for each in applied} & base.releases.keys() & head.releases.keys()
    files = {name: changed_file(name) for name in names}
    return [
        replace(each, object=replace(each.object, file=file))
        if (file := files.get(each.component.name)) and each.object.line is None
        else each
        for each in applied
    ]


_Manifests = dict[str, Manifest]
"""By what makes two the same: the name, or for a patch's download its address."""


def _changed_manifests(sides: Sides) -> tuple[_Manifests, _Manifests]:
    def listed(side: Snapshot | None) -> _Manifests:
        names = side.repository.cluster.external_manifests.keys() - _unaffected(sides) if side else ()
        manifests = [*side.external(names), *side.in_patches] if side else []
        return {m.url if m.url and m.in_patch and not m.secret else str(m): m for m in manifests}

    old, new = listed(sides.base), listed(sides.head)
    same = {key for key in old.keys() & new.keys() if old[key].url and old[key].url == new[key].url}
    return {k: m for k, m in old.items() if k not in same}, {k: m for k, m in new.items() if k not in same}


def _unaffected(sides: Sides) -> set[str]:
    """External manifests whose address is not worked out, since that may mean fetching an unchanged chart."""
    if sides.base is None:
        return set()
    base, head = sides.base.repository, sides.head.repository
    old, new = (
        {*((name, release.ref.version) for name, release in side.releases.items())}
        | {(name, pin.version) for name, pin in side.pins.items()}
        for side in (base, head)
    )
    signs = [*(name for name, _ in old ^ new), "cluster", "vars", "{%", "~"]
    return {
        name
        for name, template in head.cluster.external_manifests.items()
        if template == base.cluster.external_manifests.get(name) and not any(s in template for s in signs)
    }


def _compare(
    sides: Sides, names: set[str], manifests: tuple[_Manifests, _Manifests]
) -> tuple[list[Applied], list[Applied], list[ObjectChange]]:
    """A component or manifest that either side cannot read is left out of both."""

    def read(side: Snapshot | None, wanted: _Manifests) -> tuple[list[Applied], set[str]]:
        if side is None:
            return [], set()
        components = names.intersection(side.repository.component_names)
        applied = side.applied(components, list(wanted.values()))
        failed = components - {c.name for c in side.rendering(components).components}
        return applied, failed | {str(unread.manifest) for unread in side.unread()}

    (old, old_failed), (new, new_failed) = process.both(
        lambda: read(sides.base, manifests[0]), lambda: read(sides.head, manifests[1])
    )
    old, new = (
        [each for each in side if str(each.manifest or each.component.name) not in old_failed | new_failed]
        for side in (old, new)
    )
    if sides.base:
        old, new = (_at_the_change(side, sides.base.repository, sides.head.repository) for side in (old, new))
    return old, new, object_changes((each.object for each in old), (each.object for each in new))


def _manifest_findings(sides: Sides, old: _Manifests, new: _Manifests) -> Iterator[Finding]:
    unread = {u.manifest: u.error for side in sides.both for u in side.unread("download", "secret")}
    unread = {manifest: error for manifest, error in unread.items() if not isinstance(error, LockError)}
    for key, manifest in (old | new).items():
        before, after = old.get(key), new.get(key)
        if any(each and each.secret for each in (before, after)):
            if not (before and before.secret and after and after.secret):
                verb = "changed" if before and after else "added" if after else "removed"
                what = f"{manifest} of {manifest.file} is {verb}"
                message = f"{what}; it is encrypted, so its objects were not compared"
                yield Finding(rule="secret-changed", severity="warning", message=message)
        elif manifest.url:
            what = (
                f"{before.url} -> {after.url}"
                if before and after
                else f"{'added' if after else 'removed'} {manifest.url}"
            )
            message = without_login(what if manifest.in_patch else f"{manifest.name}: {what}")
            note = Finding(rule="external-manifest", severity="note", message=message, file=manifest.file)
            yield note
            if error := next((unread[each] for each in (before, after) if each and each in unread), None):
                message = (
                    f"the objects of {manifest.name} were not compared, and may hold dangers: {error.message}"
                )
                yield replace(note, severity="warning", message=message, fix=error.fix)


def without_twins(found: list[MaskedChange]) -> list[MaskedChange]:
    """An object with a random name is the same as one on the other side that differs only in that."""
    shapes: dict[str, list[MaskedChange]] = {}
    for each in found:
        if not each.change.changes and each.is_unknown:
            shapes.setdefault(json.dumps(normalise(each.object.body)).replace(each.id.name, ""), []).append(
                each
            )
    pairs = (
        group for group in shapes.values() if 2 * sum(e.change.after is None for e in group) == len(group)
    )
    twins = {each.id for group in pairs for each in group}
    return [each for each in found if each.id not in twins]


def _moves(old: list[Applied], new: list[Applied]) -> Iterator[Finding]:
    was, now = ({e.object.id: e.component.name for e in side if not e.is_downloaded} for side in (old, new))
    for source, target in sorted({(name, now[id]) for id, name in was.items() if now.get(id, name) != name}):
        message = f"objects move from the component {source} to {target}"
        yield Finding(rule="objects-moved", severity="note", message=message)
