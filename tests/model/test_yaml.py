import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import program
from support.values import json_values
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import same

SPELLINGS = """
= << 12:30 0755 1_000 yes on y Y n No OFF 0o755 089 0X1F 0b101 -0b1 1e3 1.0e3 1e+06 .5 5. +1 -0 1.10 ~ null
2024-01-02 2024-01-02T03:04:05Z 2024-13-45 9223372036854775807 123456789012345678901234
1e999 0x 1__0 +.5 1.2.3
""".split()


def as_kubernetes_reads(text):
    """The `spec` of a custom object, through real kubectl."""
    document = f"apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\n{text}"
    return json.loads(program("kubectl", "label", "--local", "-f-", "-ojson", "a=b", stdin=document))["spec"]


def test_plain_scalars_keys_and_merges_mean_what_they_mean_to_kubernetes():
    text = "spec:\n" + "".join(f"  - {each}\n" for each in SPELLINGS)
    text += (
        "  - {1: a, on: b, 1.5: c}\n  - &a {x: 1, y2: 2}\n  - {x: 3, <<: *a, y2: 4}\n  - &a !foo x\n  - *a\n"
    )
    text += "  - !!str 1\n  - !!binary aGk=\n  - {a: 1, a: 2}\n"

    assert same(yaml.load(text, "")["spec"], as_kubernetes_reads(text))


def test_text_that_looks_like_something_else_is_written_so_that_it_stays_text():
    texts = [
        *SPELLINGS,
        "a\x85b\n",
        "a\u2028b",
        " a\nb",
        "\na",
        "a\n\n\n",
        "a\n---\nb\n",
        "a \n\tb",
        "\U0001f600\n",
    ]

    assert as_kubernetes_reads(yaml.dump({"spec": texts})) == texts


@given(json_values)
def test_every_reader_gets_back_what_was_written(value):
    for reader in yaml.Reader:
        assert same(yaml.load(yaml.dump({"value": value}), "", reader), {"value": value})


@given(
    st.lists(st.dictionaries(st.text(), json_values, min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["", "---\n", "# header\n\n---\n", "%YAML 1.1\n---\n"]),
    st.sampled_from(["---\n", "--- # next\n", "...\n---\n", "---\n# empty\n---\n", "---  \n"]),
)
def test_documents_split_where_the_markers_are(values, opening, separator):
    text = opening + separator.join(map(yaml.dump, values))

    documents = [each for each in yaml.load_documents(text, "") if each.value is not None]

    assert [each.value for each in documents] == values
    for document, value in zip(documents, values, strict=True):
        assert text.split("\n")[document.line - 1] == yaml.dump(value).split("\n")[0]


def test_a_field_has_the_line_of_its_key():
    document = yaml.load_documents("a: 1\n---\n# note\nb:\n  - x: 1\n    y2:\n      z: 2\n", "")[1]

    assert [document.line_of(path) for path in ((), ("b", 0, "y2"), ("b", 0, "y2", "gone"))] == [4, 6, 6]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("a: 1\n---\nb: [marker\n", "not valid YAML", 4),
        ("a:\n\tb: marker\n", "not tabs", 2),
        ("a:\xa0marker\nb: 1\n", "no-break", 2),
        ("a: *marker\n", "no anchor", 1),
        ("a: 1\nb: \x00marker\n", "control character", 2),
        ("a: {{ marker }}\n", "quote text that starts with `{{`", 1),
        ("a: " + "[" * 101 + "]" * 101, "limit of 100 levels", 1),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "aliases",
            6,
        ),
    ],
    ids=["syntax", "tab", "nbsp", "alias", "control", "jinja", "nesting", "expansion"],
)
def test_bad_yaml_is_refused_with_its_line_and_without_its_text(text, cause, line):
    with pytest.raises(InputError) as caught:
        yaml.load_documents(text, "file.yaml")

    assert cause in str(caught.value)
    assert (caught.value.file, caught.value.line) == ("file.yaml", line)
    assert "marker" not in str(caught.value)
