"""Write an etcd snapshot, and verify it. It needs the age key."""

import argparse
from pathlib import Path

from talosmith.cli import console, options
from talosmith.report.text import size


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="replaced only by a snapshot that is whole and verified")
    parser.add_argument(
        "--node",
        action="append",
        default=[],
        metavar="NAME",
        help="ask this control plane (default: each in turn)",
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.backup import backup

    path = Path(args.file)
    console.notes(backup(options.repository(args), path, args.node))
    console.result(f"wrote {path} ({size(path.stat().st_size)}), verified")
    return 0
