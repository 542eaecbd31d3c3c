"""A kustomization's `helmCharts`.

kustomize would download them itself and turn their fields into helm's flags, so helm gets them from here.
"""

from dataclasses import replace
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, lookup, to_dotted, with_value
from talosmith.model.scopes import defined_kind
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.charts import Values, chart_files, merge_patch
from talosmith.snapshot.argo.options import as_text, capabilities, unknown_options
from talosmith.snapshot.argo.reader import Reading, values_in
from talosmith.snapshot.argo.tree import BY_HAND

_SWITCHES = {"includeCRDs": "--include-crds", "skipTests": "--skip-tests", "skipHooks": "--no-hooks"}
_KNOWN = {
    "helmCharts": [
        {
            **dict.fromkeys(("name", "repo", "releaseName", "nameTemplate", "namespace", "valuesFile"), str),
            **dict.fromkeys(("version", "kubeVersion"), str | int | float),
            # `debug` changes only what helm logs, and `devel` only what a range of versions means.
            **dict.fromkeys((*_SWITCHES, "debug", "devel"), bool),
            **dict.fromkeys(("additionalValuesFiles", "apiVersions"), [str]),  # noqa: RUF024
            "valuesInline": dict,
            "valuesMerge": ("", "override", "merge", "replace"),
        }
    ],
    "helmGlobals": {"chartHome": str, "configHome": str},
    "helmChartInflationGenerator": (),
}
KEYS = tuple(_KNOWN)
_FROM_HELM = ("metadata", "annotations", "internal.config.kubernetes.io/helm-generated")
"""kustomize 5.8 leaves the namespaces of such an object alone, and then drops the mark."""


def unread_fields(file: str, document: yaml.Document) -> list[UnreadError]:
    paths = unknown_options({key: lookup(document.value, key) for key in KEYS}, _KNOWN)
    return [
        UnreadError(
            f"talosmith does not model {to_dotted(path)}", file=file, line=document.line_of(path), fix=BY_HAND
        )
        for path in paths
    ]


def values_files(entry: Any) -> list[str]:
    names = (lookup(entry, "valuesFile"), *items_at(entry, "additionalValuesFiles"))
    return [str(name) for name in names if name]


def render_entry(
    reading: Reading, file: str, document: yaml.Document, index: int, namespace: str, options: Any
) -> list[KubeObject]:
    """`namespace` is that of the nearest kustomization which has one. `options` are the Application's."""
    entry, folder = lookup(document.value, "helmCharts", index), file.rpartition("/")[0] or "."
    name, repository, version = (as_text(lookup(entry, key)) for key in ("name", "repo", "version"))
    home = as_text(lookup(document.value, "helmGlobals", "chartHome")) or "charts"
    # As for kustomize, a copy in the chart home wins over the chart repository.
    copy = (folder, home, f"{name}-{version}" if repository and version else "", name)
    if not repository or (not home.startswith("/") and reading.is_file(*copy, "Chart.yaml")):
        title, chart = name, reading.chart_folder(*copy)
    elif not reading.paths_only:
        title, chart = reading.archive(repository, name, version or "*")
    if reading.paths_only:
        return []

    layers = [reading.values_file(folder, path) for path in values_files(entry)]
    if isinstance(value := lookup(entry, "valuesInline"), dict) and value:
        inline = Values(value, file, document.line, ("helmCharts", index, "valuesInline"))
        first = layers.pop(0) if lookup(entry, "valuesFile") else None
        if lookup(entry, "valuesMerge") == "replace":
            layers.insert(0, inline)
        elif lookup(entry, "valuesMerge") != "merge":
            layers[:0] = _laid_over(first or replace(inline, value={}), inline)
        elif first:
            layers[:0] = _laid_over(inline, first)
        else:
            text = chart_files(chart).get("values.yaml", b"").decode(errors="replace")
            layers.insert(0, replace(inline, value=merge_patch(value, values_in(file, text).value)))

    names = [str(found) for key in ("releaseName", "nameTemplate") if (found := lookup(entry, key))]
    if len(names) > 1:
        raise InputError("helm refuses both a releaseName and a nameTemplate", file=file, fix="keep one")
    objects = reading.render(
        title,
        chart,
        layers,
        release=names[0] if names else "release-name",
        namespace=as_text(lookup(entry, "namespace")) or namespace or "default",
        file=file,
        switches=tuple(flag for key, flag in _SWITCHES.items() if lookup(entry, key)),
        **capabilities(options) | capabilities(entry),
    )
    return [_marked(made) for made in objects] if namespace else objects


def _laid_over(weak: Values, strong: Values) -> list[Values]:
    """kustomize merges these two itself, and a null in the stronger never reaches helm."""
    return [
        replace(weak, value=merge_patch(weak.value, strong.value)),
        replace(strong, value=merge_patch({}, strong.value)),
    ]


def _marked(made: KubeObject) -> KubeObject:
    # A CRD is slow to write out again, and names a namespace only for its webhook.
    if defined_kind(made) and not lookup(made.body, "spec", "conversion", "webhook"):
        return made
    return made.changed(with_value(made.body, _FROM_HELM, "true"))
