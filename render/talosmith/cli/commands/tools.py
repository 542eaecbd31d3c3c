"""List the external programs, or install them from conda-forge into the cache."""

import argparse
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model.errors import InputError, TalosmithError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "install"), default="list")
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="install only these")


def run(args: argparse.Namespace) -> int:
    from talosmith.commands import tools
    from talosmith.report.text import table

    failures = _install(args) if args.action == "install" else []
    rows = [(each.name, str(each.version or "-"), str(each.path or "not found")) for each in tools.survey()]
    console.result(table(("program", "version", "path"), rows))
    for failure in failures:
        console.error(failure)
    if args.action == "list" and any(row[2] == "not found" for row in rows):
        console.say("`talosmith tools install` gets the missing ones.")
    return 2 if failures else 0


def _install(args: argparse.Namespace) -> list[TalosmithError]:
    from talosmith.commands import tools
    from talosmith.repo.layout import find_root

    if args.offline:
        raise TalosmithError("programs cannot be installed with --offline", fix="leave it out")
    try:
        find_root(Path(args.start))
    except InputError:  # before `init` there are no pins to match
        return tools.install(args.programs, None, None, console.progress)
    repository = options.repository(args)
    return tools.install(
        args.programs, repository.talos.series, repository.kubernetes.series, console.progress
    )
