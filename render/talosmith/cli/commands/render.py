"""Write each node's validated machine config.

It decrypts the secrets, renders the charts, and inlines their manifests into
the Talos machine config. The output holds the cluster's root keys.

It needs the age key, unless you pass --keyless. It needs no cluster.

examples:
  talosmith render out                             # writes out/<node>.yaml
  talosmith render - --node cp1                    # prints one config
  talosmith render out --keyless --as manifests    # to read the manifests
"""

import argparse
import sys
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model import progress
from talosmith.model.errors import TalosmithError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder to write to, or - to print to stdout")
    parser.add_argument(
        "--keyless",
        action="store_true",
        help="render without the age key, with a fake value for each secret; never apply the result",
    )
    parser.add_argument("--node", metavar="NAME", help="render this node only")
    parser.add_argument(
        "--as",
        dest="form",
        choices=("config", "patch", "manifests"),
        default="config",
        help="what to write: machine configs (the default), the manifests as a Talos patch, "
        "or one file of Kubernetes manifests for each component",
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.commands import render
    from talosmith.report.summary import render_summary

    printing = args.out == "-"
    if printing and args.keyless:
        raise TalosmithError(
            "a keyless render is never printed: piped into apply-config, it would lock you out",
            fix="name a folder",
        )
    repository = options.repository(args)
    nodes = [node.name for node in repository.cluster.nodes]
    if printing and args.form == "config" and not args.node and len(nodes) > 1:
        raise TalosmithError(
            "`render -` prints the config of one node", fix=f"add --node, with one of: {', '.join(nodes)}"
        )
    with progress.task("rendering"):
        output = render.render(
            repository, options.sources(args), keyless=args.keyless, form=args.form, node=args.node
        )
    console.notes(output.notes)
    if printing:
        sys.stdout.write("".join(output.files.values()))
        console.say(render_summary(output.components, []))
    else:
        written = render.write(output, Path(args.out), repository)
        console.result(render_summary(output.components, written))
    return 0
