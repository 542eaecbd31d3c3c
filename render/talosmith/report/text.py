"""Reports for a terminal or a log."""

import re
from collections.abc import Iterator, Sequence

from talosmith.model.errors import location
from talosmith.model.findings import DANGERS, Finding, Report, Section
from talosmith.report import highlight
from talosmith.report.style import BOLD, CYAN, DIM, GREEN, PLAIN, RED, UNDERLINED, YELLOW, Style

# Control characters move the cursor; the others reorder or break a line where nobody sees it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A CI runner takes these for commands, the first after any white space and the second anywhere.
_RUNNER_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[)", re.MULTILINE)
_COLOURS = {"error": (BOLD, RED), "warning": (BOLD, YELLOW), "note": (CYAN,)}
_PRESENCE = {"object-added": GREEN, "node-added": GREEN, "object-removed": RED, "node-removed": RED}
_INDENT = "    "


def printable(text: str) -> str:
    """Text from a file, a chart or a cluster, made unable to act on a terminal or a CI log."""
    text = _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return _RUNNER_COMMAND.sub(lambda match: match[0] + "\\", text)


def format_report(report: Report, style: Style = PLAIN) -> str:
    """The dangers of all clusters come first, and in each section errors come before warnings."""
    blocks, cluster = [], ""
    for section in sorted(report.sections, key=lambda section: section.title != DANGERS):
        if section.findings:
            if section.cluster != cluster:
                cluster = section.cluster
                blocks.append(style.paint(printable(f"== {cluster} =="), BOLD, CYAN))
            blocks.append(_section(section, style))
    is_clean = report.exit_code == 0 and not report.findings
    summary = "\n".join(style.wrap(line, 0) for line in printable(report.summary).split("\n"))
    return "\n\n".join([*blocks, style.paint(summary, *((BOLD, GREEN) if is_clean else (BOLD,)))])


def _section(section: Section, style: Style) -> str:
    lines, findings = [], section.findings
    if section.title:
        codes = (BOLD, UNDERLINED, RED) if section.title == DANGERS else (BOLD, UNDERLINED)
        lines.append(style.paint(printable(section.title), *codes))
    if not section.numbered:
        findings = tuple(sorted(findings, key=lambda finding: list(_COLOURS).index(finding.severity)))
    for number, finding in enumerate(findings, 1):
        step = number if section.numbered else 0
        lines.append(format_finding(finding, style, terse=bool(section.title), number=step))
    return "\n".join(lines)


def format_finding(finding: Finding, style: Style = PLAIN, *, terse: bool = False, number: int = 0) -> str:
    """`terse` is for a note below a title, which says what kind of note it is. A step has a `number`."""
    terse = terse and finding.severity == "note"
    label = [f"{number}."] if number else ["-"] if terse else []
    if not terse:
        label.append(style.paint(f"{finding.severity}:", *_COLOURS[finding.severity]))
    first, *rest = printable(finding.message).split("\n")
    words = [*label, _headline(finding, first, style, terse=terse)]
    if finding.rule and not terse:
        words.append(style.paint(printable(f"[{finding.rule}]"), DIM))
    lines = [style.wrap(" ".join(words), len(_INDENT)), *(_INDENT + line for line in rest)]
    if finding.detail:
        detail = highlight.detail(printable(finding.detail).split("\n"), style, finding.rule)
        lines += (_INDENT + line for line in detail)
    if finding.fix:
        lines += _fix(finding.fix, style)
    return "\n".join(lines)


def _headline(finding: Finding, message: str, style: Style, *, terse: bool) -> str:
    place = None if terse else location(finding.file, finding.line)
    about = [
        printable(str(part)).replace("\n", "\\n")
        for part in (place, app_label(finding), finding.object)
        if part
    ]
    if terse and (code := _PRESENCE.get(finding.rule)):
        return style.paint(": ".join([*about, message]), code)
    parts = [*(style.paint(part, BOLD) for part in about), highlight.sentence(message, style, finding.rule)]
    return ": ".join(filter(None, parts))


def _fix(fix: str, style: Style) -> Iterator[str]:
    """Only the first line is wrapped, since the others may be commands or YAML."""
    first, *rest = printable(fix).split("\n")
    indent = len(f"{_INDENT}fix: ")
    yield style.wrap(f"{_INDENT}{style.paint('fix:', CYAN)} {highlight.sentence(first, style)}", indent)
    for line in rest:
        is_command = highlight.is_command(line)
        yield " " * indent + (style.paint(line, BOLD) if is_command else highlight.sentence(line, style))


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
