"""What an unquoted YAML scalar means to Go, which is not what it means to PyYAML."""

import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
}
YES_NO: dict[str, bool] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF"), False),
}
"""Booleans to helm and Kubernetes, text to sops."""

_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Text to Kubernetes, but a date, a base-60 number or an operator to some other reader.
_LOOK_ALIKE = re.compile(r"=|<<|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}.*|[-+.0-9][-+.:_0-9a-fA-FxXoO]*", re.DOTALL)
_ADDRESS = re.compile(r"[0-9]+(\.[0-9]+){2,}")


def read_plain(text: str, *, yes_no: bool = True) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "+-.0123456789":
        return _number(text)
    return YES_NO.get(text, text) if yes_no else text


def needs_quotes(text: str) -> bool:
    """Whether any reader might take this text, unquoted, for something else."""
    if not isinstance(read_plain(text), str):
        return True
    return bool(_LOOK_ALIKE.fullmatch(text)) and not _ADDRESS.fullmatch(text)


def as_key(value: Scalar) -> str:
    """A mapping key as it reaches JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "null" if value is None else str(value).lower()


def _number(text: str) -> Scalar:
    digits = text if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        value = int(digits, 8 if match[2] else 0)
        if -(2**63) <= value < (2**63 if digits[0] == "+" else 2**64):
            return value
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text
