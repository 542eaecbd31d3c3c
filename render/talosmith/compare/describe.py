"""A changed field in words, masked."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from talosmith.compare.fields import Change
from talosmith.compare.marks import EVERYTHING, Fields
from talosmith.compare.mask import MASK, label, masked, masked_unless_harmless, spell
from talosmith.model import yaml
from talosmith.model.alignment import Alignment
from talosmith.model.findings import count
from talosmith.model.paths import ABSENT, to_pointer

_LONG = 120
_MOST_LINES = 40
_MOST_COLUMNS = 300


@dataclass(frozen=True)
class Words:
    label: str
    """The field, as `spec.containers[agent].image`."""
    text: str
    """What happened to it, as `"a" -> "b"`, `added: 3` or `changed`."""
    path: str
    """A JSON Pointer, cut short as the label is."""
    detail: str | None = None
    """A line diff, for a value that is too long for `text`."""

    def __str__(self) -> str:
        return f"{self.label}: {self.text}" if self.label else self.text


def describe(
    change: Change,
    before: Fields = EVERYTHING,
    after: Fields = EVERYTHING,
    *,
    full: bool = False,
    from_git: bool = False,
    changed: str = "changed",
) -> Words:
    """`before` and `after` are each side's hidden fields; what one side hides, the other does too.

    Unless the old value is `from_git`, it may be a secret that was removed from git.
    `changed` is all that is said of a hidden value. `full` cuts nothing short.
    """
    name = label(change, before, after)
    marks = [
        mark for mark in (before.covering(change.left), after.covering(change.right)) if mark is not None
    ]
    if marks:
        depth = min(map(len, marks))
        whole = depth == len(change.path)
        verb = "added" if change.before is ABSENT else "removed" if change.after is ABSENT else changed
        return Words(name, verb if whole else changed, to_pointer(change.path[:depth]))
    pointer = to_pointer(change.path)
    if change.reordered:
        return Words(name, "reordered", pointer)
    old = change.before if change.before is ABSENT else masked(change.before, change.left, before)
    new = change.after if change.after is ABSENT else masked(change.after, change.right, after)
    if not from_git and old is not ABSENT:
        old = masked_unless_harmless(old, change.left)
    text, detail = _values(old, new, full)
    return Words(name, text, pointer, detail)


def line_diff(before: str, after: str, *, full: bool = False) -> str:
    """Of texts that are already masked."""
    lines = list(_hunks(_lines(before), _lines(after), context=3 if full else 1))[1:]
    if full:
        return "\n".join(lines)
    rest = [f"... and {count(len(lines) - _MOST_LINES, 'more line')}"] * (len(lines) > _MOST_LINES)
    shown = (line if len(line) <= _MOST_COLUMNS else f"{line[:_MOST_COLUMNS]}..." for line in lines)
    return "\n".join([*list(shown)[:_MOST_LINES], *rest])


def _hunks(before: list[str], after: list[str], context: int) -> Iterator[str]:
    """As in a unified diff, but each opens with `...`."""
    for hunk in Alignment(before, after, autojunk=True).get_grouped_opcodes(context):
        yield "..."
        for tag, i, i_end, j, j_end in hunk:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}" for line in before[i:i_end])
            yield from (f"+{line}" for line in after[j:j_end] if tag != "equal")


def _values(old: Any, new: Any, full: bool) -> tuple[str, str | None]:
    verb = "added" if old is ABSENT else "removed" if new is ABSENT else "changed"
    present = [each for each in (old, new) if each is not ABSENT]
    if any(map(_is_long, present)) and (len(present) == 1 or old != MASK):
        before, after = _as_text(old), _as_text(new)
        spread = line_diff(_spread(before), _spread(after), full=full)
        if detail := spread or line_diff(before, after, full=full):
            return verb, detail
        return "changed in its final line break or its type", None
    spelled = [spell(each, None) if full else spell(each) for each in present]
    return " -> ".join(spelled) if len(present) == 2 else f"{verb} {spelled[0]}", None


def _is_long(value: Any) -> bool:
    return (isinstance(value, str) and "\n" in value.rstrip("\n")) or len(spell(value, None)) > _LONG


def _as_text(value: Any) -> str:
    if value is ABSENT:
        return ""
    return value if isinstance(value, str) else yaml.dump(value).removesuffix("...\n")


def _spread(text: str) -> str:
    """One long line as many, so that a line diff can point into it."""
    if len(text) <= _MOST_COLUMNS or "\n" in text.rstrip("\n"):
        return text
    with contextlib.suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text), indent=1, ensure_ascii=False)
    return re.sub(r"(?<=[,; ])(?=\S)", "\n", text)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
