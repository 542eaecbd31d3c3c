"""The `talosmith` program."""

import gc
import sys

from talosmith.cli import main


def run() -> int:
    code = main()
    gc.freeze()  # a last search for garbage would add 20 ms to the exit
    return code


if __name__ == "__main__":
    sys.exit(run())
