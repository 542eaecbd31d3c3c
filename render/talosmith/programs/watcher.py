"""Seeing that no program and no temporary folder outlives talosmith, even if it is killed with SIGKILL.

The watcher is a shell in a session of its own, which reads a pipe from us. At a normal exit we end it.
If the pipe closes first, we were killed, and it runs sweep.py.
"""

import atexit
import contextlib
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_VARIABLE = "TALOSMITH_RUN"
# Each line is a folder that holds temporary folders. A shell starts in a tenth of Python's time.
_SCRIPT = 'while IFS= read -r parent; do set -- "$@" "$parent"; done; exec "$@"'

_watchers: dict[int, "_Watcher"] = {}
"""By process id, since a fork of a program that uses the Python API needs its own."""
_lock = threading.Lock()


def environment() -> dict[str, str]:
    """The variables by which the watcher knows our programs, and those that they start."""
    return {_VARIABLE: _watcher().run}


def temporary_folder(parent: str | None = None) -> tempfile.TemporaryDirectory[str]:
    watcher, parent = _watcher(), parent or tempfile.gettempdir()
    watcher.watch(parent)
    return tempfile.TemporaryDirectory(prefix=f"{watcher.run}-", dir=parent)


def sweep_at_exit() -> None:
    """For after an interruption, which may have cut a clean-up short."""
    if watcher := _watchers.get(os.getpid()):
        watcher.must_sweep = True


class _Watcher:
    def __init__(self) -> None:
        self.run = f"talosmith-{os.urandom(4).hex()}"
        self.must_sweep = False
        self._parents: set[str] = set()
        sweep = [sys.executable, "-P", str(Path(__file__).with_name("sweep.py"))]
        reader, self._pipe = os.pipe()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "talosmith-watcher", *sweep, self.run, _VARIABLE, str(os.getpgrp())],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(reader)

    def watch(self, parent: str) -> None:
        if parent not in self._parents:
            with contextlib.suppress(BrokenPipeError):  # someone ended the watcher
                os.write(self._pipe, os.fsencode(parent) + b"\n")
            self._parents.add(parent)

    def close(self) -> None:
        if self.must_sweep:
            from talosmith.programs.sweep import sweep

            sweep(self.run, _VARIABLE, os.getpgrp(), list(self._parents))
        self._shell.kill()
        self._shell.wait()


def _watcher() -> _Watcher:
    with _lock:
        if os.getpid() not in _watchers:
            _watchers[os.getpid()] = _Watcher()
        return _watchers[os.getpid()]


@atexit.register
def _close() -> None:
    if watcher := _watchers.get(os.getpid()):
        watcher.close()
