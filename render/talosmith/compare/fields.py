"""The one comparison: which fields differ between two values.

Lists are first turned into mappings by Kubernetes's rules for matching their items, and equal
branches are cut off. DeepDiff then names what is left.
"""

from dataclasses import dataclass, field
from typing import Any

from talosmith.compare.lists import Pair, match
from talosmith.model.paths import ABSENT, FieldPath, find, same

# Mappings of independent entries: one that appears whole is still reported key by key.
_ENTRIES = frozenset({"annotations", "binaryData", "data", "labels", "metadata", "nodeSelector"})
_ORDER = Pair(None, None)


@dataclass(frozen=True)
class Change:
    before: Any = field(repr=False)
    after: Any = field(repr=False)
    """Either is ABSENT where that side lacks the field. They may be secret: print them through `mask`."""
    left: FieldPath
    right: FieldPath
    """The field's path on each side. In a list that lacks the item, its index is `-`."""
    steps: tuple[str, ...]
    """For people, one for each step of the path: `.containers`, `[agent]`, `.image`."""
    reordered: bool = False
    """The path is a list's, whose items changed places. The values are their keys in order."""

    @property
    def path(self) -> FieldPath:
        return self.left if self.after is ABSENT else self.right

    @property
    def label(self) -> str:
        return "".join(self.steps).removeprefix(".")


def changes(left: Any, right: Any, *, to_leaves: bool = False) -> list[Change]:
    """In the order of the fields. `to_leaves` splits a mapping that only one side has into its fields."""
    if same(left, right):
        return []
    matcher = _Matcher(to_leaves)
    before, after = matcher.reduce(left, right, "")
    if same(before, after):
        return []

    from deepdiff import DeepDiff

    diff = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0, ignore_private_variables=False)
    paths = {
        tuple(level.path(output_format="list")) for levels in diff.tree.values() if levels for level in levels
    }
    return [matcher.change(path, left, right) for path in sorted(paths)]


class _Matcher:
    def __init__(self, to_leaves: bool) -> None:
        self._to_leaves = to_leaves
        # DeepDiff sees only numbers as keys: each stands for a step here, and they count up in field order.
        self._steps: list[str | Pair] = []

    def reduce(self, left: Any, right: Any, name: str) -> tuple[Any, Any]:
        """Both values as mappings of only their differences. `name` is the key that holds them."""
        present = right if left is ABSENT else left
        splits = isinstance(present, list) or (
            isinstance(present, dict) and (self._to_leaves or name in _ENTRIES)
        )
        if splits and present:
            left, right = (type(present)() if each is ABSENT else each for each in (left, right))
        children: list[tuple[str | Pair, Any, Any]]
        if isinstance(left, dict) and isinstance(right, dict):
            children = [(key, left.get(key, ABSENT), right.get(key, ABSENT)) for key in left | right]
        elif isinstance(left, list) and isinstance(right, list):
            matching = match(name, left, right)
            children = [(pair, _item(left, pair.left), _item(right, pair.right)) for pair in matching.pairs]
            children += [(_ORDER, 0, 1)] * matching.reordered
        else:
            # As text, so that DeepDiff neither looks inside nor spends time on line diffs.
            return left if left is ABSENT else ascii(left), right if right is ABSENT else ascii(right)
        sides: tuple[dict[int, Any], dict[int, Any]] = ({}, {})
        for step, one, other in children:
            if same(one, other):
                continue
            number = len(self._steps)
            self._steps.append(step)
            whole = isinstance(step, Pair) and (one is ABSENT or other is ABSENT)
            values = (one, other) if whole else self.reduce(one, other, step if isinstance(step, str) else "")
            for side, value in zip(sides, values, strict=True):
                if value is not ABSENT:
                    side[number] = value
        return sides

    def change(self, numbers: tuple[int, ...], left: Any, right: Any) -> Change:
        steps = [self._steps[number] for number in numbers]
        reordered = bool(steps) and steps[-1] is _ORDER
        steps = steps[:-1] if reordered else steps
        in_left = tuple(step if isinstance(step, str) else _index(step.left) for step in steps)
        in_right = tuple(step if isinstance(step, str) else _index(step.right) for step in steps)
        before, after = find(left, in_left), find(right, in_right)
        if reordered:
            pairs = [
                pair
                for pair in match(str(steps[-1]), before, after).pairs
                if None not in (pair.left, pair.right)
            ]
            before, after = (
                [p.name for p in pairs],
                [p.name for p in sorted(pairs, key=lambda p: p.right or 0)],
            )
        return Change(before, after, in_left, in_right, tuple(map(_spell, steps)), reordered)


def _item(items: list[Any], index: int | None) -> Any:
    return ABSENT if index is None else items[index]


def _index(index: int | None) -> int | str:
    return "-" if index is None else index


def _spell(step: str | Pair) -> str:
    if isinstance(step, str):
        return f".{step}"
    return f"[{step.name or (step.left if step.right is None else step.right)}]"
