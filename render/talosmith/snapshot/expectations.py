"""A chart's `drop`, `expect` and `forbid` in cluster.yaml."""

import json
from collections.abc import Sequence

from talosmith.model.cluster import ChartOptions, Selector
from talosmith.model.errors import InputError, did_you_mean
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.model.paths import ABSENT, find, same, to_pointer, without

_IDENTITY = {("apiVersion",), ("kind",), ("metadata",), ("metadata", "name")}


def drop(
    objects: Sequence[KubeObject], selectors: Sequence[Selector], notes: list[Finding]
) -> tuple[KubeObject, ...]:
    for selector in selectors:
        if selector.path in _IDENTITY:
            raise InputError(
                "this drop would leave no object",
                file=selector.file,
                line=selector.line,
                fix="leave out `path`",
            )
        if not _selected(objects, selector):
            message = f"`drop` matches nothing: {_spell(selector)}"
            fix = "remove the entry if the chart no longer needs it"
            notes.append(
                Finding(
                    rule="unused-drop",
                    severity="warning",
                    message=message,
                    file=selector.file,
                    line=selector.line,
                    fix=fix,
                )
            )
    kept = []
    for each in objects:
        paths = {s.path for s in selectors if _selected([each], s)}
        if () in paths:
            continue
        # From the back, so that every index means what it did in the chart's output.
        for path in sorted(paths, key=lambda steps: [(len(str(step)), step) for step in steps], reverse=True):
            each = each.changed(without(each.body, path))
        kept.append(each)
    return tuple(kept)


def verify(name: str, objects: Sequence[KubeObject], options: ChartOptions) -> None:
    for selector in options.forbid:
        if found := _selected(objects, selector):
            ids = ", ".join(str(each.id) for each in found)
            raise InputError(
                f"the chart {name} renders {ids}, but `forbid` names {_spell(selector)}",
                file=selector.file,
                line=selector.line,
                fix="change the values so that it does not, or `drop` it",
            )
    for selector in options.expect:
        if fault := _unmet(objects, selector):
            names = [
                f"{each.id.kind}/{each.id.name}" for each in objects if not selector.target.matches(each.id)
            ]
            hint = None if selector.path else did_you_mean(str(selector.target), names)
            fix = "check the values, the chart's apiVersions and its release notes"
            raise InputError(
                f"the chart {name} does not meet what cluster.yaml expects: {fault}",
                file=selector.file,
                line=selector.line,
                fix=f"{fix}; {hint}" if hint else fix,
            )


def _unmet(objects: Sequence[KubeObject], selector: Selector) -> str | None:
    matching = [each for each in objects if selector.target.matches(each.id)]
    if not matching:
        return f"it renders no {selector.target}"
    for each in matching:
        value, pointer = find(each.body, selector.path), to_pointer(selector.path)
        if value is ABSENT:
            return f"{each.id} has no {pointer}"
        if selector.value is not ABSENT and not same(value, selector.value):
            if each.id.kind == "Secret":
                return f"{each.id} has another value at {pointer}"
            return f"{each.id} has {json.dumps(value)} at {pointer}, not {json.dumps(selector.value)}"
    return None


def _selected(objects: Sequence[KubeObject], selector: Selector) -> list[KubeObject]:
    return [e for e in objects if selector.target.matches(e.id) and find(e.body, selector.path) is not ABSENT]


def _spell(selector: Selector) -> str:
    return f"{selector.target} {to_pointer(selector.path)}".strip()
