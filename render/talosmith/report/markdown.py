"""Reports for a pull request comment or a step summary."""

import re
from collections.abc import Sequence

from talosmith.model.errors import location
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.report.text import app_label, printable

MAX_LENGTH = 65_000
"""In bytes, which keeps it under GitHub's 65,536 characters however those are counted."""
_MAX_FINDING = 6_000
_MAX_SUMMARY = 4_000

_SPECIAL = re.compile(r"[\\`*\[\]|~$!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[-+=]")
_NUMBER = re.compile(r"^\d+(?=[.)](\s|$))")
# GitHub makes links and mentions of these even where Markdown has none.
_LINKED = re.compile(r"(?<!\S)\S*(?:@\w|#\d|://|www\.|:\w+:)\S*")
_CODE = re.compile(r"`([^`]+)`")


def format_reports(reports: Sequence[Report], room: int) -> str:
    """Several in `room` bytes. As with sections, the smallest go first and leave what they do not need."""
    texts = [format_report(report, room) for report in reports]
    for done, index in enumerate(sorted(range(len(texts)), key=lambda i: _size(texts[i]))):
        if _size(texts[index]) > (share := room // (len(texts) - done)):
            texts[index] = format_report(reports[index], share)
        room -= _size(texts[index])
    return "\n\n".join(texts)


def format_report(report: Report, room: int = MAX_LENGTH) -> str:
    head = [f"### {_inline(report.title[:200])}", _inline(report.summary[:_MAX_SUMMARY])]
    sections = [section for section in report.sections if section.findings]
    items = [_items(section) for section in sections]
    room -= sum(map(_size, head))
    bodies = [""] * len(sections)
    # The smallest go first and leave what they do not need, so a long section cannot crowd out the plan.
    for done, index in enumerate(sorted(range(len(items)), key=lambda i: sum(map(_size, items[i])))):
        bodies[index] = _fitted(sections[index], items[index], room // (len(items) - done))
        room -= _size(bodies[index])
    return "\n\n".join([*head, *filter(None, bodies)])


def _items(section: Section) -> list[str]:
    return [
        _item(finding, titled=bool(section.title), marker=f"{number}. " if section.numbered else "- ")
        for number, finding in enumerate(section.findings, 1)
    ]


def _fitted(section: Section, items: list[str], room: int) -> str:
    more = "- and {} more; `--format text` shows all"
    if _size(whole := _section(section, "\n".join(items))) <= room:
        return whole
    room -= _size(_section(section, more.format(len(items))))
    shown: list[str] = []
    for item in items:
        if _size(item) > room:
            break
        room -= _size(item)
        shown.append(item)
    return _section(section, "\n".join([*shown, more.format(len(items) - len(shown))])) if room >= 0 else ""


def _section(section: Section, body: str) -> str:
    title = ": ".join(filter(None, (section.cluster[:100], section.title[:100])))
    if section.folded:
        title = _html(printable(title).replace("\n", " "))
        return f"<details><summary>{title} ({len(section.findings)})</summary>\n\n{body}\n\n</details>"
    return f"#### {_inline(title)}\n\n{body}" if title else body


def _item(finding: Finding, *, titled: bool, marker: str) -> str:
    indent = " " * len(marker)
    terse = titled and finding.severity == "note"
    words = [] if terse else [f"**{finding.severity}**"]
    words += [
        code(str(each))
        for each in (not terse and location(finding.file, finding.line), app_label(finding), finding.object)
        if each
    ]
    words.append(_inline(finding.message[:_MAX_FINDING]) + ("" if terse else f" ({code(finding.rule)})"))
    lines = [marker + " ".join(words)]
    if finding.detail:
        lines += (indent + each for each in _block(finding.detail))
    if finding.fix:
        lines.append(f"{indent}- Fix: {_inline(finding.fix[:_MAX_FINDING])}")
    return "\n".join(lines)


def _inline(text: str) -> str:
    """Text on one line. Only `code` keeps a meaning, and what is in it has none."""
    pieces = _CODE.split(printable(text).replace("\n", " ").replace(" -> ", " \u2192 ").strip())
    return "".join(
        code(piece) + _gap(pieces[i + 1 : i + 3]) if i % 2 else _prose(piece)
        for i, piece in enumerate(pieces)
    )


def _gap(following: list[str]) -> str:
    """Two code spans that touch would run into one."""
    return " " if (len(following) > 1 and not following[0]) or _LINKED.match(following[0]) else ""


def _prose(text: str) -> str:
    out, position = [], 0
    for match in _LINKED.finditer(text):
        out += [_escaped(text[position : match.start()]), code(match[0]), " " * (match.end() == len(text))]
        position = match.end()
    return "".join(out) + _escaped(text[position:])


def _escaped(text: str) -> str:
    text = _SPECIAL.sub(lambda match: "\\" + match[0], text)
    return _html(_NUMBER.sub(lambda match: match[0] + "\\", text)).replace("#", "\\#")


def _html(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def code(text: str) -> str:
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
