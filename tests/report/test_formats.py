import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from talosmith.model.findings import Finding, Report, Section
from talosmith.model.objects import ObjectId
from talosmith.report.formats import FORMATS, format_report

PIECES = [
    *(
        "`",
        "```",
        "~~~",
        "\n",
        "\n\n",
        "\r",
        "\t",
        " ",
        "    ",
        "\\",
        "*",
        "_",
        "a",
        "|",
        "# ",
        "> ",
        "- ",
        "---",
    ),
    *("12. ", "1) ", "</details>", "<img src=x>", "<!--", "[a](b)", "![a](b)", "[a]: b", "&lt;", "@someone"),
    *("http://example.com", "\x1b[2J", "\u202e", "::error::x", "##[group]", "%0A", "===", "~~a~~"),
]
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def report_of(text):
    bare = Finding(rule="r", severity="note", message=text + "x")
    full = Finding(
        rule="r",
        severity="error",
        message=text,
        file=text,
        object=ObjectId("", "ConfigMap", "", text),
        fix=text,
        detail=text,
    )
    sections = (
        Section(title=f"x{text}", findings=(bare, full)),
        Section(title=f"x{text}", findings=(bare, full), folded=True),
        Section(title="Steps", findings=(bare, full), numbered=True),
    )
    return Report(title=f"x{text}", summary=f"{text}x", sections=sections)


def structure(markdown):
    tokens = PARSER.parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    marks = [c.type for c in inline if c.type not in ("text", "code_inline", "html_inline")]
    assert {c.content for c in inline if c.type == "html_inline"} <= {"<code>", "</code>"}
    tags = [re.findall(r"<[^>]*>?", token.content) for token in tokens if token.type == "html_block"]
    return [token.type for token in tokens], marks, tags


@given(HOSTILE)
@example("12. ")
@example("```\n</details>\n# a")
@example("`a``b`@someone`c`")
def test_no_text_changes_the_structure_of_the_markdown(text):
    assert structure(format_report(report_of(text), "markdown")) == structure(
        format_report(report_of("a"), "markdown")
    )


@given(HOSTILE)
def test_no_text_acts_on_a_terminal_or_a_runner(text):
    report = report_of(text)
    for form in FORMATS:
        assert not re.search("[\x1b\r\u202e]", format_report(report, form))
    assert not re.search(r"^\s*::|##\[", format_report(report, "text"), re.MULTILINE)
    *annotations, summary = format_report(report, "github").split("\n")
    assert [line.split()[0] for line in annotations] == ["::notice", "::error"] * 3
    assert not summary.lstrip().startswith("::")
    assert json.loads(format_report(report, "json"))["findings"][1]["message"] == text


def test_mentions_and_links_are_code():
    html = PARSER.render(
        format_report(report_of("ask @someone about #12 at http://example.com "), "markdown")
    )
    assert "ask <code>@someone</code> about <code>#12</code> at <code>http://example.com</code>" in html


@pytest.mark.parametrize("text", ["a", "<" * 900, "\U0001f600" * 20_000], ids=["short", "escaped", "wide"])
def test_markdown_fits_a_comment_and_keeps_the_last_section(text):
    many = (Finding(rule="r", severity="note", message=text[:900], detail=text),) * (
        9000 if text == "a" else 40
    )
    step = Finding(rule="r", severity="note", message="the last step")
    sections = (Section(title="Many", findings=many, folded=True), Section(title="Plan", findings=(step,)))
    markdown = format_report(Report(title=text, summary="s", sections=sections), "markdown")
    assert len(markdown.encode()) < 65_536
    assert re.search(r"- and \d+ more.*\n\n</details>\n\n#### Plan\n\n- the last step$", markdown)


def test_json_has_the_documented_fields():
    finding = Finding(
        rule="r", severity="warning", message="m", file="f", line=2, object=ObjectId("apps", "K", "", "n")
    )
    report = Report(title="t", summary="s", sections=(Section(findings=(finding,)),))
    document = json.loads(format_report(report, "json"))
    assert document["version"] == 1
    object = {"kind": "K", "namespace": None, "name": "n"}
    assert document["findings"] == [
        {"rule": "r", "severity": "warning", "message": "m", "file": "f", "line": 2, "object": object}
    ]
    assert format_report(report, "github") == "::warning file=f,line=2,title=r::K/n: m\ns"
