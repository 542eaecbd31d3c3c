"""A header that talosmith accepts and the shipped Renovate pattern cannot see would go stale unnoticed."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import assume, example, given, seed, settings
from hypothesis import strategies as st

from talosmith.model.errors import InputError
from talosmith.model.pins import parse_pins

SHIPPED = (files("talosmith") / "scaffold" / "renovate.json.j2").read_text(encoding="utf-8")
[MANAGER] = json.loads(SHIPPED)["customManagers"]
[SOURCE] = MANAGER["matchStrings"]
# Python spells a named group differently. Like Renovate, this sets no multi-line flag.
PATTERN = re.compile(SOURCE.replace("(?<", "(?P<"), re.ASCII)

Seen = tuple[int, str, str, str | None, str | None, str]

BLANKS = st.text(" \t", max_size=3)
GAPS = st.text(" \t", min_size=1, max_size=3)
WORDS = st.text(st.characters(min_codepoint=0x21, max_codepoint=0x7E), min_size=1, max_size=12)
VERSIONS = st.from_regex(
    r"v?[0-9]{1,2}(\.[0-9]{1,2}){0,2}(-[a-z]{1,5}\.[0-9])?(\+[A-Z_]{1,3})?", fullmatch=True
)
BETWEEN = st.lists(st.sampled_from(["", "#", "# Any other comment.", "# schematic: abc"]), max_size=2)
SLIPS = st.sampled_from(
    [
        *" \t\r\n\f\v\x85\xa0\u2028\ufeff#:=\"'^~*xé",
        *["", "---\n", "a: 1\n", "# version: 2\n", " versioning=semver", " depName=b", " # why"],
    ]
)


@st.composite
def pin_lines(draw: st.DrawFn) -> list[str]:
    optional = ["packageName", "registryUrl", "versioning", "extractVersion"]
    names = ["datasource", "depName", *(name for name in optional if draw(st.booleans()))]
    fields = draw(GAPS).join(f"{name}={draw(WORDS)}" for name in names)
    quote = draw(st.sampled_from(["", "'", '"']))
    remark = draw(st.sampled_from(["", " # held back"]))
    return [
        f"{draw(BLANKS)}#{draw(BLANKS)}{key}:{draw(BLANKS)}{value}{draw(BLANKS)}"
        for key, value in [("renovate", fields), ("version", f"{quote}{draw(VERSIONS)}{quote}{remark}")]
    ]


@st.composite
def good_files(draw: st.DrawFn) -> str:
    lines = draw(st.sampled_from([[], ["---"], ["a: 1", "---"]])).copy()
    for _ in range(draw(st.integers(1, 3))):
        lines += draw(BETWEEN) + draw(pin_lines())
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    return draw(st.sampled_from(["", "\ufeff"])) + newline.join([*lines, *draw(BETWEEN), "key: value", ""])


@st.composite
def mistyped_files(draw: st.DrawFn) -> str:
    text = draw(good_files())
    for _ in range(draw(st.integers(1, 2))):
        # The two grammars can differ only where a word starts or ends.
        at = draw(st.sampled_from([edge.start() for edge in re.finditer(r"\b|^|$", text, re.MULTILINE)]))
        text = text[:at] + draw(SLIPS) + text[at + draw(st.integers(0, 1)) :]
    return text


def by_talosmith(text: str) -> list[Seen]:
    return [
        (pin.line, pin.datasource, pin.name, pin.package_name, pin.registry_url, pin.version)
        for pin in parse_pins(text, "a-values.yaml")
    ]


def by_renovate(text: str) -> list[Seen]:
    groups = ("datasource", "depName", "packageName", "registryUrl", "currentValue")
    return [(text.count("\n", 0, match.end()) + 1, *match.group(*groups)) for match in PATTERN.finditer(text)]


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(good_files())
def test_both_read_the_same_from_a_good_header(text: str) -> None:
    assert by_talosmith(text) == by_renovate(text) != []


@seed(2)
@settings(max_examples=400, deadline=None, database=None)
@given(mistyped_files())
@example("# renovate: depName=a datasource=helm\n# version: 1\na: 1\n")
@example("# renovate: datasource=helm depName=a versioning=semver registryUrl=u\n# version: 1\na: 1\n")
@example("# renovate: datasource=helm\xa0depName=a\n# version: 1\na: 1\n")
@example("# renovate: datasource=helm depName=a\n\n# version: 1\na: 1\n")
@example("# renovate: datasource=helm depName=a\r# version: 1\ra: 1\r")
def test_renovate_sees_whatever_talosmith_accepts(text: str) -> None:
    try:
        accepted = by_talosmith(text)
    except InputError:
        assume(False)
    assert set(accepted) <= set(by_renovate(text))


@pytest.mark.parametrize("prefix", ["# ", "#", "note: x "])
def test_neither_reads_a_pin_that_is_commented_out_or_follows_a_value(prefix: str) -> None:
    text = f"{prefix}# renovate: datasource=helm depName=a\n# version: 1.0.0\na: 1\n"
    assert by_talosmith(text) == by_renovate(text) == []


def test_this_repository_uses_the_shipped_config() -> None:
    assert (Path(__file__).parents[2] / "renovate.json").read_text(encoding="utf-8") == SHIPPED
