"""YAML as Kubernetes reads and writes it.

Values are built straight from libyaml's events. That is twice as fast as PyYAML's own loader, and
it lets the limits stop a hostile file before the C composer overflows its stack.
"""

import base64
import binascii
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import yaml

from talosmith.model.errors import InputError, LimitError
from talosmith.model.paths import FieldPath
from talosmith.model.scalars import as_key, needs_quotes, read_plain

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 100_000

_MARKER = re.compile(r"\n(?=---(?:[ \t\r\n]|\Z))")
_DIRECTIVES = re.compile(r"^%(?:YAML|TAG) .*\n(?=(?:[#%].*\n|\s*\n)*---)", re.MULTILINE)
_DATE = re.compile(r"[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])")
_UNSAFE_IN_BLOCK = re.compile("[\r\x85\u2028\u2029\ufeff]")
_TAG = "tag:yaml.org,2002:"
_MERGE = object()
_HEADER = ("apiVersion", "kind")
ADD_MARKER = "put a line `---` above this one"


class Reader(Enum):
    """Whose reading of the few disputed corners applies."""

    KUBERNETES = auto()
    """helm and the API server: `yes` is true, and `<<` overrides the keys above it."""
    SOPS = auto()
    """A file as it comes out of `sops decrypt`: `yes` is text, and a date gains a time."""
    STRICT = auto()
    """talosctl and cluster.yaml: `yes` is text, and a key may appear only once."""


@dataclass(frozen=True)
class Document:
    value: Any
    text: str
    """Its source, comments and any leading `---` included."""
    start: int
    """The line of the file on which `text` starts."""

    @cached_property
    def line(self) -> int:
        """The first line of content."""
        header = re.match(r"(?:[ \t]*(?:---[ \t]*)?(?:#.*)?\r?\n)*", self.text)
        return self.start + (header[0].count("\n") if header else 0)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of the field at `path`, or of as much of the path as exists."""
        steps = tuple(map(str, path))
        known = (self._lines.get(steps[:length]) for length in range(len(steps), 0, -1))
        return next(filter(None, known), self.line)

    @cached_property
    def _lines(self) -> dict[tuple[str, ...], int]:
        return {tuple(map(str, token.path)): token.line for token in reversed([*self.tokens()])}

    def tokens(self) -> Iterator["Token"]:
        """Every key and value as it was written, for rules about spelling and for line numbers."""
        try:
            root = yaml.compose(self.text, yaml.CSafeLoader)
        except yaml.YAMLError:  # it is stricter than Kubernetes, as with an anchor that is used twice
            root = None
        return _tokens(root, (), self.start) if root else iter(())


@dataclass(frozen=True)
class Token:
    path: FieldPath
    line: int
    text: str | None
    """None for a mapping or a list."""
    plain: bool
    """Whether it is an unquoted scalar."""
    is_key: bool


@dataclass(frozen=True)
class Span:
    """Where a scalar is written in a text."""

    start: int
    end: int
    value: str
    is_block: bool


def scalar_spans(text: str) -> list[Span]:
    """Of a valid text, keys included. What lies between them is punctuation and comments."""
    starts = [0, *(match.end() for match in re.finditer("[\n\x85\u2028\u2029]", text)), len(text)]
    return [
        Span(
            starts[token.start_mark.line] + token.start_mark.column,
            starts[token.end_mark.line] + token.end_mark.column,
            token.value,
            token.style in ("|", ">"),
        )
        for token in yaml.scan(text, yaml.CSafeLoader)
        if isinstance(token, yaml.ScalarToken)
    ]


def load_documents(text: str, file: str, reader: Reader = Reader.KUBERNETES) -> list[Document]:
    """Every document, empty ones too. Comments above the first `---` belong to the first document."""
    return [Document(_load(chunk, file, start, reader), chunk, start) for start, chunk in split(text)]


def load_all(text: str, file: str, reader: Reader = Reader.KUBERNETES) -> list[Any]:
    """The values of the documents that have one."""
    return [document.value for document in load_documents(text, file, reader) if document.value is not None]


def load(text: str, file: str, reader: Reader = Reader.KUBERNETES) -> Any:
    """The value of a text that holds one document."""
    documents = [each for each in load_documents(text, file, reader) if each.value is not None]
    if len(documents) > 1:
        raise InputError(
            "a second YAML document starts here", file=file, line=documents[1].line, fix="keep one document"
        )
    return documents[0].value if documents else None


def dump(value: Any) -> str:
    """Text that every YAML reader takes for exactly this value."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1)


