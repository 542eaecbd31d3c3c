"""Small changes to a user's YAML that leave every other line as it was.

ruamel.yaml only says where things are. Writing the file out through it would still move comments
and indents, so new text is spliced in, and the result is read back before it counts.
"""

import json
import re
import textwrap
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from talosmith.model import yaml
from talosmith.model.alignment import Alignment
from talosmith.model.errors import InputError
from talosmith.model.paths import ABSENT, FieldPath, find, same, to_dotted, with_value

_BOM = "\ufeff"


def put(text: str, file: str, path: FieldPath, value: Any, *, source: str = "", document: int = 0) -> str:
    """`text` with `value` at `path`, making mappings on the way.

    `source` is another text with the same entry. A new entry is copied from there, with its comments.
    """
    return _edit(text, file, document, path, value, lambda part: _put(part, path, value, source))


def add_item(text: str, file: str, path: FieldPath, item: Any, *, index: int | None = None) -> str:
    """`text` with `item` in the list at `path`: at `index`, or last. The list is made if need be."""
    items = find(yaml.load_documents(text, file)[0].value, path)
    if not items or not isinstance(items, list):
        return put(text, file, path, [items, item] if items and items is not ABSENT else [item])
    at = len(items) if index is None else index
    wanted = [*items[:at], item, *items[at:]]
    return _edit(text, file, 0, path, wanted, lambda part: _add_item(part, path, item, at))


def as_saved(original: bytes, text: str) -> bytes:
    """An edited `text` in the manner of `original`: its BOM, and on each line that stayed, its line end."""
    old = original.decode("utf-8")
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", old.removeprefix(_BOM))
    usual = "\r\n" if old.count("\r\n") * 2 > old.count("\n") else "\n"
    new = text.removesuffix("\n").split("\n")
    result = [line + usual for line in new]
    matcher = Alignment([line.rstrip("\r\n") for line in lines], new)
    for was, now, size in matcher.get_matching_blocks():
        for step in range(size):
            if lines[was + step].endswith(("\n", "\r")) or now + step == len(new) - 1:
                result[now + step] = lines[was + step]
    return (_BOM * old.startswith(_BOM) + "".join(result)).encode()


def _edit(text: str, file: str, index: int, path: FieldPath, value: Any, splice: Callable[[str], str]) -> str:
    documents = yaml.load_documents(text, file)
    parts = [each.text for each in documents]
    try:
        parts[index] = splice(parts[index])
        if same(yaml.load(parts[index], file), with_value(documents[index].value, path, value)):
            return "".join(parts)
    except (YAMLError, InputError, LookupError):
        pass  # their messages may quote the text, which may be decrypted
    raise InputError(
        f"cannot set {to_dotted(path)} without changing something else",
        file=file,
        line=documents[index].line_of(path),
        fix="write that part out in full, with no anchor, alias or repeated key",
    )


def _put(text: str, path: FieldPath, value: Any, source: str) -> str:
    key, node, rest = _descend(_compose(text), path)
    copied = _entry_text(source, path) if source and rest else ""
    if node is None:
        return text + _block(rest, value, copied, 0)
    if rest and isinstance(node, MappingNode) and node.value:
        if node.flow_style:
            return _splice(text, _end(node.value[-1]), f", {flow(with_value({}, rest, value))[1:-1]}")
        column = node.value[0][0].start_mark.column
        return _splice(text, _after_entry(text, node, column), _block(rest, value, copied, column))
    if rest and not isinstance(node, MappingNode) and find(yaml.load(text, ""), path[: -len(rest)]):
        raise LookupError  # the way leads through a list or a text
    start, end = node.start_mark.index, len(text[: _end(node)].rstrip())
    if key is not None:
        start = text.index(":", key.end_mark.index) + 1
        end = start if isinstance(node, ScalarNode) and not node.value and not node.style else end
    if not rest or _in_flow(text, path[: -len(rest)]) or (key is None and len(rest) < len(path)):
        return f"{text[:start]}{' ' * (key is not None)}{flow(with_value({}, rest, value))}{text[end:]}"
    # An empty mapping, or nothing at all, becomes a block.
    text = text[:start] + text[end:].removeprefix("\n" * (key is None and text[start - 1 : start] in "\n"))
    at = start if key is None and text[start - 1 : start] in "\n" else _line_end(text, start + 1)
    return _splice(text, at, _block(rest, value, copied, key.start_mark.column + 2 if key else 0))


