"""The Kubernetes objects of both sides. A chart is rendered only if it can differ."""

import json
from dataclasses import dataclass, field, replace

from talosmith.commands.diff.external import other_manifests, still_external
from talosmith.commands.diff.sides import Sides, new_ciphertexts, says_the_same, secret_finding
from talosmith.compare.fields import Change
from talosmith.compare.fold import Reviewed
from talosmith.compare.marks import Marks, Probed
from talosmith.compare.mask import hidden_in
from talosmith.compare.normalise import normalise
from talosmith.compare.objects import ObjectChange, object_changes
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import CRD, KubeObject, ObjectId
from talosmith.model.paths import ABSENT
from talosmith.programs import process
from talosmith.repo.files import SourceFile
from talosmith.snapshot.probe import probe
from talosmith.snapshot.renderer import Renderer, Rendering


@dataclass
class ManifestChanges:
    objects: list[Reviewed]
    findings: list[Finding]
    """About secrets, external manifests and renamed files."""
    unstable: int
    """How many fields were left out because they differ on every render."""


@dataclass
class _Side:
    renderer: Renderer | None
    objects: dict[str, tuple[KubeObject, ...]] = field(default_factory=dict)
    """By component."""
    errors: list[TalosmithError] = field(default_factory=list)
    probed: dict[str, Probed] = field(default_factory=dict)
    owners: dict[ObjectId, str] = field(default_factory=dict)
    rendering: Rendering = field(init=False)

    def file(self, name: str) -> SourceFile | None:
        if self.renderer is None:
            return None
        layout = self.renderer.repository.layout
        return layout.values.get(name) or layout.manifests.get(name)

    def render(self, names: set[str]) -> None:
        if self.renderer:
            self.errors = []
            self.rendering = self.renderer.render(filter(self.file, names), self.errors.append)
            self.objects = {each.name: each.all_objects for each in self.rendering.components}
        self.owners = {each.id: name for name, objects in self.objects.items() for each in objects}

    def probe(self, names: set[str]) -> None:
        if self.renderer:
            try:
                self.probed = probe(self.renderer, self.rendering, names)
            except TalosmithError as error:
                self.errors.append(error)
                self.objects = {}  # with no marks, nothing of it may be shown

    def found(self, id: ObjectId) -> Probed:
        return self.probed.get(self.owners.get(id, ""), Probed())


def manifest_changes(sides: Sides) -> ManifestChanges:
    old, new = _Side(sides.base), _Side(sides.head)
    known = {name for each in (sides.base, sides.head) if each for name in each.repository.component_names}
    changed = {name for name in known if _can_differ(name, old, new)}
    if found := _render(old, new, changed, known):
        owners = {side.owners.get(each.id, "") for each in found for side in (old, new)}
        process.both(lambda: old.probe(owners & changed), lambda: new.probe(owners & changed))
    failed = _failed(old, new, known)
    for side in (old, new):
        harmless = {file.path for name in failed - changed if (file := side.file(name))}
        for error in side.errors:
            if error.file not in harmless:
                sides.fail(side.renderer, error)

    others = other_manifests(sides)
    found = object_changes([*_objects(old, failed), *others.before], [*_objects(new, failed), *others.after])
    if any(each.after is None and each.id.kind == CRD for each in found):
        kept = {each.id for each in still_external(sides, others)}
        found = [each for each in found if each.after or each.id not in kept]
    secrets = [each for name in sorted(changed) for each in new_ciphertexts(old.file(name), new.file(name))]
    reviewed, unstable = [], 0
    for each in _without_twins(found, old, new):
        if (
            each.id.kind != "Namespace"
            and (new.owners.get(each.id) or old.owners.get(each.id)) in known - changed
        ):
            continue
        if not (each.before and each.after):
            reviewed.append(Reviewed(each, uncertain=_is_unknown(each, old, new)))
            continue
        marks = old.found(each.id).of(each.id), new.found(each.id).of(each.id)
        real = [change for change in each.changes if not _is_unstable(change, *marks)]
        unstable += len(each.changes) - len(real)
        hidden = (
            hidden_in(normalise(each.before.body), marks[0]),
            hidden_in(normalise(each.after.body), marks[1]),
        )
        verb = "changed" + " or re-encrypted" * any(secret.file == each.after.file for secret in secrets)
        reviewed += [Reviewed(replace(each, changes=real), hidden, verb)] * bool(real)
    findings = [*map(secret_finding, secrets), *others.findings, *_moves(old, new)]
    return ManifestChanges(reviewed, findings, unstable)


