import pytest
from hypothesis import given
from hypothesis import strategies as st

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.repo import edits
from talosmith.repo.creation_rules import covering


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "a:\n  b: v\n"),
        ("# only\n", "# only\na:\n  b: v\n"),
        ("# pin\n{}\n", "# pin\na:\n  b: v\n"),
        ("{}\n", "a:\n  b: v\n"),
        ("# pin\n---\n", "# pin\n---\na:\n  b: v\n"),
        ("z:   1   # odd\n\n# last\n", "z:   1   # odd\na:\n  b: v\n\n# last\n"),
        ("a:\nz: 1\n", "a:\n  b: v\nz: 1\n"),
        ("a: # none yet\nz: 1\n", "a: # none yet\n  b: v\nz: 1\n"),
        ("a: {}  # none yet\nz: 1\n", "a:  # none yet\n  b: v\nz: 1\n"),
        ("a: ~\n", "a:\n  b: v\n"),
        ("a:\n    y: 'q'\n\n# about z\nz: 1\n", "a:\n    y: 'q'\n    b: v\n\n# about z\nz: 1\n"),
        ("a:\n  x:\n    k: 1\n    # k: 2\nz: 1\n", "a:\n  x:\n    k: 1\n    # k: 2\n  b: v\nz: 1\n"),
        ("a:\n  x:\nz: 1\n", "a:\n  x:\n  b: v\nz: 1\n"),
        ("a:\n  x: |\n    text\nz: 1\n", "a:\n  x: |\n    text\n  b: v\nz: 1\n"),
        ("a:\n  x:\n  - 1\n  - 2\n", "a:\n  x:\n  - 1\n  - 2\n  b: v\n"),
        ("a: {x: 1}  # flow\n", "a: {x: 1, b: v}  # flow\n"),
        ("{a: {}, z: 1}\n", "{a: {b: v}, z: 1}\n"),
        ("a:\n  b: old  # why\n", "a:\n  b: v  # why\n"),
        ("a:\n  b:\n  c: 1\n", "a:\n  b: v\n  c: 1\n"),
        ("a:\n  b: |\n    old\n  c: 1\n", "a:\n  b: v\n  c: 1\n"),
        ("x: &x {k: 1}\na:\n  y: *x\n", "x: &x {k: 1}\na:\n  y: *x\n  b: v\n"),
        ("é: '😀'\na:\n  y: 1\n---\nb: 2\n", "é: '😀'\na:\n  y: 1\n  b: v\n---\nb: 2\n"),
    ],
)
def test_put_touches_nothing_else(before, after):
    assert edits.put(before, "f", ("a", "b"), "v") == after


@pytest.mark.parametrize("text", ["a: &s\n  b: 1\nz: *s\n", "z: &s {k: 1}\na: *s\n", "a: [1]\n", "a: text\n"])
def test_put_refuses_to_change_more_than_it_was_asked(text):
    with pytest.raises(InputError, match=r"cannot set a\.b"):
        edits.put(text, "f", ("a", "b"), "v")


@given(st.text(), st.sampled_from(["", "a: {x: 1}\n", "a:\n  b: 1\n    # deep\n\nz: 1\n", "a:\n  x: 1\n"]))
def test_any_text_survives(value, text):
    assert yaml.load(edits.put(text, "f", ("a", "b"), value), "f")["a"]["b"] == value


def test_an_entry_is_copied_with_its_comments():
    source = "a:\n  x: 1\n  # why\n  b: [1, 2]  # both\n  c: 3\n"
    assert edits.put("a:\n    z: 0\n", "f", ("a", "b"), [1, 2], source=source) == (
        "a:\n    z: 0\n    # why\n    b: [1, 2]  # both\n"
    )


@pytest.mark.parametrize(
    ("before", "index", "after"),
    [
        ("a: [x]  # c\n", None, "a: [x, n1]  # c\n"),
        ("a: [x]\n", 0, "a: [n1, x]\n"),
        ("a:\n- x  # c\nz: 1\n", None, "a:\n- x  # c\n- n1\nz: 1\n"),
        ("a:\n  # about x\n  - x\n", 0, "a:\n  - n1\n  # about x\n  - x\n"),
        ("a: []\n", None, "a: [n1]\n"),
        ("z: 1\n", None, "z: 1\na:\n- n1\n"),
    ],
)
def test_add_item(before, index, after):
    assert edits.add_item(before, "f", ("a",), "n1", index=index) == after


@pytest.mark.parametrize(
    ("original", "saved"),
    [
        (b"\xef\xbb\xbfa: 1\r\nz: 1\r\n", b"\xef\xbb\xbfa: 1\r\nb: 1\r\nz: 1\r\n"),
        (b"a: 1\r\nz: 1\n", b"a: 1\r\nb: 1\nz: 1\n"),
        (b"a: 1\nz: 1", b"a: 1\nb: 1\nz: 1"),
        (b"a: 1", b"a: 1\nb: 1\nz: 1\n"),
    ],
)
def test_line_ends_and_the_bom_stay(original, saved):
    assert edits.as_saved(original, "a: 1\nb: 1\nz: 1\n") == saved


@pytest.mark.parametrize(
    ("regex", "extended"),
    [
        (None, r"^(api\.key)$"),
        ("^(data)$", r"^(data|api\.key)$"),
        ("^(a)$|^(b)$", r"^(a)$|^(b)$|^(api\.key)$"),
        ("(?i)KEY", "(?i)KEY"),
    ],
)
def test_a_regex_is_extended_only_where_it_must_be(regex, extended):
    assert covering(regex, ["api.key"]) == extended
