"""The wording of --help, of the messages and of the manual."""

import re
import shlex

import pytest

from talosmith.cli import COMMANDS, build_parser


def help_of(capsys, *command):
    with pytest.raises(SystemExit):
        build_parser(command).parse_args([*command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_help_starts_with_a_sentence_and_its_examples_use_real_flags(command, capsys):
    text = help_of(capsys, command)
    examples = re.findall(r"talosmith ([^|#)\n]*)", text.partition("\nexamples:\n")[2])

    assert re.fullmatch(r"[A-Z].*\.", text.split("\n\n")[1])
    assert examples or "examples:" not in text
    for example in examples:
        assert build_parser(list(COMMANDS)).parse_args(shlex.split(example)).command in COMMANDS
