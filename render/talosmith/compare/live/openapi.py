"""Using a server's OpenAPI document to predict which fields it drops and which defaults it adds."""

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
    stored: Body = walker.stored({key: value for key, value in body.items() if key != "status"}, schema, ())
    return {key: value for key, value in stored.items() if key != "status"}, walker.dropped


class _Walker:
    def __init__(self, schemas: dict[str, Any], with_defaults: bool) -> None:
        self._schemas = schemas
        self._with_defaults = with_defaults
        self.dropped: list[FieldPath] = []

    def stored(self, value: Any, schema: Any, path: FieldPath, keeps_unknown: bool = False) -> Any:
        """A list that keeps unknown fields passes that on to its items."""
        if reference := lookup(schema, "$ref") or lookup(schema, "allOf", 0, "$ref"):
            schema = self._schemas.get(reference.rpartition("/")[2])
        if not isinstance(schema, dict):
            return value
        keeps_unknown = keeps_unknown or bool(schema.get("x-kubernetes-preserve-unknown-fields"))
        if isinstance(value, list):
            items = schema.get("items")
            return [self.stored(item, items, (*path, i), keeps_unknown) for i, item in enumerate(value)]
        return self._mapping(value, schema, path, keeps_unknown) if isinstance(value, dict) else value

    def _mapping(self, mapping: Body, schema: Body, path: FieldPath, keeps_unknown: bool) -> Body:
        fields, others = schema.get("properties") or {}, schema.get("additionalProperties")
        if self._with_defaults:
            mapping = mapping | {
                key: field["default"]
                for key, field in fields.items()
                if "default" in field
                and mapping.get(key) is None
                and not (key in mapping and field.get("nullable"))
            }
        # To a built-in kind, an object with no properties is free-form; a CRD has to say so.
        closed = bool(fields) or (self._with_defaults and schema.get("type") == "object")
        closed = closed and not others and not keeps_unknown
        result = {}
        for key, item in mapping.items():
            if key in fields or not closed:
                result[key] = self.stored(item, fields.get(key, others), (*path, key))
            elif item is not None:
                self.dropped.append((*path, key))
        return result
