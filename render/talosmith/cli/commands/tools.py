"""List or install the programs that talosmith runs, such as helm and sops.

The programs are installed into talosmith's cache folder. In a repository,
talosctl matches the pinned version of Talos.

examples:
  talosmith tools                  # show each program's version and path
  talosmith tools install          # install all of them
  talosmith tools install talosctl --talos v1.13.9
"""

import argparse
import os
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.versions import Minor, Version


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "install"), default="list")
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="install only these programs")
    parser.add_argument(
        "--talos",
        metavar="VERSION",
        help="use the talosctl for this Talos version (default: the repository's pin)",
    )
    parser.add_argument(
        "--mirror",
        metavar="URL",
        help="get talosctl from URL/vX.Y.Z/, which holds a release's files and its checksums",
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.commands import tools
    from talosmith.programs.releases import MIRROR_VARIABLE
    from talosmith.report.text import table

    talos, kubernetes = _pins(args)
    failures = []
    if args.action == "install":
        if args.offline:
            raise TalosmithError("programs cannot be installed with --offline", fix="leave it out")
        if args.mirror and not talos:
            raise TalosmithError(
                "a mirror needs a version", fix="run this in a repository, or add --talos v1.2.3"
            )
        mirror = args.mirror or os.environ.get(MIRROR_VARIABLE)
        failures = tools.install(args.programs, talos, kubernetes, mirror)
    rows = [
        (each.name, str(each.version or "-"), str(each.path or "not found")) for each in tools.survey(talos)
    ]
    console.result(table(("program", "version", "path"), rows))
    for failure in failures:
        console.error(failure)
    if args.action == "list" and any(row[2] == "not found" for row in rows):
        console.say("`talosmith tools install` gets the missing ones.")
    return 2 if failures else 0


def _pins(args: argparse.Namespace) -> tuple[Version | None, Minor | None]:
    from talosmith.repo.layout import find_root

    talos = args.talos and (Version.parse(args.talos) or Version.parse(f"{args.talos}.0"))
    if args.talos and not talos:
        raise TalosmithError(
            f"--talos {args.talos} is not a version", fix="give one such as v1.13 or v1.13.9"
        )
    try:
        find_root(Path(args.start))
    except InputError:  # before `init` there are no pins to match
        return talos, None
    try:
        repository = options.repository(args)
    except InputError:
        if args.action == "install":
            raise
        return talos, None
    return talos or repository.talos, repository.kubernetes.series
