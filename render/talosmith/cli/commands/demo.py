"""Take a short tour of talosmith in a temporary repository.

It creates its own age key and chart, so it needs no cluster and no network.
"""

import argparse
import contextlib
import shlex
from pathlib import Path

from talosmith.cli import console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        type=Path,
        help="keep the repository, its age key and its chart in this folder",
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.cli import tour
    from talosmith.programs.watcher import temporary_folder

    with contextlib.ExitStack() as stack:
        folder = (args.folder or Path(stack.enter_context(temporary_folder()))).absolute()
        tour.give(folder, keep_key=bool(args.folder))
    if args.folder:
        key, charts, root = (
            shlex.quote(str(folder / each)) for each in (tour.KEY, tour.CHARTS, tour.REPOSITORY)
        )
        console.result(
            f"\n# To try it yourself:\nexport SOPS_AGE_KEY_FILE={key} TALOSMITH_VENDOR={charts}\ncd {root}"
        )
    else:
        console.result(
            "\n# `talosmith demo DIR` keeps this repository, and `talosmith init` starts your own."
        )
    return 0
