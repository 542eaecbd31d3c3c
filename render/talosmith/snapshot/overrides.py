"""Which values remain after later files override earlier ones. It runs no program."""

from collections.abc import Sequence
from typing import Any

from talosmith.model.objects import IDENTITY
from talosmith.model.paths import ABSENT, FieldPath, lookup, merged

_NAMING = ((), ("apiVersion",), ("kind",), ("name",), ("version",))
"""The paths in a patch that say which document it is for."""


def laid_over(files: Sequence[list[Any]]) -> list[Any]:
    """A release's values as one, so that a base's value does not count where the cluster replaces it."""
    values: Any = {}
    further: dict[str, Any] = {}
    for documents in files:
        for index, document in enumerate(documents):
            identity = [lookup(document, *path) for path in sorted(IDENTITY)]
            if index or (lookup(document, "kind") and lookup(document, "metadata", "name")):
                further[repr(identity if identity[2] else document)] = document
            else:
                values = merged(values, document)
    return [*filter(None, [values]), *further.values()]


def without_overridden(patches: Sequence[Any]) -> list[Any]:
    """A scalar outside any list does not count where a later patch sets it. Talos may ignore an empty one."""
    later: set[tuple[str, FieldPath]] = set()

    def kept(value: Any, holder: str, path: FieldPath) -> Any:
        if isinstance(value, dict) and value:
            fields = {key: kept(item, holder, (*path, key)) for key, item in value.items()}
            return {key: item for key, item in fields.items() if item is not ABSENT} or ABSENT
        is_setting = not isinstance(value, dict | list) and path not in _NAMING and "$patch" not in path
        if is_setting and (holder, path) in later:
            return ABSENT
        if is_setting and value:
            later.add((holder, path))
        return value

    rest = [
        kept(patch, repr([lookup(patch, "kind"), lookup(patch, "name")]), ()) for patch in reversed(patches)
    ]
    return [patch for patch in reversed(rest) if patch is not ABSENT]
