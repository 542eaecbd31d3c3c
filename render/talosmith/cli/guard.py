"""The one place where errors and signals become messages and exit codes."""

import argparse
import contextlib
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Self, TextIO

from talosmith.cli import backstop, console
from talosmith.cli.display import showing_progress
from talosmith.model.errors import TalosmithError

_CLEAN_UP_SECONDS = 1.2
"""After these, a clean-up that still waits, as for a silent server, is itself interrupted."""
_STEP_SECONDS = 0.25
"""The time for each further step of it, and for each stream to take the last words."""


def run_guarded(args: argparse.Namespace) -> int:
    gc.set_threshold(100_000)  # parsed YAML is many objects and no cycles
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale
    with _Interruption() as interruption:
        try:
            try:
                with showing_progress():
                    code: int = args.run(args)
                sys.stdout.flush()
                return code
            finally:
                interruption.is_over = True
        except BrokenPipeError:
            _drop(sys.stdout)
        except (KeyboardInterrupt, Exception) as error:
            # A library may turn an interruption into an error of its own.
            is_masked = interruption.has_happened and not isinstance(error, TalosmithError)
            with interruption.unless_stuck(sys.stdout):
                sys.stdout.flush()
            with interruption.unless_stuck(sys.stderr):
                if args.debug:
                    _print_frames(error)
                console.error(_explain(KeyboardInterrupt() if is_masked else error))
    return 2


def _explain(error: BaseException) -> TalosmithError:
    if isinstance(error, TalosmithError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return TalosmithError("interrupted")
    if isinstance(error, OSError) and error.strerror:
        return TalosmithError(error.strerror, file=error.filename and str(error.filename))
    # Its own message could quote a value that was being worked on.
    return TalosmithError(
        f"talosmith has a bug ({type(error).__name__})", fix="report it, with the output of --debug"
    )


def _print_frames(error: BaseException) -> None:
    import traceback

    print("Traceback (most recent call last):", file=sys.stderr)
    traceback.print_tb(error.__traceback__)
    print(type(error).__name__, file=sys.stderr)


def _drop(stream: TextIO) -> None:
    """Or Python tries again to write what is left, at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Interruption(contextlib.ExitStack):
    """SIGTERM and SIGHUP unwind as Ctrl-C does, so that servers stop and temporary files go."""

    has_happened = False
    is_over = False
    """The command has ended, so there is nothing left to unwind."""

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
            for number in backstop.SIGNALS:
                if not (number == signal.SIGHUP and under_nohup):
                    self._handle(number, self._interrupt)
        return self

    @contextlib.contextmanager
    def unless_stuck(self, stream: TextIO) -> Iterator[None]:
        """For the last words. The terminal may be gone, or a pipe full."""
        try:
            if self.has_happened:
                signal.setitimer(signal.ITIMER_REAL, _STEP_SECONDS, _STEP_SECONDS)
            self.is_over = False
            yield
            self.is_over = True
        except (OSError, KeyboardInterrupt):
            self.is_over = True
            _drop(stream)

    def _handle(self, number: int, handler: Callable[..., None]) -> None:
        self.callback(signal.signal, number, signal.signal(number, handler))

    def _interrupt(self, *_: object) -> None:
        if self.has_happened:
            return  # a second signal must not cut the clean-up short
        self.has_happened = True
        backstop.cancel()
        self.callback(_sweep_at_exit)
        # An interruption that lands in a finalizer is harmless, but Python would print its traceback.
        self.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = lambda _: None
        self._handle(signal.SIGALRM, self._give_up)
        self.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_REAL, _CLEAN_UP_SECONDS, _STEP_SECONDS)
        self._give_up()

    def _give_up(self, *_: object) -> None:
        if not self.is_over:
            raise KeyboardInterrupt


def _sweep_at_exit() -> None:
    from talosmith.programs import watcher

    watcher.sweep_at_exit()
