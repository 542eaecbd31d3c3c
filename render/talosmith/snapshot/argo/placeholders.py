"""Filling in an ApplicationSet's templates, in either of its two languages."""

import functools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from talosmith.model.errors import InputError, RejectedError
from talosmith.model.paths import leaves, lookup
from talosmith.programs import helm
from talosmith.snapshot.argo.apps import UnreadError

Parameters = dict[str, Any]

_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_LITERAL = r""""(?:\\.|[^"\\])*"|`[^`]*`|'(?:\\.|[^'\\])+'|/\*.*?\*/"""
_ACTION = re.compile(rf"\{{\{{(?:{_LITERAL}|[^\"`'/]|/(?!\*))*?\}}\}}", re.DOTALL)
_TOKEN = re.compile(
    rf"{_LITERAL}|(?<![\w.$)])(?:(?P<start>\$\w*)?(?P<fields>(?:\.[^\W\d]\w*)+)"
    r"|(?P<added>normalize|slugify(?:\s+\d+(?:\s+(?:true|false))?)?)\b"
    r"|(?P<helms>include|required|lookup|toToml|tpl)\b)",
    re.DOTALL,
)
_HELPERS = """
{{- define "normalize" }}
  {{- regexReplaceAll "^[-.]+|[-.]+$" (regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253) "" }}
{{- end }}
{{- define "slug" }}
  {{- $slug := regexReplaceAll "[-.]+" (include "normalize" .text) "-" }}
  {{- if and .size (gt (len $slug) .size) }}
    {{- $words := regexFind "^.*-" (trunc (add1 .size | int) $slug) }}
    {{- $slug = and .smart $words | default (trunc .size $slug) }}
  {{- end }}
  {{- trimAll "-" $slug }}
{{- end }}
{{- define "require" }}
  {{- $value := first . }}
  {{- range $key := rest . }}
    {{- if kindIs "map" $value }}
      {{- if not (hasKey $value $key) }}{{ fail (printf "<missing %s>" (rest $ | join ".")) }}{{ end }}
      {{- $value = index $value $key }}
    {{- end }}
  {{- end }}found
{{- end }}
filled:
{{- range $parameters := .Values.sets }}
-
{{- range $index := until (int $.Values.count) }}
  - {{ include (print "text " $index) $parameters | toJson }}
{{- end }}
{{- end }}
"""


@dataclass(frozen=True)
class Language:
    go: bool
    strict: bool = False
    """`missingkey=error`."""

    def fill(self, template: Any, sets: Sequence[Parameters]) -> list[Any]:
        """The template once for each set of parameters, with one run of helm at most."""
        parts = (part for path, value in leaves(template) for part in (*path, value))
        texts = sorted({part for part in parts if isinstance(part, str) and "{{" in part})
        rows = [[self._replaced(text, parameters) for text in texts] for parameters in sets]
        if self.go and any("{{" in text for row in rows for text in row):
            rows = _evaluated(texts, sets, self.strict)
        return [_with_texts(template, dict(zip(texts, row, strict=True))) for row in rows]

    def _replaced(self, text: str, parameters: Parameters) -> str:
        """With each placeholder filled that only names a parameter."""

        def value_of(match: re.Match[str]) -> str:
            value = None if self.go else parameters.get(match[1])
            if self.go and re.fullmatch(r"(\.[^\W\d]\w*)+", match[1]):
                value = lookup(parameters, *match[1].split(".")[1:])
            return value if isinstance(value, str) else match[0]

        return _PLACEHOLDER.sub(value_of, text)


def normalize(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def placeholders_in(value: Any) -> list[str]:
    parts = (part for path, leaf in leaves(value) for part in (*path, leaf))
    return [found for part in parts for found in _PLACEHOLDER.findall(str(part))]


def as_pattern(text: str) -> str:
    """A glob for all that a template may come to."""
    return _PLACEHOLDER.sub("*", text)


def _with_texts(value: Any, table: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {table.get(key, key): _with_texts(item, table) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, table) for item in value]
    return table.get(value, value) if isinstance(value, str) else value


def _evaluated(texts: Sequence[str], sets: Sequence[Parameters], strict: bool) -> Any:
    """helm has Go's templates and Sprig, as Argo CD has. `_for_helm` bridges what differs."""
    defined: dict[str, str] = {}
    token = functools.partial(_for_helm, strict=strict, defined=defined)
    for index, text in enumerate(texts):
        defined[f"text {index}"] = _ACTION.sub(lambda action: _TOKEN.sub(token, action[0]), text)
    program = "".join(f'{{{{ define "{name}" }}}}{text}{{{{ end }}}}' for name, text in defined.items())
    # The texts go in as values, which never reach the disk.
    values = {"program": program + _HELPERS, "count": len(texts), "sets": list(sets)}
    try:
        return lookup(helm.evaluate("{{ tpl .Values.program . }}", values), "filled")
    except RejectedError as error:
        if missing := re.search(r"<missing ([\w.]+)>", error.message):
            raise InputError(
                f"a template reads .{missing[1]}, which is not set, under missingkey=error",
                fix="correct its spelling, or read a key that may be absent with `dig` or `index`",
            ) from None
        if unknown := re.search(r'function \\?"(\w+)\\?" not defined', error.message):
            raise _no_function(unknown[1]) from None
        raise UnreadError("talosmith cannot evaluate its template") from None


def _for_helm(token: re.Match[str], strict: bool, defined: dict[str, str]) -> str:
    if token["helms"]:
        raise _no_function(token["helms"])
    if token["added"]:
        function, *arguments = token["added"].split()
        name = " ".join((function, *arguments))
        if function == "slugify":
            size, smart = arguments + ["50", "true"][len(arguments) :]
            defined[name] = f'{{{{ include "slug" (dict "text" . "size" {size} "smart" {smart}) }}}}'
        return f'include "{name}"'
    if not token["fields"]:
        return token[0]
    start, keys = token["start"] or "", token["fields"].split(".")[1:]
    if strict:  # helm has no flag for missingkey=error
        return f'(and (include "require" (list {start or "."} {" ".join(map(json.dumps, keys))})) {token[0]})'
    # Argo CD reads a key of a missing mapping as missing; helm does so only with brackets.
    return functools.reduce(lambda chain, key: f"({chain}).{key}", keys[1:], f"{start}.{keys[0]}")


def _no_function(name: str) -> InputError:
    return InputError(
        f"a template calls {name}, a function that Argo CD lacks",
        fix='correct its name; write {{ "{{" }} for braces that are meant for a chart',
    )
