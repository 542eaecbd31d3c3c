"""Show what the working tree changes against a revision, and how to roll it out. Needs no key."""

import argparse
from pathlib import Path

from talosmith.cli import options
from talosmith.model import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REV", default="HEAD", help="a git revision (default: HEAD)")
    parser.add_argument("--full", action="store_true", help="show every field, and cut no value short")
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
