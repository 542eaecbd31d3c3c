"""Write a short-lived talosconfig and kubeconfig.

Use them to run talosctl or kubectl yourself. The command prints the two
`export` lines that point your shell at the files.

It needs the age key, and no network.

examples:
  eval "$(talosmith credentials access)"
  eval "$(talosmith credentials access --role reader --ttl 30m)"
"""

import argparse
import shlex
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model.durations import parse_duration


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", help="the folder for the two files, which are hidden from git"
    )
    parser.add_argument(
        "--ttl", default="8h", metavar="TIME", help="how long they are valid, such as 30m or 2d (default: 8h)"
    )
    parser.add_argument(
        "--role",
        choices=("admin", "operator", "reader"),
        default="admin",
        help="the Talos role that they grant (default: admin)",
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.credentials import credentials

    lifetime = parse_duration(args.ttl, "--ttl")
    written = credentials(options.repository(args), Path(args.folder), lifetime, args.role)
    console.notes(written.notes)
    console.say(f"wrote {args.role} credentials, valid until {written.expires:%Y-%m-%d %H:%M} UTC")
    # stdout holds nothing else, so that a shell can `eval` it.
    for name, path in (("TALOSCONFIG", written.talosconfig), ("KUBECONFIG", written.kubeconfig)):
        console.result(f"export {name}={shlex.quote(str(path.absolute()))}")
    return 0
