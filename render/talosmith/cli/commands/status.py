"""Show each node and component of the live cluster beside its pins. Needs no age key, and only reads."""

import argparse

from talosmith.cli import access, console, options
from talosmith.model import progress
from talosmith.model.findings import Finding


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="(default: text)")
    access.add_access(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.status import status
    from talosmith.report.status import as_json, as_text

    repository = options.repository(args)
    with access.connect(args, repository) as api, progress.task("reading the cluster"):
        found = status(repository, options.sources(args), api)
    print(as_json(found) if args.format == "json" else as_text(found))
    console.notes(Finding.from_error("", each, "warning") for each in found.gaps)
    return found.exit_code
