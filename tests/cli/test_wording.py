"""The wording of --help, of the messages and of the manual."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from talosmith.cli import COMMANDS, build_parser

PROJECT = Path(__file__).parents[2]
# Words that readers had to decode, each with what to write instead. docs/glossary.md has the terms.
RETIRED = {
    r"mend(s|ed)?": "fix, correct",
    r"(is|are) in the way": "blocks, already exists",
    r"at hand": "available",
    r"throwaway(?! ones: applying)": "temporary, fake",  # the header of a keyless render keeps its bytes
    r"pass(es|ed)? over": "skip, not checked",
    r"afresh|anew": "again",
    r"in clear": "in plain text",
    r"a switch": "a boolean",
    r"the mark": "the ConfigMap, the annotation",
    r"stands? (twice|here|beside)": "appears",
    r"(left|leaves?) git": "was removed from git",
    r"unasked": "automatically, without asking",
}
_ANY_RETIRED = re.compile(rf"\b({'|'.join(RETIRED)})\b", re.IGNORECASE)


def help_of(capsys, *command):
    with pytest.raises(SystemExit):
        build_parser(command).parse_args([*command, "--help"])
    return capsys.readouterr().out


def retired_words(text):
    return [
        f"{found[0]!r} (write: {instead})"
        for word, instead in RETIRED.items()
        for found in re.finditer(rf"\b({word})\b", " ".join(text.split()), re.IGNORECASE)
    ]


def messages(source):
    """The strings with several words in Python source, without the docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [text for text in strings if isinstance(text, str) and " " in text]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_starts_with_a_sentence_and_its_examples_use_real_flags(command, capsys):
    text = help_of(capsys, command)
    examples = re.findall(r"talosmith ([^|#)\n]*)", text.partition("\nexamples:\n")[2])

    assert re.fullmatch(r"[A-Z].*\.", text.split("\n\n")[1])
    assert examples or "examples:" not in text
    for example in examples:
        assert build_parser(list(COMMANDS)).parse_args(shlex.split(example)).command in COMMANDS


def test_help_uses_no_retired_word(capsys):
    assert retired_words(help_of(capsys) + "".join(help_of(capsys, name) for name in COMMANDS)) == []


def test_messages_use_no_retired_word():
    sources = {path: path.read_text("utf-8") for path in (PROJECT / "render").rglob("*.py")}
    found = [
        f"{path.relative_to(PROJECT)}: {word}"
        for path, source in sources.items()
        if _ANY_RETIRED.search(source)  # parsing every file would take seconds
        for word in retired_words(" ".join(messages(source)))
    ]

    assert sources
    assert found == []


def test_a_retired_word_is_found_in_a_message_but_not_in_a_name_or_a_longer_word():
    source = 'from x import throwaway\nraise Error(f"amend {name}", fix=f"mend {name}")'

    assert retired_words(" ".join(messages(source))) == ["'mend' (write: fix, correct)"]


def test_the_manual_uses_no_retired_word():
    pages = {PROJECT / "README.md", *(PROJECT / "docs").rglob("*.md")}
    found = [f"{page.name}: {word}" for page in pages for word in retired_words(page.read_text("utf-8"))]

    assert len(pages) > 1
    assert found == []
