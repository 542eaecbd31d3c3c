"""The one place where errors and signals become messages and exit codes."""

import argparse
import contextlib
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator

from talosmith.cli import console
from talosmith.cli.display import showing_progress
from talosmith.model.errors import TalosmithError


def run_guarded(args: argparse.Namespace) -> int:
    gc.set_threshold(100_000)  # parsed YAML is many objects and no cycles
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale
    try:
        with _signals_interrupt(), showing_progress():
            code: int = args.run(args)
            sys.stdout.flush()
            return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
    except (KeyboardInterrupt, Exception) as error:
        if args.debug:
            _print_frames(error)
        console.error(_explain(error))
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
        f"talosmith has a fault ({type(error).__name__})", fix="report it, with the output of --debug"
    )


def _print_frames(error: BaseException) -> None:
    import traceback

    print("Traceback (most recent call last):", file=sys.stderr)
    traceback.print_tb(error.__traceback__)
    print(type(error).__name__, file=sys.stderr)


@contextlib.contextmanager
def _signals_interrupt() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, so that servers stop and temporary files go."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in before:
            signal.signal(number, lambda *_: None)  # a second one must not cut the clean-up short
        raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    heeded = [n for n in numbers if in_main and (n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN)]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
