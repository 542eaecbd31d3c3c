"""Removing what a comparison ignores from an object: status, server-set metadata and nulls."""

from typing import Any

from talosmith.model.encoding import to_base64
from talosmith.model.objects import LAST_APPLIED, Body
from talosmith.model.scalars import as_key

_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")


def normalise(body: Body) -> Body:
    """List items keep their indexes, so a path into the result is also one into `body`."""
    result = {
        key: _without_nulls(value) for key, value in body.items() if key != "status" and value is not None
    }
    result["metadata"] = {key: value for key, value in result["metadata"].items() if key in _METADATA}
    for key in ("labels", "annotations"):
        entries = _texts(body["metadata"].get(key))
        entries.pop(LAST_APPLIED, None)
        _set(result["metadata"], key, entries)
    if body["apiVersion"] == "v1" and body["kind"] == "ConfigMap":
        _set(result, "data", _texts(body.get("data")))
    if body["apiVersion"] == "v1" and body["kind"] == "Secret":
        # The server reads base64 across line breaks, and stores stringData in data.
        data = {key: "".join(str(value).split()) for key, value in _texts(body.get("data")).items()}
        clear = _texts(body.get("stringData"))
        result.pop("stringData", None)
        _set(result, "data", data | {key: to_base64(as_key(value)) for key, value in clear.items()})
    return result


def _texts(mapping: Any) -> dict[str, Any]:
    """In a mapping of texts, the server stores a null as the empty text."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {key: "" if value is None else value for key, value in items}


def _set(mapping: dict[str, Any], key: str, value: dict[str, Any]) -> None:
    if value:
        mapping[key] = value
    elif not (isinstance(mapping.get(key), str) and mapping[key]):  # a stand-in for a block of entries stays
        mapping.pop(key, None)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value
