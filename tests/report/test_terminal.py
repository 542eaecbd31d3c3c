"""Reports on a terminal: order, colour and line breaks."""

import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import TALOSMITH
from support.site import settings
from support.terminal import Terminal
from talosmith.cli import console
from talosmith.model.findings import DANGERS, Finding, Report, Section
from talosmith.report.formats import format_report
from talosmith.report.style import Style
from talosmith.report.text import format_finding

COLOUR = Style(colour=True)


def painted(text, code):
    return re.findall(rf"\x1b\[{code}m([^\x1b]*)", text)


def test_a_diff_on_a_narrow_terminal(repo):
    repo.write("bootstrap/a.yaml", settings("low") + "---\n" + settings("x", "leaving"))
    repo.commit()
    repo.write("bootstrap/a.yaml", settings("high") + "---\n" + settings("x", "coming"))
    commands = re.findall(r"^ +(talosctl .*)", repo.run("diff").out, re.MULTILINE)

    with Terminal(*TALOSMITH, "-C", repo.root, "--offline", "diff", columns=60) as terminal:
        assert terminal.finish() == 1

        assert terminal.lines[0] == DANGERS
        expected = {DANGERS: "red", '"low"': "red", '"high"': "green"}
        expected |= {"leaving: removed": "red", "coming: added": "green"}
        assert {words: terminal.colour_of(words) for words in expected} == expected
        assert commands and all(len(c) > 60 and c.encode() in terminal.sent for c in commands)


@pytest.mark.parametrize(
    ("on_terminal", "variables", "coloured"),
    [
        (True, {}, True),
        (True, {"NO_COLOR": "1"}, False),
        (True, {"TERM": "dumb"}, False),
        (True, {"CI": "true"}, False),
        (False, {}, False),
        (False, {"FORCE_COLOR": "1"}, True),
        (False, {"FORCE_COLOR": "0"}, False),
        (False, {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
    ],
)
def test_when_there_is_colour(capsys, monkeypatch, on_terminal, variables, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: on_terminal)
    for name, value in ({"TERM": "xterm", "COLUMNS": "50"} | variables).items():
        monkeypatch.setenv(name, value)
    report = Report(title="", summary="word " * 20)

    console.show(report)
    text = capsys.readouterr().out
    console.show(report, "json")

    assert ("\x1b[" in text) == coloured and "\x1b" not in capsys.readouterr().out
    assert on_terminal or text.count("\n") == 1


def test_the_dangers_of_all_clusters_come_first_and_steps_keep_their_order():
    def section(title, cluster, *severities, **more):
        findings = tuple(Finding(rule="", severity=each, message=title) for each in severities)
        return Section(title=title, cluster=cluster, findings=findings, **more)

    sections = (
        section("Steps", "a", "note", "warning", numbered=True),
        section(DANGERS, "b", "warning", "error"),
    )

    assert format_report(Report(title="", summary="End.", sections=sections), "text").split("\n\n") == [
        "== b ==",
        "Dangers\nerror: Dangers\nwarning: Dangers",
        "== a ==",
        "Steps\n1. Steps\n2. warning: Steps",
        "End.",
    ]


@pytest.mark.parametrize(
    ("rule", "message", "detail", "red", "green"),
    [
        ("object-changed", 'a: "x -> y" -> 2', None, ['"x -> y"'], ["2"]),
        ("object-changed", 'a: added "removed b"', None, [], ['added "removed b"']),
        ("config-changed", "a: changed", " same\n-old\n+new", ["-old"], ["+new"]),
        ("changed", 'a is "x" in git, "y" live; edited', None, ['"x"'], ['"y"']),
        ("only-live", "a is only live: [1, 2]; edited", None, [], ["[1, 2]"]),
        ("old-field", "a -> b was removed", "- an item", [], []),
    ],
)
def test_what_is_red_and_green(rule, message, detail, red, green):
    text = format_finding(Finding(rule=rule, severity="note", message=message, detail=detail), COLOUR)

    assert (painted(text, 31), painted(text, 32)) == (red, green)


@pytest.mark.parametrize(
    "pasted",
    [
        "`talosctl upgrade-k8s --to 1.34.3 --nodes 192.0.2.10 --endpoints 192.0.2.10`",
        "--allow PersistentVolumeClaim/default/data --allow Namespace/shop",
        "{rule: inline-job, target: Job/longhorn-system/*, reason: by hand}",
        "\n  kubectl --namespace kube-system delete job one two three four five six",
    ],
)
def test_nothing_that_may_be_pasted_is_wrapped(pasted):
    finding = Finding(rule="r", severity="error", message="word " * 20, fix=f"if you mean it, use {pasted}")

    lines = format_finding(finding, Style(width=40)).split("\n")

    (whole,) = [line for line in lines if pasted.strip() in line]
    assert all(len(line) <= 40 for line in lines if line != whole)


@given(st.lists(st.sampled_from([*'`"{}[]\\ \n\x1b-+', " -> ", "added ", "--flag ", "word"])).map("".join))
def test_colour_and_wrapping_change_no_word(text):
    finding = Finding(rule="object-changed", severity="error", message=text, fix=text, detail=text)

    styled = re.sub(r"\x1b\[[\d;]+m", "", format_finding(finding, Style(colour=True, width=40)))

    assert styled.split() == format_finding(finding).split()
