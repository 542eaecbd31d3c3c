"""The command line: arguments in, exit code out. A command's code is imported only when it runs."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from talosmith import __version__

COMMANDS = {
    "init": "write a new repository, or adopt a running cluster",
    "add": "add a chart",
    "render": "write validated machine config",
    "files": "list a node's files, in the order in which they apply",
    "check": "find mistakes in bootstrap/ and deploy/",
    "diff": "show what a change does, and how to roll it out",
    "rehearse": "try first boot or an upgrade on a throwaway API server",
    "apply": "roll out, in the right order",
    "backup": "write a verified etcd snapshot",
    "drift": "compare git with the live cluster",
    "status": "show nodes and components against their pins",
    "credentials": "write a short-lived talosconfig and kubeconfig",
    "join": "let a machine that does not run Talos join",
    "lock": "record the SHA-256 of charts and external manifests",
    "vendor": "copy charts and external manifests for offline use",
    "tools": "list or install the external programs",
    "demo": "take a tour, with no cluster and no network",
    "completion": "print shell completion",
}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    # The first pass finds the command; only the second knows its options.
    command = build_parser(()).parse_known_args(words)[0].command
    parser = build_parser([command])
    if command is None:
        parser.print_help(sys.stderr)
        return 2

    from talosmith.cli.guard import run_guarded

    return run_guarded(parser.parse_args(words))


def build_parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that knows every command's name, and the options of `commands`."""
    parser = argparse.ArgumentParser(
        prog="talosmith",
        description="Render Helm charts and SOPS secrets into Talos machine config, and check for drift.",
        epilog="Exit codes: 0 all is well; 1 errors or differences were found; 2 the job could not be done.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"talosmith {__version__}")
    parser.add_argument(
        "-C", dest="start", metavar="DIR", default=".", help="use the repository that holds DIR"
    )
    _add_shared(parser, None)
    choices = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # An abbreviated flag that works today would break when another flag is added.
        each = choices.add_parser(name, help=summary, add_help=name in commands, allow_abbrev=False)
        if name in commands:
            module = importlib.import_module(f"talosmith.cli.commands.{name}")
            each.description = module.__doc__
            module.configure(each)
            _add_shared(each.add_argument_group("for every command"), argparse.SUPPRESS)
            each.set_defaults(run=module.run)
    return parser


def _add_shared(parser: argparse._ActionsContainer, default: str | None) -> None:
    """These may stand before or after the command's name."""
    parser.add_argument(
        "--vendor", metavar="DIR", default=default, help="look here first for charts and manifests"
    )
    parser.add_argument("--offline", action="store_true", default=default or False, help="download nothing")
    parser.add_argument(
        "--debug", action="store_true", default=default or False, help="show a traceback on errors"
    )
