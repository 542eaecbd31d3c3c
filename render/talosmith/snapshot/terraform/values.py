"""Values of which a part is unknown, and Terraform's functions over them."""

import functools
import json
import operator
import re
from typing import Any

from talosmith.model import yaml
from talosmith.model.objects import wildcard

UNKNOWN = "\ue000"
"""Stands for a whole value, or for a part of a text or a key. It passes through YAML and JSON as it is."""


def is_known(*texts: object) -> bool:
    return not any(UNKNOWN in str(text) for text in texts)


def may_be(partly_known: str, text: str) -> bool:
    return wildcard(partly_known.replace(UNKNOWN, "*"), text)


def to_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value) if isinstance(value, int) else UNKNOWN


def _merge(*maps: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for later in filter(None, maps):
        entries = later if isinstance(later, dict) else {UNKNOWN: UNKNOWN}
        if not is_known(*entries):  # it may replace any value
            merged = dict.fromkeys(merged, UNKNOWN)
        merged |= entries
    return merged


def _format(pattern: str, *arguments: Any) -> str:
    first, *rest = re.split("%[sdv]", pattern)
    if "%" in first + "".join(rest):
        return UNKNOWN
    return first + "".join(to_text(value) + text for value, text in zip(arguments, rest, strict=True))


def _to_set(items: Any) -> Any:
    """A set is a map from each item to itself, as `for` and `for_each` see it."""
    return {to_text(item): item for item in items} if isinstance(items, list) else items


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


FUNCTIONS: dict[str, Any] = {
    "chomp": lambda text: text.rstrip("\n"),
    "concat": lambda *lists: functools.reduce(operator.add, lists, []),
    "format": _format,
    "indent": lambda width, text: text.replace("\n", "\n" + " " * width),
    "jsondecode": lambda text: yaml.load(text, ""),
    "jsonencode": _to_json,
    "keys": lambda entries: sorted(entries.keys()) if is_known(*entries) else UNKNOWN,
    "lookup": lambda entries, key, default: entries.get(key, default if is_known(key, *entries) else UNKNOWN),
    "lower": str.lower,
    "merge": _merge,
    "nonsensitive": lambda value: value,
    "provider::kubernetes::manifest_decode": lambda text: yaml.load(text, ""),
    "provider::kubernetes::manifest_decode_multi": lambda text: yaml.load_all(text, ""),
    "sensitive": lambda value: value,
    "split": lambda separator, text: text.split(separator) if is_known(separator, text) else UNKNOWN,
    "tomap": lambda value: value,
    "toset": _to_set,
    "trimspace": str.strip,
    "try": lambda first, *_: first,  # what would fail is unknown
    "yamldecode": lambda text: yaml.load(text, ""),
    "yamlencode": yaml.dump,
}
"""The result of any other function is unknown."""
