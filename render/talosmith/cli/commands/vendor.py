"""Copy every chart and external manifest that the repository needs to a folder.

Other commands can then work without a network.

It needs no age key and no cluster.

examples:
  talosmith vendor charts
  talosmith check --vendor charts --offline
"""

import argparse
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model import progress
from talosmith.model.findings import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the folder to copy them to")


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.vendor import vendor

    with progress.task("copying the sources"):
        copied, failures, left_out = vendor(
            options.repository(args), options.sources(args), Path(args.folder)
        )
    console.result("\n".join([*map(str, copied), f"{count(len(copied), 'file')} in {args.folder}"]))
    console.notes(left_out)
    for failure in failures:
        console.error(failure)
    return 2 if failures else 0
