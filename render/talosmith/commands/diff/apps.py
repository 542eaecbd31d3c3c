"""What a change does to Argo CD's apps."""

import functools
import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from talosmith.commands.diff import app_dangers
from talosmith.commands.diff.app_dangers import Fate
from talosmith.commands.diff.app_objects import RE_ENCRYPTED, comparable, new_ciphertexts, probe
from talosmith.commands.diff.manifests import without_twins
from talosmith.commands.diff.pins import is_downgrade
from talosmith.commands.diff.reach import Key, Reach, by_key, can_differ, reach_of
from talosmith.commands.diff.sides import Sides
from talosmith.compare.fold import Folded, fold
from talosmith.compare.mask import Masker
from talosmith.compare.objects import MaskedChange, object_changes
from talosmith.model.errors import DownloadError, LockError, TalosmithError
from talosmith.model.findings import Finding, some
from talosmith.model.lock import Source
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import lookup, same
from talosmith.programs import process
from talosmith.snapshot.argo import App, Found, Search
from talosmith.snapshot.argo.applications import is_application
from talosmith.snapshot.argo.apps import AppSpec, NoSourceError, as_finding
from talosmith.talos.versions import prunes


@dataclass
class AppChanges:
    objects: list[MaskedChange] = field(default_factory=list)
    folded: Folded = field(default_factory=Folded)
    pins: list[Finding] = field(default_factory=list)
    secrets: list[Finding] = field(default_factory=list)
    dangers: list[Finding] = field(default_factory=list)
    unread: list[Finding] = field(default_factory=list)
    """A warning is about an app that has changed, and a note about one that may have."""
    sources: list[Source] = field(default_factory=list)
    """What the compared apps download."""
    reached: int = 0
    known: int = 0
    unstable: int = 0


def app_changes(
    sides: Sides,
    commit: str,
    first_layer: Sequence[MaskedChange],
    handed_over: Container[ObjectId],
    *,
    full: bool,
) -> AppChanges:
    """`first_layer` has the changes to what Talos applies. Some of its removals may be `handed_over`."""
    leaving = {each.id: each for each in first_layer if each.id in handed_over}
    try:
        with reach_of(sides, commit, first_layer) as reach:
            return _Review(sides, reach, leaving).run(full) if reach else AppChanges()
    except TalosmithError as error:
        sides.fail(sides.head, error)
        return AppChanges()


@dataclass
class _Compared:
    key: Key
    old: App | None
    new: App | None
    changes: list[MaskedChange]
    secrets: list[Finding]

    @property
    def app(self) -> App:
        present = self.new or self.old
        assert present
        return present


class _Family:
    """Which app holds which Application, on one side. Ask only once all its apps are read."""

    def __init__(self, search: Search | None) -> None:
        self._search = search

    def owner(self, app: AppSpec) -> KubeObject | None:
        """The Application or ApplicationSet that gives, or gave, an app."""
        made_by = app.generated_by
        return self._owners.get(("ApplicationSet", made_by.id.name) if made_by else ("Application", app.name))

    def holder(self, owner: KubeObject) -> Found | None:
        return self._holders.get(id(owner))

    @cached_property
    def findings(self) -> list[Finding]:
        """Why some apps are not known at all. A folder that no Application points to is known."""
        findings = self._search.result().findings if self._search else []
        folders = {app.wanted.file for app in by_key(self._search).values() if not app.wanted.application}
        return [f for f in findings if f.severity != "note" and (f.file not in folders or f.line)]

    @cached_property
    def unfollowed(self) -> set[tuple[str | None, int | None]]:
        return {(finding.file, finding.line) for finding in self.findings}

    @cached_property
    def _owners(self) -> dict[tuple[str, str], KubeObject]:
        owners = filter(is_application, reversed(self._search.objects() if self._search else []))
        return {(owner.id.kind, owner.id.name): owner for owner in owners}

    @cached_property
    def _holders(self) -> dict[int, Found]:
        return {id(held): app for app in reversed(by_key(self._search).values()) for held in app.objects}


