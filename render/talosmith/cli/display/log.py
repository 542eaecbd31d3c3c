"""Progress as plain lines, for a pipe, a file or CI."""

import math
import sys
import time

from talosmith.cli.display.rows import Row, one_line, rows
from talosmith.model.durations import spell_duration
from talosmith.model.progress import Task

FIRST_LINE_AFTER = 5.0
NEXT_LINE_AFTER = 30.0


class Log:
    """A task gets a line once it proves to be long, another now and then, and one at its end."""

    interval = 0.5

    def __init__(self) -> None:
        self._announced: dict[str, Task] = {}
        self._last_line = -math.inf

    def show(self, tasks: list[Task], undisturbed: float) -> None:
        now = time.monotonic()
        long = [task for task in tasks if now - task.started >= FIRST_LINE_AFTER]
        is_news = any(task.label not in self._announced for task in long)
        if long and now - self._last_line >= (FIRST_LINE_AFTER if is_news else NEXT_LINE_AFTER):
            for task in long:
                self._announced.setdefault(task.label, task)
            self._last_line = now
            _write("; ".join(map(_describe, rows(tasks))))

    def clear(self) -> None:
        """Lines stay."""

    def ended(self, task: Task, *, failed: bool) -> None:
        if self._announced.get(task.label) is task:
            del self._announced[task.label]
            took = spell_duration(time.monotonic() - task.started)
            _write(f"{one_line(task.label)}: {'stopped after' if failed else 'took'} {took}")


def _describe(row: Row) -> str:
    figures = ", ".join(filter(None, (row.amount, row.time)))
    return row.label + (f" ({figures})" if figures else "") + (f": {row.detail}" if row.detail else "")


def _write(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
