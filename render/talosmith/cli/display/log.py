"""Progress as plain lines, for a pipe, a file or CI."""

import sys
import time

from talosmith.cli.display.rows import Row, one_line, rows
from talosmith.model.durations import spell_duration
from talosmith.model.progress import Task

FIRST_LINE_AFTER = 5.0
NEXT_LINE_AFTER = 30.0


class Log:
    """The oldest task gets a line once it proves to be long, another now and then, and one at its end."""

    interval = 0.5

    def __init__(self) -> None:
        self._last_line: dict[Task, float] = {}

    def show(self, tasks: list[Task], undisturbed: float) -> None:
        oldest, now = tasks[0], time.monotonic()
        last = self._last_line.get(oldest)
        if now >= (oldest.started + FIRST_LINE_AFTER if last is None else last + NEXT_LINE_AFTER):
            self._last_line[oldest] = now
            _write("; ".join(map(_describe, rows(tasks))))

    def clear(self) -> None:
        """Lines stay."""

    def ended(self, task: Task, *, failed: bool) -> None:
        if self._last_line.pop(task, None) is not None:
            took = spell_duration(time.monotonic() - task.started)
            _write(f"{one_line(task.label)}: {'stopped after' if failed else 'took'} {took}")


def _describe(row: Row) -> str:
    figures = ", ".join(filter(None, (row.amount, row.time)))
    return row.label + (f" ({figures})" if figures else "") + (f": {row.detail}" if row.detail else "")


def _write(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
