"""Which words of a finding get colour: old values are red, new ones green, and commands bold."""

import re

from talosmith.report.style import BOLD, DIM, GREEN, RED, Style

_STRING = r'"(?:\\.|[^"\\]){0,300}+"'
_JSON = rf"(?:{_STRING}|\[.{{0,120}}?\]|\{{.{{0,120}}?\}})"
_VALUE = rf"(?:{_JSON}|no tag|no digest|[^\s;,]{{1,300}})"
_END = r"(?![^\s;,])"
_VALUES = rf"{_VALUE}{_END}(?:, {_VALUE}{_END})*"
_COMMAND = re.compile("(?P<bold>`[^`]+`)")
# The last choice skips other strings, in which an arrow or a verb is only somebody's text.
_CHANGE = re.compile(
    rf"(?<!\S)(?:(?P<red>{_VALUE}) -> (?P<green>{_VALUE}){_END}"
    rf"|(?P<green_verb>added(?: {_VALUES})?){_END}"
    rf"|(?P<red_verb>removed(?: {_VALUES})?){_END}"
    rf"|{_STRING})"
)
# As in the line diff of a drift, git is the old side and the cluster the new.
_DRIFT = re.compile(
    rf"(?<!\S)(?:(?P<red>{_VALUE}) in git, (?P<green>{_VALUE}) live"
    rf"|only live: (?P<green_only>{_VALUE}){_END}"
    rf"|only in git: (?P<red_only>{_VALUE}){_END}"
    rf"|{_COMMAND.pattern})"
)
_CODES = {"red": RED, "green": GREEN, "bold": BOLD}
_DIFF_LINE = {"+": GREEN, "-": RED, ".": DIM}
_PROGRAMS = ("talosmith ", "talosctl ", "kubectl ", "eval ")


def sentence(text: str, style: Style, rule: str = "") -> str:
    """One line of a message or a fix."""
    if not style.colour:
        return text
    pieces: list[str] = []
    position = 0
    for match in _pattern(rule).finditer(text):
        for name, words in match.groupdict().items():
            if words:
                code = _CODES[name.partition("_")[0]]
                pieces += (text[position : match.start(name)], style.paint(words, code))
                position = match.end(name)
    return "".join([*pieces, text[position:]])


def detail(lines: list[str], style: Style, rule: str) -> list[str]:
    """The detail of a changed value is a line diff. In other details a dash starts a YAML list item."""
    if _pattern(rule) is not _COMMAND:
        return [diff_line(line, style) for line in lines]
    return [style.paint(line, BOLD) if rule == "roll-out" or is_command(line) else line for line in lines]


def diff_line(line: str, style: Style) -> str:
    code = _DIFF_LINE.get(line[:1])
    return style.paint(line, code) if code else line


def is_command(line: str) -> bool:
    return line.lstrip().startswith(_PROGRAMS)


def _pattern(rule: str) -> re.Pattern[str]:
    if rule in ("changed", "only-live", "only-in-git"):
        return _DRIFT
    return _CHANGE if rule.endswith("-changed") or rule == "differs" else _COMMAND