class _Review:
    def __init__(self, sides: Sides, reach: Reach, from_talos: Mapping[ObjectId, MaskedChange]) -> None:
        self._sides, self._reach, self._from_talos = sides, reach, from_talos
        self._pairs = reach.pairs()
        # One for both sides, so that a CRD which comes or goes moves no object to another namespace.
        self._scopes = reach.new.scopes(reach.old.objects() if reach.old else ())
        self._placed = functools.cache(lambda found: found.app(self._scopes))
        self._doomed = functools.cache(
            lambda found: {(e.id.kind, e.id.name) for e in app_dangers.deleted_with(self._placed(found))}
        )
        self._old, self._new = _Family(reach.old), _Family(reach.new)
        self._old_names = {name for (name, _), (old, _) in self._pairs.items() if old}
        self._new_applications = {
            name for (name, _), (_, new) in self._pairs.items() if new and new.wanted.application
        }
        self._rendered = time.time()
        self._result = AppChanges(known=len(self._pairs))

    def run(self, full: bool) -> AppChanges:
        result = self._result
        keys = [key for key in self._pairs if key in self._reach.keys and self._is_certain(key)]
        self._name_unread(set(keys))
        compared = process.parallel(self._compare, keys, "comparing apps")
        arrivals = {each.id: c.app.name for c in compared for each in c.changes if not each.change.before}
        departures = {
            each.id: (f"the app {c.app.name}", each)
            for c in compared
            for each in c.changes
            if not each.change.after
        } | {id: ("Talos", each) for id, each in self._from_talos.items()}
        for each in compared:
            self._report(each, arrivals, departures, full)
        heads = [new for key in keys if (new := self._pairs[key][1])]
        used = self._reach.new.result(heads)
        result.sources = [*used.charts, *used.manifests]
        result.reached = len(keys)
        return result

    def _compare(self, key: Key) -> _Compared:
        pair = self._pairs[key]
        written = [found.app(self._scopes) if found else None for found in pair]
        old, new = (app and comparable(app) for app in written)
        changes = object_changes(old.objects if old else (), new.objects if new else ())
        if old and new and _errors(pair[0]) != _errors(pair[1]):  # a side may lack what was not read
            changes = [change for change in changes if change.changes]

        def masker(side: int) -> Masker:
            found, app = pair[side], (old, new)[side]
            return probe(found, app, self._scopes, self._rendered) if found and app and changes else Masker()

        before, after = process.parallel(masker, (0, 1))
        masked = [
            MaskedChange(c, before, after, True, RE_ENCRYPTED if c.id.kind == "SealedSecret" else "changed")
            for c in changes
        ]
        secrets = list(new_ciphertexts(written[0], written[1])) if written[0] and written[1] else []
        return _Compared(key, old, new, without_twins(masked), secrets)

    def _report(
        self,
        compared: _Compared,
        arrivals: dict[ObjectId, str],
        departures: dict[ObjectId, tuple[str, MaskedChange]],
        full: bool,
    ) -> None:
        result, old, new, app = self._result, compared.old, compared.new, compared.app

        def own(findings: Iterable[Finding]) -> list[Finding]:
            return list(map(app.mark, findings))

        changes, origins, targets = [], set(), set()
        for each in compared.changes:
            if not each.change.after and each.id in arrivals:
                targets.add(arrivals[each.id])
            elif not each.change.before and each.id in departures:
                origin, gone = departures[each.id]
                origins.add(origin)
                moved = object_changes([gone.object], [each.object])
                changes += [replace(each, change=change, before=gone.before) for change in moved]
            else:
                changes.append(each)
        result.unstable += sum(len(each.change.changes) - len(each.fields) for each in changes)
        changes = [each for each in changes if each.is_real]
        shown = [*self._generated(old, new), *changes]
        result.objects += shown
        folded = fold(shown, full=full)
        for origin in sorted(origins - {f"the app {app.name}"}):
            message = f"objects move from {origin} to the app {app.name}"
            folded.presence.append(Finding(rule="objects-moved", severity="note", message=message))
        result.folded.extend(Folded(*map(own, vars(folded).values())))
        result.secrets += own(compared.secrets)

        pins = list(_pin_changes(*self._pairs[compared.key], app))
        result.pins += own(pin for pin in pins if pin.severity == "note")
        dangers = [pin for pin in pins if pin.severity != "note"]
        if new:
            found = list(app_dangers.changed_objects(new, changes))
            # The plan of a handover names those, for `apply` too.
            found = [f for f in found if not (f.rule == "immutable-field" and f.object in self._from_talos)]
            found += app_dangers.removed_objects(new, (each for each in changes if not each.change.after))
            # A chart that goes back takes its images along, which is no further news.
            dangers += [finding for finding in found if not (dangers and finding.rule == "downgrade")]
        elif old and old.application and not old.sample and (fate := self._fate(old)):
            successors = (name for name in targets if name == old.name or name not in self._old_names)
            dangers.append(app_dangers.removed_app(old, fate, min(successors, default=None)))
        elif old and not old.application:
            dangers += app_dangers.removed_objects(old, changes)
        result.dangers += own(dangers)

    def _generated(self, old: App | None, new: App | None) -> list[MaskedChange]:
        """No app holds a generated Application. A change to its set's template is shown once, on the set."""
        owners = [app.generated_by for app in (old, new) if app and app.generated_by]
        if len(owners) == 2 and not same(*(lookup(each.body, "spec", "template") for each in owners)):
            return []
        sides = [app and replace(app, objects=_application(app)) for app in (old, new)]
        before, after = (app and comparable(app) for app in sides)
        maskers = [probe(None, app, self._scopes, 0) if app else Masker() for app in (before, after)]
        changes = object_changes(before.objects if before else (), after.objects if after else ())
        return [MaskedChange(change, maskers[0], maskers[1], from_git=True) for change in changes]

    def _fate(self, app: App) -> Fate | None:
        """Of the Application of an app that only the base has. None if a set takes it over."""
        if not app.generated_by and app.name in self._new_applications:
            return None
        owner = self._old.owner(app)
        if owner and (kept := self._new.owner(app)):
            if replace(app, generated_by=kept).outlives_its_entry:
                return Fate(False, "its ApplicationSet never deletes apps")
            if app.generated_by:
                return Fate(True, "its ApplicationSet no longer generates it")
            return Fate(False, "it goes to another cluster now")
        if not (owner and (holder := self._old.holder(owner))):
            return Fate(prunes(self._sides.head.repository.talos), "this version of Talos never prunes")
        parent = self._placed(holder)
        if successor := self._pairs[holder.key][1]:
            return app_dangers.when_removed(self._placed(successor), owner)
        fate = self._fate(parent) if parent.application and parent.name != app.name else None
        doomed = (owner.id.kind, owner.id.name) in self._doomed(holder)
        return Fate(
            bool(fate and fate.deleted and doomed), f"removing the app {parent.name} does not delete it"
        )

    def _is_certain(self, key: Key) -> bool:
        """An app that one side lacks may be missing only because what holds it could not be read there."""
        old, new = self._pairs[key]
        app, reach = old or new, self._reach
        if (old and new) or not app or not reach.old:
            return True
        if not app.wanted.application:  # a folder is an app of its own wherever no Application points to it
            return not reach.edited.isdisjoint(app.outline.files)
        here, there = (self._old, self._new) if old else (self._new, self._old)
        if other := there.owner(app.wanted):
            return (other.file, other.line) not in there.unfollowed
        owner = here.owner(app.wanted)
        if not (holder := owner and here.holder(owner)) or holder is app:
            return True
        if counterpart := self._pairs[holder.key][1 if old else 0]:
            return _errors(counterpart) <= _errors(holder)
        return self._is_certain(holder.key)

    def _name_unread(self, keys: set[Key]) -> None:
        reach, doubtful = self._reach, []
        for key, (old, new) in self._pairs.items():
            errors = [
                (found is old, error)
                for found in (new, old)
                if found and found.reading
                for error in found.reading.errors
            ]
            changed = key in keys and (can_differ(old, new, reach.edited) or _errors(old) != _errors(new))
            hides_apps = errors and self._has_unclaimed_yaml and new and new.outline.may_hold_apps
            named = set()
            for at_base, error in errors:
                finding = as_finding(error, key[0])
                if changed and isinstance(error, DownloadError):  # as for a chart of bootstrap/
                    finding = replace(finding, severity="error")
                matters = (
                    changed or isinstance(error, LockError) or (hides_apps and finding.severity == "error")
                )
                if matters and error.message not in named:
                    named.add(error.message)
                    self._name(finding, at_base=at_base, is_empty=isinstance(error, NoSourceError))
            if changed and new and new.reading:
                self._result.unread += (note for note in new.reading.notes if note.rule == "unread")
            if errors and not named and (key in keys or self._has_unclaimed_yaml):
                doubtful.append(key[0])
        before, after = self._old.findings, self._new.findings
        for findings, others in ((after, before), (before, after)):
            known = {(other.file, other.message) for other in others}
            for finding in findings:
                is_old = (finding.file, finding.message) in known
                if not is_old or (findings is after and finding.file in reach.edited):
                    self._name(finding, at_base=findings is before)
                elif findings is after and self._has_unclaimed_yaml:
                    doubtful.append(f"those of {finding.file}")
        if self._has_unclaimed_yaml:
            doubtful += (f"{app.name} (for {cluster})" for app, cluster in reach.new.result().elsewhere)
        if doubtful:
            self._result.unread.append(
                Finding(
                    rule="unread",
                    severity="note",
                    message="the change may also affect apps that cannot be read in full: "
                    f"{some(doubtful, 'app')}",
                    fix="`talosmith check` says why",
                    detail=", ".join(doubtful) if len(doubtful) > 3 else None,
                )
            )

    @cached_property
    def _has_unclaimed_yaml(self) -> bool:
        return any(path.endswith((".yaml", ".yml", "sonnet")) for path in self._reach.unclaimed)

    def _name(self, finding: Finding, *, at_base: bool, is_empty: bool = False) -> None:
        if at_base:
            fix = (
                "nothing to do if this change corrects it" if finding.rule == "invalid-input" else finding.fix
            )
            finding = replace(
                finding, message=f"at {self._sides.revision}: {finding.message}", line=None, fix=fix
            )
        if is_empty:  # no render has failed, and nothing is hidden
            self._result.unread.append(replace(finding, rule="unread", severity="warning"))
        elif finding.severity == "error":
            self._sides.failures.add(replace(finding, rule="not-compared"))
        else:
            self._result.unread.append(finding)


