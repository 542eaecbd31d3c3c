"""Working in parallel, in a way that an interruption can stop.

ThreadPoolExecutor cannot stop its threads, and Python waits for them at exit, even for one that is
blocked on a server that never answers.
"""

import contextlib
import ctypes
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from talosmith.model import progress

COUNT = max(4, os.cpu_count() or 1)
TICK = 0.1
"""The most seconds for which a wait may keep a thread from noticing an interruption."""
_GRACE = 0.3

_T = TypeVar("_T")
_R = TypeVar("_R")


def parallel(work: Callable[[_T], _R], items: Iterable[_T], label: str = "") -> list[_R]:
    """`map`, overlapping the programs that `work` runs. Of several errors, the first item's is raised.

    With a `label`, such as "rendering charts", the items are counted as progress.
    """
    if label:
        items = list(items)
        with progress.task(label, total=len(items)) as task:
            return parallel(task.counted(work), items)
    waiting = deque(enumerate(items))
    results: list[Any] = [None] * len(waiting)
    errors: dict[int, BaseException] = {}

    def take_items() -> None:
        while not (errors or team.stopped):
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = work(item)
            except BaseException as error:
                errors[index] = error

    caller = _current()
    team = caller.team if caller else _Team()
    threads = [_Worker(team, take_items) for _ in range(min(COUNT, len(waiting)))]
    try:
        # A thread that is starting still has its creator's id, and would get an interruption meant for that.
        with caller.shield if caller else contextlib.nullcontext():
            for thread in threads:
                thread.start()
        for thread in threads:
            while not thread.done.wait(TICK):
                pass
    except BaseException:
        if not caller:
            team.stop()
        raise
    raise_if_stopped()
    if errors:
        raise errors[min(errors)]
    return results


def both(first: Callable[[], _T], second: Callable[[], _R]) -> tuple[_T, _R]:
    """Two different pieces of work, side by side."""
    steps: list[Callable[[], Any]] = [first, second]
    one, other = parallel(lambda step: step(), steps)
    return one, other


def in_worker(work: Callable[[], _T]) -> _T:
    """Keeps the main thread free for signals during a call that they do not end, such as a DNS look-up."""
    return work() if _current() else parallel(lambda step: step(), [work])[0]


def raise_if_stopped() -> None:
    if (worker := _current()) and worker.team.stopped:
        worker.spare()  # a second KeyboardInterrupt would cut its clean-up short
        raise KeyboardInterrupt


def uninterrupted(work: Callable[[], _T]) -> _T:
    """An interruption waits for the end of `work`, which is short or calls `raise_if_stopped`.

    It runs in a worker because Python raises for a signal only in the main thread. That takes no
    signal handler, which a library must not install for its caller.
    """
    if not (worker := _current()):
        return in_worker(lambda: uninterrupted(work))
    with worker.shield:
        return work()


@dataclass
class _Team:
    """The threads of one call to `parallel`, and of all the calls nested in it."""

    workers: set["_Worker"] = field(default_factory=set)
    stopped: bool = False

    def stop(self) -> None:
        """A thread that is asleep or blocked on a socket is left behind. It stops when it wakes."""
        self.stopped = True
        deadline = time.monotonic() + _GRACE
        while self.workers:
            with contextlib.suppress(KeyboardInterrupt):  # a second one must not cut `uninterrupted` short
                reached = [worker.interrupt() for worker in list(self.workers)]
                if all(reached) and time.monotonic() > deadline:
                    return
                time.sleep(0.005)


class _Worker(threading.Thread):
    def __init__(self, team: _Team, job: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self.team, self._job = team, job
        self.shield = threading.RLock()
        self.done = threading.Event()
        self._interruptible = True

    def run(self) -> None:
        try:
            self.team.workers.add(self)
            self._job()
            self.spare()
        except KeyboardInterrupt:
            pass
        finally:
            self.team.workers.discard(self)
            self.done.set()

    def spare(self) -> None:
        """From now on, `interrupt` leaves this thread alone."""
        with self.shield:
            self._interruptible = False

    def interrupt(self) -> bool:
        """Raise KeyboardInterrupt in this thread, once. False if its work is `uninterrupted`."""
        if not self.shield.acquire(blocking=False):
            return False
        try:
            if self._interruptible and not self._is_in_importlib():
                self._interruptible = False
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self.ident or 0), ctypes.py_object(KeyboardInterrupt)
                )
        finally:
            self.shield.release()
        return True

    def _is_in_importlib(self) -> bool:
        """An exception there can leave the global import lock taken, and every later import would hang."""
        frame = sys._current_frames().get(self.ident or 0)
        return frame is not None and frame.f_code.co_filename.startswith("<frozen importlib")


def _current() -> _Worker | None:
    thread = threading.current_thread()
    return thread if isinstance(thread, _Worker) else None
