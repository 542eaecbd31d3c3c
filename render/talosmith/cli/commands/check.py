"""Find mistakes in bootstrap/ and deploy/ before they reach a cluster.

It finds what helm, sops and talosctl accept, such as a secret in plain text,
a value that its chart ignores, or a reference to a missing Secret.

It needs no age key and no cluster.

examples:
  talosmith check
  talosmith check --quick            # in a pre-commit hook
  talosmith check --format github    # in GitHub Actions

exit codes:
  0  There are no errors. There may be warnings and notes.
  1  There are errors.
  2  Something could not be checked.
"""

import argparse
from pathlib import Path

from talosmith.cli import options
from talosmith.model import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help="run only the rules that need no chart")
    options.add_all(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.rules.everywhere import check_all
    from talosmith.rules.run import check

    job = check_all if args.all else check
    with progress.task("checking"):
        report = job(Path(args.start), options.sources(args), quick=args.quick)
    return options.show(report, args)
