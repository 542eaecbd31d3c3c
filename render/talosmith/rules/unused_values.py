"""`unused-value`: a key that the chart's text does not know, and that changes nothing when rendered."""

from collections.abc import Iterator, Sequence
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError, closest
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.model.paths import (
    ABSENT,
    FieldPath,
    find,
    leaves,
    lookup,
    to_dotted,
    to_pointer,
    with_value,
    without,
)
from talosmith.rules.chart_text import ChartText, Keys
from talosmith.rules.context import Context
from talosmith.snapshot.argo.charts import ChartUse

_TYPO = 0.85
_HINT = 0.75


def unused_values(context: Context, use: ChartUse) -> list[Finding]:
    values = use.values
    if not values:
        return []
    text = ChartText(use.chart, use.dependencies, own_defaults=not use.chart.is_dir())
    for _, value in leaves(values):
        text.learn(str(value))
    suspects = list(_suspects(values, text, ()))
    if not suspects:
        return []
    findings = (_finding(context, use, text, path) for path in _without_effect(use, suspects, use.objects))
    return [each for each in findings if each]


def _suspects(values: dict[str, Any], text: ChartText, above: Keys) -> Iterator[Keys]:
    known = lookup(text.defaults, *above)
    siblings = list(known) if isinstance(known, dict) else []
    for key, item in values.items():
        path = (*above, key)
        # Values copied from an umbrella chart are all below the chart's name, which any template may hold.
        if path == (text.name,) and key not in siblings and isinstance(item, dict) and not text.reads(path):
            yield path
        elif key in siblings or text.names(path):
            yield from _suspects(item, text, path) if isinstance(item, dict) else ()
        # While its feature is off, no render tells a free-form mapping from one that is ignored.
        elif not any(text.takes_whole(path[:length]) for length in range(1, len(path))) or closest(
            key, siblings, _TYPO
        ):
            yield path


def _without_effect(use: ChartUse, paths: Sequence[Keys], usual: list[KubeObject]) -> list[Keys]:
    """Those that can be removed, and changed, with no trace in the output."""
    removed = changed = use.values
    for path in paths:
        removed = without(removed, path)
        changed = with_value(changed, path, _other(find(changed, path)))
    try:
        renders = [_fields(use.render(each)) for each in (removed, changed, use.values)]
    except InputError:
        renders = []
    if renders:
        # The usual values come first and last, so that a chart's clock or dice show between those two.
        first, last = _fields(usual), renders.pop()
        steady = {path: value for path, value in first.items() if last.get(path, ABSENT) == value}
        if all(len(each) == len(first) and steady.items() <= each.items() for each in renders):
            return list(paths)
    if len(paths) == 1:
        return []
    half = len(paths) // 2
    return _without_effect(use, paths[:half], usual) + _without_effect(use, paths[half:], usual)


def _fields(objects: Sequence[KubeObject]) -> dict[FieldPath, str]:
    return {(*each.id, *path): str(value) for each in objects for path, value in leaves(each.body)}


def _other(value: Any) -> Any:
    if isinstance(value, dict) and value:
        return {key: _other(item) for key, item in value.items()}
    return not value if isinstance(value, bool) else "talosmith-probe"


def _finding(context: Context, use: ChartUse, text: ChartText, path: Keys) -> Finding | None:
    layer = next(each for each in reversed(use.layers) if find(each.value, path) is not ABSENT)
    document = context.documents_of(layer.file).get(layer.line or 0)
    line = document.line_of((*layer.path, *path)) if document else layer.line
    if document and line and _holds_anchor(document, line):
        return None
    shown = next(leaves(find(layer.value, path), path))[0] if _is_single(find(layer.value, path)) else path
    known = lookup(text.defaults, *path[:-1])
    hint = closest(path[-1], list(known) if isinstance(known, dict) else [], _HINT)
    moved = [to_dotted(at) for at, _ in leaves(text.defaults) if at[-len(shown) :] == shown]
    guess = to_dotted((*path[:-1], hint)) if hint else moved[0] if len(moved) == 1 else None
    fix = (
        f"did you mean {guess!r}?" if guess else "remove it; the chart's release notes may name its successor"
    )
    if path == (text.name,):
        fix = f"move what is below `{text.name}` to the top level"
    return Finding(
        rule="unused-value",
        severity="warning",
        message=f"the chart {use.title} ignores {to_dotted(shown)}",
        file=layer.file,
        line=line,
        path=to_pointer(shown),
        fix=fix,
    )


def _is_single(value: Any) -> bool:
    return isinstance(value, dict) and len(list(leaves(value))) == 1


def _holds_anchor(document: yaml.Document, line: int) -> bool:
    """A key may be there only so that others can refer to its value."""
    first, *rest = document.text.split("\n")[line - document.start :]
    depth = len(first) - len(first.lstrip())
    block = [first]
    for each in rest:
        if each.strip() and len(each) - len(each.lstrip()) <= depth and not each.lstrip().startswith("-"):
            break
        block.append(each)
    return any(": &" in each or "- &" in each for each in block)
