#!/usr/bin/env python3
"""Render this repository's machine configs: `./bootstrap/render.py OUT` is `talosmith render OUT`."""

import sys
from pathlib import Path

try:
    from talosmith.cli import main
except ModuleNotFoundError as error:
    print(
        f"render.py: {sys.executable} cannot import talosmith ({error}).\n"
        "Activate the environment that has it, or run `talosmith render OUT` instead.",
        file=sys.stderr,
    )
    sys.exit(2)

if __name__ == "__main__":
    repository = Path(__file__).resolve().parent.parent
    sys.exit(main(["-C", str(repository), "render", *sys.argv[1:]]))
