"""What a template's source tells without being run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jinja2
from jinja2 import nodes


def included_names(text: str) -> Iterator[str]:
    """What a template includes or imports, with `*` for each part that it works out."""

    def spell(node: nodes.Node) -> str:
        if isinstance(node, nodes.Concat | nodes.Add):
            return "".join(map(spell, node.iter_child_nodes()))
        return str(node.value) if isinstance(node, nodes.Const) else "*"

    with contextlib.suppress(jinja2.TemplateSyntaxError):
        kinds = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
        for statement in jinja2.Environment().parse(text).find_all(kinds):
            name = statement.template  # type: ignore[attr-defined]
            yield from map(spell, name.items if isinstance(name, nodes.List | nodes.Tuple) else [name])


def tested_names(text: str, *, for_truth: bool) -> set[str]:
    """The names and fields in its conditions, also by way of `set` and `for`.

    Without `for_truth`, `if name` does not count. `if name is defined` never does.
    """

    def operands(test: Any) -> Iterator[nodes.Node]:
        if isinstance(test, nodes.And | nodes.Or | nodes.Not):
            yield from (operand for part in test.iter_child_nodes() for operand in operands(part))
        elif isinstance(test, nodes.Name | nodes.Getattr | nodes.Getitem):
            yield from [test] if for_truth else []
        elif test and not (isinstance(test, nodes.Test) and test.name in ("defined", "undefined")):
            yield test

    tree: Any = jinja2.Environment().parse(text)
    tests = (node.test for node in tree.find_all((nodes.If, nodes.CondExpr, nodes.For)))
    names = {name for test in tests for operand in operands(test) for name in _names(operand)}
    for node in reversed([*tree.find_all((nodes.Assign, nodes.For))]):
        if _names(node.target) & names:
            names |= _names(node.iter if isinstance(node, nodes.For) else node.node)
    return names


def _names(node: nodes.Node) -> set[str]:
    parts = [node, *node.find_all((nodes.Name, nodes.Getattr, nodes.Const))]
    return {
        str(getattr(part, key)) for part in parts for key in ("name", "attr", "value") if key in part.fields
    }
