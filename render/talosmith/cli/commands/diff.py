"""Show what your changes would do to the cluster, and how to roll them out.

It renders the working tree and a base revision, and compares their objects
and machine configs. It lists the dangers, such as a deleted volume, and then
the steps of the roll-out.

It needs no age key and no cluster.

examples:
  talosmith diff                        # what you have not committed yet
  talosmith diff --base origin/main --format markdown

exit codes:
  0  Nothing differs.
  1  There are differences.
  2  Something could not be compared.
"""

import argparse
from pathlib import Path

from talosmith.cli import options
from talosmith.model import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--base", metavar="REV", default="HEAD", help="the git revision to compare with (default: HEAD)"
    )
    parser.add_argument(
        "--full", action="store_true", help="show every changed field, and do not shorten values"
    )
    options.add_all(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.diff import diff, diff_all

    sources = options.sources(args)
    with progress.task(f"comparing the working tree with {args.base}"):
        if args.all:
            report = diff_all(Path(args.start), sources, args.base, full=args.full)
        else:
            report = diff(options.repository(args), sources, args.base, full=args.full)
    return options.show(report, args)
