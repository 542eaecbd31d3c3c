"""Showing on stderr which work is going on: redrawn in place on a terminal, as plain lines elsewhere."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Protocol

from talosmith.cli import console
from talosmith.cli.display.log import Log
from talosmith.cli.display.terminal import Terminal
from talosmith.model import progress
from talosmith.model.errors import TalosmithError
from talosmith.model.progress import Task

VARIABLE = "TALOSMITH_PROGRESS"


class View(Protocol):
    interval: float
    """The seconds between two calls of `show`."""

    def show(self, tasks: list[Task], undisturbed: float) -> None:
        """`tasks` has the oldest first. Nothing else was printed for `undisturbed` seconds."""

    def clear(self) -> None: ...
    def ended(self, task: Task, *, failed: bool) -> None: ...


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    view = _choose_view()
    display = Display(view) if view else None
    try:
        with progress.watched_by(display):
            yield
    finally:
        if display:
            display.close()


def _choose_view() -> View | None:
    choice = os.environ.get(VARIABLE) or "auto"
    if choice not in ("auto", "plain", "off"):
        raise TalosmithError(f"{VARIABLE} is {choice!r}", fix="set it to auto, plain or off")
    if choice == "off" or sys.stderr is None:
        return None
    return Terminal() if choice == "auto" and console.is_terminal(sys.stderr) else Log()


class Display:
    """Keeps the running tasks, and shows them from a thread of its own."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._tasks: dict[Task, None] = {}
        self._pauses = 0
        self._disturbed = time.monotonic()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        threading.Thread(target=self._refresh, daemon=True).start()

    def begin(self, task: Task) -> None:
        with self._lock:
            self._tasks[task] = None

    def end(self, task: Task, *, failed: bool) -> None:
        with self._drawing():
            self._tasks.pop(task, None)
            if not self._tasks:
                self._view.clear()
            self._view.ended(task, failed=failed)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self._drawing():
            self._pauses += 1
            self._view.clear()
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                self._disturbed = time.monotonic()

    def close(self) -> None:
        self._closed.set()
        with self._drawing():
            self._view.clear()

    def _refresh(self) -> None:
        while not self._closed.wait(self._view.interval):
            with self._drawing():
                if self._tasks and not self._pauses and not self._closed.is_set():
                    self._view.show(list(self._tasks), time.monotonic() - self._disturbed)

    @contextlib.contextmanager
    def _drawing(self) -> Iterator[None]:
        """A terminal or a log that has gone away must not stop the work, which may be a roll-out."""
        with self._lock, contextlib.suppress(OSError):
            yield
