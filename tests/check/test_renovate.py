"""`renovate-blind`, on each kind of config."""

import json

import pytest

from support.renovate_cases import CASES, FILE, RE2_CASES, TEXT, config
from talosmith.repo.files import SourceFile
from talosmith.rules.files import File
from talosmith.rules.renovate import CONFIG_NAMES, renovate_blind


@pytest.fixture
def judge(tmp_path):
    """Writes files at the top of a git repository, and gives the findings for a cluster further down."""
    (tmp_path / ".git").mkdir()
    folder, _, name = FILE.partition("/bootstrap/")
    files = [File(SourceFile(f"bootstrap/{name}", TEXT), [], in_bootstrap=True)]

    def run(texts):
        for path, text in texts.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text if isinstance(text, str) else json.dumps(text))
        return list(renovate_blind(tmp_path / folder, files))

    return run


def test_patterns_and_paths_are_judged_as_renovate_does(judge, capfd):
    for settings, cause in CASES + RE2_CASES:
        findings = judge({"renovate.json": settings})
        assert [cause and cause in finding.message for finding in findings] == ([True] if cause else []), (
            settings,
            findings,
        )
    assert capfd.readouterr().err == ""


def test_each_config_file_is_read_and_wins_over_the_later_ones(judge):
    assert judge({"package.json": {"name": "no config"}}) == []
    for name in reversed(CONFIG_NAMES):
        off = {"enabled": False}
        text = {"renovate": off} if name == "package.json" else f"// a comment\n{json.dumps(off)[:-1]},}}"
        (finding,) = judge({name: text})
        assert (finding.file, "turned off" in finding.message) == (f"../../{name}", True)


def test_a_config_below_the_top_of_the_repository_is_not_read(judge):
    (finding,) = judge({"clusters/test/renovate.json": config()})
    assert "only at the top" in finding.message
    assert judge({"renovate.json": config()}) == []


def test_a_config_that_cannot_be_read_is_one_warning(judge):
    for text in ("{", '{"a": 1, "a": 2}', "[" * 5000):
        (finding,) = judge({"renovate.json": text})
        assert "were not checked" in finding.message
    for odd in ([], 1, {"customManagers": [1, {"matchStrings": 1}], "extends": 1, "ignorePaths": 1}):
        (finding,) = judge({"renovate.json": odd})
        assert "file pattern" in finding.message


def test_what_a_preset_may_do_is_a_note(judge):
    (finding,) = judge({"renovate.json": {"extends": ["github>example/presets"]}})
    assert (finding.severity, "presets" in finding.message) == ("note", True)
