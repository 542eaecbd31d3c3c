"""One cluster.yaml, a cluster's own or a base's, read against the JSON Schema."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from talosmith.model import yaml
from talosmith.model.errors import InputError, did_you_mean
from talosmith.model.paths import FieldPath, to_dotted
from talosmith.repo.files import SourceFile
from talosmith.repo.quick_schema import surely_valid

if TYPE_CHECKING:
    from jsonschema import ValidationError

SCHEMA = Path(__file__).with_name("cluster.schema.json")

_TYPE_NAMES = {"object": "a mapping", "array": "a list", "string": "text", "boolean": "true or false"}


class ClusterPart:
    def __init__(self, source: SourceFile) -> None:
        self.path, self.folder = source.path, source.folder
        self.value = yaml.load(source.text, source.path, yaml.Reader.STRICT) or {}
        documents = yaml.load_documents(source.text, source.path, yaml.Reader.STRICT)
        self._document = next((each for each in documents if each.value is not None), documents[0])
        self._validate()

    def texts(self, key: str) -> tuple[str, ...]:
        return one_or_many(self.value.get(key))

    def line_of(self, path: FieldPath) -> int:
        return self._document.line_of(path)

    def error(self, path: FieldPath, message: str, fix: str | None) -> InputError:
        """An error about the entry at `path`."""
        return InputError(message, file=self.path, line=self.line_of(path), fix=fix)

    def _validate(self) -> None:
        schema = json.loads(SCHEMA.read_bytes())
        if surely_valid(self.value, schema, schema):
            return

        from jsonschema import Draft202012Validator

        errors = Draft202012Validator(schema).iter_errors(self.value)
        # A misspelt key also makes a required one go missing; the misspelling is the news.
        for error in sorted(errors, key=lambda each: each.validator != "additionalProperties"):
            raise self._explain(error)

    def _explain(self, error: "ValidationError") -> InputError:
        path: FieldPath = tuple(error.absolute_path)
        where = to_dotted(path) or "the file"
        schema: Any = error.schema
        value: Any = error.instance
        if error.validator == "additionalProperties":
            key = next(key for key in value if key not in schema["properties"])
            fix = (
                did_you_mean(key, schema["properties"])
                or f"the keys here are {', '.join(schema['properties'])}"
            )
            return self.error((*path, key), f"unknown key {to_dotted((*path, key))!r}", fix)
        if error.validator == "required":
            key = next(key for key in schema["required"] if key not in value)
            return self.error(path, f"{where} lacks the key {key!r}", f"add `{key}:`")
        if error.validator == "enum":
            message = f"{where} must be one of {', '.join(schema['enum'])}"
            return self.error(path, message, did_you_mean(str(value), schema["enum"]) or "choose one of them")
        if "propertyNames" in error.absolute_schema_path:
            return self.error((*path, value), f"{value!r} in {where} must be {schema['title']}", "rename it")
        types = schema.get("type", [])
        kind = types if isinstance(types, str) else next(iter(types), "")
        wanted = schema.get("title") or _TYPE_NAMES.get(kind)
        unquoted = kind == "string" and isinstance(value, bool | int | float)
        message = f"{where} must be {wanted}" if wanted else f"{where}: {error.message}"
        fix = "correct the value; docs/repository.md in talosmith's manual describes each key"
        return self.error(path, message, "put it in quotes" if unquoted else fix)


def one_or_many(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
