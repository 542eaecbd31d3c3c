"""Which work is going on. Any layer may report here, from any thread.

Nothing is shown unless somebody watches, and only the command line does. A label or a detail ends
up on screens and in logs, so it must hold no secret.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

_T = TypeVar("_T")
_R = TypeVar("_R")


@dataclass(eq=False)
class Task:
    """The work may change any field while it runs."""

    label: str
    """Such as "downloading helm"."""
    total: int | None = None
    in_bytes: bool = False
    """`done` and `total` count bytes, not items."""
    limit: float | None = None
    """The seconds after which the work gives up."""
    done: int = 0
    detail: str = ""
    """How things are at the moment, such as the reason for a wait."""
    started: float = field(default_factory=time.monotonic)
    _counting: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def advance(self, amount: int = 1) -> None:
        with self._counting:
            self.done += amount

    def counted(self, work: Callable[[_T], _R]) -> Callable[[_T], _R]:
        """`work`, with each finished call counted as one item."""

        def run(item: _T) -> _R:
            result = work(item)
            self.advance()
            return result

        return run


class Watcher(Protocol):
    def begin(self, task: Task) -> None: ...
    def end(self, task: Task, *, failed: bool) -> None: ...
    def paused(self) -> contextlib.AbstractContextManager[None]: ...


_watcher: Watcher | None = None


@contextlib.contextmanager
def task(
    label: str, *, total: int | None = None, in_bytes: bool = False, limit: float | None = None
) -> Iterator[Task]:
    """Report the work of a block. It costs next to nothing, and short work is never shown."""
    new, watcher, failed = Task(label, total, in_bytes, limit), _watcher, True
    try:
        if watcher:
            watcher.begin(new)
        yield new
        failed = False
    finally:
        if watcher:
            watcher.end(new, failed=failed)


def paused() -> contextlib.AbstractContextManager[None]:
    """Keep progress off the terminal during a block that prints there or may ask a question."""
    return _watcher.paused() if _watcher else contextlib.nullcontext()


@contextlib.contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    global _watcher
    before, _watcher = _watcher, watcher
    try:
        yield
    finally:
        _watcher = before
