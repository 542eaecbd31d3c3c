"""The reference pages: their examples run or at least parse, their tables are complete, and links work."""

import json
import re
import shlex

import pytest

from support import manual
from support.commands import program, talosmith
from support.manual import PAGES, PROJECT, README, REFERENCE, assert_quoted, block_with, blocks, page
from talosmith.cli import COMMANDS, build_parser
from talosmith.model import yaml
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.cluster_part import SCHEMA
from talosmith.repo.files import SourceFile
from talosmith.rules.exemptions import RENDER_WARNINGS, RULES

CLUSTER_KEYS = json.loads(SCHEMA.read_text())["properties"]


@pytest.fixture
def in_repo(repo, monkeypatch):
    repo.chart("app")
    repo.configure(nodes=[{"name": "cp1"}])
    repo.write("bootstrap/talos-node-cp1.yaml", "machine: {install: {disk: /dev/sda}}\n")
    monkeypatch.chdir(repo.root)


@pytest.mark.parametrize(
    ("command", "quoted"),
    [
        pytest.param(command, quoted, id=command)
        for block in blocks("console", REFERENCE)
        for command, quoted in manual.commands(block)
    ],
)
def test_an_example_that_needs_no_cluster_runs(in_repo, command, quoted):
    outcome = talosmith("--offline", *shlex.split(command, comments=True)[1:]).expect(0)

    assert outcome.out
    assert_quoted(quoted, outcome.out)


def test_the_python_example_renders(in_repo, capsys):
    exec(block_with("talosmith.render(", page("python")), {})

    assert "cp1.keyless.yaml" in capsys.readouterr().out


def test_every_command_in_a_shell_example_parses():
    script = "".join(blocks("sh"))
    examples = re.findall(r"(?:^|[|(] ?)talosmith ([^|<>#&)\n]*)", script.replace("\\\n", " "), re.MULTILINE)
    parser = build_parser(list(COMMANDS))

    program("bash", "-n", stdin=script)
    assert len(examples) > 10
    for example in examples:
        assert parser.parse_args(shlex.split(example)).command in COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_flag_and_invents_none(command):
    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))

    real = flags(talosmith(command, "--help").out.partition("\n\n")[0])
    common = {"--vendor", "--offline", "--debug", "--format"}
    sections = re.split(r"^## ", page("commands").read_text(), flags=re.MULTILINE)
    (section,) = [text for text in sections if command in text.partition("\n")[0].split()]
    prose = " ".join(path.read_text() for path in PAGES)
    mentions = re.findall(rf"`(?:talosmith )?{command} ([^`|]*)`", prose)

    # The page describes the flags for reaching the cluster once, under drift.
    assert real - common <= flags(section if command != "status" else "".join(sections))
    assert flags(" ".join(mentions)) <= real | common | {"--help"}


def test_every_yaml_example_parses_and_those_of_cluster_yaml_are_valid():
    required = {"name": "home", "endpoint": "https://192.0.2.10:6443"}
    texts = [text for text in blocks("yaml") if ": {{ " not in text]  # a template is not YAML yet
    documents = {text: yaml.load(text, "") for text in texts}
    examples = [
        document
        for text, document in documents.items()
        if isinstance(document, dict)
        and document.keys() & CLUSTER_KEYS
        and not text.startswith("# .gitlab-ci")
    ]

    assert len(examples) > 5
    for example in examples:
        assert ClusterFile(SourceFile("", yaml.dump(required | example))).cluster.name == "home"


def test_cluster_yaml_is_described_in_full():
    chart_keys = CLUSTER_KEYS["charts"]["additionalProperties"]["properties"]
    node_keys = CLUSTER_KEYS["nodes"]["items"]["properties"]

    for key in [*CLUSTER_KEYS, *chart_keys, *node_keys]:
        assert f"`{key}" in page("repository").read_text()


def test_every_rule_that_can_be_ignored_is_in_the_manual():
    listed = re.findall(r"^\| `([a-z-]+)` \|", page("rules").read_text(), re.MULTILINE)

    assert {*RULES, *RENDER_WARNINGS} <= set(listed)


def anchors(path):
    prose = re.sub(r"^```.*?^```", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}


def test_every_link_leads_somewhere():
    links = [
        (path.name, path.parent / file if file else path, anchor)
        for path in PAGES
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", path.read_text())
    ]
    # Messages and the files that `init` writes refer to pages too.
    source = [path for path in (PROJECT / "render/talosmith").rglob("*") if path.suffix != ".pyc"]
    links += [
        (path.name, PROJECT / file, anchor)
        for path in filter(lambda path: path.is_file(), source)
        for file, anchor in re.findall(
            r"(?<![\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?", path.read_text("latin-1")
        )
    ]

    assert [link for link in links if not link[1].exists() or link[2] not in anchors(link[1])] == []


def test_the_readme_lists_every_page():
    for path in (PROJECT / "docs").rglob("*.md"):
        assert f"({path.relative_to(PROJECT)})" in README.read_text()
        assert path in PAGES
