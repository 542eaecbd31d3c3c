"""Compare git with the live cluster.

It finds changes that were merged but not rolled out, and edits that someone
made to the cluster by hand.

It needs read access to the Kubernetes API, and sends only GET requests.
It needs the age key only for --secrets.

examples:
  talosmith drift                  # everything that Talos applies
  talosmith drift cilium --only configmap/cilium-config
  talosmith drift --apps           # Argo CD's apps instead

exit codes:
  0  There is no drift.
  1  There is drift.
  2  Something could not be compared.
"""

import argparse
import sys
from typing import TYPE_CHECKING

from talosmith.cli import access, options
from talosmith.model import progress

if TYPE_CHECKING:
    from talosmith.live.drift import Selection
    from talosmith.model.findings import Report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "components",
        nargs="*",
        metavar="COMPONENT",
        help="compare only this chart, manifest file or external manifest (default: all)",
    )
    parser.add_argument(
        "--only",
        metavar="TARGET",
        action="append",
        default=[],
        help="compare only the objects that match Kind, Kind/name or Kind/namespace/name; may be repeated",
    )
    parser.add_argument(
        "--secrets",
        action="store_true",
        help="compare Secrets too; this needs the age key, and prints the names of their keys but no values",
    )
    parser.add_argument(
        "--stamps",
        action="store_true",
        help="only look for forgotten roll-outs, using the digests that `stamp: "
        "true` stores in the cluster; this needs no chart and no other program",
    )
    parser.add_argument(
        "--apps",
        nargs="*",
        action="extend",
        metavar="NAME",
        help="compare these Argo CD apps, or all of them, instead of what Talos applies",
    )
    parser.add_argument(
        "--print-rbac",
        metavar="USER",
        help="print the smallest RBAC roles with which USER can run this comparison, and exit",
    )
    options.add_format(parser)
    access.add_access(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.drift import least_rbac
    from talosmith.snapshot.snapshot import Snapshot

    if args.print_rbac is None:
        return options.show(compare(args), args)
    snapshot = Snapshot(options.repository(args), options.sources(args))
    sys.stdout.write(least_rbac(snapshot, _selection(args), args.print_rbac))
    return 0


def compare(args: argparse.Namespace) -> "Report":
    from talosmith.commands.drift import drift
    from talosmith.snapshot.secrets import Decrypted
    from talosmith.snapshot.snapshot import Snapshot

    repository, selection = options.repository(args), _selection(args)
    snapshot = Snapshot(repository, options.sources(args), Decrypted() if args.secrets else None)
    connection = access.connect(args, repository)
    with progress.task("comparing git with the cluster"):
        return drift(snapshot, connection, selection)


def _selection(args: argparse.Namespace) -> "Selection":
    from talosmith.live.drift import Selection
    from talosmith.model.objects import Target

    return Selection(
        tuple(args.components),
        tuple(map(Target, args.only)),
        args.secrets,
        args.stamps,
        show_live=True,
        apps=None if args.apps is None else tuple(args.apps),
    )
