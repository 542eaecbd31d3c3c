"""Filling in an ApplicationSet's template."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from talosmith.model.errors import RejectedError
from talosmith.model.paths import leaves, lookup, to_dotted
from talosmith.model.scalars import as_key
from talosmith.programs import helm
from talosmith.snapshot.argo.apps import UnreadError

_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_FIELD = re.compile(r"(\.\w+)+")
_EVALUATE = """\
filled:
{{- range $parameters := .Values.sets }}
- {{ $context := merge (dict "Template" $.Template) $parameters }}
{{- range $.Values.texts }}
  - {{ tpl . $context | toJson }}
{{- end }}
{{- end }}
"""


def fill(template: Any, sets: Sequence[Mapping[str, Any]], *, go: bool) -> list[Any]:
    """The template once for each set of parameters."""
    if not go:
        return [_with_texts(template, _replacer(each, "")) for each in sets]
    parts = (part for path, value in leaves(template) for part in (*path, value))
    texts = sorted({each for each in parts if isinstance(each, str) and "{{" in each})
    if not sets or all(_FIELD.fullmatch(each) for text in texts for each in _PLACEHOLDER.findall(text)):
        return [_with_texts(template, _replacer(each, ".")) for each in sets]
    tables = [dict(zip(texts, row, strict=True)) for row in _evaluated(texts, sets)]
    return [_with_texts(template, _translator(table)) for table in tables]


def _replacer(parameters: Mapping[str, Any], prefix: str) -> Callable[[str], str]:
    flat = {prefix + to_dotted(path): str(as_key(value)) for path, value in leaves(parameters)}
    return lambda text: _PLACEHOLDER.sub(lambda match: flat.get(match[1], match[0]), text)


def _translator(table: Mapping[str, str]) -> Callable[[str], str]:
    return lambda text: table.get(text, text)


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _evaluated(texts: Sequence[str], sets: Sequence[Mapping[str, Any]]) -> Any:
    """helm has the template language that Argo CD has, and nearly the same functions."""
    try:
        return lookup(helm.evaluate(_EVALUATE, {"texts": list(texts), "sets": list(sets)}), "filled")
    except RejectedError:
        raise UnreadError(
            "talosmith cannot evaluate this ApplicationSet's template",
            fix="list its folders under `deploy` in cluster.yaml",
        ) from None
