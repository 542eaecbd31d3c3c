"""Two sets of Kubernetes objects, side by side."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from talosmith.compare.describe import Words, describe
from talosmith.compare.fields import Change, changes
from talosmith.compare.marks import EVERYTHING, Fields
from talosmith.compare.mask import Masker, masked_unless_harmless
from talosmith.compare.normalise import normalise
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import ABSENT, same


@dataclass(frozen=True)
class ObjectChange:
    id: ObjectId
    before: KubeObject | None
    after: KubeObject | None
    changes: list[Change]
    """Between the normalised forms. Empty for an object that is added or removed."""


def object_changes(before: Iterable[KubeObject], after: Iterable[KubeObject]) -> list[ObjectChange]:
    old, new = ({each.id: each for each in objects} for objects in (before, after))
    found = []
    for id in new | old:
        if id not in old or id not in new:
            found.append(ObjectChange(id, old.get(id), new.get(id), []))
        elif not same(old[id].body, new[id].body) and (
            fields := changes(normalise(old[id].body), normalise(new[id].body))
        ):
            found.append(ObjectChange(id, old[id], new[id], fields))
    return found


@dataclass(frozen=True)
class MaskedChange:
    """A changed object, and what may be said of it."""

    change: ObjectChange
    before: Masker = field(default_factory=Masker)
    after: Masker = field(default_factory=Masker)
    from_git: bool = False
    """Whether both sides are keyless renders. A node's side may hold a secret that was removed from git."""
    verb: str = "changed"
    """All that is said of a hidden value."""

    @property
    def id(self) -> ObjectId:
        return self.change.id

    @property
    def object(self) -> KubeObject:
        present = self.change.after or self.change.before
        assert present
        return present

    @property
    def is_unknown(self) -> bool:
        return (self.after if self.change.after else self.before).is_unknown(self.id)

    @cached_property
    def fields(self) -> list[Change]:
        """Without those that differ on every render."""
        return [change for change in self.change.changes if not self._is_unstable(change)]

    @property
    def is_real(self) -> bool:
        return bool(self.fields or not self.change.changes)

    def words(self, change: Change, *, full: bool = False) -> Words:
        return describe(change, *self._hidden, full=full, from_git=self.from_git, changed=self.verb)

    def hides(self, change: Change) -> bool:
        """Whether either value may not be shown as it is."""
        if self._hidden[0].covers(change.left) or self._hidden[1].covers(change.right):
            return True
        old = change.before
        return not self.from_git and old is not ABSENT and masked_unless_harmless(old, change.left) != old

    def finding(self, rule: str, message: str, severity: Severity = "note", **more: Any) -> Finding:
        id = self.id if self.from_git else self.after.shown(self.id)
        place: dict[str, Any] = {"file": self.object.file, "line": self.object.line} if self.from_git else {}
        return Finding(rule=rule, severity=severity, message=message, object=id, **place, **more)

    @cached_property
    def _hidden(self) -> tuple[Fields, Fields]:
        if not (self.change.before and self.change.after) or (self.is_unknown and not self.from_git):
            return EVERYTHING, EVERYTHING
        return self.before.hidden(self.change.before), self.after.hidden(self.change.after)

    def _is_unstable(self, change: Change) -> bool:
        """A field that only now is random, or no longer is, has changed."""
        old, new = self.before.marks(self.id).unstable, self.after.marks(self.id).unstable
        if change.before is ABSENT or change.after is ABSENT:
            return old.explains(change.left, missing=True) or new.explains(change.right, missing=True)
        return old.covers(change.left) and new.covers(change.right)
