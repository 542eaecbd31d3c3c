"""The demo, and the manual's examples, which run in the repository that the demo leaves."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.commands import program, talosmith
from talosmith.cli import COMMANDS, build_parser
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.cluster_part import SCHEMA
from talosmith.repo.files import SourceFile
from talosmith.rules.exemptions import RENDER_WARNINGS, RULES

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in pages for block in pattern.findall(page.read_text("utf-8"))]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, talosmith("demo", folder).expect(0)


@pytest.fixture
def in_demo(demo, tmp_path, monkeypatch):
    shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "cluster")
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(tmp_path / "age-key.txt"))
    monkeypatch.setenv("TALOSMITH_VENDOR", str(tmp_path / "charts"))


@pytest.mark.parametrize(
    "example", sorted({e for b in blocks("console") for e in re.findall(r"^\$ talosmith (.*)", b, re.M)})
)
def test_an_example_that_needs_no_cluster_runs(in_demo, example):
    outcome = talosmith("--offline", *shlex.split(example, comments=True))

    assert outcome.code in (0, 1), outcome.text
    assert outcome.out


def test_the_other_examples_use_real_flags():
    text = "".join(blocks("sh")).replace("\\\n", " ")
    examples = re.findall(r"(?:^|\| )talosmith ([^|<>#&\n]*)", text, re.MULTILINE)
    parser = build_parser(list(COMMANDS))

    assert len(examples) > 10
    for example in examples:
        assert parser.parse_args(shlex.split(example)).command in COMMANDS


def test_the_python_example_runs(in_demo):
    assert "cp1.keyless.yaml" in program(sys.executable, "-c", "\n".join(blocks("python")))


def test_cluster_yaml_is_described_in_full_and_its_example_is_valid():
    page = PROJECT / "docs" / "repository.md"
    keys = json.loads(SCHEMA.read_text())["properties"]

    assert ClusterFile(SourceFile("", blocks("yaml", [page])[-1])).cluster.name == "home"
    for key in [
        *keys,
        *keys["charts"]["additionalProperties"]["properties"],
        *keys["nodes"]["items"]["properties"],
    ]:
        assert f"`{key}" in page.read_text()


def test_every_rule_that_can_be_switched_off_is_in_the_manual():
    listed = re.findall(r"^\| `([a-z-]+)` \|", (PROJECT / "docs" / "rules.md").read_text(), re.MULTILINE)

    assert {*RULES, *RENDER_WARNINGS} <= set(listed)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_manual(command):
    flags = set(
        re.findall(r"(?<![\w-])--[a-z][a-z-]+", talosmith(command, "--help").out.partition("\n\n")[0])
    )

    assert flags <= set(re.findall(r"--[a-z][a-z-]+", (PROJECT / "docs" / "commands.md").read_text()))


def test_every_link_leads_somewhere_and_every_page_is_listed():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", e).lower().replace(" ", "-") for e in headings
            ]
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
