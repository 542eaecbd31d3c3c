"""The terminal: results go to stdout, everything else to stderr."""

import os
import shutil
import sys
from collections.abc import Iterable
from typing import TextIO

from talosmith.model import progress
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Report
from talosmith.report import text
from talosmith.report.style import Style

# GitHub, GitLab and most others set the first; Azure Pipelines, Jenkins and TeamCity have their own.
_CI_VARIABLES = ("CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION")


def result(lines: str) -> None:
    _print(text.printable(lines), sys.stdout)


def styled(lines: str) -> None:
    """A result that is already printable, and may have colour."""
    _print(lines, sys.stdout)


def say(lines: str) -> None:
    _print(text.printable(lines), sys.stderr)


def error(failure: TalosmithError) -> None:
    notes([Finding.from_error("", failure)])


def notes(findings: Iterable[Finding]) -> None:
    for finding in findings:
        _print(text.format_finding(finding, style_of(sys.stderr)), sys.stderr)


def show(report: Report, form: str = "text") -> int:
    """Print a report, and give its exit code."""
    from talosmith.report.formats import format_report

    _print(format_report(report, form, style_of(sys.stdout)), sys.stdout)
    if form == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a", encoding="utf-8") as stream:  # noqa: PTH123
            stream.write(format_report(report, "markdown") + "\n")
    return report.exit_code


def ask(question: str) -> str:
    """The line that is typed, which is empty at the end of input."""
    with progress.paused():
        print(f"{text.printable(question)} ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline()


def is_terminal(stream: TextIO) -> bool:
    """Whether a person is watching. Some CI systems give a job a pseudo-terminal, and keep a log of it."""
    in_ci = any(map(_is_set, _CI_VARIABLES))
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown") and not in_ci


def style_of(stream: TextIO) -> Style:
    """See https://no-color.org and https://force-color.org. Only a terminal gets wrapped lines."""
    on_terminal = is_terminal(stream)
    colour = (on_terminal or _is_set("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
    return Style(colour, shutil.get_terminal_size((0, 0)).columns if on_terminal else 0)


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")


def _print(lines: str, stream: TextIO) -> None:
    """Flushed, so that stdout and stderr keep their order when both go to one log."""
    with progress.paused():
        print(lines, file=stream, flush=True)
