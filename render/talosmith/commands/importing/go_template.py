"""Splitting Go templates into tokens, and rendering them with helm's template engine."""

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from talosmith.commands.importing.source import SourceText
from talosmith.model.errors import InputError, RejectedError
from talosmith.programs import helm

_QUOTED = r""""(?:\\.|[^"\\\n])*"|`[^`]*`|'(?:\\.|[^'\\\n])+'"""
_ACTION = re.compile(rf"\{{\{{(-\s+)?(?:/\*(.*?)\*/|((?:{_QUOTED}|[^\"`'])*?))(\s+-)?\}}\}}", re.DOTALL)
_WORD = re.compile(rf"{_QUOTED}|[-+]?\d[\w.+-]*|(?:\$\w*|\))?(?:\.\w+)+|\$?\w+|:=|\S")
_CHAIN = re.compile(r"(\$\w*|\))?((?:\.[^\W\d]\w*)+)")
_NOT_REPEATABLE = re.compile(
    r"now|ago|uuidv4|shuffle|bcrypt|htpasswd|encryptAES|rand[A-Z]\w*|gen[A-Z]\w*|getHostByName|expandenv"
)
_CAUSE = re.compile(r"error calling (\w+): (?!error during|cannot parse)")


@dataclass(frozen=True)
class Action:
    """The text between `{{` and `}}`."""

    source: str
    line: int
    words: Sequence[str]
    comment: str | None
    trims: tuple[bool, bool]
    """The white space before it, and after it."""


class GoTemplate:
    def __init__(self, file: SourceText) -> None:
        self.label, self.text = file.label, file.text
        if file.sops is not None:
            raise InputError(
                "topf does not decrypt a template", file=self.label, fix="move its secrets to `data`"
            )
        self.parts = list(_parts(file.text))
        self.actions = [part for part in self.parts if isinstance(part, Action)]
        self.environment = list(dict.fromkeys(name for each in self.actions for name in self._reads(each)))
        """The names of the environment variables that it reads."""

    def render(self, contexts: Sequence[Mapping[str, Any]], environment: Mapping[str, str]) -> list[str]:
        """Its output for each context. helm gets all of it through a pipe."""
        text = "".join(p if isinstance(p, str) else _for_helm(p, environment) for p in self.parts)
        if not contexts:  # it is then only parsed
            self._run("{{ if false }}" + text + "{{ end }}", [{}])
            return []
        return self._run(text, contexts)

    def _run(self, text: str, contexts: Sequence[Mapping[str, Any]]) -> list[str]:
        # Through helm's values, each number would become a float. So the contexts are written as Go.
        calls = (f"(tpl .Values.text (set {_literal(c)} `Template` .Template) | b64enc)" for c in contexts)
        values = {"text": text, "calls": "{{ list " + " ".join(calls) + " | toJson }}"}
        try:
            outputs = helm.evaluate("outputs: {{ tpl .Values.calls . }}", values)["outputs"]
        except RejectedError as error:
            raise self._explained(error.message) from None
        return [base64.b64decode(output).decode() for output in outputs]

    def _reads(self, action: Action) -> Iterator[str]:
        for word, following in zip(action.words, [*action.words[1:], ""], strict=False):
            if word == "env" and following[:1] in ('"', "`"):
                yield following[1:-1]
            elif word == "env" or _NOT_REPEATABLE.fullmatch(word):
                raise InputError(
                    f"what `{word}` returns here cannot be known from the files",
                    file=self.label,
                    line=action.line,
                    fix="put the value into `data` in topf.yaml, and use that",
                )

    def _explained(self, complaint: str) -> InputError:
        """helm quotes the data, so only a line number and a function's name are taken from it."""
        lines = re.findall(r"gotpl:(\d+)", complaint)
        line = int(lines[-1]) if len(lines) > 1 else None
        words = {word for action in self.actions for word in action.words}
        called = [name for name in _CAUSE.findall(complaint) if name in words]
        if re.search(r'at <(index \()?pluck "', complaint):
            cause = "for some node, it reads a key that does not exist"
        elif "cannot parse template" in complaint:
            cause = "it is not a valid Go template"
        else:
            cause = f"`{called[-1]}` fails" if called else "it fails"
        return InputError(cause, file=self.label, line=line, fix="`topf render` shows the full error")


def split_chain(word: str) -> tuple[str, list[str]]:
    """`$x.a.b` is `$x` and two keys, and `.a` is `.` and one. Any other word has no keys."""
    match = _CHAIN.fullmatch(word)
    if not match:
        return word, []
    # An address is text here, so it needs no conversion.
    return match[1] or ".", re.sub(r"(?<=\.IP)\.String$", "", match[2]).split(".")[1:]


def _parts(text: str) -> Iterator[str | Action]:
    end = 0
    for match in _ACTION.finditer(text):
        yield text[end : match.start()]
        line = text.count("\n", 0, match.start()) + 1
        yield Action(
            match[0], line, _WORD.findall(match[3] or ""), match[2], (bool(match[1]), bool(match[4]))
        )
        end = match.end()
    yield text[end:]


def _for_helm(action: Action, environment: Mapping[str, str]) -> str:
    """helm has no `env`, and takes a missing key for empty where topf fails. `pluck` makes it fail too."""
    if action.comment is not None:
        return action.source
    words: list[str] = []
    opened = []
    for word in action.words:
        text, keys = split_chain(word)
        if word == "(":
            opened.append(len(words))
        elif text == ")" and opened:
            start = opened.pop()
            text, words = " ".join([*words[start:], ")"]), words[:start]
        elif words[-1:] == ["env"]:
            text, words = _literal(environment[word[1:-1]]), words[:-1]
        for key in keys:
            text = f'(index (pluck "{key}" {text}) 0)'
        words.append(text)
    body = " ".join(words)
    breaks = "\n" * (action.source.count("\n") - body.count("\n"))  # so that line numbers hold
    return f"{{{{{'-' * action.trims[0]} {body}{breaks} {'-' * action.trims[1]}}}}}"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return " ".join(["(dict", *(f"{_literal(str(k))} {_literal(v)}" for k, v in value.items()), ")"])
    if isinstance(value, list):
        return " ".join(["(list", *map(_literal, value), ")"])
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)
