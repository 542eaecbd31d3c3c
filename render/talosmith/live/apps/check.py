"""One app: which revision of it the cluster should hold, and how its objects differ from that."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from talosmith.compare.live.differences import Difference
from talosmith.compare.mask import secret_data
from talosmith.live.apps.expected import ExpectedApp, ExpectedApps
from talosmith.live.apps.ignored import IgnoredFields
from talosmith.live.apps.revisions import Revisions
from talosmith.live.apps.status import Application, render_inputs
from talosmith.live.apps.wording import AppWording
from talosmith.live.drift.observe import Observed
from talosmith.live.drift.run import about_the_object, is_gone, without_unknowable
from talosmith.model import argo
from talosmith.model.components import Component
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding
from talosmith.model.objects import ObjectId
from talosmith.model.paths import ABSENT, lookup
from talosmith.model.workloads import expires
from talosmith.snapshot.snapshot import Applied


@dataclass
class Check:
    expected: ExpectedApp
    live: Application | None = None
    error: ClusterError | None = None
    parent: Application | None = None
    base: ExpectedApps | None = None
    """The revision with which its objects are compared."""
    behind: str | None = None
    """A revision that the cluster follows, and at which the app is not as in the checkout."""
    changed: list[ObjectId] = field(default_factory=list)
    """Between that revision and the checkout."""
    is_guess: bool = False
    """Argo CD's commit could not be read, so the checkout stands in for it."""
    undecided: list[ObjectId] = field(default_factory=list)
    """The objects that differ from such a guess."""
    explained: set[ObjectId] = field(default_factory=set)
    """The objects whose findings say why Argo CD calls them OutOfSync."""

    @property
    def name(self) -> str:
        return self.expected.app.name

    def agrees_with(self, revision: ExpectedApps) -> bool:
        """Whether the live Application is as at a revision. Both may be absent."""
        there = revision.apps.get(self.name)
        if not there:
            return not self.live and not revision.failures and not revision.snapshot.unread("component")
        if not self.live:
            return False
        if there.encrypted or not there.app.application:
            return True
        return render_inputs(there.app.application) == render_inputs(self.live.body)

    def settle(self, revisions: Revisions, commits_of_sets: Mapping[ObjectId, Iterable[str]]) -> None:
        """Find the revision that the cluster follows."""
        expected, checkout = self.expected, revisions.checkout
        commits = self.live.commits if self.live else []
        if not self.agrees_with(checkout):
            earlier = self._earlier(commits_of_sets)
            found = (r for r in earlier if (at := revisions.at(r)) and self.agrees_with(at))
            self.behind = next(found, None)
            self.changed = [expected.id] if self.behind else []
        if not self.live or not expected.is_rendered:
            return
        revision = self.behind if not expected.reads_git else commits[0] if len(commits) == 1 else None
        base = revisions.at(revision) if revision else None
        if base and self.agrees_with(base) and base.apps[self.name].is_rendered:
            self.base = base
            if changed := revisions.changed(base, self.name):
                self.behind, self.changed = revision, self.changed + changed
        elif self.agrees_with(checkout):
            self.base, self.is_guess = checkout, expected.reads_git

    def _earlier(self, commits_of_sets: Mapping[ObjectId, Iterable[str]]) -> list[str]:
        """The revisions from which Argo CD may have the Application. Talos, or a person, follows none."""
        owner = self.expected.app.generated_by
        if not self.expected.parent and not owner:
            return []
        own = (commit for each in (self.parent, self.live) if each for commit in each.commits)
        return [*own, *(commits_of_sets.get(owner.id, ()) if owner else ()), "HEAD"]

    @property
    def objects(self) -> list[Applied]:
        """As the base has them. One that the checkout lacks is not in the printed Roles."""
        if not self.base:
            return []
        there, ours = self.base.apps[self.name], {object.id for object in self.expected.objects}
        component = Component(self.name, self.expected.app.file, there.app.objects)
        objects = [o for o in there.objects if o.id in ours]
        if (namespace := self.expected.namespace) and self._has_synced_namespace:
            objects.append(namespace)
        return [Applied(o, o, component, app=there.app) for o in objects]

    @property
    def _has_synced_namespace(self) -> bool:
        """Whether Argo CD has had git's `managedNamespaceMetadata`, and is done with it."""
        if not self.live or self.live.status("sync", "status") != "Synced":
            return False
        path = ("spec", "syncPolicy", "managedNamespaceMetadata")
        return bool(lookup(self.live.body, *path) == lookup(self.expected.app.application, *path))

    def explain(
        self, observed: list[Observed], revisions: Revisions, *, show_live: bool
    ) -> Iterator[Finding]:
        """What Argo CD's own verdict says of an object is not said again."""
        if not self.base or not self.live:
            return
        application = self.base.apps[self.name].app.application or self.live.body
        ignored = IgnoredFields(revisions.checkout.settings, self.expected.id, application)
        heeded = [replace(object, differences=ignored.heeded(object)) for object in observed]
        masker, out_of_sync = revisions.masker(self.base, self.name), self.live.out_of_sync
        told, notes = without_unknowable(heeded, masker, keyless=True)
        for object, real in told:
            id = object.wanted.id
            if (placed := id._replace(namespace=id.namespace or self.expected.app.namespace)) in out_of_sync:
                id = placed  # git lacks its CRD, and so its scope
            hidden = masker.hidden(object.wanted) | secret_data(object.wanted.body) | secret_data(object.live)
            wording = AppWording(object, hidden, self.name, show_live=show_live)
            is_missing = is_gone(object) and not object.error and not expires(object.wanted.body)
            if id in out_of_sync or self.is_guess:
                edits = [difference for difference in real if _is_by_another(difference)]
                if id not in out_of_sync and (is_missing or len(edits) < len(real)):
                    self.undecided.append(id)
                if edits == real and any(d.change.before is not ABSENT and not d.overridden for d in edits):
                    self.explained.add(id)
                real = edits
            if not is_missing:
                yield from (replace(found, app=self.name) for found in about_the_object(object, wording))
            elif id not in out_of_sync and not self.is_guess:
                message = "it is being deleted" if object.live else "it is not in the cluster"
                yield wording.finding("missing", "error", message, fix=wording.roll_out)
            yield from map(wording.difference, real)
        yield from (replace(note, app=self.name) for note in notes)
        for expression in sorted(ignored.unevaluated):
            message = f"the jq expression `{expression}` could not be evaluated, so it hides no difference"
            fix = "write it as a JSON pointer, or list the field under `drift.ignore`"
            yield self.expected.finding("unread", "warning", message, fix)


def _is_by_another(difference: Difference) -> bool:
    """Whether it is no matter of Argo CD's revision."""
    return difference.writer is not None and difference.writer.name != argo.MANAGER
