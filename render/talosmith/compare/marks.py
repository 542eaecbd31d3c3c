"""What probing found out about the fields of an object or a config."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from talosmith.compare.fields import changes
from talosmith.model.objects import ObjectId
from talosmith.model.paths import ABSENT, FieldPath


@dataclass(frozen=True)
class Fields:
    """Some paths, each standing for all that lies below it too."""

    values: frozenset[FieldPath] = frozenset()
    """Fields whose value varies."""
    presence: frozenset[FieldPath] = frozenset()
    """Fields that may or may not be there."""

    def __or__(self, other: "Fields") -> "Fields":
        return Fields(self.values | other.values, self.presence | other.presence)

    def __sub__(self, other: "Fields") -> "Fields":
        return Fields(self.values - other.values, self.presence - other.presence)

    def __bool__(self) -> bool:
        return bool(self.values or self.presence)

    @property
    def paths(self) -> list[FieldPath]:
        return sorted(self.values | self.presence, key=str)

    def covering(self, path: FieldPath) -> FieldPath | None:
        """The marked path at or above `path`."""
        above = (path[:length] for length in range(len(path) + 1))
        return next((each for each in above if each in self.values or each in self.presence), None)

    def covers(self, path: FieldPath) -> bool:
        return self.covering(path) is not None

    def explains(self, path: FieldPath, *, missing: bool) -> bool:
        """Whether a difference at `path` is expected. A field whose value varies may not go `missing`."""
        mark = self.covering(path)
        return mark is not None and (not missing or mark != path or mark in self.presence)

    @classmethod
    def between(cls, first: Any, other: Any) -> "Fields":
        """The fields of `first` that differ in `other`."""
        found = changes(first, other)
        values = {each.left for each in found if each.before is not ABSENT and each.after is not ABSENT}
        gone = {each.left for each in found if each.after is ABSENT}
        new = {each.left for each in found if each.before is ABSENT}
        # One entry gone and another come: the key itself varies, so their holder is marked.
        holders = {path[:-1] for path in gone} & {path[:-1] for path in new}
        return cls(frozenset(values | holders), frozenset(gone | new))


NOTHING = Fields()
EVERYTHING = Fields(frozenset({()}))


@dataclass(frozen=True)
class Marks:
    """For one object, with paths into its normalised form."""

    unstable: Fields = NOTHING
    """They differ on every render."""
    secret: Fields = EVERYTHING
    """A secret flows into them. Until probing says otherwise, that is all of them."""


@dataclass(frozen=True)
class Probed:
    """For one component."""

    marks: Mapping[ObjectId, Marks] = field(default_factory=dict)
    """Of each of its objects."""
    unknown: frozenset[ObjectId] = frozenset()
    """Objects that only some renders give: their name is random, or a secret decides on them."""
