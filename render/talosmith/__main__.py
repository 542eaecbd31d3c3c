"""The `talosmith` program."""

import atexit
import contextlib
import gc
import os
import resource
import signal
import sys

from talosmith.cli import backstop, main

_OPEN_FILES = 4096


def run() -> int:
    # Before and after a command there is nothing to unwind, so Ctrl-C need not print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _allow_open_files()
    last = contextlib.ExitStack()
    atexit.register(last.close)  # the first to be registered runs last, after our other clean-ups
    with backstop.armed():
        code = main()
    if backstop.is_cancelled():
        # A signal leaves threads behind. Those of rattler panic if they outlive the interpreter's teardown.
        last.callback(os._exit, code)
    gc.freeze()  # a last search for garbage would add 20 ms to the exit
    return code


def _allow_open_files() -> None:
    """macOS allows 256 by default. Each core runs a program, and each patch of that program takes a pipe."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < _OPEN_FILES:
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


if __name__ == "__main__":
    sys.exit(run())
