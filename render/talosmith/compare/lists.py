"""Matching the items of one list with the items of another."""

import bisect
import itertools
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from talosmith.model.alignment import Alignment
from talosmith.model.paths import leaves

# Lists whose order means nothing.
_SETS = frozenset(
    "accessModes add apiGroups apiVersions drop finalizers matchExpressions nonResourceURLs "
    "operations policyTypes resourceNames resources subjects tolerations topologySpreadConstraints "
    "verbs".split()
)
_UNORDERED_BY_KEY = frozenset(
    "claims containers hostAliases imagePullSecrets ports secrets sysctls versions volumeDevices "
    "volumeMounts volumes".split()
)
_KEYS = {
    "files": "path",
    "hostAliases": "ip",
    "interfaces": "interface",
    "volumeDevices": "devicePath",
    "volumeMounts": "mountPath",
}
_FLAG = re.compile(r"(--?[A-Za-z][\w.-]*)=")
_MOST_WEIGHED = 10_000
_MOST_WEIGHED_PER_TRAIT = 100


@dataclass(frozen=True)
class Pair:
    """An item's index in each list that has it."""

    left: int | None
    right: int | None
    name: str | None = None
    """Its key, in a list that has keys."""


@dataclass(frozen=True)
class Matching:
    pairs: list[Pair]
    reordered: bool = False
    """Whether items that both lists have changed places, where that matters."""


def match(field: str, left: Sequence[Any], right: Sequence[Any], *, ordered: bool = False) -> Matching:
    """`field` is the key that holds the lists. With `ordered`, their order counts whatever that key is."""
    items = [*left, *right]
    is_rbac = field == "rules" and all(isinstance(each, dict) and "verbs" in each for each in items)
    is_audit_policy = is_rbac and any("level" in item for item in items)
    if not ordered and (field in _SETS or (is_rbac and not is_audit_policy)):
        return Matching(_as_sets(left, right))
    if key := _key_of(field, items):
        ordered = ordered or _order_matters(field, left, right)
        return _by_key(*_unique_keys(key, left, right), ordered)
    return Matching(_in_order(left, right))


def _key_of(field: str, items: Sequence[Any]) -> Callable[[Any], str] | None:
    if not all(isinstance(each, dict) for each in items):
        return None
    if field == "ports" and all("port" in each or "containerPort" in each for each in items):
        return lambda each: f"{each.get('containerPort') or each.get('port')}/{each.get('protocol') or 'TCP'}"
    key = _KEYS.get(field, "name")
    return (lambda each: each[key]) if all(isinstance(each.get(key), str) for each in items) else None


def _unique_keys(
    key: Callable[[Any], str], left: Sequence[Any], right: Sequence[Any]
) -> tuple[list[str], list[str]]:
    """A key may appear twice, as an env entry that overrides another does. Like items get the same number."""
    keys = [*map(key, left)], [*map(key, right)]
    twins: dict[str, tuple[list[int], list[int]]] = {}
    for side, names in enumerate(keys):
        for index, name in enumerate(names):
            twins.setdefault(name, ([], []))[side].append(index)
    for name, (lefts, rights) in twins.items():
        if len(lefts) > 1 or len(rights) > 1:
            # Of equal twins, the one that is still in the item's place is not the new one.
            if len(lefts) == 1 and lefts[0] in rights and left[lefts[0]] == right[lefts[0]]:
                rights.insert(0, rights.pop(rights.index(lefts[0])))
            pairs = _in_order([left[i] for i in lefts], [right[j] for j in rights])
            pairs.sort(key=lambda pair: (pair.left is None, pair.left))
            for number, pair in enumerate(pairs[1:], 2):
                if pair.left is not None:
                    keys[0][lefts[pair.left]] = f"{name}#{number}"
                if pair.right is not None:
                    keys[1][rights[pair.right]] = f"{name}#{number}"
    return keys


def _order_matters(field: str, left: Sequence[Any], right: Sequence[Any]) -> bool:
    if field == "env":
        return _references(left) != _references(right)
    return field not in _UNORDERED_BY_KEY


def _references(env: Sequence[Any]) -> set[tuple[str, str]]:
    """A `$(NAME)` is filled in only from an entry above it."""
    above: set[str] = set()
    found = set()
    for entry in env:
        used = re.findall(r"\$\(([^)]+)\)", str(entry.get("value")))
        found |= {(entry["name"], name) for name in used if name in above}
        above.add(entry["name"])
    return found