def _can_differ(name: str, old: _Side, new: _Side) -> bool:
    if not (old.renderer and new.renderer and says_the_same(old.file(name), new.file(name))):
        return True
    inputs = []
    for repository in (old.renderer.repository, new.renderer.repository):
        release = repository.releases.get(name)
        chart = release and (release.ref, release.options, repository.kubernetes)
        inputs.append((chart, repository.cluster.scopes))
    return inputs[0] != inputs[1]


def _render(old: _Side, new: _Side, changed: set[str], known: set[str]) -> list[ObjectChange]:
    def compare(names: set[str]) -> list[ObjectChange]:
        process.both(lambda: old.render(names), lambda: new.render(names))
        failed = _failed(old, new, names)
        return object_changes(_objects(old, failed), _objects(new, failed))

    releases = [r for side in (old, new) if side.renderer for r in side.renderer.repository.releases.values()]
    # Plain manifests cost nothing, and may hold a changed chart's Namespace or CRDs.
    wanted = changed | (known - {each.name for each in releases}) if changed else set()
    found = compare(wanted)
    # Charts share Namespaces: one that seems to come or go may belong to an unchanged chart as well.
    namespaces = {each.id.name for each in found if each.id.kind == "Namespace"}
    sharing = {each.name for each in releases if each.options.namespace in namespaces}
    return compare(wanted | sharing) if sharing - wanted else found


def _failed(old: _Side, new: _Side, names: set[str]) -> set[str]:
    return {name for side in (old, new) for name in names if side.file(name) and name not in side.objects}


def _objects(side: _Side, failed: set[str]) -> list[KubeObject]:
    return [each for name, objects in side.objects.items() if name not in failed for each in objects]


def _is_unstable(change: Change, before: Marks, after: Marks) -> bool:
    """A field that only now is random, or no longer is, has changed."""
    if change.before is ABSENT or change.after is ABSENT:
        marks = ((before, change.left), (after, change.right))
        return any(each.unstable.explains(path, missing=True) for each, path in marks)
    return before.unstable.covers(change.left) and after.unstable.covers(change.right)


def _is_unknown(each: ObjectChange, old: _Side, new: _Side) -> bool:
    return not each.changes and each.id in (new if each.after else old).found(each.id).unknown


def _without_twins(found: list[ObjectChange], old: _Side, new: _Side) -> list[ObjectChange]:
    """An object with a random name is the same as one on the other side that differs only in that."""
    shapes: dict[str, list[ObjectChange]] = {}
    for each in found:
        if (present := each.after or each.before) and _is_unknown(each, old, new):
            shapes.setdefault(json.dumps(normalise(present.body)).replace(each.id.name, ""), []).append(each)
    twins = {
        each.id
        for group in shapes.values()
        if 2 * sum(e.after is None for e in group) == len(group)
        for each in group
    }
    return [each for each in found if each.id not in twins]


def _moves(old: _Side, new: _Side) -> list[Finding]:
    moves = {(name, new.owners[id]) for id, name in old.owners.items() if new.owners.get(id, name) != name}
    return [
        Finding(
            rule="objects-moved", severity="note", message=f"objects move from the component {was} to {now}"
        )
        for was, now in sorted(moves)
    ]
