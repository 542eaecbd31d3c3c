"""Try a first boot or an upgrade on a temporary API server.

It starts etcd and kube-apiserver on this machine, and applies bootstrap/ as
Talos would and deploy/ as Argo CD would. It reports what the server refuses.

It needs no age key and no cluster, and never reads a kubeconfig.

examples:
  talosmith rehearse                       # the first boot
  talosmith rehearse --base origin/main    # the upgrade from that revision

exit codes:
  0  There are no errors.
  1  There are errors.
  2  Something could not be rehearsed.
"""

import argparse

from talosmith.cli import options
from talosmith.model import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--base", metavar="REV", help="rehearse the upgrade from this git revision instead of the first boot"
    )
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.rehearse import rehearse

    repository = options.repository(args)
    with progress.task("rehearsing on a temporary API server"):
        report = rehearse(repository, options.sources(args), args.base)
    return options.show(report, args)