def dump_all(values: Iterable[Any]) -> str:
    return "---\n".join(dump(value) for value in values)


def split(text: str) -> list[tuple[int, str]]:
    """Each document's first line and text. `---` in column 0 is a marker wherever it appears."""
    if "%YAML" in text or "%TAG" in text:
        text = _DIRECTIVES.sub("\n", text)
    cuts = [0, *(match.end() for match in _MARKER.finditer(text)), len(text)]
    if len(cuts) > 2 and all(line.lstrip()[:1] in ("", "#") for line in text[: cuts[1]].split("\n")):
        del cuts[1]
    chunks, line = [], 1
    for start, end in itertools.pairwise(cuts):
        chunks.append((line, text[start:end]))
        line += text.count("\n", start, end)
    return chunks


def _load(text: str, file: str, start: int, reader: Reader) -> Any:
    # The text may be decrypted, so errors give libyaml's fixed wording and never a snippet.
    try:
        return _Builder(text, reader).document()
    except LimitError as error:
        error.file, error.line = file, start + (error.line or 0)
        raise
    except yaml.MarkedYAMLError as error:
        line = start + (error.problem_mark.line if error.problem_mark else 0)
        cause, fix = ", ".join(filter(None, (error.context, error.problem))), error.note
    except (yaml.YAMLError, UnicodeError):
        bad = re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]", text)
        line = start + text.count("\n", 0, bad.start() if bad else 0)
        cause, fix = "it holds a control character", None
    fix = fix or _way_out(text, line - start)
    raise InputError(f"not valid YAML: {cause}", file=file, line=line, fix=fix)


def _way_out(text: str, index: int) -> str:
    """Names the causes that an editor does not show."""
    near = text.split("\n")[max(0, index - 1) : index + 1]
    if any(re.match(r" *\t", line) for line in near):
        return "indent with spaces, not tabs"
    if any(re.match(r"[^#]*(^|[ :-])[\xa0\u3000]", line) for line in near):
        return "this line or the one above has a no-break or full-width space: make it an ordinary one"
    return "correct this line or the one above"


