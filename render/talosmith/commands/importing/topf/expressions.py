"""Go's and Sprig's functions as Jinja expressions."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from talosmith.commands.importing.topf.config import ROLES


class UntranslatableError(Exception):
    """Its text names what has no counterpart in Jinja."""


class Binding(IntEnum):
    """How tightly an expression holds together, which decides on parentheses."""

    OPERATOR = 0
    FILTER = 1
    ATOM = 2


@dataclass(frozen=True)
class Expression:
    text: str
    """Empty if Jinja has no name for it."""
    samples: Sequence[Any] = field(default=("",), repr=False)
    """Values that it can have. Go prints and loops by type, where Jinja has to be told."""
    binding: Binding = Binding.ATOM
    fields: Mapping[str, "Expression"] = field(default_factory=dict)
    """Of topf's own structures."""
    homes: Mapping[str, str] = field(default_factory=dict)
    """Of a node's data: the mapping that holds each encrypted key."""

    def __format__(self, binding: str) -> str:
        if not self.text:
            raise UntranslatableError("a part of topf's context")
        return f"({self.text})" if binding and self.binding < Binding[binding.upper()] else self.text

    def has_type(self, kind: type) -> bool:
        return any(isinstance(sample, kind) for sample in self.samples)

    def holder(self, key: Any) -> str:
        return self.homes.get(key) or f"{self:atom}"

    def values_at(self, key: Any) -> list[Any]:
        return [sample[key] for sample in self.samples if isinstance(sample, dict) and key in sample]

    def member(self, key: str) -> "Expression":
        if self.fields:
            return self.fields.get(key) or Expression("")
        is_plain = re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII) and not hasattr(dict, key)
        return Expression(self.holder(key) + (f".{key}" if is_plain else f'["{key}"]'), self.values_at(key))

    def item(self, text: str) -> "Expression":
        """Any one of its items."""
        groups = (
            each.values() if isinstance(each, dict) else each
            for each in self.samples
            if isinstance(each, dict | list)
        )
        return Expression(text, [item for group in groups for item in group])


def constant(value: Any) -> Expression:
    return Expression("none" if value is None else json.dumps(value, ensure_ascii=False), [value])


ROLE = Expression('node.role | replace("controlplane", "control-plane")', binding=Binding.FILTER)
TALOS = Expression('pins["siderolabs/talos"]')
BARE_TALOS = Expression(f'{TALOS} | trim("v")', binding=Binding.FILTER)

_A, _F, _O = Binding.ATOM, Binding.FILTER, Binding.OPERATOR
_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_JOINED = {"and": "and", "or": "or", "coalesce": "or", "add": "+", "sub": "-", "mul": "*"}
_FORMS: dict[str, tuple[str, Binding, Any]] = {
    # By name: the form, its binding, and a value of the type that it gives.
    **{name: (f"{{0:filter}} {sign} {{1:filter}}", _O, True) for name, sign in _OPERATORS.items()},
    **{name: (f"{{0:filter}} | {name}", _F, "") for name in ("lower", "upper", "trim")},
    "not": ("not {0:filter}", _O, True),
    "empty": ("not {0:filter}", _O, True),
    "has": ("{0:filter} in {1:filter}", _O, True),
    "contains": ("{0:filter} in {1:filter}", _O, True),
    "hasPrefix": ("{1:atom}.startswith({0})", _A, True),
    "hasSuffix": ("{1:atom}.endswith({0})", _A, True),
    "trimPrefix": ("{1:atom}.removeprefix({0})", _A, ""),
    "trimSuffix": ("{1:atom}.removesuffix({0})", _A, ""),
    "splitList": ("{1:atom}.split({0})", _A, [""]),
    "join": ("{1:filter} | join({0})", _F, ""),
    "replace": ("{2:filter} | replace({0}, {1})", _F, ""),
    "indent": ("{1:filter} | indent({0}, first=true, blank=true)", _F, ""),
    "nindent": ('"\\n" ~ {1:filter} | indent({0}, first=true, blank=true)', _O, ""),
    "b64enc": ("{0:filter} | b64encode", _F, ""),
    "toJson": ("{0:filter} | tojson", _F, ""),
    "sortAlpha": ("{0:filter} | sort(case_sensitive=true)", _F, [""]),
    "keys": ("{0:filter} | list", _F, [""]),
    "len": ("{0:filter} | length", _F, 0),
    "int": ("{0:filter} | int", _F, 0),
    "atoi": ("{0:filter} | int", _F, 0),
    "add1": ("{0:filter} | int + 1", _O, 0),
    "until": ("range({0})", _A, [0]),
    "fail": ("fail({0})", _A, ""),
}
_CONSTRAINT = re.compile(r"(>=|<) *v?(\d+)\.(\d+)(?:\.0)?(?:-0|-alpha\.0)?")


def call(name: str, arguments: Sequence[Expression]) -> Expression:
    for translate in (_choice, _collection, _text, _from_table):
        if found := translate(name, arguments):
            return found
    raise UntranslatableError(f"`{name}`")


