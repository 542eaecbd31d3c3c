"""Markers that represent variables in text during an import, and become Jinja at the end.

A mark is a name between two characters that Unicode keeps for a program's own use.
YAML takes them for letters.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from talosmith.model import pins, yaml
from talosmith.model.errors import InputError

_TEXT, _TYPED, _END = "\ufdd0", "\ufdd1", "\ufdd2"
_MARK = re.compile(f"[{_TEXT}{_TYPED}]([^{_END}]*){_END}")
_LOOKS_LIKE_JINJA = re.compile(f"\\{{[{{%#]|\\{{(?=[{_TEXT}{_TYPED}])")

TALOS, KUBERNETES = "pins.talos", "pins.kubernetes"
INSTALLER = "node.installerImage"
_EXPRESSIONS = {TALOS: f'pins["{pins.TALOS}"]', KUBERNETES: f'pins["{pins.KUBERNETES}"]'}
WITHOUT_V = "-without-v"
"""After the name of a pin's mark."""
_EXPRESSIONS |= {name + WITHOUT_V: f'{text}.lstrip("v")' for name, text in _EXPRESSIONS.items()}

Values = Mapping[str, Any]
"""By a mark's name, such as `vars.domain` or `node.vars.address`."""


def mark(name: str, *, typed: bool = False) -> str:
    """A `typed` mark is a whole value, which YAML reads as a number or a boolean."""
    return f"{_TYPED if typed else _TEXT}{name}{_END}"


def names(value: Any) -> list[str]:
    """Of the marks in a text, or anywhere in parsed YAML."""
    return _MARK.findall(json.dumps(value, ensure_ascii=False))


def whole(text: str) -> str | None:
    """The name of the mark that is all of a text."""
    match = _MARK.fullmatch(text)
    return match[1] if match else None


def fill(text: str, values: Values) -> str:
    return _MARK.sub(lambda match: str(values[match[1]]), text)


def real(value: Any, values: Values) -> Any:
    """Parsed YAML, with each variable's value."""
    if isinstance(value, dict):
        return {fill(key, values): real(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [real(item, values) for item in value]
    if not isinstance(value, str):
        return value
    return _read(fill(value, values)) if value[:1] == _TYPED and whole(value) else fill(value, values)


def to_jinja(text: str, values: Values, is_secret: Callable[[str], bool], *, as_written: bool) -> str:
    """A text `as_written` by the user has its values pasted in, as talhelper does. One that was dumped from
    parsed YAML must give the same parsed YAML, whatever characters a value has.
    """
    parts, at = [], 0
    for span in yaml.scalar_spans(text):
        if not (used := names(span.value)):
            continue
        written, is_yaml = text[span.start : span.end], False
        if span.is_block:
            quote = not as_written and any(re.search(r"^\s|\n", str(values[name])) for name in used)
        elif span.value[0] == _TYPED and whole(span.value):
            quote, is_yaml = False, True
        elif _read(fill(written, values)) == fill(span.value, values):
            quote = any(map(is_secret, used)) or (not as_written and bool(whole(span.value)))
        else:
            quote, is_yaml = not as_written, True
        pasted = _pasted(written, [*filter(is_secret, used)] if is_yaml else [])
        parts += [_between(text[at : span.start]), _quoted(span, values) if quote else pasted]
        at = span.end
    return "".join([*parts, _between(text[at:])])


def without_marks(text: str) -> str:
    """For comments, where a variable means nothing."""
    return _MARK.sub(lambda match: "${" + match[1].rpartition(".")[2] + "}", text)


def _read(text: str) -> Any:
    try:
        return yaml.load(f"value: {text}\n", "", yaml.Reader.STRICT)["value"]
    except InputError:
        return None


def _expression(name: str) -> str:
    holder, _, key = name.rpartition(".")
    is_plain = key.isidentifier() and not hasattr(dict, key)  # `vars.items` would be a method
    return _EXPRESSIONS.get(name) or (name if is_plain else f'{holder}["{key}"]')


def _escaped(text: str) -> str:
    return _LOOKS_LIKE_JINJA.sub(r'{{ "\g<0>" }}', text)


def _between(text: str) -> str:
    return _escaped(without_marks(text))


def _pasted(text: str, as_yaml: list[str]) -> str:
    """A render refuses a secret that YAML reads as something else, unless it is marked `safe`."""
    return _MARK.sub(
        lambda m: f"{{{{ {_expression(m[1])}{' | safe' * (m[1] in as_yaml)} }}}}", _escaped(text)
    )


def _quoted(span: yaml.Span, values: Values) -> str:
    pieces = _MARK.split(span.value)
    terms = [
        _expression(piece) if index % 2 else json.dumps(piece, ensure_ascii=False)
        for index, piece in enumerate(pieces)
        if piece
    ]
    value = f"({' ~ '.join(terms)})" if len(terms) > 1 else terms[0]
    if len(terms) == 1 and not isinstance(values[pieces[1]], str):
        value += " | string"
    return f"{{{{ {value} | tojson }}}}" + ("\n" if span.is_block else "")
