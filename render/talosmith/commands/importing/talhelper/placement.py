"""Which layer each patch goes to.

talhelper applies the top-level patches last, and talosmith its widest layer first. A patch goes to the layer
that fits its nodes, unless that would swap it with one that touches the same setting. Then it goes to a
group, since groups apply in the order in which a node lists them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from talosmith.commands.importing.talhelper.patch import Patch
from talosmith.commands.importing.talhelper.talconfig import Entry

_FEW_LINES = 10
"""So little of what keys give is easier to read in each node's file than in a group's."""


class _Level(IntEnum):
    ALL = 0
    ROLE = 1
    GROUP = 2
    NODE = 3


@dataclass(eq=False)
class _Use:
    """A patch and the nodes that get it."""

    patch: Patch
    entries: list[Entry]
    level: _Level = _Level.GROUP
    fits: _Level = _Level.GROUP

    def conflicts(self, other: "_Use") -> bool:
        return not set(self.entries).isdisjoint(other.entries) and self.patch.conflicts(other.patch)


@dataclass
class Placement:
    layers: dict[str, list[Patch]] = field(default_factory=dict)
    groups: dict[Entry, list[str]] = field(default_factory=dict)
    for_order: list[str] = field(default_factory=list)
    """The groups of all nodes, or of a role, which a new node has to join."""


def place(
    steps: Mapping[Entry, Sequence[Sequence[Patch]]], names: Mapping[Entry, Sequence[str]]
) -> Placement:
    """`steps` are each entry's patches in talhelper's order, batch by batch. `names` are its nodes'."""
    uses = _uses(steps)
    for use in uses:
        use.entries.sort(key=lambda entry: entry.index)
        use.level = use.fits = _fitting(use, list(steps), names)
    uses = _without_small_groups(uses, names)
    _keep_order(uses)
    placement = Placement(groups={entry: [] for entry in steps})
    for use in uses:
        first = use.entries[0]
        layer = {
            _Level.ALL: "talos",
            _Level.ROLE: f"talos-{first.role}",
            _Level.NODE: f"talos-node-{names[first][0]}",
        }.get(use.level)
        if layer:
            placement.layers.setdefault(layer, []).append(use.patch)
    for group in _groups([use for use in uses if use.level is _Level.GROUP]):
        name = _group_name(group, names, placement)
        placement.layers[f"talos-group-{name}"] = [use.patch for use in group]
        for entry in group[0].entries:
            placement.groups[entry].append(name)
        if group[0].fits < _Level.GROUP:
            placement.for_order.append(name)
    return placement


def _uses(steps: Mapping[Entry, Sequence[Sequence[Patch]]]) -> list[_Use]:
    """In an order that keeps, for each node, that of any two patches which conflict."""
    uses: list[_Use] = []
    for batches in zip(*steps.values(), strict=True):
        for entry, batch in zip(steps, batches, strict=True):
            for patch in batch:
                new = _Use(patch, [entry])
                if twin := _twin(new, uses):
                    twin.entries.append(entry)
                else:
                    uses.append(new)
    return uses


def _twin(new: _Use, uses: Sequence[_Use]) -> _Use | None:
    for use in reversed(uses):
        if use.patch == new.patch and new.entries[0] not in use.entries:
            return use
        if use.conflicts(new):
            break
    return None


def _fitting(use: _Use, entries: Sequence[Entry], names: Mapping[Entry, Sequence[str]]) -> _Level:
    """What a role's only node says of itself is not meant for the next one."""
    roles, is_one = {entry.role for entry in use.entries}, _is_one_node(use.entries, names)
    if use.entries == entries and (len(roles) > 1 or use.patch.scope == "cluster"):
        return _Level.ALL
    is_role = len(roles) == 1 and use.entries == [entry for entry in entries if entry.role in roles]
    if is_role and not (is_one and use.patch.scope == "node"):
        return _Level.ROLE
    return _Level.NODE if is_one else _Level.GROUP


def _is_one_node(entries: Sequence[Entry], names: Mapping[Entry, Sequence[str]]) -> bool:
    return sum(len(names[entry]) for entry in entries) == 1


def _without_small_groups(uses: Sequence[_Use], names: Mapping[Entry, Sequence[str]]) -> list[_Use]:
    result = []
    by_entries: dict[tuple[Entry, ...], list[Patch]] = {}
    for use in uses:
        by_entries.setdefault(tuple(use.entries), []).append(use.patch)
    for use in uses:
        peers = by_entries[tuple(use.entries)]
        is_small = all(p.is_key for p in peers) and sum(p.text.count("\n") for p in peers) <= _FEW_LINES
        if use.level is _Level.GROUP and is_small and all(_is_one_node([e], names) for e in use.entries):
            result += [_Use(use.patch, [entry], _Level.NODE, _Level.NODE) for entry in use.entries]
        else:
            result.append(use)
    return result


def _keep_order(uses: Sequence[_Use]) -> None:
    pairs = [
        (first, then)
        for index, first in enumerate(uses)
        for then in uses[index + 1 :]
        if first.conflicts(then)
    ]
    while swapped := [(first, then) for first, then in pairs if first.level > then.level]:
        for first, then in swapped:
            first.level, then.level = min(first.level, _Level.GROUP), max(then.level, _Level.GROUP)


def _groups(uses: Sequence[_Use]) -> list[list[_Use]]:
    groups: list[list[_Use]] = []
    for use in uses:
        home = None
        for group in reversed(groups):
            if group[0].entries == use.entries:
                home = group
            if home or any(map(use.conflicts, group)):
                break
        if home:
            home.append(use)
        else:
            groups.append([use])
    return groups


def _group_name(group: Sequence[_Use], names: Mapping[Entry, Sequence[str]], placement: Placement) -> str:
    first = next((use for use in group if not use.patch.is_key), group[0])
    name = {
        _Level.ALL: "last",
        _Level.ROLE: f"{first.entries[0].role}-last",
        _Level.GROUP: first.patch.name,
        _Level.NODE: names[first.entries[0]][0].replace(".", "-"),
    }[first.fits]
    # A file whose name ends in `-values` would be a chart's.
    name = name.removesuffix("-values") if name != "values" else "shared"
    candidates = (
        f"{name}-{number}" if number > 1 else name for number in range(1, len(placement.layers) + 2)
    )
    return next(name for name in candidates if f"talos-group-{name}" not in placement.layers)
