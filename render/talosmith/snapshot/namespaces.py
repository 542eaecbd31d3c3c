"""Settling each object's namespace, and adding the Namespaces. Talos applies objects as they are."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from talosmith.model.cluster import ChartOptions
from talosmith.model.components import Component, all_objects
from talosmith.model.errors import InputError, OnError, location
from talosmith.model.findings import Finding
from talosmith.model.objects import BUILT_IN_NAMESPACES, KubeObject, ObjectId
from talosmith.model.paths import lookup, with_value
from talosmith.model.scopes import Scopes


def place(
    objects: Sequence[KubeObject], namespace: str, scopes: Scopes, notes: list[Finding]
) -> tuple[KubeObject, ...]:
    notes += (_unknown_scope(each) for each in objects if scopes.namespaced(each.id) is None)
    return tuple(scopes.place(each, namespace) for each in objects)


def add_namespaces(
    components: Sequence[Component], options: dict[str, ChartOptions], on_error: OnError
) -> list[Component]:
    """Give each chart's namespace one Namespace object, with the labels that cluster.yaml asks for."""
    result = {each.name: each for each in components}
    for name, chart in options.items():
        id = ObjectId("", "Namespace", "", chart.namespace)
        if chart.namespace in BUILT_IN_NAMESPACES or name not in result:
            continue
        owner = next((c for c in result.values() if any(each.id == id for each in c.all_objects)), None)
        if owner is None:
            owner = result[name]
            made = KubeObject(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": id.name}}, owner.file
            )
            owner = replace(owner, objects=(made, *owner.objects))
        try:
            objects, extras = (
                tuple(_labelled(each, name, chart) if each.id == id else each for each in group)
                for group in (owner.objects, owner.extras)
            )
            result[owner.name] = replace(owner, objects=objects, extras=extras)
        except InputError as error:
            on_error(error)
    return list(result.values())


def refuse_duplicates(
    components: Sequence[Component], on_error: OnError, spell: Callable[[KubeObject], str]
) -> None:
    seen: dict[ObjectId, KubeObject] = {}
    for each in all_objects(components):
        if (first := seen.setdefault(each.id, each)) is not each:
            origin = location(first.file, first.line)
            fix = "remove one; if a chart renders it, `drop` it in cluster.yaml"
            if first.file == each.file and not (first.line or each.line):
                fix = "turn one off in the values, or `drop` both in cluster.yaml and add your own"
            on_error(
                InputError(
                    f"{spell(each)} is defined twice; the first comes from {origin}",
                    file=each.file,
                    line=each.line,
                    fix=fix,
                )
            )


def _labelled(namespace: KubeObject, chart: str, options: ChartOptions) -> KubeObject:
    for field, wanted in (
        ("labels", options.namespace_labels),
        ("annotations", options.namespace_annotations),
    ):
        if wanted and isinstance(lookup(namespace.body, "metadata", field), list):
            raise InputError(
                f"the {field} of {namespace.id} are a list",
                file=namespace.file,
                line=namespace.line,
                fix="write them as `key: value`",
            )
        for key, value in wanted.items():
            if lookup(namespace.body, "metadata", field, key, default=value) != value:
                raise InputError(
                    f"cluster.yaml gives the chart {chart} a value for {key} that differs from the one on "
                    f"{namespace.id}",
                    file=namespace.file,
                    line=namespace.line,
                    fix="set it in one place",
                )
            namespace = namespace.changed(with_value(namespace.body, ("metadata", field, key), value))
    return namespace


def _unknown_scope(each: KubeObject) -> Finding:
    kind = f"{each.id.kind}.{each.id.group}".rstrip(".")
    return Finding(
        rule="unknown-scope",
        severity="warning",
        message=f"cannot tell whether {kind} is namespaced, so its objects are left as they are",
        file=each.file,
        fix=f"add `scopes: {{{kind}: Namespaced}}`, or Cluster, to cluster.yaml",
    )
