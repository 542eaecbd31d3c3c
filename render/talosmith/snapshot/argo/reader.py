"""Reading one app's sources: a kustomization, a chart, or plain files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath, items_at, lookup, with_value
from talosmith.model.versions import Version
from talosmith.programs.sources import Sources
from talosmith.repo.files import read_file
from talosmith.snapshot.argo.apps import AppSpec, InexactChartError, UnreadError
from talosmith.snapshot.argo.charts import ChartUse, Values, is_from_crds_folder, objects_in
from talosmith.snapshot.argo.tree import Tree, glob_matches, without_login

_MANIFEST = re.compile(r".*\.(ya?ml|json)")
BY_HAND = "check it by other means; `check.ignore` in cluster.yaml silences this"


@dataclass(frozen=True)
class Setting:
    """What is the same for every app."""

    tree: Tree
    sources: Sources
    kubernetes: Version
    api_versions: tuple[str, ...]
    build_options: str | None
    """Argo CD's `kustomize.buildOptions`, if its settings are known."""


@dataclass
class Reading:
    """An app, as far as it has been read."""

    wanted: AppSpec
    setting: Setting
    objects: list[KubeObject] = field(default_factory=list)
    chart_uses: list[ChartUse] = field(default_factory=list)
    charts: list[ChartRef] = field(default_factory=list)
    manifests: list[ExternalManifest] = field(default_factory=list)
    errors: list[TalosmithError] = field(default_factory=list)

    def fail(self, error: TalosmithError) -> None:
        if not error.file:
            error.file, error.line = self.wanted.file, self.wanted.line
        self.errors.append(error)

    def text(self, *parts: str) -> tuple[str, str]:
        """A file's path and text."""
        path = self.setting.tree.inside(*parts)
        self.setting.tree.used.add(path)
        return path, read_file(self.setting.tree.root, path).text

    def values_file(self, *parts: str) -> Values:
        path, text = self.text(*parts)
        first = yaml.load_documents(text, path)[0]
        return Values(_mapping(first.value, "the values", path), path, first.line)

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
        """`options` are those of `ChartUse`."""
        usual: dict[str, Any] = {
            "release": self.wanted.name,
            "namespace": self.wanted.namespace,
            "file": self.wanted.file,
        }
        use = ChartUse(
            title=title,
            chart=chart,
            layers=tuple(layers),
            kubernetes=self.setting.kubernetes,
            api_versions=self.setting.api_versions,
            **usual | {key: value for key, value in options.items() if value},
        )
        objects = use.render(use.values)
        self.chart_uses.append(use)
        return objects


def read_plain(reading: Reading, folder: str, options: Any) -> None:
    tree = reading.setting.tree
    include, exclude = (str(lookup(options, key, default="")) for key in ("include", "exclude"))
    for path, is_folder in tree.walk(folder):
        name = path.removeprefix(f"{folder}/")
        if is_folder or ("/" in name and not lookup(options, "recurse")):
            continue
        if (include and not glob_matches(include, name)) or (exclude and glob_matches(exclude, name)):
            continue
        try:
            if name.endswith(".jsonnet"):
                raise UnreadError("talosmith does not evaluate Jsonnet", file=path, fix=BY_HAND)
            if _MANIFEST.fullmatch(name):
                reading.objects += manifests_in(*reading.text(path))
        except TalosmithError as error:
            reading.fail(error)


def manifests_in(path: str, text: str) -> list[KubeObject]:
    """Argo CD passes over a file that does not look like a manifest."""
    if "+argocd:skip-file-rendering" in text:
        return []
    try:
        return objects_in(yaml.load_documents(text, path), path)
    except InputError:
        if all(re.search(rf'\b{key}"?:', text) for key in ("apiVersion", "kind", "metadata")):
            raise
        return []


def read_remote_chart(reading: Reading, at: FieldPath, source: Any) -> None:
    address, name = str(lookup(source, "repoURL")), lookup(source, "chart")
    if not name:
        address, _, name = address.rstrip("/").rpartition("/")
    title, archive = reading.archive(address, name, lookup(source, "targetRevision"))
    _render(reading, title, archive, list(_layers(reading, at, source, None)), source)


