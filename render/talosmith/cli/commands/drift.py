"""Compare git with the live cluster. It needs no age key, and sends only GET requests."""

import argparse
import sys

from talosmith.cli import access, options
from talosmith.model import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "components", nargs="*", metavar="COMPONENT", help="a chart, file or external manifest (default: all)"
    )
    parser.add_argument(
        "--only",
        metavar="TARGET",
        action="append",
        default=[],
        help="Kind[/namespace][/name]; may be repeated",
    )
    parser.add_argument(
        "--secrets", action="store_true", help="compare Secrets too; needs the key, prints only key names"
    )
    parser.add_argument(
        "--stamps", action="store_true", help="only what was not rolled out; needs no chart and no program"
    )
    parser.add_argument(
        "--apps", nargs="*", action="extend", metavar="NAME", help="Argo CD's apps instead (default: all)"
    )
    parser.add_argument(
        "--print-rbac", metavar="USER", help="print the least Roles for the selection, and stop"
    )
    options.add_format(parser)
    access.add_access(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.drift import drift, least_rbac
    from talosmith.live.drift import Selection
    from talosmith.model.objects import Target
    from talosmith.snapshot.secrets import Decrypted
    from talosmith.snapshot.snapshot import Snapshot

    repository = options.repository(args)
    apps = None if args.apps is None else tuple(args.apps)
    selection = Selection(
        tuple(args.components),
        tuple(map(Target, args.only)),
        args.secrets,
        args.stamps,
        show_live=True,
        apps=apps,
    )
    secrets = Decrypted() if args.secrets and not args.print_rbac else None
    snapshot = Snapshot(repository, options.sources(args), secrets)
    if args.print_rbac is not None:
        sys.stdout.write(least_rbac(snapshot, selection, args.print_rbac))
        return 0
    with progress.task("comparing git with the cluster"):
        report = drift(snapshot, access.connect(args, repository), selection)
    return options.show(report, args)
