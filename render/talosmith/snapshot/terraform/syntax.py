"""Terraform's files as blocks. An error gives a line and never the text, which may hold a secret."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import tree_sitter_hcl
from tree_sitter import Language, Node, Parser

from talosmith.model.errors import InputError

_HCL = Language(tree_sitter_hcl.language())
_LABELS = {"resource": 2, "data": 2, "module": 1, "variable": 1, "output": 1, "provider": 1, "locals": 0}
_END = "END_OF_THE_TEMPLATE"


@dataclass(frozen=True)
class Block:
    address: tuple[str, ...]
    """Its type and its labels."""
    body: dict[str, Any] = field(repr=False)
    """An argument is a `Node`, or a value of JSON. Nested blocks are a list of bodies."""
    file: str
    line: int


def read_blocks(text: str, file: str) -> list[Block]:
    if file.endswith(".json"):
        return list(_json_blocks(text, file))
    return [
        Block(_address(block), _body(block), file, block.start_point.row + 1)
        for body in children(_parse(text, file), "body")
        for block in children(body, "block")
    ]


def read_arguments(text: str, file: str) -> dict[str, Any]:
    return _body(_parse(text, file))


def read_template(text: str) -> Node:
    """As a heredoc, so with one more line end."""
    template: Node = read_arguments(f"template = <<{_END}\n{text}\n{_END}\n", "")["template"]
    return template


def children(node: Node, *types: str) -> list[Node]:
    """Those of some types, or all but comments and punctuation."""
    return [child for child in node.named_children if child.type in types or not (types or child.is_extra)]


def source(node: Node) -> str:
    return (node.text or b"").decode()


def written(argument: Any) -> str:
    """The words of an argument or of nested blocks, with nothing worked out."""
    return json.dumps(argument, default=lambda node: " ".join(source(node).split()))


def _parse(text: str, file: str) -> Node:
    node = Parser(_HCL).parse(text.encode()).root_node
    if not node.has_error:
        return node
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    raise InputError("it is not valid HCL", file=file, line=node.start_point.row + 1)


def _address(block: Node) -> tuple[str, ...]:
    return tuple(source(label).strip('"') for label in children(block, "identifier", "string_lit"))


def _body(holder: Node) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for body in children(holder, "body"):
        for block in children(body, "block"):
            found.setdefault(_address(block)[0], []).append(_body(block))
        for name, value in map(children, children(body, "attribute")):
            found[source(name)] = value
    return found


def _json_blocks(text: str, file: str) -> Iterator[Block]:
    def below(address: tuple[str, ...], value: Any, offset: int) -> Iterator[Block]:
        for body in value if isinstance(value, list) else [value]:
            if not isinstance(body, dict):
                continue
            if address and len(address) > _LABELS.get(address[0], 0):
                yield Block(address, body, file, text.count("\n", 0, offset) + 1)
            else:
                for label, inner in body.items():
                    yield from below((*address, label), inner, max(offset, text.find(f'"{label}"', offset)))

    try:
        return below((), json.loads(text), 0)
    except json.JSONDecodeError as error:
        raise InputError("it is not valid JSON", file=file, line=error.lineno) from None