def read_local_chart(reading: Reading, at: FieldPath, source: Any, folder: str) -> None:
    root = reading.setting.tree.root
    file, text = reading.text(folder, "Chart.yaml")
    has_values = (root / folder / "values.yaml").is_file()
    layers = [*([reading.values_file(folder, "values.yaml")] if has_values else [])]
    layers += _layers(reading, at, source, folder)
    needed = tuple(_dependencies(reading, folder, yaml.load(text, file)))
    _render(reading, f"in {folder}", root / folder, layers, source, dependencies=needed, file=file)


def _render(
    reading: Reading, title: str, chart: Path, layers: list[Values], source: Any, **more: Any
) -> None:
    helm = lookup(source, "helm")
    release, namespace = (str(lookup(helm, key, default="")) for key in ("releaseName", "namespace"))
    objects = reading.render(title, chart, layers, release=release, namespace=namespace, **more)
    reading.objects += [e for e in objects if not (lookup(helm, "skipCrds") and is_from_crds_folder(e))]


def _dependencies(reading: Reading, folder: str, metadata: Any) -> Iterator[Path]:
    tree = reading.setting.tree
    locked = []
    if (tree.root / folder / "Chart.lock").is_file():
        path, text = reading.text(folder, "Chart.lock")
        locked = items_at(yaml.load(text, path), "dependencies")
    present = [each.name for each in (tree.root / folder).glob("charts/*")]
    for each in items_at(metadata, "dependencies"):
        name, address, version = (str(lookup(each, k, default="")) for k in ("name", "repository", "version"))
        if not Version.parse(version):
            version = next((str(lookup(e, "version")) for e in locked if lookup(e, "name") == name), version)
        if not address or name in present or f"{name}-{version}.tgz" in present:
            continue
        if address.startswith("file://"):
            tree.used.add(path := tree.inside(folder, address.removeprefix("file://")))
            yield tree.root / path
        else:
            yield reading.archive(address, name, version)[1]


def _layers(reading: Reading, at: FieldPath, source: Any, folder: str | None) -> Iterator[Values]:
    """From the weakest to the strongest."""
    wanted, helm = reading.wanted, lookup(source, "helm")
    for name in map(str, items_at(helm, "valueFiles")):
        path = _values_path(reading, name, folder)
        if (reading.setting.tree.root / path).is_file() or not lookup(helm, "ignoreMissingValueFiles"):
            yield reading.values_file(path)
    key = "valuesObject" if lookup(helm, "valuesObject") else "values"
    inline = lookup(helm, key)
    if isinstance(inline, str):
        try:
            inline = yaml.load(inline, wanted.file)
        except InputError as error:
            raise InputError(f"helm.values is {error.message}", fix=f"mend its line {error.line}") from None
    yield Values(_mapping(inline, f"helm.{key}", None), wanted.file, wanted.line, (*at, "helm", key))
    for index, each in enumerate(items_at(helm, "parameters")):
        name, value = str(lookup(each, "name")), str(lookup(each, "value", default=""))
        if "[" in name or value.startswith("{"):
            raise UnreadError(f"talosmith cannot set the list in {name}", fix="move it to valuesObject")
        typed = re.fullmatch(r"true|false|null|0|[1-9]\d*", value) and not lookup(each, "forceString")
        steps = [step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", name)]
        values = with_value({}, steps, yaml.load(value, "") if typed else value)
        yield Values(values, wanted.file, wanted.line, (*at, "helm", "parameters", index))


def _values_path(reading: Reading, name: str, folder: str | None) -> str:
    tree = reading.setting.tree
    if name.startswith("$"):
        ref, _, path = name[1:].partition("/")
        for source in reading.wanted.sources.values():
            if lookup(source, "ref") == ref and tree.is_ours(lookup(source, "repoURL")):
                return tree.inside(tree.local(path))
    elif folder and "://" not in name:
        return tree.inside(tree.local(name)) if name.startswith("/") else tree.inside(folder, name)
    raise UnreadError(f"the values file {without_login(name)} is not in this repository", fix=BY_HAND)


def _mapping(value: Any, what: str, file: str | None) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise InputError(f"{what} must be a mapping", file=file, fix="write them as `key: value`")
    return value or {}
