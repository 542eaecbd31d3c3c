"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from talosmith.cli import console
from talosmith.report.formats import FORMATS

if TYPE_CHECKING:
    from talosmith.model.findings import Report
    from talosmith.programs.sources import Sources
    from talosmith.repo.repository import Repository


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=FORMATS, default="text", help="the format of the report (default: text)"
    )


def add_all(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--all", action="store_true", help="cover every cluster of the git repository in one report"
    )


def repository(args: argparse.Namespace) -> "Repository":
    from talosmith.repo.repository import Repository

    return Repository.open(Path(args.start))


def sources(args: argparse.Namespace) -> "Sources":
    from talosmith.programs.sources import Sources

    return Sources(args.vendor and Path(args.vendor), offline=args.offline)


def show(report: "Report", args: argparse.Namespace) -> int:
    """GitHub counts an annotation's file from git's root, as `--all` does."""
    if args.format == "github" and not getattr(args, "all", False):
        from talosmith.repo.files import git_top
        from talosmith.repo.layout import find_root

        root = find_root(Path(args.start))
        report = report.seen_from(root.relative_to(git_top(root) or root).as_posix())
    return console.show(report, args.format)
