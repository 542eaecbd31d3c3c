"""A fast path that accepts a valid cluster.yaml.

Importing jsonschema takes a tenth of a whole render, before any program can start. It is needed only
to say what is wrong, so it is asked whenever this says no, and has the last word.
"""

import re
from collections.abc import Callable
from typing import Any

_TYPES = {"object": dict, "array": list, "string": str, "boolean": bool, "null": type(None)}
_PASSIVE = {"$defs", "$schema", "description", "else", "then", "title"}


def surely_valid(value: Any, schema: Any, root: Any) -> bool:
    """A keyword that is not known here is a no."""
    if isinstance(schema, bool):
        return schema

    def fits(inner: Any, item: Any = value) -> bool:
        return surely_valid(item, inner, root)

    fields = value if isinstance(value, dict) else {}
    checks: dict[str, Callable[[Any], bool]] = {
        "$ref": lambda name: fits(root["$defs"][name.rpartition("/")[2]]),
        "additionalProperties": lambda inner: all(
            fits(inner, item) for key, item in fields.items() if key not in schema.get("properties", ())
        ),
        "anyOf": lambda options: any(map(fits, options)),
        "dependentRequired": lambda needs: all(
            set(needs[key]) <= set(fields) for key in needs.keys() & fields
        ),
        "enum": lambda options: isinstance(value, str) and value in options,
        "if": lambda test: test == {"type": "object"} and fits(schema["then" if fits(test) else "else"]),
        "items": lambda inner: not isinstance(value, list) or all(fits(inner, item) for item in value),
        "pattern": lambda pattern: not isinstance(value, str) or bool(re.search(pattern, value)),
        "properties": lambda inner: all(fits(inner[key], fields[key]) for key in inner.keys() & fields),
        "propertyNames": lambda inner: all(fits(inner, key) for key in fields),
        "required": lambda keys: not isinstance(value, dict) or set(keys) <= set(value),
        "type": lambda names: any(
            type(value) is _TYPES.get(name) for name in ([names] if isinstance(names, str) else names)
        ),
    }
    return all(key in _PASSIVE or (key in checks and checks[key](rule)) for key, rule in schema.items())
