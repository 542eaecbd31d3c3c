"""The one comparison: which fields differ between two values.

Lists are first turned into mappings by Kubernetes's rules for matching their items, and equal
branches are cut off. DeepDiff then walks the mappings and compares their values.
"""

import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from talosmith.compare.lists import Pair, match
from talosmith.model.kinds import BUILT_IN
from talosmith.model.paths import ABSENT, FieldPath, find, lookup, same

# Mappings of independent entries: one that appears whole is still reported key by key.
_ENTRIES = frozenset({"annotations", "binaryData", "data", "labels", "metadata", "nodeSelector"})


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


class _Step(NamedTuple):
    """A key of the mappings that DeepDiff sees. Steps sort in the order of the fields."""

    position: int
    left: str | int
    right: str | int
    label: str


# Holds the keys of a list whose items changed places, after the items themselves.
_ORDER = _Step(sys.maxsize, "", "", "")


def changes(left: Any, right: Any, *, to_leaves: bool = False) -> list[Change]:
    """In the order of the fields. `to_leaves` splits a mapping that only one side has into its fields."""
    if same(left, right):
        return []
    before, after = _as_mappings(left, right, "", to_leaves, _is_custom_resource(left))
    if same(before, after):
        return []

    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    diff = DeepDiff(
        before,
        after,
        view="tree",
        threshold_to_diff_deeper=0,
        ignore_type_in_groups=[(int, float)],
        ignore_type_subclasses=True,  # a bool is no int
        ignore_nan_inequality=True,
        custom_operators=[_WholeValues()],
    )
    found = {
        tuple(level.path(output_format="list")): [
            ABSENT if v is notpresent else v for v in (level.t1, level.t2)
        ]
        for levels in diff.tree.values()
        for level in levels or ()
    }
    return [_change(path, *found[path]) for path in sorted(found)]


def _is_custom_resource(value: Any) -> bool:
    """Only its controller knows what its lists mean, so their order counts."""
    group = str(lookup(value, "apiVersion")).rpartition("/")[0]
    return bool(group) and (group, str(lookup(value, "kind"))) not in BUILT_IN


def _as_mappings(left: Any, right: Any, name: str, to_leaves: bool, ordered: bool) -> tuple[Any, Any]:
    """Both values with their lists as mappings, and without equal branches. `name` is their key."""
    present = right if left is ABSENT else left
    splits = isinstance(present, list) or (isinstance(present, dict) and (to_leaves or name in _ENTRIES))
    if splits and present:
        left, right = (type(present)() if side is ABSENT else side for side in (left, right))
    before: dict[_Step, Any] = {}
    after: dict[_Step, Any] = {}
    if isinstance(left, dict) and isinstance(right, dict):
        steps = [_Step(position, key, key, f".{key}") for position, key in enumerate(left | right)]
    elif isinstance(left, list) and isinstance(right, list):
        matching = match(name, left, right, ordered=ordered and name != "finalizers")
        steps = [_item_step(position, pair) for position, pair in enumerate(matching.pairs)]
        if matching.reordered:
            kept = [pair for pair in matching.pairs if None not in (pair.left, pair.right)]
            before[_ORDER] = [pair.name for pair in kept]
            after[_ORDER] = [pair.name for pair in sorted(kept, key=lambda pair: pair.right or 0)]
    else:
        return left, right
    for step in steps:
        one, other = find(left, [step.left]), find(right, [step.right])
        if (isinstance(one, dict | list) or isinstance(left, list)) and same(one, other):
            continue
        if isinstance(left, dict):
            one, other = _as_mappings(one, other, str(step.left), to_leaves, ordered)
        elif one is not ABSENT and other is not ABSENT:  # an item that only one list has stays whole
            one, other = _as_mappings(one, other, "", to_leaves, ordered)
        if one is not ABSENT:
            before[step] = one
        if other is not ABSENT:
            after[step] = other
    return before, after


def _item_step(position: int, pair: Pair) -> _Step:
    left, right = ("-" if index is None else index for index in (pair.left, pair.right))
    return _Step(position, left, right, f"[{pair.name or (left if pair.right is None else right)}]")


def _change(path: tuple[_Step, ...], before: Any, after: Any) -> Change:
    steps = [step for step in path if step != _ORDER]
    left, right = tuple(step.left for step in steps), tuple(step.right for step in steps)
    return Change(before, after, left, right, tuple(step.label for step in steps), _ORDER in path)


class _WholeValues:
    """A DeepDiff operator. It would diff long texts line by line, and a list's order item by item."""

    def match(self, level: Any) -> bool:
        return isinstance(level.t1, str | list)

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        if level.t1 != level.t2:
            diff_instance.custom_report_result("values_changed", level)
        return True
