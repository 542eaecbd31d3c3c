"""Colour and line breaks for a terminal. Both work on text that is already `printable`."""

import re
from dataclasses import dataclass

BOLD, DIM, UNDERLINED = "1", "2", "4"
RED, GREEN, YELLOW, CYAN = "31", "32", "33", "36"

_CODE = re.compile("\x1b\\[[0-9;]*m")
# What may be pasted counts as one word: a command in backticks, YAML in braces, flags with their values.
_WORD = re.compile(r"( *)((?:`[^`]*`|\{[^{}]*\}|--\w[\w-]* | (?=--\w)|[^ ])+)")
_NARROWEST = 40


@dataclass(frozen=True)
class Style:
    """The default is plain text, as for a pipe."""

    colour: bool = False
    width: int = 0
    """Where sentences are wrapped; 0 for nowhere."""

    def paint(self, text: str, *codes: str) -> str:
        return f"\x1b[{';'.join(codes)}m{text}\x1b[0m" if self.colour and text and codes else text

    def wrap(self, line: str, indent: int) -> str:
        """Breaks only between words. The terminal wraps a word that is too long, and copies it whole."""
        if self.width < _NARROWEST:
            return line
        pieces: list[str] = []
        column = 0
        for space, word in _WORD.findall(line):
            length = len(_CODE.sub("", word))
            if column > indent and column + len(space) + length > self.width:
                space, column = "\n" + " " * indent, indent + length
            else:
                column += len(space) + length
            pieces += (space, word)
        return "".join(pieces)


PLAIN = Style()
