"""A chart's `patches` in cluster.yaml. kustomize applies them."""

import re
from collections.abc import Sequence
from typing import Any

from talosmith.model import yaml
from talosmith.model.cluster import ChartPatch
from talosmith.model.errors import RejectedError
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject, ObjectId, read_objects
from talosmith.model.paths import lookup
from talosmith.programs import kustomize

_MARK = "talosmith/patch-"


def patched(
    objects: Sequence[KubeObject], patches: Sequence[ChartPatch], notes: list[Finding]
) -> tuple[KubeObject, ...]:
    """An object that no patch is for keeps helm's own text."""
    if not patches:
        return tuple(objects)
    targets = _targets(objects, patches)
    for patch, ids in zip(patches, targets, strict=True):
        if not ids:
            notes.append(
                Finding(
                    rule="unused-patch",
                    severity="warning",
                    message="this patch matches no object of the chart",
                    file=patch.file,
                    line=patch.line,
                    fix="correct its target, or remove it if the chart no longer needs it",
                )
            )
    touched = set().union(*targets)
    results = _apply([each for each in objects if each.id in touched], patches)
    by_id = {each.id: each for each in results}
    kept = [by_id.pop(each.id, None) if each.id in touched else each for each in objects]
    return (*filter(None, kept), *by_id.values())  # a patch may delete an object, or rename it


def _targets(objects: Sequence[KubeObject], patches: Sequence[ChartPatch]) -> list[set[ObjectId]]:
    """kustomize does not say what a target matched, so each one first leaves a mark."""
    marks = [
        _entry(patch, {"kind": "Any", "metadata": {"name": "any", "annotations": {f"{_MARK}{index}": "x"}}})
        for index, patch in enumerate(patches)
    ]
    outlines = [
        each.changed({key: each.body[key] for key in ("apiVersion", "kind", "metadata")}) for each in objects
    ]
    marked = _build(outlines, patches, marks)
    return [{each.id for each in marked if each.annotation(f"{_MARK}{index}")} for index in range(len(marks))]


def _apply(objects: Sequence[KubeObject], patches: Sequence[ChartPatch]) -> list[KubeObject]:
    return _build(objects, patches, [_entry(patch, patch.patch) for patch in patches])


def _entry(patch: ChartPatch, body: Any) -> dict[str, Any]:
    """Without a target, a patch is for the object that it names."""
    named = {"kind": lookup(patch.patch, "kind")} | {
        key: lookup(patch.patch, "metadata", key) for key in ("name", "namespace")
    }
    if isinstance(body, dict):  # kustomize wants these, and takes no notice of them
        body = {
            "apiVersion": "v1",
            "kind": "Any",
            **body,
            "metadata": {"name": "any", **(body.get("metadata") or {})},
        }
    target = dict(patch.target) or {key: re.escape(str(text)) for key, text in named.items() if text}
    return {"target": target, "patch": yaml.dump(body)}


def _build(
    objects: Sequence[KubeObject], patches: Sequence[ChartPatch], entries: Sequence[dict[str, Any]]
) -> list[KubeObject]:
    """An error is placed at the first patch that brings it."""
    if not objects:
        return []
    text = yaml.dump_all(each.body for each in objects)
    try:
        output = kustomize.patch(text, entries)
    except RejectedError as error:
        if len(entries) > 1:
            _build(objects, patches[:-1], entries[:-1])
        error.file, error.line = patches[-1].file, patches[-1].line
        raise
    made = read_objects(yaml.load_documents(output, "kustomize's output"), objects[0].file, generated=True)
    return [each.changed(each.body) for each in made]