def _add_item(text: str, path: FieldPath, item: Any, index: int) -> str:
    _, node, rest = _descend(_compose(text), path)
    if rest:
        raise LookupError
    if node.flow_style:
        if index < len(node.value):
            return _splice(text, node.value[index].start_mark.index, f"{flow(item)}, ")
        return _splice(text, _end(node.value[-1]), f", {flow(item)}")
    dash = text.rindex("-", 0, node.value[0].start_mark.index)
    column = dash - text.rfind("\n", 0, dash) - 1
    if index:
        at = _line_end(text, _end(node.value[index - 1]))
    else:
        at = _above_comments(text, dash - column, column)
    return _splice(text, at, textwrap.indent(yaml.dump([item]), " " * column))


def _compose(text: str) -> Any:
    return YAML(typ="safe", pure=True).compose(text)


def _descend(node: Any, path: FieldPath) -> tuple[Any, Any, FieldPath]:
    """The deepest node on the way, with its key before it and the steps that are left after it."""
    key = None
    for depth, step in enumerate(path):
        if isinstance(node, SequenceNode) and isinstance(step, int):
            key, node = None, node.value[step]
        elif isinstance(node, MappingNode) and (found := [e for e in node.value if e[0].value == step]):
            key, node = found[-1]
        else:
            return key, node, path[depth:]
    return key, node, ()


def _in_flow(text: str, path: FieldPath) -> bool:
    return bool(path and _descend(_compose(text), path[:-1])[1].flow_style)


def _end(node: Any) -> int:
    """Where the content ends. A block's own end mark lies past the comments that follow it."""
    if isinstance(node, tuple):
        key, value = node
        empty = isinstance(value, ScalarNode) and not value.value and not value.style
        return int(key.end_mark.index + 1 if empty else max(_end(key), _end(value)))
    if isinstance(node, ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    return max(map(_end, node.value))


def _line_end(text: str, index: int) -> int:
    """The start of the line after the one that holds the character before `index`."""
    return text.index("\n", max(index - 1, 0)) + 1


def _after_entry(text: str, mapping: Any, column: int) -> int:
    """Past the last entry, and the comments that are indented below it."""
    at = _line_end(text, _end(mapping))
    deeper = re.compile(rf"(?: {{{column + 1},}}#.*\n)*").match(text, at)
    return deeper.end() if deeper else at


def _above_comments(text: str, line_start: int, column: int) -> int:
    above = re.search(rf"(?:^ {{{column}}}#.*\n)*\Z", text[:line_start], re.MULTILINE)
    return above.start() if above else line_start


def _entry_text(text: str, path: FieldPath) -> str:
    key, node, rest = _descend(_compose(text), path)
    if rest:
        return ""
    column = key.start_mark.column
    start = _above_comments(text, key.start_mark.index - column, column)
    return textwrap.dedent(text[start : _line_end(text, _end((key, node)))])


def _block(path: FieldPath, value: Any, copied: str, column: int) -> str:
    # A block scalar could swallow the comments or blank lines that follow it.
    quoted = isinstance(value, str) and "\n" in value
    text = copied or (f"{flow(path[-1])}: {flow(value)}\n" if quoted else yaml.dump({path[-1]: value}))
    for step in reversed(path[:-1]):
        text = f"{flow(step)}:\n{textwrap.indent(text, '  ')}"
    return textwrap.indent(text, " " * column)


def flow(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    return scalar(value)


def scalar(value: Any) -> str:
    """Spelled so that it may appear anywhere."""
    if isinstance(value, str) and re.fullmatch(r"[\w^][\w./^$()|*+\\-]*", value, re.ASCII):
        return yaml.dump([value])[2:-1]
    # JSON writes a character beyond 16 bits as two halves, which YAML does not join.
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda m: f"\\u{ord(m[0]):04x}", text)


def _splice(text: str, at: int, new: str) -> str:
    return text[:at] + new + text[at:]
