"""The only way in which a compared value becomes text."""

import json
import re
from collections.abc import Callable
from typing import Any

from talosmith.compare.fields import Change
from talosmith.compare.marks import Fields, Marks, Probed
from talosmith.compare.normalise import normalise
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import FieldPath, leaves, lookup

MASK = "(masked)"

_MOST_SHOWN = 160
_DATA = ("data", "stringData", "encryptedData")
_HARMLESS = re.compile(r"true|false|[0-9]{1,3}|[0-9.]{1,6}(m|s|h|[KMGT]i)|", re.IGNORECASE)
_IMAGE = re.compile(r"[a-z0-9.-]+(:\d+)?(/[a-z0-9._-]+)*(:[\w.-]+)?(@sha256:[0-9a-f]{64})?")


class Masker:
    """Which fields of each object are unstable or come from a secret. What was not probed is hidden."""

    def __init__(self, probe: Callable[[ObjectId], Probed] = lambda id: Probed()) -> None:
        """`probe` is asked only when needed, since it renders a chart again."""
        self._probe = probe

    def marks(self, id: ObjectId) -> Marks:
        return self._probe(id).marks.get(id, Marks())

    def hidden(self, each: KubeObject) -> Fields:
        """The fields that are never shown. Unstable ones are mostly generated keys."""
        marks = self.marks(each.id)
        data = normalise(each.body).get("data") if each.id.is_secret else None
        keys = frozenset(("data", key) for key in data) if isinstance(data, dict) else frozenset()
        return marks.secret | marks.unstable | Fields(keys)

    def is_unknown(self, id: ObjectId) -> bool:
        """Whether its name is random or a secret decides on it, or it may be an earlier one of such."""
        probed = self._probe(id)
        alike = (other for other in probed.unknown if other._replace(name=id.name) == id)
        return id in probed.unknown or (id not in probed.marks and any(alike))

    def shown(self, id: ObjectId) -> ObjectId:
        """With `*` for a name that may come from a secret."""
        return id._replace(name="*") if self.is_unknown(id) else id

    def is_generated_secret(self, id: ObjectId) -> bool:
        """Whether it is a Secret that its chart generates again on each render."""
        return id.is_secret and any(path[:1] == ("data",) for path in self.marks(id).unstable.paths)


def secret_data(body: Any) -> Fields:
    """Of a SopsSecret, a SealedSecret and the like, and of a Secret inside an Application's values."""
    found = set()
    for path, _ in leaves(body):
        if len(path) > 1 and path[-2] in _DATA:
            kinds = (lookup(body, *path[:length], "kind") for length in range(len(path) - 1))
            if any(str(kind).endswith("Secret") for kind in kinds):
                found.add(path)
    return Fields(frozenset(found))


def masked(value: Any, path: FieldPath, hidden: Fields) -> Any:
    """`value`, which is at `path`, with MASK for each hidden part."""
    if hidden.covers(path):
        return MASK
    if hidden and isinstance(value, dict):
        return {key: masked(item, (*path, key), hidden) for key, item in value.items()}
    if hidden and isinstance(value, list):
        return [masked(item, (*path, index), hidden) for index, item in enumerate(value)]
    return value


def masked_unless_harmless(value: Any, path: FieldPath) -> Any:
    """For a value from a node or a cluster: it may be a secret that has since been removed from git.

    Only booleans, small numbers, quantities, images and the names of list items stay.
    """
    if isinstance(value, dict):
        return {key: masked_unless_harmless(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_unless_harmless(item, (*path, index)) for index, item in enumerate(value)]
    is_item_name = path[-1:] == ("name",) and len(path) > 1 and isinstance(path[-2], int)
    is_image = path[-1:] == ("image",) and _IMAGE.fullmatch(str(value))
    return value if value is None or is_item_name or is_image or _HARMLESS.fullmatch(str(value)) else MASK


def label(change: Change, left: Fields, right: Fields | None = None) -> str:
    """A change's label, cut short where the very keys are hidden."""
    marks = (left.covering(change.left), right.covering(change.right) if right else None)
    length = min((len(mark) for mark in marks if mark is not None), default=len(change.steps))
    return "".join(change.steps[:length]).removeprefix(".")


def spell(value: Any, most: int | None = _MOST_SHOWN) -> str:
    """An already masked value, on one line."""
    text = json.dumps(value, ensure_ascii=False).replace(f'"{MASK}"', MASK)
    return text if most is None or len(text) <= most else f"{text[: most - 3]}..."
