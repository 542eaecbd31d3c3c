"""An app: as an Application asks for it, and as it was read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, InputError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath
from talosmith.snapshot.argo.charts import ChartUse

DEPLOY = "deploy"


class UnreadError(TalosmithError):
    """Argo CD can read this, but talosmith cannot."""


class InexactChartError(UnreadError):
    """A remote chart is not named by an address and one version, so there is nothing to download."""


@dataclass(frozen=True, kw_only=True)
class AppSpec:
    """An Application, or what stands for one."""

    name: str
    file: str
    line: int | None
    namespace: str
    sources: Mapping[FieldPath, Any] = field(repr=False)
    """Each `source`, by its path in the document that names it."""
    creates_namespace: bool = False
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    sync_options: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class App:
    name: str
    file: str
    """Where its Application stands; for an app that has none, its folder."""
    namespace: str
    objects: tuple[KubeObject, ...] = field(repr=False)
    creates_namespace: bool = False
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    sync_options: tuple[str, ...] | None = None
    """None for an app that has no Application."""
    line: int | None = None
    chart_uses: tuple[ChartUse, ...] = field(default=(), repr=False)
    guessed: bool = False
    """Nothing says that it is applied, or in which namespace."""


@dataclass
class Apps:
    apps: list[App] = field(default_factory=list)
    """An app comes after the one that holds its Application."""
    findings: list[Finding] = field(default_factory=list)
    """`invalid-input` for a mistake, `incomplete` for a failed program, and otherwise `unread`."""
    charts: list[ChartRef] = field(default_factory=list)
    """The remote charts that apps name, whether or not they could be had."""
    manifests: list[ExternalManifest] = field(default_factory=list)
    """Likewise the files that kustomizations name by URL."""
    inexact: list[Finding] = field(default_factory=list)
    """Those findings that are about a chart which `charts` cannot list, such as one at a range."""
    gaps: set[str] = field(default_factory=set)
    """The namespaces of the apps that were not read in full; "" where even that is unknown."""

    @property
    def complete(self) -> bool:
        return not self.gaps


def as_finding(error: TalosmithError) -> Finding:
    if isinstance(error, UnreadError | DownloadError):
        return Finding.from_error("unread", error, "warning")
    return Finding.from_error("invalid-input" if isinstance(error, InputError) else "incomplete", error)
