"""Reports for a pull request comment or a step summary."""

import re

from talosmith.model.errors import location
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.report.text import printable

MAX_LENGTH = 65_000
"""In bytes, which keeps it under GitHub's 65,536 characters however those are counted."""
_MAX_FINDING = 6_000

_SPECIAL = re.compile(r"[\\`*\[\]|~$!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[-+=]|(?<=^\d)[.)]")
# GitHub makes links and mentions of these even where Markdown has none.
_LINKED = re.compile(r"\S*(?:@\w|#\d|://|www\.|:\w+:)\S*")
_CODE = re.compile(r"`([^`]+)`")


def format_report(report: Report) -> str:
    parts = [f"### {_inline(report.title)}", _inline(report.summary)]
    sections = [section for section in report.sections if section.findings]
    room = MAX_LENGTH - sum(_size(part) for part in parts) - 400 * len(sections)
    for section in sections:
        items: list[str] = []
        for finding in section.findings:
            item = _item(finding, titled=bool(section.title))
            if _size(item) > room:
                items.append(f"- and {len(section.findings) - len(items)} more; `--format text` shows all")
                break
            room -= _size(item)
            items.append(item)
        parts.append(_section(section, "\n".join(items)))
    return "\n\n".join(parts)


def _section(section: Section, body: str) -> str:
    if section.folded:
        title = _html(printable(section.title[:100]).replace("\n", " "))
        return f"<details><summary>{title} ({len(section.findings)})</summary>\n\n{body}\n\n</details>"
    return f"#### {_inline(section.title[:100])}\n\n{body}" if section.title else body


def _item(finding: Finding, *, titled: bool) -> str:
    terse = titled and finding.severity == "note"
    words = [] if terse else [f"**{finding.severity}**"]
    words += [
        _code(str(each))
        for each in (not terse and location(finding.file, finding.line), finding.object)
        if each
    ]
    words.append(_inline(finding.message[:_MAX_FINDING]) + ("" if terse else f" ({_code(finding.rule)})"))
    lines = ["- " + " ".join(words)]
    if finding.detail:
        lines += (f"  {each}" for each in _block(finding.detail))
    if finding.fix:
        lines.append(f"  - Fix: {_inline(finding.fix[:_MAX_FINDING])}")
    return "\n".join(lines)


def _inline(text: str) -> str:
    """Text on one line. Only `code` keeps a meaning, and what is in it has none."""
    pieces = _CODE.split(printable(text).replace("\n", " ").strip())
    return "".join(
        _code(piece) + _gap(pieces[i + 1 :]) if i % 2 else _prose(piece) for i, piece in enumerate(pieces)
    )


def _gap(following: list[str]) -> str:
    """Two code spans that touch would run into one."""
    return " " if (len(following) > 1 and not following[0]) or _LINKED.match(following[0]) else ""


def _prose(text: str) -> str:
    out, position = [], 0
    for match in _LINKED.finditer(text):
        out += [_escaped(text[position : match.start()]), _code(match[0]), " " * (match.end() == len(text))]
        position = match.end()
    return "".join(out) + _escaped(text[position:])


def _escaped(text: str) -> str:
    return _html(_SPECIAL.sub(lambda match: "\\" + match[0], text)).replace("#", "\\#")


def _html(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _code(text: str) -> str:
    text = printable(text).replace("\n", " ")
    if re.search(r"[`<]", text):
        # No fence can be closed early, and no tag is left for a tool that reads the raw comment.
        return "<code>" + re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", text) + "</code>"
    return f"`{text}`"


def _block(text: str) -> list[str]:
    lines = printable(text[:_MAX_FINDING]).split("\n")
    if len(text) > _MAX_FINDING:
        lines[-1] = f"... and {count(text.count(chr(10), _MAX_FINDING) + 1, 'more line')}"
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return [fence + ("diff" if any(line[:1] in "+-" for line in lines if line) else ""), *lines, fence]


def _size(text: str) -> int:
    return len(text.encode()) + 2
