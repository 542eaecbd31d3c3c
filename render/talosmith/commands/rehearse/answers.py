"""An API server's answer to one write, with any Secret data removed."""

import base64
import binascii
import re
from dataclasses import dataclass
from typing import Any, Literal

from talosmith.model.objects import Body, KubeObject
from talosmith.model.paths import FieldPath, lookup
from talosmith.programs.kubernetes import Response

Verb = Literal["create", "replace", "apply", "merge"]

NOT_SERVED = 0
"""In place of a status: the server does not know the kind."""
NOT_SENT = 1
"""In place of a status: a Kubernetes client would refuse to send the object."""

_UNKNOWN_FIELD = re.compile(r'unknown field "(.*)"')
_UNDECLARED_FIELD = re.compile(r"(?:^|\s)\.(\S.*?): field not declared in schema", re.MULTILINE)
# The server quotes a whole struct before it says what is wrong with it; after a patch, the whole object.
_STRUCT = re.compile(r'^Invalid value: ("object"|null|[\w.*&\[\]]*[{\[].*[}\]]): ', re.DOTALL)
_QUOTED = re.compile(r'^Invalid value: "([^"\\]|\\.)*": ')
_ABOUT_A_SECRET = ("apiVersion", "kind", "metadata", "type", "immutable")


@dataclass(frozen=True)
class Reason:
    field: str
    """As the server spells it, such as `spec.ports[0].name`; "" if it names none."""
    text: str


@dataclass(frozen=True)
class Answer:
    object: KubeObject
    verb: Verb
    status: int
    reasons: tuple[Reason, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def dropped_fields(self) -> list[str]:
        """Those that the server did not know, and left out of an object that it took."""
        return [match[1] for each in self.warnings if (match := _UNKNOWN_FIELD.fullmatch(each))]


def reasons_of(response: Response) -> tuple[Reason, ...]:
    if response.ok:
        return ()
    if undeclared := _UNDECLARED_FIELD.findall(response.message):
        return tuple(Reason(field, "unknown field") for field in undeclared)
    reasons = []
    for each in lookup(response.body, "details", "causes", default=[]):
        field, text = str(each.get("field") or "").replace("<nil>", ""), str(each.get("message"))
        if "some validation rules were not checked" not in text:
            reasons.append(
                Reason("", _QUOTED.sub("", text))
                if field == "patch"
                else Reason(field, _STRUCT.sub("", text))
            )
    return tuple(dict.fromkeys(reasons)) or (Reason("", response.message),)


def path_of(field: str, body: Any) -> FieldPath:
    """As much of a cause's field as `body` has. Keys may hold dots, so the body guides the reading."""
    rest = field.removeprefix(".")
    if isinstance(body, list) and (match := re.match(r"\[(\d+)\]", rest)) and int(match[1]) < len(body):
        return (int(match[1]), *path_of(rest[match.end() :], body[int(match[1])]))
    if isinstance(body, list) and (match := re.match(r'\[name="([^"]*)"\]', rest)):
        for index, item in enumerate(body):
            if lookup(item, "name") == match[1]:
                return (index, *path_of(rest[match.end() :], item))
    for key in sorted(body, key=len, reverse=True) if isinstance(body, dict) else ():
        if match := re.match(rf"({re.escape(key)}|\[{re.escape(key)}\])(?=$|[.\[])", rest):
            return (key, *path_of(rest[match.end() :], body[key]))
    return ()


def blanked(body: Body) -> Body | None:
    """A Secret, SopsSecret or the like with harmless data of the same shape; None for other kinds."""
    if not body["kind"].endswith("Secret"):
        return None
    twin: Body = _blank_data(body)
    if body["kind"] == "Secret":
        twin = {key: value if key in _ABOUT_A_SECRET else _blank(value, key) for key, value in body.items()}
    if annotations := lookup(body, "metadata", "annotations"):  # the last-applied one repeats the data
        twin["metadata"] = body["metadata"] | {"annotations": _blank(annotations, "")}
    return twin


def _blank_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _blank(item, key) if key in ("data", "stringData") else _blank_data(item)
            for key, item in value.items()
        }
    return [_blank_data(item) for item in value] if isinstance(value, list) else value


def _blank(value: Any, field: str) -> Any:
    if isinstance(value, dict):
        return {key: _blank(item, field) for key, item in value.items()}
    if isinstance(value, list):
        return [_blank(item, field) for item in value]
    if not isinstance(value, str):
        return None if value is None else type(value)()
    try:
        base64.b64decode(re.sub(r"[\r\n]", "", value), validate=True)
    except (binascii.Error, ValueError):
        return value and "{}"
    return value and ("e30=" if field == "data" else "{}")  # JSON, which some types of Secret must hold
