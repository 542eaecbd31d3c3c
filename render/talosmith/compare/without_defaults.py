"""A built-in object without its defaults, so that git's and the server's spelling of it are equal.

Both sides go through this. Only keys are removed, never list items, so paths stay what they were.
"""

from typing import Any

from talosmith.compare import defaults
from talosmith.model.objects import Body
from talosmith.model.paths import ABSENT, FieldPath, find, last_key, lookup, same, with_value, without
from talosmith.model.quantities import thousandths

_SCHEMA_VALUES = frozenset({"default", "enum", "example"})
_SCHEMA_MAPS = frozenset({"definitions", "patternProperties", "properties"})
_SCHEMA_CHILDREN = frozenset(
    {"additionalItems", "additionalProperties", "allOf", "anyOf", "items", "not", "oneOf"}
)
_SCHEMA_NUMBERS = frozenset(
    "maxItems maxLength maxProperties maximum minItems minLength minProperties minimum multipleOf".split()
)
_SCHEMA_OTHERS = frozenset(
    """
    description exclusiveMaximum exclusiveMinimum externalDocs format nullable pattern required title type
    uniqueItems x-kubernetes-embedded-resource x-kubernetes-int-or-string x-kubernetes-list-map-keys
    x-kubernetes-list-type x-kubernetes-map-type x-kubernetes-preserve-unknown-fields x-kubernetes-validations
    """.split()
)


def without_defaults(body: Body) -> Body:
    """`body` is normalised."""
    if body["kind"] == "ClusterRole" and "aggregationRule" in body and "rules" in body:
        body = without(body, ("rules",))  # a controller writes them
    if body["kind"] == "LimitRange":
        body = with_value(
            body, ("spec", "limits"), [*map(_limits, lookup(body, "spec", "limits", default=[]))]
        )
    result: Body = _mapping(body, "", body["kind"])
    return result


def set_or_implied(body: Body, path: FieldPath) -> Any:
    """A field's value; or else the default that follows from the fields beside it; or else ABSENT."""
    value, mapping = find(body, path), find(body, path[:-1])
    if value is not ABSENT or not isinstance(mapping, dict):
        return value
    default = _defaults_in(last_key(("", *path[:-1])), body["kind"]).get(str(path[-1]))
    return default(mapping) if callable(default) else ABSENT


def _defaults_in(holder: str, kind: str) -> defaults.Defaults:
    return {**defaults.IN_EVERY_KIND.get(holder, {}), **defaults.BY_KIND.get(kind, {}).get(holder, {})}


def _mapping(mapping: dict[str, Any], holder: str, kind: str) -> dict[str, Any]:
    known = _defaults_in(holder, kind)
    if holder == "spec" and mapping.get("serviceAccount") and not mapping.get("serviceAccountName"):
        mapping = mapping | {"serviceAccountName": mapping["serviceAccount"]}  # its older name
    result = {}
    for key, written in mapping.items():
        value = _value(written, holder, key, kind)
        default = known.get(key, ABSENT)
        if not same(value, default(mapping) if callable(default) else default) and _says_something(
            value, holder, key, kind
        ):
            result[key] = value
    return result


def _value(value: Any, holder: str, key: str, kind: str) -> Any:
    if key == "openAPIV3Schema":
        return _schema(value)
    if holder == "opaque":  # a driver's own settings, which the server keeps as they are
        return value
    if isinstance(value, dict):
        return _mapping(value, key, kind)
    if isinstance(value, list):
        return [_mapping(item, key, kind) if isinstance(item, dict) else item for item in value]
    is_quantity = (
        (holder in defaults.QUANTITY_HOLDERS and key != "count")  # a claim's requests count devices
        or (holder, key) in defaults.QUANTITY_FIELDS
        or (kind == "ResourceSlice" and key in defaults.DEVICE_QUANTITIES)
    )
    amount = thousandths(value) if is_quantity else None
    return value if amount is None else f"{amount}m"


def _says_something(value: Any, holder: str, key: str, kind: str) -> bool:
    if value or key in defaults.ZERO_COUNTS or (kind, key) in defaults.ZERO_COUNTS_BY_KIND:
        return True
    if key == "selector" and value == {}:  # it selects everything, unless it is a plain mapping of labels
        return kind not in ("ReplicationController", "Service")
    return value == "" and holder in defaults.FREE_FORM


def _limits(item: Any) -> Any:
    """A LimitRange's defaults follow from its bounds."""
    if lookup(item, "type") != "Container":
        return item
    default = lookup(item, "max", default={}) | lookup(item, "default", default={})
    request = lookup(item, "min", default={}) | default | lookup(item, "defaultRequest", default={})
    return item | {"default": default, "defaultRequest": request}


def _schema(schema: Any) -> Any:
    """A CRD's schema. The server drops keywords that it does not know, and keeps bounds as floats."""
    if not isinstance(schema, dict):
        return [*map(_schema, schema)] if isinstance(schema, list) else schema
    result = {}
    for key, value in schema.items():
        if key in _SCHEMA_OTHERS and value:
            result[key] = _value(value, "", key, "") if key == "x-kubernetes-validations" else value
        elif key in _SCHEMA_MAPS and isinstance(value, dict) and value:
            result[key] = {name: _schema(each) for name, each in value.items()}
        elif key in _SCHEMA_CHILDREN and value != []:
            result[key] = _schema(value)
        elif key in _SCHEMA_NUMBERS and isinstance(value, int | float):
            result[key] = float(value)
        elif key in _SCHEMA_VALUES and (key, value) != ("enum", []):
            result[key] = value
    return result