class _Builder:
    def __init__(self, text: str, reader: Reader) -> None:
        self._next: Any = yaml.CSafeLoader(text).get_event
        self._reader = reader
        self._anchors: dict[str, Any] = {}
        self._aliased = 0
        self._plain: dict[str, Any] = {"<<": _MERGE}

    def document(self) -> Any:
        self._next()
        if not isinstance(self._next(), yaml.DocumentStartEvent):
            return None
        value = self._value(self._next(), 0)
        self._next()
        if not isinstance(event := self._next(), yaml.StreamEndEvent):
            raise _refusal("a document starts without `---` at the start of a line", event)
        return value

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        value: Any
        if kind is yaml.ScalarEvent:
            value = self._scalar(event)
            if value is _MERGE:
                value = "<<"
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise _refusal(
                    "an alias (`*`) has no anchor above it; quote text that starts with `*`", event
                )
            return self._copy(self._anchors[event.anchor], depth, event)
        elif depth >= MAX_DEPTH:
            raise _too_deep(event)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        replaced: dict[str, tuple[Any, Any]] = {}
        strict, next_event = self._reader is Reader.STRICT, self._next
        while type(event := next_event()) is not yaml.MappingEndEvent:
            simple = type(event) is yaml.ScalarEvent and not event.anchor
            key = self._scalar(event) if simple else self._value(event, depth)
            value = self._value(next_event(), depth)
            if key is _MERGE:
                (inherited if strict else mapping).update(_merged(value, event))
                continue
            if type(key) is not str:
                if isinstance(key, dict | list):
                    raise _refusal("a key is a mapping or a list; quote text that starts with `{{`", event)
                key = as_key(key)
            if strict and key in mapping:
                if depth == 1 and key in _HEADER:
                    raise _second_object(event)
                raise _refusal("a key appears twice in one mapping", event)
            if depth == 1 and key in mapping:
                replaced.setdefault(key, (mapping[key], event))
            mapping[key] = value
        # Some charts merely repeat a key, which loses nothing.
        if all(key in replaced for key in _HEADER) and any(
            replaced[key][0] != mapping[key] for key in ("kind", "metadata", "name") if key in replaced
        ):
            raise _second_object(next(iter(replaced.values()))[1])
        return inherited | mapping if inherited else mapping

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if event.tag:
            return self._tagged(event)
        if event.style:
            return text
        try:
            return self._plain[text]
        except KeyError:
            value = read_plain(text, yes_no=self._reader is Reader.KUBERNETES)
            if self._reader is Reader.SOPS and _DATE.fullmatch(text):
                value = f"{text}T00:00:00Z"
            self._plain[text] = value
            return value

    def _tagged(self, event: Any) -> Any:
        tag = event.tag.removeprefix(_TAG)
        if tag == "merge":
            return _MERGE
        if tag == "binary":
            try:
                return base64.b64decode(event.value).decode(errors="replace")
            except (binascii.Error, ValueError):
                raise _refusal("a `!!binary` value is not base64", event) from None
        return read_plain(event.value) if tag in ("int", "float", "bool", "null") else event.value

    def _copy(self, value: Any, depth: int, event: Any) -> Any:
        # Long texts count for more, since whoever writes the value out has to repeat them.
        self._aliased += 1 + (len(value) // 256 if isinstance(value, str) else 0)
        if depth > MAX_DEPTH:
            raise _too_deep(event)
        if self._aliased > MAX_ALIASED_VALUES:
            raise LimitError(
                f"past the limit of {MAX_ALIASED_VALUES:,} values that a document's aliases may expand to",
                line=event.start_mark.line,
                fix="use fewer aliases (`*`), or split the document",
            )
        if isinstance(value, dict):
            return {key: self._copy(item, depth + 1, event) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, depth + 1, event) for item in value]
        return value


def _merged(value: Any, event: Any) -> dict[str, Any]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise _refusal("`<<` takes a mapping or a list of mappings", event)
    return {key: item for source in reversed(sources) for key, item in source.items()}


def _refusal(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _too_deep(event: Any) -> LimitError:
    return LimitError(
        f"nested deeper than the limit of {MAX_DEPTH} levels",
        line=event.start_mark.line,
        fix="flatten this value, or write it as a string",
    )


def _second_object(event: Any) -> yaml.MarkedYAMLError:
    problem = "a second object starts with no `---` before it, so the first would be lost"
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark, note=ADD_MARKER)


def _tokens(node: Any, path: FieldPath, start: int, is_key: bool = False) -> Iterator[Token]:
    scalar = isinstance(node, yaml.ScalarNode)
    yield Token(
        path, start + node.start_mark.line, node.value if scalar else None, scalar and not node.style, is_key
    )
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _tokens(key, (*path, key.value), start, is_key=True)
            yield from _tokens(value, (*path, key.value), start)
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _tokens(item, (*path, index), start)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        if "\n" in text:
            # Go's readers mangle a block that starts with white space; blank lines at its end are fragile.
            fragile = text[0].isspace() or text.endswith("\n\n") or _UNSAFE_IN_BLOCK.search(text)
            style = '"' if fragile else "|"
        else:
            style = '"' if needs_quotes(text) or _UNSAFE_IN_BLOCK.search(text) else ""
        return self.represent_scalar(_TAG + "str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
