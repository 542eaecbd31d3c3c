"""List or install the programs that talosmith runs, such as helm and sops.

The programs are installed into talosmith's cache folder. In a repository,
talosctl, kubectl and kube-apiserver match the pinned versions. Each program
comes from conda-forge, or else from its makers' release.

examples:
  talosmith tools                  # show each program's version and path
  talosmith tools install          # install all of them
  talosmith tools install talosctl --talos v1.13.9
"""

import argparse
import os
import re
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.versions import Version

# By flag: its variable, and what it does.
_MIRRORS = {
    "--mirror": ("TALOSMITH_TALOS_MIRROR", "get talosctl and its checksums from URL/vX.Y.Z/"),
    "--conda-mirror": ("TALOSMITH_CONDA_MIRROR", "use the conda channel at URL in place of conda-forge"),
    "--release-mirror": ("TALOSMITH_RELEASE_MIRROR", "get the makers' releases from URL/HOST/PATH"),
}
_WEB_ADDRESS = re.compile(r"(?i)https?://([^/?#\[\]\s]*@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?(/\S*)?")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=("list", "install"), default="list", help="what to do (default: list)"
    )
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="install only these programs")
    parser.add_argument(
        "--talos",
        metavar="VERSION",
        help="use the talosctl for this Talos version (default: the repository's pin)",
    )
    for flag, (variable, text) in _MIRRORS.items():
        parser.add_argument(flag, metavar="URL", help=f"{text} (default: ${variable})")


def run(args: argparse.Namespace) -> int:
    from talosmith.commands import tools
    from talosmith.programs.catalog import PROGRAMS, by_hand
    from talosmith.report.text import table

    talos, kubernetes = _pins(args)
    findings = []
    if args.action == "install":
        if args.offline:
            raise TalosmithError("programs cannot be installed with --offline", fix="leave it out")
        if args.mirror and not talos:
            raise TalosmithError(
                "a mirror needs a version", fix="run this in a repository, or add --talos v1.2.3"
            )
        mirrors = tools.Mirrors(
            conda=_mirror("--conda-mirror", args.conda_mirror),
            releases=_mirror("--release-mirror", args.release_mirror),
            talos=_mirror("--mirror", args.mirror),
        )
        findings = tools.install(args.programs, talos, kubernetes, mirrors)
    found = tools.survey(talos)
    rows = [(tool.name, str(tool.version or "-"), str(tool.path or "not found")) for tool in found]
    console.result(table(("program", "version", "path"), rows))
    console.notes(findings)
    if args.action == "list" and (missing := [tool.name for tool in found if not tool.path]):
        for name in missing:
            console.say(f"{name} is needed for {PROGRAMS[name].needed_for}.")
        other_way = f" Or {by_hand(missing[0])}." if len(missing) == 1 else ""
        console.say(f"Run `talosmith tools install` to get what is missing.{other_way}")
    return 2 if any(finding.severity == "error" for finding in findings) else 0


def _mirror(flag: str, given: str | None) -> str | None:
    variable = _MIRRORS[flag][0]
    url = given or os.environ.get(variable) or None
    if url and not _WEB_ADDRESS.fullmatch(url):
        raise TalosmithError(
            f"{flag if given else variable} is not a web address",
            fix="start it with https:// or http://, and escape a password's symbols, such as / as %2F",
        )
    return url


def _pins(args: argparse.Namespace) -> tuple[Version | None, Version | None]:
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
    return talos or repository.talos, repository.kubernetes
