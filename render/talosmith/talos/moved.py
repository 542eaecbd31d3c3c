"""Comparing two configs of one node. A setting that only moved to a typed document is not a change."""

from dataclasses import dataclass, replace
from typing import Any

from talosmith.compare.fields import Change, changes
from talosmith.model.paths import ABSENT, FieldPath, find, lookup, same, to_dotted, with_value, without
from talosmith.talos import defaults, typed
from talosmith.talos.config import Setting, kind_of
from talosmith.talos.conversions import Values
from talosmith.talos.derive import DELETE
from talosmith.talos.layers import is_refused_on_workers

_ISSUER = ("KubeServiceAccountConfig", "issuer", "issuerURL")


@dataclass(frozen=True)
class Moved:
    old: str
    new: str
    """Both are names from the table or kinds, and hold no value."""
    path: FieldPath
    """Of the typed field."""

    def __str__(self) -> str:
        return f"{self.old}: moved to {self.new}"


@dataclass(frozen=True)
class Differences:
    changes: list[Change]
    """Wherever one holds a value of the user's, its path on that side is where the value is."""
    moved: list[Moved]


def differences(before: dict[str, Any], after: dict[str, Any]) -> Differences:
    if _is_typed(before) and not _is_typed(after):
        back = differences(after, before)
        return Differences(
            [replace(c, before=c.after, after=c.before, left=c.right, right=c.left) for c in back.changes],
            [Moved(moved.new, moved.old, moved.path) for moved in back.moved],
        )
    raised = _is_typed(after) and not _is_typed(before)
    found = typed.moves(before)
    tree, altered, moved = _spelled_out(before, after, found) if raised else before, [], []
    for move in found:
        if move.values is None or lookup(after, *move.section) is not None:
            continue
        values = _for_role(move.values, after)
        kept = {path: value for path, value in values.items() if value != DELETE}
        if not (raised or kept) or any(find(before, path) is not ABSENT for path in values):
            continue
        if all(same(find(after, path), kept.get(path, ABSENT)) for path in values):
            moved += _named(move, values)
        elif change := _altered(move, kept, before, after):
            altered.append(change)
        else:
            continue
        for source in move.sources:
            tree = _taken_out(tree, source, after)
        for path in kept:
            tree = with_value(tree, path, find(after, path))
    # Typed documents write out the mappings that they leave empty.
    others = (
        c
        for c in changes(tree, after)
        if not (raised and c.before is ABSENT and c.path[1:] and c.after == {})
    )
    return Differences([*altered, *others], list({str(each): each for each in moved}.values()))


def _is_typed(tree: dict[str, Any]) -> bool:
    return Setting.CLUSTER_NAME.paths[0][0] in tree


def _for_role(values: Values, tree: dict[str, Any]) -> Values:
    """The old shape lets a worker hold settings that it ignores."""
    is_worker = lookup(tree, *Setting.ROLE.paths[0]) == "worker"
    return {path: value for path, value in values.items() if not (is_worker and is_refused_on_workers(path))}


def _spelled_out(before: dict[str, Any], after: dict[str, Any], moves: list[typed.Move]) -> dict[str, Any]:
    """`before`, with what it implies."""
    control_plane = lookup(before, *Setting.ROLE.paths[0]) != "worker"
    said = [path for move in moves for path in move.values or ()]
    implied = defaults.implied(control_plane) | defaults.from_the_bundle(control_plane)
    if same(endpoint := find(before, Setting.ENDPOINT.paths[1]), lookup(after, *_ISSUER)):
        implied[_ISSUER] = endpoint
    for path, value in implied.items():
        is_open = find(before, path) is ABSENT and not any(path[: len(other)] == other for other in said)
        if is_open and (value != {} or find(after, path) is not ABSENT):
            before = with_value(before, path, value)
    return before


def _named(move: typed.Move, values: Values) -> list[Moved]:
    if not values:
        return []
    path = next(iter(values))
    kind = kind_of(path)
    if move.keeps_value:
        users_keys = len(move.sources[0]) - len(move.name)
        return [Moved(to_dotted(move.name), to_dotted(path[: len(path) - users_keys]), path)]
    return [Moved(to_dotted(move.name), f"{kind}, as a deletion" if values[path] == DELETE else kind, path)]


def _altered(move: typed.Move, values: Values, before: Any, after: Any) -> Change | None:
    """For one value that moved and changed. Only a field that is hidden as a whole may be respelled."""
    if len(values) != 1 or len(move.sources) != 1:
        return None
    ((path, value),), (source,) = values.items(), move.sources
    if find(after, path) is ABSENT or (
        not move.keeps_value and isinstance(find(before, source), dict | list)
    ):
        return None
    return Change(value, find(after, path), source, path, tuple(f".{key}" for key in path))


def _taken_out(tree: dict[str, Any], path: FieldPath, after: dict[str, Any]) -> dict[str, Any]:
    """Without the field and the holders that it leaves empty."""
    holder = find(tree, path[:-1])
    if find(tree, path) is ABSENT or find(after, path) is not ABSENT:
        return tree
    if isinstance(holder, list) and path[-1] != len(holder) - 1:
        return tree  # later items would shift, and no longer be where they are masked
    tree = without(tree, path)
    return _taken_out(tree, path[:-1], after) if len(holder) == 1 and len(path) > 1 else tree
