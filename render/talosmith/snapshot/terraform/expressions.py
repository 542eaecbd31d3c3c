"""Evaluating an expression, as far as that is possible without providers and state."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tree_sitter import Node

from talosmith.model.errors import InputError
from talosmith.model.paths import ABSENT, find
from talosmith.snapshot.terraform.syntax import children, read_template, source
from talosmith.snapshot.terraform.values import UNKNOWN, is_known, to_text

_WRAPPERS = ("literal_value", "collection_value", "template_expr", "for_expr")


@dataclass(frozen=True)
class Scope:
    resolve: Callable[[list[str]], Any]
    """The value of a reference such as `local.names[0]`, given its steps."""
    functions: Mapping[str, Callable[..., Any]]
    names: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """`each`, `count`, and the variables of a `for` or a template."""

    def having(self, names: Mapping[str, Any]) -> "Scope":
        return replace(self, names={**self.names, **names})

    def value(self, written: Any) -> Any:
        """Of anything in a block's body."""
        if isinstance(written, dict):
            return {to_text(self.value(key)): self.value(item) for key, item in written.items()}
        if isinstance(written, list):
            return [self.value(item) for item in written]
        try:
            if isinstance(written, str):
                return self.template(written)
            return self._node(written) if isinstance(written, Node) else written
        except (InputError, TypeError, ValueError, AttributeError, RecursionError):
            return UNKNOWN  # mostly, a function was given an unknown value

    def template(self, text: str) -> Any:
        if "${" not in text and "%{" not in text:
            return text
        heredoc = read_template(text).named_children[0].named_children[0]
        parts = children(heredoc)[2:-1]
        if len(parts) == 1 and parts[0].type == "template_interpolation" and source(parts[0]) == text:
            return self._inner(parts[0])
        return self._node(heredoc).removesuffix("\n")

    def _inner(self, node: Node) -> Any:
        return self.value(children(node, "expression")[0])

    def _node(self, node: Node) -> Any:
        parts, inner = children(node), children(node, "expression")
        if node.type in _WRAPPERS:
            return self._node(parts[0])
        match node.type:
            case "expression":
                return self._traversal(parts[0], parts[1:])
            case "numeric_lit" | "bool_lit" | "null_lit":
                return json.loads(source(node))
            case "string_lit" | "quoted_template" | "heredoc_template":
                return _Template(node).text(self)
            case "tuple":
                return self.value(inner)
            case "object":
                pairs = (children(entry, "expression") for entry in children(node, "object_elem"))
                return {self._key(key): self.value(item) for key, item in pairs}
            case "conditional":
                condition, yes, no = self.value(inner)
                return yes if condition is True or yes == no else no if condition is False else UNKNOWN
            case "function_call" if source(parts[0]) in self.functions:
                return self._call(source(parts[0]), parts[-1])
            case "for_tuple_expr" | "for_object_expr":
                return self._for(node)
        return UNKNOWN

    def _key(self, key: Node) -> str:
        is_bare = key.child_count == 1 and key.children[0].type == "variable_expr"
        return source(key) if is_bare else to_text(self.value(key))

    def _traversal(self, start: Node, rest: list[Node]) -> Any:
        steps = [self._step(step) for step in rest]
        if start.type != "variable_expr":
            return follow(self._node(start), steps)
        name = source(start)
        return follow(self.names[name], steps) if name in self.names else self.resolve([name, *steps])

    def _step(self, step: Node) -> str:
        if step.type == "index" and step.children[0].type == "new_index":
            return to_text(self._inner(step.children[0]))
        return UNKNOWN if step.type == "splat" else source(step).strip().removeprefix(".")

    def _call(self, name: str, holder: Node) -> Any:
        arguments = self.value(children(holder, "expression"))
        if children(holder, "ellipsis"):
            arguments += arguments.pop()
        return self.functions[name](*arguments)

    def _for(self, node: Node) -> Any:
        results, sure = [], True
        for scope in self.loop(children(node, "for_intro")[0]):
            conditions = [scope._inner(condition) for condition in children(node, "for_cond")]
            sure &= is_known(*conditions)
            if False not in conditions:
                results.append(scope.value(children(node, "expression")))
        if node.type == "for_object_expr":
            return {to_text(key): UNKNOWN if children(node, "ellipsis") else item for key, item in results}
        return [item for (item,) in results] if sure else UNKNOWN

    def loop(self, intro: Node) -> list["Scope"]:
        """An unknown collection gives one round, in which the key and the item are unknown."""
        names = [source(name) for name in children(intro, "identifier")]
        rounds = entries(self._inner(intro))
        return [self.having(dict(zip(names, pair[-len(names) :], strict=True))) for pair in rounds]


def entries(collection: Any) -> list[tuple[Any, Any]]:
    if isinstance(collection, dict):
        return sorted(collection.items())
    return list(enumerate(collection)) if isinstance(collection, list) else [(UNKNOWN, UNKNOWN)]


def follow(value: Any, steps: list[str]) -> Any:
    found = find(value, steps)
    return UNKNOWN if found is ABSENT else found


class _Template:
    """The grammar leaves white space out of its literals, so they are cut from the source."""

    def __init__(self, node: Node) -> None:
        self._node, self._source = node, node.text or b""
        self._is_quoted = node.type != "heredoc_template"
        indents = re.findall(rb"\n([ \t]*)\S", self._source)[:-1] if self._source.startswith(b"<<-") else []
        self._indent = min(map(len, indents), default=0)

    def text(self, scope: Scope) -> str:
        first, last = self._node.children[0 if self._is_quoted else 1], self._node.children[-1]
        text = self._between(first, last, scope)
        return text if self._is_quoted else text.partition("\n")[2].rstrip(" \t")

    def _between(self, first: Node, last: Node, scope: Scope) -> str:
        text, previous, part = "", first, first.next_sibling
        while part and part != last:
            if part.type == "template_interpolation":
                text += self._literal(previous, part) + to_text(scope._inner(part))
                previous = part
            elif part.type == "template_directive":
                text += self._literal(previous, part) + self._directive(part.children[0], scope)
                previous = part
            part = part.next_sibling
        return text + self._literal(previous, last)

    def _directive(self, node: Node, scope: Scope) -> str:
        intro, end = node.children[0], node.children[-1]
        if node.type == "template_for":
            condition = scope._inner(intro)
            yes, no = "".join(self._between(intro, end, inner) for inner in scope.loop(intro)), ""
            if isinstance(condition, list | dict):
                return yes
        else:
            condition, middle = scope._inner(intro), next(iter(children(node, "template_else_intro")), None)
            yes = self._between(intro, middle or end, scope)
            no = self._between(middle, end, scope) if middle else ""
            if isinstance(condition, bool):
                return yes if condition else no
        # Whole lines are YAML, which then declares all that it might. In a name, the part is unknown.
        return yes + no if "\n" in yes + no else UNKNOWN

    def _literal(self, after: Node, before: Node) -> str:
        offset = self._node.start_byte
        text = self._source[after.end_byte - offset : before.start_byte - offset].decode()
        text = re.sub(rf"\n[ \t]{{0,{self._indent}}}", "\n", text)
        if source(after).endswith("~}"):
            text = re.sub(r"\A[ \t]*\n?", "", text)
        if source(before).startswith(("${~", "%{~")):
            text = re.sub(r"[ \t]*\n?\Z", "", text)
        text = text.replace("$${", "${").replace("%%{", "%{")
        return json.loads(f'"{text}"', strict=False) if self._is_quoted else text
