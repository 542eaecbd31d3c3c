"""Show whether the nodes and components are ready and run the pinned versions.

It needs read access to the Kubernetes API, and no age key. To compare every
field, use `talosmith drift`.

exit codes:
  0  Every node and workload is ready, and runs the pinned version.
  1  A node or a workload is missing, is not ready, or runs another version.
  2  Something is unknown, or the cluster cannot be reached.
"""

import argparse
import sys

from talosmith.cli import access, console, options
from talosmith.model import progress
from talosmith.model.findings import Finding


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="the format of the output (default: text)"
    )
    access.add_access(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.status import status
    from talosmith.report.status import as_json, as_text

    repository = options.repository(args)
    with access.connect(args, repository) as api, progress.task("reading the cluster"):
        found = status(repository, options.sources(args), api)
    print(as_json(found) if args.format == "json" else as_text(found, console.style_of(sys.stdout)))
    console.notes(Finding.from_error("", each, "warning") for each in found.gaps)
    return found.exit_code
