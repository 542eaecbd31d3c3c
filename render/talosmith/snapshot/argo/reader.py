"""What the readers of every kind of source share: the app so far, and the record of its inputs."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.urls import without_login
from talosmith.model.versions import Version
from talosmith.programs.sources import Sources
from talosmith.repo.files import read_file
from talosmith.snapshot.argo.apps import AppSpec, InexactChartError, UnreadError
from talosmith.snapshot.argo.charts import ChartUse, Values, objects_in
from talosmith.snapshot.argo.plugins import Plugins
from talosmith.snapshot.argo.tree import BY_HAND, Tree


@dataclass(frozen=True)
class Setting:
    """What is the same for every app."""

    tree: Tree
    sources: Sources
    kubernetes: Version
    api_versions: tuple[str, ...]
    build_options: str | None
    """Argo CD's `kustomize.buildOptions`, if its settings are known."""
    plugins: Plugins


@dataclass
class Reading:
    """An app, as far as it has been read."""

    wanted: AppSpec
    setting: Setting
    paths_only: bool = False
    """Nothing is downloaded or rendered, and only `paths` is of use."""
    objects: list[KubeObject] = field(default_factory=list)
    chart_uses: list[ChartUse] = field(default_factory=list)
    charts: list[ChartRef] = field(default_factory=list)
    manifests: list[ExternalManifest] = field(default_factory=list)
    errors: list[TalosmithError] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    """Unlike an error, a note leaves the app whole."""
    paths: set[str] = field(default_factory=set)
    """What decides the result, whether it exists or not. A folder stands for all below it."""
    _given_kinds: list[ChartUse] = field(default_factory=list, repr=False)

    @property
    def asks_for_kinds(self) -> bool:
        """Whether other `api_versions` may change the result, even if that is a chart's refusal."""
        return any(use.asks_for_kinds for use in self._given_kinds)

    def fail(self, error: TalosmithError) -> None:
        if not error.file:
            error.file, error.line = self.wanted.file, self.wanted.line
        self.errors.append(error)

    def note(
        self, rule: str, message: str, fix: str, file: str, line: int | None, id: ObjectId | None = None
    ) -> None:
        about: dict[str, Any] = {"file": file, "line": line, "object": id, "app": self.wanted.name}
        self.notes.append(Finding(rule=rule, severity="note", message=message, fix=fix, **about))

    def look(self, *parts: str) -> str:
        """The parts joined, and recorded as an input. So is what a link there leads to."""
        path = self.setting.tree.inside(*parts)
        self.paths |= {path, self.setting.tree.real(path)}
        return path

    def is_file(self, *parts: str) -> bool:
        return os.path.isfile(self.setting.tree.root / self.look(*parts))  # noqa: PTH113

    def text(self, *parts: str) -> tuple[str, str]:
        """A file's path and text."""
        self.setting.tree.used.add(path := self.look(*parts))
        return path, read_file(self.setting.tree.root, path).text

    def chart_folder(self, *parts: str) -> Path:
        """helm follows links, so none may leave the repository."""
        tree = self.setting.tree
        tree.used.add(folder := self.look(*parts))
        waiting, seen = [folder], set()
        while waiting:
            if (real := os.path.realpath(tree.root / (top := waiting.pop()))) not in seen:
                seen.add(real)
                below = (path for path, _ in tree.walk(top, hidden=True))
                waiting += [self.look(path) for path in below if (tree.root / path).is_symlink()]
        return tree.root / folder

    def values_file(self, *parts: str) -> Values:
        return values_in(*self.text(*parts))

    def archive(self, repository: Any, name: Any, version: Any) -> tuple[str, Path]:
        """A remote chart's title and archive."""
        address = without_login(repository).rstrip("/")
        try:
            ref = ChartRef(address if "://" in address else f"oci://{address}", str(name), str(version))
        except InputError as error:
            raise InexactChartError(
                f"the chart {name} was not read: {error.message}", fix=error.fix
            ) from None
        self.charts.append(ref)
        return str(ref), self.setting.sources.chart(ref).archive

    def render(self, title: str, chart: Path, layers: Sequence[Values], **options: Any) -> list[KubeObject]:
        """`options` are those of `ChartUse`. None leaves one as it is for the whole app."""
        usual: dict[str, Any] = {
            "release": self.wanted.name,
            "namespace": self.wanted.namespace,
            "file": self.wanted.file,
            "kubernetes": self.setting.kubernetes,
            "api_versions": self.setting.api_versions,
        }
        given = {key: value for key, value in options.items() if value is not None}
        use = ChartUse(title=title, chart=chart, layers=tuple(layers), **usual | given)
        if "{{" in use.release:  # such a template could read our environment, and the age key in it
            raise UnreadError("talosmith does not evaluate a template in a release's name", fix=BY_HAND)
        if "api_versions" not in given:
            self._given_kinds.append(use)
        objects = list(use.objects)
        self.chart_uses.append(use)
        return objects


def as_unread(error: InputError) -> UnreadError:
    """For a failure beside an option that was ignored, which may be what makes it work."""
    return UnreadError(error.message, file=error.file, line=error.line, fix=error.fix)


def not_at_hand(values_file: str) -> UnreadError:
    shown = without_login(values_file).partition("?")[0]  # a query may hold a token
    return UnreadError(f"the values file {shown} is not in this repository", fix=BY_HAND)


def values_in(path: str, text: str) -> Values:
    first = yaml.load_documents(text, path)[0]
    return Values(as_mapping(first.value, "the values", path), path, first.line)


def as_mapping(value: Any, what: str, file: str | None) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise InputError(f"{what} must be a mapping", file=file, fix="write them as `key: value`")
    return value or {}


def manifests_in(path: str, text: str) -> list[KubeObject]:
    """Argo CD skips a file that does not look like a manifest."""
    if "+argocd:skip-file-rendering" in text:
        return []
    try:
        return objects_in(yaml.load_documents(text, path), path)
    except InputError:
        if all(re.search(rf'\b{key}"?:', text) for key in ("apiVersion", "kind", "metadata")):
            raise
        return []
