"""List a node's files in the order in which they apply, or those that set one field. It needs no key."""

import argparse

from talosmith.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("node", metavar="NODE", nargs="?", help="needed where there are several")
    parser.add_argument(
        "--field",
        metavar="PATH",
        help="only where this is set, such as machine.install.disk, vars.domain or cilium.hubble.enabled",
    )
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.files import list_files

    return options.show(list_files(options.repository(args), args.node, args.field), args)
