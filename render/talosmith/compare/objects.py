"""Two sets of Kubernetes objects, side by side."""

from collections.abc import Iterable
from dataclasses import dataclass

from talosmith.compare.fields import Change, changes
from talosmith.compare.normalise import normalise
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import same


@dataclass(frozen=True)
class ObjectChange:
    id: ObjectId
    before: KubeObject | None
    after: KubeObject | None
    changes: list[Change]
    """Between the `normalise` forms. Empty for an object that is added or removed."""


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
