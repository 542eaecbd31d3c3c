"""The terminal: results go to stdout, everything else to stderr."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Report
from talosmith.report import text

_progress_shown = False


def result(lines: str) -> None:
    progress("")
    print(text.printable(lines))


def say(lines: str) -> None:
    progress("")
    print(text.printable(lines), file=sys.stderr)


def error(failure: TalosmithError) -> None:
    notes([Finding.from_error("", failure)])


def notes(findings: Iterable[Finding]) -> None:
    progress("")
    for finding in findings:
        print(text.format_finding(finding, colour=_colour(sys.stderr)), file=sys.stderr)


def progress(message: str) -> None:
    """One line that the next output replaces. Only a terminal sees it."""
    global _progress_shown
    if (message or _progress_shown) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        _progress_shown = bool(message)
        print(
            f"\r\x1b[K{text.printable(message)}{'...' if message else ''}",
            end="",
            file=sys.stderr,
            flush=True,
        )


def show(report: Report, form: str = "text") -> int:
    """Print a report, and give its exit code."""
    from talosmith.report.formats import format_report

    progress("")
    print(format_report(report, form, colour=_colour(sys.stdout)))
    if form == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a", encoding="utf-8") as stream:  # noqa: PTH123
            stream.write(format_report(report, "markdown") + "\n")
    return report.exit_code


def _colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