def _pin_changes(old: Found | None, new: Found | None, app: App) -> Iterator[Finding]:
    before, after = (
        {ref.name: ref for ref in a.reading.charts} if a and a.reading else {} for a in (old, new)
    )

    def about(message: str) -> Finding:
        return Finding(rule="pin-changed", severity="note", message=message, file=app.file, line=app.line)

    for name, ref in (after | before).items():
        if name in before and name in after:
            was, now = before[name], after[name]
            if was.repository != now.repository:
                yield about(f"source of the chart {name}: {was.repository} -> {now.repository}")
            if was.version not in now.spellings:
                yield about(f"chart {name}: {was.version} -> {now.version}")
            if is_downgrade(was.version, now.version):
                message = f"chart {name} is downgraded from {was.version} to {now.version}"
                yield replace(about(message), rule="downgrade", severity="warning")
        elif not _errors(old if name in after else new):
            yield about(f"chart {ref}: {'added' if name in after else 'removed'}")


def _errors(found: Found | None) -> set[str]:
    return found.failures if found else set()


def _application(app: App) -> tuple[KubeObject, ...]:
    if not (owner := app.generated_by):
        return ()
    metadata = lookup(app.application, "metadata", default={}) | {
        "name": app.name,
        "namespace": owner.id.namespace,
    }
    return (
        owner.changed(
            owner.body
            | {"kind": "Application", "metadata": metadata, "spec": lookup(app.application, "spec")}
        ),
    )
