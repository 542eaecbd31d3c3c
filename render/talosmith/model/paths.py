"""Paths into parsed YAML, and their JSON Pointer spelling."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

FieldPath = tuple[str | int, ...]


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Final = _Absent()
"""No such field, as opposed to a field that is null."""


def parse_pointer(pointer: str) -> FieldPath:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def to_pointer(path: Sequence[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def to_dotted(path: Sequence[str | int]) -> str:
    """The spelling of `helm --set`: `a.b[0].c`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def last_key(path: Sequence[str | int]) -> str:
    """The name of a field, or of the list that holds it."""
    return next(step for step in reversed(path) if isinstance(step, str))


def lookup(value: Any, *path: str | int, default: Any = None) -> Any:
    """The value at a path, or `default` where it is null or the way there has another shape."""
    found = find(value, path)
    return default if found is ABSENT or found is None else found


def items_at(value: Any, *path: str | int) -> list[Any]:
    """The list at a path, or an empty one where anything else is there."""
    found = find(value, path)
    return found if isinstance(found, list) else []


def find(value: Any, path: Sequence[str | int]) -> Any:
    """The value at a path, or ABSENT. A step into a list may be spelled in digits."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and str(step).isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def without(value: Any, path: Sequence[str | int]) -> Any:
    """A copy that lacks the field at `path`, which must exist. Untouched branches are shared."""
    step = int(path[0]) if isinstance(value, list) else path[0]
    copy = value.copy()
    if len(path) == 1:
        del copy[step]
    else:
        copy[step] = without(value[step], path[1:])
    return copy


def with_value(value: Any, path: Sequence[str | int], new: Any) -> Any:
    """A copy with `new` at `path`, making mappings on the way. Untouched branches are shared."""
    if not path:
        return new
    if isinstance(value, list):
        index = int(path[0])
        return [*value[:index], with_value(value[index], path[1:], new), *value[index + 1 :]]
    mapping = value if isinstance(value, dict) else {}
    return {**mapping, path[0]: with_value(mapping.get(path[0]), path[1:], new)}


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every scalar and every empty collection, with its path."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


def same(left: Any, right: Any) -> bool:
    """Equality as JSON sees it. Python's own takes `true` for 1."""
    if left != right:
        return False
    if isinstance(left, dict):
        return all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def merged(base: Any, over: Any) -> Any:
    """As helm merges values files: mappings key by key, and anything else whole."""
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    return {**base, **{key: merged(base.get(key), item) for key, item in over.items()}}
