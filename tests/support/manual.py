"""Reading the manual's examples."""

import re
from pathlib import Path
from textwrap import dedent

PROJECT = Path(__file__).parents[2]
README = PROJECT / "README.md"
REFERENCE = sorted((PROJECT / "docs").glob("*.md"))
GUIDE = [PROJECT / f"docs/guide/{name}.md" for name in ("start", "render", "review", "roll-out", "watch")]
PAGES = [README, *GUIDE, *REFERENCE]

SIZES_AND_TIMES = r"\d+ (?:Ki)?B\b|\d\d:\d\d UTC on [\d-]+"
"""The figures that differ from one run to the next."""


def page(name):
    return PROJECT / "docs" / f"{name}.md"


def all_blocks(path):
    """The language and the text of each code block, in order."""
    found = re.findall(r"^( *)```(\w+)\n(.*?)^\1```", path.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, dedent(text)) for _, language, text in found]


def blocks(language, pages=PAGES):
    return [text for path in pages for its_language, text in all_blocks(path) if its_language == language]


def block_with(fragment, path):
    (text,) = [text for _, text in all_blocks(path) if fragment in text]
    return text


def commands(block):
    """Each command of a `console` block, with the output that is quoted below it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def assert_quoted(quoted, output, varies=SIZES_AND_TIMES):
    """The output has the quoted lines, in this order. `...` stands for any text, and so does a figure
    that matches `varies`."""

    def lines(text):
        # A table's columns are as wide as its figures.
        return filter(None, re.sub(r"(?<=\S) +", " ", re.sub(varies, "N", text)).splitlines())

    printed = lines(output)
    for line in lines(quoted):
        if line.strip() != "..." and not line.startswith("$ "):
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert any(re.fullmatch(pattern, candidate) for candidate in printed), (
                f"the manual quotes\n\n{line}\n\nbut the output is\n\n{output}"
            )


def assert_shown(path, output, fragment="", varies=SIZES_AND_TIMES):
    """The output has the lines of the page's `text` block. `fragment` picks one of several."""
    (quoted,) = [text for text in blocks("text", [path]) if fragment in text]
    assert_quoted(quoted, output, varies)
