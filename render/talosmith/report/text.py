"""Reports for a terminal or a log."""

import re
from collections.abc import Sequence

from talosmith.model.errors import location
from talosmith.model.findings import Finding, Report

# Control characters move the cursor; the others reorder or break a line where nobody sees it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A CI runner takes these for commands, the first after any white space and the second anywhere.
_RUNNER_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[)", re.MULTILINE)
_COLOURS = {"error": "1;31", "warning": "1;33", "note": "36"}


def printable(text: str) -> str:
    """Text from a file, a chart or a cluster, made unable to act on a terminal or a CI log."""
    text = _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return _RUNNER_COMMAND.sub(lambda match: match[0] + "\\", text)


def format_report(report: Report, *, colour: bool = False) -> str:
    blocks, cluster = [], ""
    for section in report.sections:
        if section.findings:
            if section.cluster != cluster:
                cluster = section.cluster
                blocks.append(_paint(printable(f"== {cluster} =="), "1", colour))
            title = [_paint(printable(section.title), "1", colour)] if section.title else []
            lines = (format_finding(each, colour=colour, terse=bool(title)) for each in section.findings)
            if section.numbered:
                lines = (f"{n}. {line.removeprefix('- ')}" for n, line in enumerate(lines, 1))
            blocks.append("\n".join([*title, *lines]))
    return "\n\n".join([*blocks, printable(report.summary)])


def format_finding(finding: Finding, *, colour: bool = False, terse: bool = False) -> str:
    """`terse` is for a note below a title, which says what kind of note it is."""
    terse = terse and finding.severity == "note"
    place = None if terse else location(finding.file, finding.line)
    head = ": ".join(
        str(part) for part in (place, app_label(finding), finding.object, finding.message) if part
    )
    first, *rest = head.split("\n")
    lines = [
        first + (f" [{finding.rule}]" if finding.rule and not terse else ""),
        *(f"    {each}" for each in rest),
    ]
    lines += (f"    {each}" for each in (finding.detail.split("\n") if finding.detail else ()))
    if finding.fix:
        lines.append("    fix: " + finding.fix.replace("\n", "\n         "))
    label = "-" if terse else _paint(f"{finding.severity}:", _COLOURS[finding.severity], colour)
    return f"{label} " + printable("\n".join(lines))


def app_label(finding: Finding) -> str | None:
    """Unless the message names the app itself."""
    label = f"app {finding.app}"
    return label if finding.app and label not in finding.message else None


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def size(number: int) -> str:
    if number < 1024:
        return f"{number} B"
    return f"{number / 1024:.0f} KiB" if number < 1 << 20 else f"{number / (1 << 20):.1f} MiB"


def _paint(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text
