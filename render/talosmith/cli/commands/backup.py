"""Take an etcd snapshot, verify it, and write it to a file.

It needs the age key, and access to the Talos API of a control plane.

examples:
  talosmith backup ~/backups/etcd.snapshot
"""

import argparse
from pathlib import Path

from talosmith.cli import console, options
from talosmith.report.text import size


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="the file to write; an older snapshot is replaced only after the new one is verified",
    )
    parser.add_argument(
        "--node",
        action="append",
        default=[],
        metavar="NAME",
        help="take the snapshot from this control plane; may be repeated (default: "
        "the first one that gives a snapshot)",
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.backup import backup

    path = Path(args.file)
    console.notes(backup(options.repository(args), path, args.node))
    console.result(f"wrote {path} ({size(path.stat().st_size)}), verified")
    return 0
