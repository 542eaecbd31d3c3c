"""Ending talosmith after a signal that Python cannot handle.

Python runs no handler while a call into C holds the interpreter's lock, and a jq expression or a regular
expression may do so for ever. But the signal's number is still written to the wake-up pipe. A shell reads it
there and kills us, unless our handler cancels it in time. The watcher then cleans up, as after any kill.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SECONDS = 1.5
_STUCK_SECONDS = 10.0
"""A clean-up that takes this long is stuck, as on a lock that an interrupted thread never released."""
_SCRIPT = f"""
while set -- $(command -p od -An -N1 -tu1) && [ "$1" ]; do
    case $1 in {"|".join(str(number.value) for number in SIGNALS)})
        command -p sleep "$0" && kill -KILL $PPID
    esac
done
"""

_shells: list[int] = []
_cancelled = False


@contextlib.contextmanager
def armed() -> Iterator[None]:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    streams = [
        (os.POSIX_SPAWN_DUP2, reader, 0),
        *((os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0) for number in (1, 2)),
    ]
    # In a process group of its own, Ctrl-C does not reach it.
    command = ["sh", "-c", _SCRIPT, str(_SECONDS)]
    _shells.append(os.posix_spawn("/bin/sh", command, {}, file_actions=streams, setpgroup=0))
    signal.set_wakeup_fd(writer)
    try:
        yield
    finally:
        signal.set_wakeup_fd(-1)
        os.close(writer)
        os.close(reader)
        with contextlib.suppress(ChildProcessError):  # our parent may have left SIGCHLD ignored
            os.waitpid(_shells.pop(), 0)


def is_cancelled() -> bool:
    """Whether a signal came, and Python handled it."""
    return _cancelled


def cancel() -> None:
    """Python has handled the signal, so from now on it can keep the time itself."""
    global _cancelled
    _cancelled = True
    for shell in _shells:
        with contextlib.suppress(OSError):
            os.killpg(shell, signal.SIGKILL)
        timer = threading.Timer(_STUCK_SECONDS, os._exit, [2])
        timer.daemon = True
        timer.start()
