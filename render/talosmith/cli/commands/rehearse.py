"""Apply the keyless render and deploy/ to a throwaway API server, as Talos and Argo CD would.

Needs no age key and no cluster, and never reads a kubeconfig.
"""

import argparse

from talosmith.cli import options
from talosmith.model import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--base", metavar="REV", help="rehearse the upgrade from this git revision, not first boot"
    )
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.rehearse import rehearse

    repository = options.repository(args)
    with progress.task("rehearsing on a temporary API server"):
        report = rehearse(repository, options.sources(args), args.base)
    return options.show(report, args)
