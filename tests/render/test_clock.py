"""Probing waits for the next second only for a chart that may print the time."""

import pytest

from support import charts
from talosmith.snapshot.chart_files import any_text, reads_the_clock


@pytest.mark.parametrize(
    "text",
    [
        "at: {{ now }}",
        "at: {{now|unixEpoch}}",
        "at: {{ now.Unix }}",
        'at: {{ dateInZone "2006" .Values.none "UTC" }}',
        "at: {{ .Values.none | date `2006` }}",
        "{{ $t := (now) }}",
        "{{ $t :=now }}",
        "{{- if true\n }}{{ list\n  1\n  now\n}}",
        'at: {{ printf "}} %s" now }}',
        "{{/* a comment */}}{{ ago .Values.start }}",
    ],
)
def test_a_call_reads_the_clock(text):
    assert reads_the_clock(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "# it is now up to date",
        "{{ .Values.a }}\n# it is now up to date\n{{ .Values.b }}",
        "{{/* for now this is so */}}",
        "{{ .Values.now }} {{ .Values.update }} {{ $date }}",
    ],
)
def test_a_mere_word_does_not(text):
    assert not reads_the_clock(text.encode())


def test_values_and_packed_subcharts_count(tmp_path):
    (tmp_path / "charts").mkdir()
    assert not any_text(reads_the_clock, [tmp_path], ["a: b"])
    assert any_text(reads_the_clock, [tmp_path], ["a: '{{ now }}'"])

    (tmp_path / "charts" / "sub-1.0.0.tgz").write_bytes(charts.archive("sub", "at: {{ now }}"))
    assert any_text(reads_the_clock, [tmp_path], [])


def test_a_folder_behind_a_link_counts(tmp_path):
    chart, library = tmp_path / "chart", tmp_path / "library"
    chart.mkdir()
    library.mkdir()
    (chart / "templates").symlink_to("../library")
    (library / "loop").symlink_to(".")
    assert not any_text(reads_the_clock, [chart], [])

    (library / "map.yaml").write_text("at: {{ now }}")
    assert any_text(reads_the_clock, [chart], [])
