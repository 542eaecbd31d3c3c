"""Go templates become Jinja that gives what helm's Go engine gives, and variables stay variables."""

import pytest

from talosmith.commands.importing.go_template import GoTemplate
from talosmith.commands.importing.source import SourceText
from talosmith.commands.importing.topf.expressions import Expression, UntranslatableError
from talosmith.commands.importing.topf.translation import to_jinja
from talosmith.model.errors import InputError
from talosmith.repo.files import SourceFile
from talosmith.snapshot import jinja

DATA = {
    "name": "Eth.0",
    "big": 10000000,
    "on": True,
    "none": "",
    "items": ["b", "a"],
    "map": {"z": {"id": 1}, "B": {"id": 2}, "a": {"id": 3}},
    "lines": "one\n\ntwo",
}
ACTIONS = [
    "{{ .Data.name }} {{ .Data.big }} {{ .Data.on }} {{ .Data.big | quote }} {{ quote .Data.on }}",
    "{{ range .Data.items -}}\n {{ . }},\n{{- else }}empty{{ end }}",
    "{{ range $i, $node := .Data.items }}{{ $i }}={{ $node }}{{ $.Data.name }} {{ end }}",
    "{{ range $k, $v := .Data.map }}{{ $k }}={{ $v.id }} {{ end }}{{ range .Data.map }}{{ .id }}{{ end }}",
    "{{ range .Data.items }}{{ $a := . }}{{ range $.Data.items }}{{ $a }}{{ . }} {{ end }}{{ end }}",
    '{{ range index .Data "absent" }}never{{ end }}{{ range until 2 }}{{ add1 . }}{{ end }}',
    "{{ with .Data.none }}a{{ else }}{{ .Data.big }}{{ end }}{{ with .Data.map.z }}{{ .id }}{{ end }}",
    '{{ if not .Data.on }}a{{ else if and (hasKey .Data "on") (eq .Data.big 1 10000000) }}b{{ end }}',
    "{{ if or (lt .Data.big 3) (ge (len .Data.items) 2) }}a{{ end }}{{ empty .Data.none }}",
    '{{ $x := "a" }}{{ if .Data.on }}{{ $x = "b" }}{{ $x := "c" }}{{ $x }}{{ end }}{{ $x }}',
    '{{ .Data.none | default "d" }}{{ default 1 (index .Data "absent") }}{{ coalesce .Data.none "c" }}',
    '{{ dig "map" "q" "id" 7 .Data }}{{ get .Data "absent" }}{{ (index .Data.map "a").id }}',
    '{{ index .Data.items 1 }}{{ first .Data.items }}{{ splitList "." .Data.name | last | atoi | add 2 }}',
    '{{ .Data.name | lower | replace "." "-" | trimPrefix "e" | trimSuffix "0" | upper | b64enc }}',
    '{{ printf "%s/%02d %v" .Data.name 3 .Data.on }} {{ ternary "y" "n" (contains "th" .Data.name) }}',
    '{{ keys .Data.map | sortAlpha | join "," }} {{ has "a" .Data.items }} {{ hasPrefix "E" .Data.name }}',
    "a:{{ .Data.lines | nindent 2 }}\n{{ indent 1 .Data.lines }} {{ mul (sub 5 1) 2 }} {{ list 1 | toJson }}",
    'x {{- /* a }} comment #} */ -}} y {% z {# {{ "}}" }} {{ `a"b` }}',
]


def go(text):
    return GoTemplate(SourceText("all/x.yaml.tpl", text))


def translated(text):
    return to_jinja(go(text), Expression("", fields={"Data": Expression("vars", [DATA])}), Expression(""))


def test_jinja_gives_the_text_that_go_gives():
    cut = "\n=====\n"
    (wanted,) = go(cut.join(ACTIONS)).render([{"Data": DATA}], {})
    found = [jinja.expand(SourceFile("x.j2", translated(text)), {"vars": DATA}).text for text in ACTIONS]
    assert found == wanted.split(cut)
    assert found[0] == 'Eth.0 10000000 true "10000000" "true"'


def test_the_result_reads_like_jinja_that_a_person_wrote():
    text = "# why\n{{- if .Data.on }}\n{{- range .Data.items }}\n- {{ . }} # item\n{{- end }}\n{{- end }}\n"
    assert translated(text) == (
        '# why\n{%- if vars.on %}\n{%- for item in vars["items"] %}\n- {{ item }} # item\n'
        "{%- endfor %}\n{%- endif %}\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "{{ .Data.name | sha256sum }}",
        '{{ define "a" }}{{ end }}',
        "{{ $n := 0 }}{{ range .Data.items }}{{ $n = 1 }}{{ end }}",
        "{{ range .Data.items }}{{ break }}{{ end }}",
        "{{ toJson . }}",
    ],
)
def test_what_jinja_lacks_is_not_guessed(text):
    with pytest.raises(UntranslatableError):
        translated(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ .Data.absent }}", "a key that does not exist"),
        ('{{ (index .Data "map").absent }}', "a key that does not exist"),
        ("{{ if }}", "not a valid Go template"),
        ("{{ eq .Data.name 1 }}", "`eq` fails"),
        ("{{ randAlpha 3 }}", "cannot be known"),
        ("{{ .Data.name | env }}", "cannot be known"),
    ],
)
def test_a_fault_is_told_with_its_line_and_without_data(text, cause):
    with pytest.raises(InputError) as caught:
        go("a\n{{- /*\n*/ -}}\n" + text).render([{"Data": DATA}], {})
    assert cause in caught.value.message
    assert (caught.value.file, caught.value.line) == ("all/x.yaml.tpl", 4)
    assert DATA["name"] not in str(caught.value)
