"""A kustomization's `helmCharts`, and the built-in generator that takes the same fields.

kustomize would download them itself and turn their fields into helm's flags, so helm gets them from here.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, lookup, to_dotted, with_value
from talosmith.model.scopes import defined_kind
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.charts import Values, merge_patch
from talosmith.snapshot.argo.options import as_text, capabilities, unknown_options
from talosmith.snapshot.argo.reader import Reading, values_in
from talosmith.snapshot.argo.tree import BY_HAND
from talosmith.snapshot.chart_files import chart_files

_SWITCHES = {"includeCRDs": "--include-crds", "skipTests": "--skip-tests", "skipHooks": "--no-hooks"}
_ENTRY = {
    **dict.fromkeys(("name", "repo", "releaseName", "nameTemplate", "namespace", "valuesFile"), str),
    **dict.fromkeys(("version", "kubeVersion"), str | int | float),
    # `debug` changes only what helm logs, and `devel` only what a range of versions means.
    **dict.fromkeys((*_SWITCHES, "debug", "devel"), bool),
    "additionalValuesFiles": [str],
    "apiVersions": [str],
    "valuesInline": dict,
    "valuesMerge": ("", "override", "merge", "replace"),
}
_GLOBALS = {"chartHome": str, "configHome": str}
_IN_KUSTOMIZATION = {"helmCharts": [_ENTRY], "helmGlobals": _GLOBALS, "helmChartInflationGenerator": ()}
_IN_GENERATOR = {**_ENTRY, **_GLOBALS, "apiVersion": str, "kind": str, "metadata": dict}
KEYS = tuple(_IN_KUSTOMIZATION)
GENERATOR = "HelmChartInflationGenerator"
_FROM_HELM = ("metadata", "annotations", "internal.config.kubernetes.io/helm-generated")
"""kustomize 5.8 leaves the namespaces of such an object alone, and then drops the mark."""


def is_generator(config: Any) -> bool:
    return (lookup(config, "apiVersion"), lookup(config, "kind")) == ("builtin", GENERATOR)


def unread_fields(file: str, document: yaml.Document) -> list[UnreadError]:
    if is_generator(document.value):
        paths = unknown_options(document.value, _IN_GENERATOR)
    else:
        paths = unknown_options({key: lookup(document.value, key) for key in KEYS}, _IN_KUSTOMIZATION)
    return [
        UnreadError(
            f"talosmith does not support {to_dotted(path)}",
            file=file,
            line=document.line_of(path),
            fix=BY_HAND,
        )
        for path in paths
    ]


def entries_in(file: str, document: yaml.Document, namespace: str) -> list[Values]:
    """Of a kustomization or of a generator's file, with what the kustomization gives to each."""
    if is_generator(document.value):
        return [Values(document.value, file, document.line)]
    home = lookup(document.value, "helmGlobals", "chartHome")
    return [
        Values(
            entry | {"chartHome": home, "namespace": entry.get("namespace") or namespace},
            file,
            document.line,
            ("helmCharts", index),
        )
        for index, entry in enumerate(items_at(document.value, "helmCharts"))
        if isinstance(entry, dict)
    ]


def values_files(entry: Values) -> list[str]:
    names = (entry.value.get("valuesFile"), *items_at(entry.value, "additionalValuesFiles"))
    return [str(name) for name in names if name]


def render_entry(reading: Reading, entry: Values, folder: str, cluster: dict[str, Any]) -> list[KubeObject]:
    """`folder` is the kustomization's, and `cluster` has the `capabilities` that kustomize was told of."""
    fields = entry.value
    name, repository, version = (as_text(fields.get(key)) for key in ("name", "repo", "version"))
    home = as_text(fields.get("chartHome")) or "charts"
    # As for kustomize, a copy in the chart home wins over the chart repository.
    copy = (folder, home, f"{name}-{version}" if repository and version else "", name)
    if not repository or (not home.startswith("/") and reading.is_file(*copy, "Chart.yaml")):
        title, chart = name, reading.chart_folder(*copy)
    elif not reading.paths_only:
        title, chart = reading.archive(repository, name, version or "*")
    if reading.paths_only:
        return []
    names = [str(fields[key]) for key in ("releaseName", "nameTemplate") if fields.get(key)]
    if len(names) > 1:
        raise InputError("helm refuses a releaseName with a nameTemplate", file=entry.file, fix="keep one")
    return reading.render(
        title,
        chart,
        _layers(entry, [reading.values_file(folder, path) for path in values_files(entry)], chart),
        release=names[0] if names else "release-name",
        namespace=as_text(fields.get("namespace")) or "default",
        file=entry.file,
        switches=tuple(flag for key, flag in _SWITCHES.items() if fields.get(key)),
        **cluster | capabilities(fields),
    )


def _layers(entry: Values, files: list[Values], chart: Path) -> list[Values]:
    """`valuesMerge` says how `valuesInline` and `valuesFile` combine. The other files come after both."""
    value, mode = entry.value.get("valuesInline"), entry.value.get("valuesMerge")
    if not (value and isinstance(value, dict)):
        return files
    inline = replace(entry, value=value, path=(*entry.path, "valuesInline"))
    first, rest = (files[0], files[1:]) if entry.value.get("valuesFile") else (None, files)
    if mode == "replace":
        return [inline, *rest]
    if mode != "merge":
        return [*_laid_over(first or replace(inline, value={}), inline), *rest]
    if first:
        return [*_laid_over(inline, first), *rest]
    defaults = values_in(entry.file, chart_files(chart).get("values.yaml", b"").decode(errors="replace"))
    return [replace(inline, value=merge_patch(value, defaults.value)), *rest]


def _laid_over(weak: Values, strong: Values) -> list[Values]:
    """kustomize merges these two itself, and a null in the stronger never reaches helm."""
    return [
        replace(weak, value=merge_patch(weak.value, strong.value)),
        replace(strong, value=merge_patch({}, strong.value)),
    ]


def marked(made: KubeObject) -> KubeObject:
    """As kustomize marks what helm gave it."""
    # A CRD is slow to write out again, and names a namespace only for its webhook.
    if defined_kind(made) and not lookup(made.body, "spec", "conversion", "webhook"):
        return made
    return made.changed(with_value(made.body, _FROM_HELM, "true"))
