"""The command line: arguments in, exit code out. A command's code is imported only when it runs."""

import argparse
import importlib
import re
import sys
from collections.abc import Sequence

from talosmith import __version__

COMMANDS = {
    "init": "start a repository, for a new cluster or an existing one",
    "add": "add a chart, a preset or a secret",
    "render": "write each node's validated machine config",
    "files": "list the files that configure a node",
    "check": "find mistakes in bootstrap/ and deploy/",
    "diff": "show what a change does, and how to roll it out",
    "rehearse": "try a first boot or an upgrade on a temporary API server",
    "apply": "roll a change out to the nodes and the cluster",
    "backup": "take an etcd snapshot, and verify it",
    "drift": "compare git with the live cluster",
    "status": "show whether nodes and components are ready and up to date",
    "credentials": "write a short-lived talosconfig and kubeconfig",
    "join": "let a machine that does not run Talos join the cluster",
    "lock": "record the SHA-256 of charts and external manifests",
    "vendor": "copy charts and external manifests for offline use",
    "tools": "list or install the programs that talosmith runs",
    "demo": "take a tour, with no cluster and no network",
    "completion": "print a shell completion script",
}

_HELP = """Render Helm charts and SOPS secrets into Talos machine config, review changes,
roll them out, and check the live cluster for drift.

examples:
  talosmith demo             # take a tour
  talosmith init --help      # see what one command does and needs

exit codes:
  0  The command succeeded, and found no errors or differences.
  1  It found errors or differences.
  2  It could not do its job, or could do only part of it.
"""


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
    parser = argparse.ArgumentParser(prog="talosmith", allow_abbrev=False)
    _describe(parser, _HELP)
    parser.add_argument("--version", action="version", version=f"talosmith {__version__}")
    parser.add_argument(
        "-C",
        dest="start",
        metavar="DIR",
        default=".",
        help="use the repository that contains DIR (default: the current folder)",
    )
    _add_shared(parser, None)
    choices = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # An abbreviated flag that works today would break when another flag is added.
        each = choices.add_parser(name, help=summary, add_help=name in commands, allow_abbrev=False)
        if name in commands:
            module = importlib.import_module(f"talosmith.cli.commands.{name}")
            _describe(each, module.__doc__ or "")
            module.configure(each)
            _add_shared(each.add_argument_group("options of every command"), argparse.SUPPRESS)
            each.set_defaults(run=module.run)
    return parser


def _describe(parser: argparse.ArgumentParser, text: str) -> None:
    """Print the description in `text` above the options, and its examples and exit codes below them."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.description, *sections = re.split(r"\n\n(?=examples:|exit codes:)", text)
    parser.epilog = "\n\n".join(sections)


def _add_shared(parser: argparse._ActionsContainer, default: str | None) -> None:
    """These options are accepted before and after the command's name."""
    parser.add_argument(
        "--vendor",
        metavar="DIR",
        default=default,
        help="look for charts and external manifests in DIR before downloading them",
    )
    parser.add_argument(
        "--offline", action="store_true", default=default or False, help="do not download anything"
    )
    parser.add_argument(
        "--debug", action="store_true", default=default or False, help="show a traceback when an error occurs"
    )