def _by_key(left: list[str], right: list[str], ordered: bool) -> Matching:
    in_left, in_right = ({key: index for index, key in enumerate(keys)} for keys in (left, right))
    pairs = [Pair(in_left.get(key), in_right.get(key), key) for key in dict.fromkeys([*left, *right])]
    moved = [key for key in left if key in in_right] != [key for key in right if key in in_left]
    return Matching(pairs, ordered and moved)


def _as_sets(left: Sequence[Any], right: Sequence[Any]) -> list[Pair]:
    old, new = ([_fingerprint(item, unordered=True) for item in items] for items in (left, right))
    # Of an item that appears twice, the one that was edited is the one that is no longer in its place.
    in_place = {index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one == other}
    waiting: dict[str, list[int]] = {}
    for index, fingerprint in enumerate(new):
        if index not in in_place:
            waiting.setdefault(fingerprint, []).append(index)
    pairs, lefts = [], []
    for index, fingerprint in enumerate(old):
        if index in in_place:
            pairs.append(Pair(index, index))
        elif twins := waiting.get(fingerprint):
            pairs.append(Pair(index, twins.pop(0)))
        else:
            lefts.append(index)
    rights = sorted(index for indexes in waiting.values() for index in indexes)
    return pairs + _most_alike(left, right, lefts, rights, keep_order=False)


def _in_order(left: Sequence[Any], right: Sequence[Any]) -> list[Pair]:
    matcher = Alignment([*map(_fingerprint, left)], [*map(_fingerprint, right)])
    pairs: list[Pair] = []
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        if tag == "equal":
            pairs += map(Pair, range(i, i_end), range(j, j_end))
        else:
            pairs += _most_alike(left, right, [*range(i, i_end)], [*range(j, j_end)], keep_order=True)
    return pairs


def _most_alike(
    left: Sequence[Any], right: Sequence[Any], lefts: list[int], rights: list[int], *, keep_order: bool
) -> list[Pair]:
    """Pair up items that differ, so that an edited item does not read as one removed and one added."""
    chosen: dict[int, int] = {}
    taken: set[int] = set()
    in_order: list[tuple[int, int]] = []
    for i, j in _alike({i: _traits(left[i]) for i in lefts}, {j: _traits(right[j]) for j in rights}):
        if i in chosen or j in taken:
            continue
        at = bisect.bisect(in_order, (i, j))
        crosses = (at > 0 and in_order[at - 1][1] > j) or (at < len(in_order) and in_order[at][1] < j)
        if not (keep_order and crosses):
            chosen[i] = j
            taken.add(j)
            in_order.insert(at, (i, j))
    lefts, rights = [i for i in lefts if i not in chosen], [j for j in rights if j not in taken]
    if len(lefts) == len(rights):
        rest = dict(zip(lefts, rights, strict=True))
        together = [j for _, j in sorted((chosen | rest).items())]
        if not keep_order or together == sorted(together):
            chosen, lefts, rights = chosen | rest, [], []
    pairs = [Pair(i, j) for i, j in sorted(chosen.items())]
    return [*pairs, *(Pair(i, None) for i in lefts), *(Pair(None, j) for j in rights)]


def _alike(lefts: dict[int, set[Any]], rights: dict[int, set[Any]]) -> list[tuple[int, int]]:
    """The pairs that share a trait, those that share the most first.

    In long lists, a trait that many items have only pairs them in order: it cannot tell them apart.
    """
    holders: dict[Any, tuple[list[int], list[int]]] = {}
    for side, items in enumerate((lefts, rights)):
        for index, traits in items.items():
            for trait in traits:
                holders.setdefault(trait, ([], []))[side].append(index)
    is_short = len(lefts) * len(rights) <= _MOST_WEIGHED
    pairs: set[tuple[int, int]] = set()
    for old, new in holders.values():
        is_rare = is_short or len(old) * len(new) <= _MOST_WEIGHED_PER_TRAIT
        pairs.update(itertools.product(old, new) if is_rare else zip(old, new, strict=False))
    return sorted(pairs, key=lambda pair: (-len(lefts[pair[0]] & rights[pair[1]]), pair))


def _traits(item: Any) -> set[Any]:
    if isinstance(item, str):
        return {flag[1]} if (flag := _FLAG.match(item)) else set()
    found = leaves(item) if isinstance(item, dict) else ()
    return {(tuple(step for step in path if isinstance(step, str)), repr(value)) for path, value in found}


def _fingerprint(item: Any, *, unordered: bool = False) -> str:
    if unordered and isinstance(item, dict):
        item = {
            k: sorted(map(_fingerprint, v)) if k in _SETS and isinstance(v, list) else v
            for k, v in item.items()
        }
    return json.dumps(item, sort_keys=True)
