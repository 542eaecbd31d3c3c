"""The apps that git says the cluster should run, for a selection."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from talosmith.compare.normalise import normalise
from talosmith.live.drift.expected import is_ignored
from talosmith.model.argo import is_excluded, is_hook
from talosmith.model.errors import TalosmithError, choose_among
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import Body, KubeObject, ObjectId
from talosmith.model.paths import lookup
from talosmith.snapshot.argo import App
from talosmith.snapshot.snapshot import Applied, Snapshot


@dataclass(frozen=True)
class ExpectedApp:
    app: App
    id: ObjectId
    """Of its Application."""
    holder: Applied | None
    """Its Application or ApplicationSet, unless that is applied by hand."""
    parent: ObjectId | None
    """The Application of the app that applies `holder`."""
    encrypted: bool
    """Its Application comes from a secret, so it was rendered with stand-ins."""
    objects: list[KubeObject] = field(repr=False)
    """Those to compare."""
    namespace: KubeObject | None
    """Its Namespace, if `managedNamespaceMetadata` alone decides on that. Argo CD does not watch it."""
    skipped_secrets: int
    ignored: int

    @property
    def is_rendered(self) -> bool:
        return self.app.whole and not self.encrypted

    @cached_property
    def bodies(self) -> dict[ObjectId, Body]:
        """Of all its objects, normalised."""
        return {object.id: normalise(object.body) for object in (*self.app.objects, self.namespace) if object}

    @property
    def reads_git(self) -> bool:
        """False if all its sources are remote charts, so that its Application alone decides."""
        sources = self.app.sources.values()
        return not all(lookup(s, "chart") or str(lookup(s, "repoURL")).startswith("oci://") for s in sources)

    def finding(self, rule: str, severity: Severity, message: str, fix: str | None = None) -> Finding:
        app = self.app
        return Finding(
            rule=rule, severity=severity, message=message, fix=fix, file=app.file, line=app.line, app=app.name
        )


class ExpectedApps:
    def __init__(self, snapshot: Snapshot, names: Sequence[str]) -> None:
        """No `names` means all apps."""
        self.snapshot, self.names = snapshot, names
        self.read = snapshot.apps_named(names) if names else snapshot.apps
        self.settings = self.read.settings or {}

    @cached_property
    def apps(self) -> dict[str, ExpectedApp]:
        """By name, those that have an Application. One under `deploy` in cluster.yaml may have."""
        declared = self.snapshot.repository.cluster_file.path
        real = (app for app in self.read.apps if (app.application or app.file == declared) and not app.sample)
        return {app.name: self._expect(app) for app in real}

    @cached_property
    def failures(self) -> list[Finding]:
        """Why an app of a kind that talosmith can read was not read."""
        readable = {None, *(name for name, app in self.apps.items() if not app.encrypted)}
        findings = [finding for finding in self.read.findings if finding.app in readable]
        downloads = set(self._failed_downloads()) if any(finding.app for finding in findings) else set()
        return [
            finding for finding in findings if finding.severity == "error" or finding.message in downloads
        ]

    def _failed_downloads(self) -> Iterator[str]:
        """Their findings look like those of an app that talosmith can never read."""
        sources = self.snapshot.sources
        downloads: list[Callable[[], object]] = [partial(sources.chart, chart) for chart in self.read.charts]
        downloads += (partial(sources.manifest, manifest) for manifest in self.read.manifests)
        for download in downloads:
            try:
                download()
            except TalosmithError as error:
                yield error.message

    def require(self) -> None:
        """Raise unless there is something to look for."""
        self.snapshot.require("component")
        for name in self.names:
            for cluster in (cluster for app, cluster in self.read.elsewhere if app.name == name):
                fix = "if that is this cluster, keep its cluster Secret in git"
                raise TalosmithError(f"the app {name} goes to another cluster, {cluster}", fix=fix)
            if name not in self.apps:
                known = ExpectedApps(self.snapshot, ()).apps
                fix = choose_among(name, known, "apps")
                raise TalosmithError(f"git has no Application named {name!r}", fix=fix)
        if not self.apps:
            fix = "`talosmith check` says which apps are found, and what is not read"
            raise TalosmithError("git has no Application that talosmith can follow", fix=fix)

    @cached_property
    def applied(self) -> list[Applied]:
        """By Talos, and by the apps that were rendered."""
        return [*self.snapshot.applied(), *self.snapshot.applied_by_apps(self._rendered)]

    @property
    def applications(self) -> list[ObjectId]:
        """Those to read. A parent's says which commit an Application should be from."""
        return list(dict.fromkeys(id for app in self.apps.values() for id in (app.id, app.parent) if id))

    @property
    def ids(self) -> set[ObjectId]:
        """Of all that is read in the cluster."""
        objects = (o for app in self.apps.values() for o in (*app.objects, app.namespace) if o)
        return {*self.applications, *(o.id for o in objects)}

    @property
    def _rendered(self) -> list[App]:
        return [*self.read.apps, *self.read.others]

    @cached_property
    def _holders(self) -> dict[tuple[str, str], Applied]:
        ours = (holder for holder in reversed(self.applied) if holder.object.id.group == "argoproj.io")
        return {(holder.object.id.kind, holder.object.id.name): holder for holder in ours}

    def _holder(self, app: App) -> Applied | None:
        made_by = app.generated_by
        return self._holders.get((made_by.id.kind, made_by.id.name) if made_by else ("Application", app.name))

    def _is_encrypted(self, app: App, children: tuple[str, ...] = ()) -> bool:
        holder = self._holder(app)
        if not holder or app.name in children:  # an app may hold its own Application
            return False
        if holder.app:
            return self._is_encrypted(holder.app, (*children, app.name))
        return holder.component.has_secrets and bool(self.snapshot.masker.marks(holder.object.id).secret)

    def _id(self, app: App) -> ObjectId:
        holder = self._holder(app)
        written = app.generated_by.body if app.generated_by else app.application
        namespace = holder.object.id.namespace if holder else lookup(written, "metadata", "namespace")
        return ObjectId("argoproj.io", "Application", namespace or self.read.home, app.name)

    def _managed_namespace(self, app: App) -> KubeObject | None:
        made = app.namespace_object
        is_its_own = _manages_namespace(app) and self._claims[made.id] == 1
        return made if is_its_own and not is_ignored(self.snapshot, made.id) else None

    @cached_property
    def _claims(self) -> Counter[ObjectId]:
        """How many manifests, and apps with `managedNamespaceMetadata`, have a say in each object."""
        managed = (app.namespace_object.id for app in self._rendered if _manages_namespace(app))
        return Counter([*managed, *(applied.object.id for applied in self.applied)])

    def _expect(self, app: App) -> ExpectedApp:
        holder, encrypted = self._holder(app), self._is_encrypted(app)
        parent = self._id(holder.app) if holder and holder.app and holder.app.application else None
        # A part that was not read may replace any object. Of two with one identity, the later counts.
        latest = {body.id: body for body in app.objects if app.whole and not encrypted}
        synced = [o for o in latest.values() if not is_hook(o) and not is_excluded(self.settings, o.id)]
        heeded = [o for o in synced if not is_ignored(self.snapshot, o.id)]
        objects = [o for o in heeded if not o.id.is_secret]
        secrets, ignored = len(heeded) - len(objects), len(synced) - len(heeded)
        namespace = None if encrypted else self._managed_namespace(app)
        return ExpectedApp(
            app, self._id(app), holder, parent, encrypted, objects, namespace, secrets, ignored
        )


def _manages_namespace(app: App) -> bool:
    return app.creates_namespace and len(app.namespace_object.body["metadata"]) > 1
