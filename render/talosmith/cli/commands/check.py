"""Find the mistakes that helm, sops and talosctl let through. It needs no key and no cluster."""

import argparse
from pathlib import Path

from talosmith.cli import options
from talosmith.model import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--quick", action="store_true", help="only the rules that need no chart, as for a pre-commit hook"
    )
    options.add_all(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.rules.everywhere import check_all
    from talosmith.rules.run import check

    job = check_all if args.all else check
    with progress.task("checking"):
        report = job(Path(args.start), options.sources(args), quick=args.quick)
    return options.show(report, args)
