"""The text of the lock."""

import subprocess

import pytest

from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import InputError
from talosmith.model.lock import Lock, digest_of, entry_name

ENTRY = f"manifest https://example.com/a.yaml {digest_of(b'')}"


def text_of(**versions):
    refs = [ChartRef("https://example.com", name, version) for name, version in versions.items()]
    return Lock("", {entry_name(ref): digest_of(str(ref).encode()) for ref in refs}).text


def test_it_is_sorted_and_reads_back():
    text = text_of(b="1.0.0", a="1.0.0")

    assert text == text_of(a="1.0.0", b="1.0.0") == Lock.parse(text, "").text
    assert ChartRef("https://example.com", "a", "v1.0.0") in Lock.parse(text, "")
    assert ChartRef("https://example.com/fork", "a", "1.0.0") not in Lock.parse(text, "")


def test_git_merges_bumps_of_neighbouring_charts(tmp_path):
    sides = {"ours": ("2.0.0", "1.0.0"), "base": ("1.0.0", "1.0.0"), "theirs": ("1.0.0", "2.0.0")}
    for name, (a, b) in sides.items():
        (tmp_path / name).write_text(text_of(a=a, b=b))

    subprocess.run(["git", "merge-file", *sides], cwd=tmp_path, check=True)

    assert (tmp_path / "ours").read_text() == text_of(a="2.0.0", b="2.0.0")


def test_a_name_holds_no_login_and_no_query():
    urls = [f"https://user:marker@x@example.com/a@1/b c.yaml?token=marker&ref={ref}" for ref in "12"]
    first, second = (entry_name(ExternalManifest("", url)) for url in urls)

    assert first.startswith("manifest https://example.com/a@1/b%20c.yaml?")
    assert "marker" not in first
    assert first != second


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "does not begin with `format 1`"),
        (f"# note\n{ENTRY}", 2, "does not begin with `format 1`"),
        ("format 2\nanything", 1, "upgrade talosmith"),
        (f"format 1\n{ENTRY[:-1]}", 2, "damaged"),
        (f"format 1\n{ENTRY}\n{ENTRY[:-1]}0", 3, "line 2 has another digest"),
        (f"format 1\n<<<<<<< HEAD\n{ENTRY}\n=======\n>>>>>>> main", 2, "merge conflict"),
    ],
)
def test_damage_is_named_with_its_line(text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        Lock.parse(text, "sources.lock")

    assert (raised.value.file, raised.value.line) == ("sources.lock", line)
