"""An app: as an Application asks for it, and as it was read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, InputError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import Body, KubeObject
from talosmith.model.paths import FieldPath, items_at, lookup
from talosmith.snapshot.argo.charts import ChartUse

DEPLOY = "deploy"
FINALIZER = "resources-finalizer.argocd.argoproj.io"


class UnreadError(TalosmithError):
    """Argo CD can read this, but talosmith cannot."""


class NoSourceError(InputError):
    """An Application names no source, so there is nothing to render."""


class InexactChartError(UnreadError):
    """A remote chart is not named by an address and one version, so there is nothing to download."""


@dataclass(frozen=True, kw_only=True)
class AppSpec:
    """An Application, or what stands for one."""

    name: str
    file: str
    """Where its Application or ApplicationSet stands; for an app that has none, its folder."""
    line: int | None
    namespace: str
    sources: Mapping[FieldPath, Any] = field(repr=False)
    """Each `source`, by its path in the document that names it."""
    application: Body | None = field(default=None, repr=False)
    """As the cluster will hold it, written or generated."""
    generated_by: KubeObject | None = field(default=None, repr=False)
    """Its ApplicationSet."""
    sample: bool = False
    """It stands for the preview apps of all pull requests, and no cluster has it."""

    @property
    def sync_options(self) -> tuple[str, ...] | None:
        """None for an app that has no Application."""
        return tuple(map(str, items_at(self._policy, "syncOptions"))) if self.application else None

    @property
    def creates_namespace(self) -> bool:
        return "CreateNamespace=true" in (self.sync_options or ())

    @property
    def namespace_labels(self) -> Mapping[str, str]:
        labels = lookup(self._policy, "managedNamespaceMetadata", "labels")
        return labels if isinstance(labels, dict) else {}

    @property
    def namespace_object(self) -> KubeObject:
        """As CreateNamespace=true makes it."""
        annotations = lookup(self._policy, "managedNamespaceMetadata", "annotations")
        marks = {"labels": dict(self.namespace_labels), "annotations": annotations}
        metadata = {"name": self.namespace} | {k: v for k, v in marks.items() if v and isinstance(v, dict)}
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        return KubeObject(body, self.file, self.line)

    @property
    def syncs_by_itself(self) -> bool:
        automated = lookup(self._policy, "automated")
        return isinstance(automated, dict) and automated.get("enabled") is not False

    @property
    def prunes(self) -> bool:
        """Whether it automatically deletes an object that is removed from git."""
        return self.syncs_by_itself and lookup(self._policy, "automated", "prune") is True

    @property
    def cascades(self) -> bool:
        """Whether deleting the Application deletes its objects."""
        finalizers = map(str, items_at(self.application, "metadata", "finalizers"))
        return any(name.partition("/")[0] == FINALIZER for name in finalizers)

    @property
    def outlives_its_entry(self) -> bool:
        """Whether its ApplicationSet keeps the Application once no generator gives it."""
        policy = self.generated_by and lookup(
            self.generated_by.body, "spec", "syncPolicy", "applicationsSync"
        )
        return policy in ("create-only", "create-update")

    def mark(self, finding: Finding) -> Finding:
        """The finding, as one about this app."""
        remark = " (for a sample pull request)" if self.sample else ""
        return replace(finding, app=self.name, message=finding.message + remark)

    @property
    def _policy(self) -> Any:
        return lookup(self.application, "spec", "syncPolicy")


@dataclass(frozen=True, kw_only=True)
class App(AppSpec):
    """As it was read."""

    objects: tuple[KubeObject, ...] = field(repr=False)
    """With their namespaces settled."""
    chart_uses: tuple[ChartUse, ...] = field(default=(), repr=False)
    whole: bool = True
    """False if a part failed or was not read. `Apps.findings` then says why, under its name."""
    guessed: bool = False
    """Nothing says that it is applied, or in which namespace."""


@dataclass
class Apps:
    apps: list[App] = field(default_factory=list)
    """An app comes after the one that holds its Application."""
    others: list[App] = field(default_factory=list)
    """Where only some apps were asked for: those that were rendered on the way, such as their parents."""
    findings: list[Finding] = field(default_factory=list)
    """`invalid-input` for a mistake, `incomplete` for a failed program, and otherwise `unread`."""
    charts: list[ChartRef] = field(default_factory=list)
    """The remote charts that apps name, whether or not they could be had."""
    manifests: list[ExternalManifest] = field(default_factory=list)
    """Likewise the files that kustomizations name by URL."""
    inexact: list[Finding] = field(default_factory=list)
    """Those findings that are about a chart which `charts` cannot list, such as one at a range."""
    settings: Mapping[str, Any] | None = None
    """The data of argocd-cm, if git has it."""
    home: str = "argocd"
    """The namespace of Argo CD itself."""
    elsewhere: list[tuple[AppSpec, str]] = field(default_factory=list)
    """The apps for other clusters, each with its cluster. They are not read."""
    gaps: set[str] = field(default_factory=set)
    """The namespaces of the apps that were not read in full; "" where even that is unknown."""

    @property
    def complete(self) -> bool:
        return not self.gaps


def as_finding(error: TalosmithError, app: str | None = None) -> Finding:
    if isinstance(error, UnreadError | DownloadError):
        return replace(Finding.from_error("unread", error, "warning"), app=app)
    rule = "invalid-input" if isinstance(error, InputError) else "incomplete"
    return replace(Finding.from_error(rule, error), app=app)