def _choice(name: str, arguments: Sequence[Expression]) -> Expression | None:
    match name, arguments:
        case "eq" | "ne", [left, right] if left is ROLE and _key(right) in ROLES:
            return call(name, [Expression("node.role"), constant(ROLES[_key(right)])])
        case "eq", [left, *others] if len(others) > 1:
            return call("or", [call("eq", [left, other]) for other in others])
        case ("default", [_, first]) | ("coalesce" | "or", [first, *_]) if first in (TALOS, BARE_TALOS):
            return first
        case "default", [fallback, value]:
            text = f"{value:filter} | default({fallback}, true)"
            return (
                fallback if value.text == '""' else Expression(text, [*value.samples, *fallback.samples], _F)
            )
        case "ternary", [yes, no, test]:
            return Expression(
                f"{yes:filter} if {test:filter} else {no:filter}", [*yes.samples, *no.samples], _O
            )
        case "semverCompare", [constraint, version] if version in (TALOS, BARE_TALOS):
            return _by_shape(str(_key(constraint)))
    return None


def _collection(name: str, arguments: Sequence[Expression]) -> Expression | None:
    match name, arguments:
        case "hasKey", [mapping, key]:
            return Expression(f"{key:filter} in {mapping.holder(_key(key))}", [True], _O)
        case "index" | "get", [value, key, *deeper]:
            found = _indexed(value, key, ', ""' if name == "get" else "")
            return call(name, [found, *deeper]) if deeper else found
        case "dig", [*keys, fallback, value] if keys:
            for key in keys[:-1]:
                value = _indexed(value, key, ", {}")
            found = _indexed(value, keys[-1], f", {fallback}")
            return Expression(found.text, [*found.samples, *fallback.samples])
        case "first" | "last", [items]:
            return items.item(f"{items:atom}[{0 if name == 'first' else -1}]")
        case "list", items:
            return Expression(f"[{', '.join(map(format, items))}]", [[s for i in items for s in i.samples]])
    return None


def _text(name: str, arguments: Sequence[Expression]) -> Expression | None:
    match name, arguments:
        case "toString", [value]:
            return as_text(value)
        case "quote", [value]:
            return Expression(f"{as_text(value):filter} | tojson", binding=_F)
        case "printf", [form, value] if _key(form) in ("%s", "%v"):
            return as_text(value)
        case "printf", [form, *values] if re.fullmatch(r"([^%]|%[svq%]|%\d*[dx])*", str(_key(form))):
            spelled = ", ".join(format(printed(value)) for value in values)
            return Expression(f"{form.text.replace('%v', '%s')} | format({spelled})", binding=_F)
    return None


def _from_table(name: str, arguments: Sequence[Expression]) -> Expression | None:
    if name in _JOINED and len(arguments) > 1:
        numbers = name in ("add", "sub", "mul")
        operands = [call("int", [a]) if numbers and a.has_type(str) else a for a in arguments]
        text = f" {_JOINED[name]} ".join(f"{operand:filter}" for operand in operands)
        return Expression(text, [sample for operand in operands for sample in operand.samples], _O)
    if name in _FORMS and len(set(re.findall(r"\{\d", _FORMS[name][0]))) == len(arguments):
        form, binding, sample = _FORMS[name]
        return Expression(form.format(*arguments), [sample], binding)
    return None


def printed(value: Expression) -> Expression:
    """Jinja would write `True`."""
    if not value.has_type(bool):
        return value
    if all(isinstance(sample, bool) for sample in value.samples):
        return Expression(f"{value:filter} | lower", binding=_F)
    return Expression(f"{value:filter} | lower if {value:filter} is boolean else {value:filter}", binding=_O)


def as_text(value: Expression) -> Expression:
    value = printed(value)
    is_text = value.samples and all(isinstance(sample, str) for sample in value.samples)
    return value if is_text else Expression(f"{value:filter} | string", binding=_F)


def _key(value: Expression) -> Any:
    """Its value, if it is a constant."""
    scalars = [sample for sample in value.samples[:1] if isinstance(sample, str | int)]
    return scalars[0] if scalars and value.text == constant(scalars[0]).text else None


def _indexed(value: Expression, key: Expression, fallback: str) -> Expression:
    if value.has_type(list) or isinstance(_key(key), int):
        return value.item(f"{value:atom}[{key}]")
    text = f"{value.holder(_key(key))}.get({key}{fallback})"
    return value.item(text) if _key(key) is None else Expression(text, value.values_at(_key(key)))


def _by_shape(constraint: str) -> Expression:
    """topf's config has the shape of the node's Talos, and talosmith's has that of `configVersion`."""
    match = _CONSTRAINT.fullmatch(constraint.strip())
    if not match or match[2] != "1":
        raise UntranslatableError("this `semverCompare`")
    return Expression(f'cluster.configVersion.split(".")[1] | int {match[1]} {match[3]}', [True], _O)
