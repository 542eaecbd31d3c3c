"""The `talosmith` program."""

import gc
import signal
import sys

from talosmith.cli import backstop, main


def run() -> int:
    # Before and after a command there is nothing to unwind, so Ctrl-C need not print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with backstop.armed():
        code = main()
    gc.freeze()  # a last search for garbage would add 20 ms to the exit
    return code


if __name__ == "__main__":
    sys.exit(run())
