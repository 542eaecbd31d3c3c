"""The running tasks, in words."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from talosmith.model.durations import spell_duration
from talosmith.model.progress import Task
from talosmith.report.text import printable, size

_MOST_ROWS = 5
_LONGEST_TEXT = 300
_BRIEF = 0.3
"""Seconds. A part of the work that is younger would only flicker."""


@dataclass(frozen=True)
class Row:
    label: str
    amount: str = ""
    """Such as "12 of 100"."""
    fraction: float | None = None
    time: str = ""
    detail: str = ""


def rows(tasks: Sequence[Task]) -> list[Row]:
    """Tasks with one label, such as the charts of both sides of a diff, share a row."""
    now = time.monotonic()
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        if task is tasks[0] or now - task.started >= _BRIEF:
            groups.setdefault(task.label, []).append(task)
    found = [_row(group, now) for group in groups.values()]
    if len(found) > _MOST_ROWS:
        return [*found[: _MOST_ROWS - 1], Row(f"and {len(found) - _MOST_ROWS + 1} more")]
    return found


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")


def _row(group: Sequence[Task], now: float) -> Row:
    first = group[0]
    done, total = sum(task.done for task in group), sum(task.total or 0 for task in group)
    spell = size if first.in_bytes else str
    amount, fraction = spell(done) if done and not total else "", None
    if total > 1:
        amount, fraction = f"{spell(done)} of {spell(total)}", min(1.0, done / total)
    elapsed = spell_duration(now - first.started)
    if first.limit:
        elapsed += f" of at most {spell_duration(first.limit)}"
    return Row(one_line(first.label), amount, fraction, elapsed, one_line(first.detail))
