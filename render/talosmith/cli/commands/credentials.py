"""Write a talosconfig and a kubeconfig that expire soon. It needs the age key, and no network."""

import argparse
import shlex
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model.durations import parse_duration


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="where to write them; git is told to ignore them")
    parser.add_argument("--ttl", default="8h", metavar="TIME", help="how long they last (default: 8h)")
    parser.add_argument(
        "--role",
        choices=("admin", "operator", "reader"),
        default="admin",
        help="the Talos role (default: admin)",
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
