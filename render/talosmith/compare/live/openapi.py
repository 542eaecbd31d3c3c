"""What a server's OpenAPI document says will become of an object: unknown fields go, and defaults come."""

from typing import Any

from talosmith.model.objects import Body, identify
from talosmith.model.paths import FieldPath, lookup


def as_stored(body: Body, document: Any, *, with_defaults: bool) -> tuple[Body, list[FieldPath]]:
    """The object as the server keeps it, and the fields that it drops. `document` is its group's."""
    id = identify(body)
    wanted = {"group": id.group, "kind": id.kind, "version": body["apiVersion"].rpartition("/")[2]}
    schemas = lookup(document, "components", "schemas", default={})
    schema = next(
        (s for s in schemas.values() if wanted in s.get("x-kubernetes-group-version-kind", ())), None
    )
    walker = _Walker(schemas, with_defaults)
    stored: Body = walker.stored(body, schema, ())
    return {key: value for key, value in stored.items() if key != "status"}, walker.dropped


class _Walker:
    def __init__(self, schemas: dict[str, Any], with_defaults: bool) -> None:
        self._schemas = schemas
        self._with_defaults = with_defaults
        self.dropped: list[FieldPath] = []

    def stored(self, value: Any, schema: Any, path: FieldPath) -> Any:
        if reference := lookup(schema, "$ref") or lookup(schema, "allOf", 0, "$ref"):
            schema = self._schemas.get(reference.rpartition("/")[2])
        if not isinstance(schema, dict):
            return value
        if isinstance(value, list):
            return [
                self.stored(item, schema.get("items"), (*path, index)) for index, item in enumerate(value)
            ]
        return self._mapping(value, schema, path) if isinstance(value, dict) else value

    def _mapping(self, mapping: dict[str, Any], schema: dict[str, Any], path: FieldPath) -> dict[str, Any]:
        fields, others = schema.get("properties") or {}, schema.get("additionalProperties")
        if self._with_defaults:
            mapping = mapping | {
                k: f["default"] for k, f in fields.items() if "default" in f and k not in mapping
            }
        # To a built-in kind, an object with no properties is free-form; a CRD has to say so.
        closed = bool(fields) or (self._with_defaults and schema.get("type") == "object")
        closed = closed and not others and not schema.get("x-kubernetes-preserve-unknown-fields")
        result = {}
        for key, item in mapping.items():
            if key in fields or not closed:
                result[key] = self.stored(item, fields.get(key, others), (*path, key))
            else:
                self.dropped.append((*path, key))
        return result
