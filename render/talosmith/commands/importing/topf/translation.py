"""Rewriting a Go template as Jinja, action by action. The caller compares the output with helm's."""

import json
import keyword
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from talosmith.commands.importing.go_template import Action, GoTemplate, split_chain
from talosmith.commands.importing.topf.expressions import (
    BARE_TALOS,
    ROLE,
    TALOS,
    Expression,
    UntranslatableError,
    call,
    constant,
    printed,
)

_TAKEN = {"node", "vars", "cluster", "pins", "charts", "loop", "range", "fail", "true", "false", "none"}


def to_jinja(template: GoTemplate, root: Expression, environment: Expression) -> str:
    translator = _Translator(root, environment)
    return "".join(
        verbatim(part) if isinstance(part, str) else translator.translate(part) for part in template.parts
    )


def verbatim(text: str) -> str:
    """Text that Jinja gives back as it is."""
    return re.sub(r"\{[{%#]|\{\Z", lambda match: f'{{{{ "{match[0]}" }}}}', text)


@dataclass
class _Block:
    end: str
    """`endif` or `endfor`."""
    names: dict[str, Expression] = field(default_factory=dict)
    """The variables that it declares, and `.` if it sets that."""


class _Translator:
    def __init__(self, root: Expression, environment: Expression) -> None:
        self._environment = environment
        self._blocks = [_Block("", {".": root, "$": root})]

    def translate(self, action: Action) -> str:
        left, right = ("-" * trim for trim in action.trims)
        if action.comment is not None:
            return f"{{#{left} {action.comment.replace('#}', '# }').strip()} {right}#}}"
        statement = self._statement(action.words)
        if statement is None:
            return f"{{{{{left} {printed(self._pipeline(action.words))} {right}}}}}"
        return f"{{%{left} {statement} {right}%}}" if statement else f"{{#{left} {right}#}}"

    def _statement(self, words: Sequence[str]) -> str | None:
        match words:
            case ["end"]:
                return self._blocks.pop().end
            case ["else"]:
                self._blocks[-1].names.clear()
                return "else"
            case ["else", "if" | "with" as kind, *rest]:
                self._blocks.pop()
                return "el" + self._condition(kind, rest)
            case ["if" | "with" as kind, *rest]:
                return self._condition(kind, rest)
            case ["range", key, ",", name, ":=", *rest]:
                return self._loop(rest, name, key)
            case ["range", name, ":=", *rest]:
                return self._loop(rest, name)
            case ["range", *rest]:
                return self._loop(rest, "item")
            case [name, ":=", *rest]:
                return self._declare(name, self._pipeline(rest))
            case [name, "=", *rest]:
                return self._assign(name, self._pipeline(rest))
        return None

    def _condition(self, kind: str, words: Sequence[str]) -> str:
        declares = ":=" in words[1:2]
        test = self._pipeline(words[2:] if declares else words)
        names = ({words[0]: test} if declares else {}) | ({".": test} if kind == "with" else {})
        self._blocks.append(_Block("endif", names))
        return "if true" if test.fields else f"if {test}"

    def _loop(self, words: Sequence[str], name: str, key: str | None = None) -> str:
        items = self._pipeline(words)
        item = items.item(self._free(name))
        names = {".": item, name: item}
        self._blocks.append(_Block("endfor", names))
        if items.has_type(dict):  # Go goes through a mapping by key
            names[key or "key"] = label = Expression(self._free(key or "key"))
            return f"for {label}, {item} in {items:filter} | dictsort(true)"
        source = f"({items} or [])" if ".get(" in items.text or None in items.samples else f"{items:filter}"
        if key is None:
            return f"for {item} in {source}"
        names[key] = Expression(self._free(key), [0])
        return f"for {item} in {source} %}}{{% set {names[key]} = loop.index0"

    def _declare(self, name: str, value: Expression) -> str:
        # These would lose their meaning under another name, so each use spells them out.
        if value.fields or value.homes or not value.text or value in (ROLE, TALOS, BARE_TALOS):
            self._blocks[-1].names[name] = value
            return ""
        self._blocks[-1].names[name] = variable = Expression(self._free(name), value.samples)
        return f"set {variable} = {value}"

    def _assign(self, name: str, value: Expression) -> str:
        for block in reversed(self._blocks):
            if name in block.names and block.names[name].text.isidentifier():
                old = block.names[name]
                block.names[name] = replace(old, samples=[*old.samples, *value.samples])
                return f"set {old} = {value}"
            if block.end == "endfor":  # in Jinja, it would last only for one round
                break
        raise UntranslatableError(f"this assignment to `{name}`")

    def _free(self, name: str) -> str:
        """A Jinja name that hides no other: Go's blocks each have their own."""
        taken = _TAKEN | {value.text for block in self._blocks for value in block.names.values()}
        name = name.removeprefix("$")
        while name in taken or keyword.iskeyword(name):
            name += "_"
        return name

    def _pipeline(self, words: Sequence[str]) -> Expression:
        commands: list[list[str | Expression]] = [[]]
        depth = start = 0
        for index, word in enumerate(words):
            if word == "(":
                depth, start = depth + 1, start if depth else index + 1
            elif word.startswith(")") and not (depth := depth - 1):
                commands[-1].append(_follow(self._pipeline(words[start:index]), split_chain(word)[1]))
            elif word == "|" and not depth:
                commands.append([])
            elif not depth:
                commands[-1].append(word)
        piped: list[Expression] = []
        for first, *rest in commands:
            piped = [self._command(first, [*map(self._operand, rest), *piped])]
        return piped[0]

    def _command(self, first: str | Expression, arguments: Sequence[Expression]) -> Expression:
        if first == "env":
            return self._environment.member(arguments[0].samples[0])
        return call(first, arguments) if arguments and isinstance(first, str) else self._operand(first)

    def _operand(self, word: str | Expression) -> Expression:
        if isinstance(word, Expression):
            return word
        start, keys = split_chain(word)
        names: Mapping[str, Expression] = {k: v for block in self._blocks for k, v in block.names.items()}
        if start in names:
            return _follow(names[start], keys)
        if word.startswith("`"):
            return constant(word[1:-1])
        try:
            return constant(None if word == "nil" else json.loads(word))
        except ValueError:
            return call(word, [])


def _follow(value: Expression, keys: Sequence[str]) -> Expression:
    for key in keys:
        value = value.member(key)
    return value
