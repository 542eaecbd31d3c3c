"""List the files that configure a node, in the order in which they apply.

With --field, it shows which of them set that field.

It needs no age key and no cluster.

examples:
  talosmith files cp1
  talosmith files cp1 --field machine.install.disk
"""

import argparse

from talosmith.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "node", metavar="NODE", nargs="?", help="the node's name; optional if the cluster has only one node"
    )
    parser.add_argument(
        "--field",
        metavar="PATH",
        help="show only where this field is set, such as machine.install.disk, "
        "vars.domain or cilium.hubble.enabled",
    )
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.files import list_files

    return options.show(list_files(options.repository(args), args.node, args.field), args)
