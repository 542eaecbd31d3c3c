"""The action, the workflows and the manual's GitLab pipeline, as linters see them."""

import re
import sys

import pytest

from support.commands import program, talosmith
from support.runner import ACTION, PROJECT, manual_example, read
from talosmith.model import yaml

NEW = ["--name", "home", "--endpoint", "https://192.0.2.10:6443"]


def actionlint(*workflows, cwd):
    program("shellcheck", "--version")  # without it, actionlint silently skips the scripts
    assert program("actionlint", *workflows, cwd=cwd) == ""


def test_the_workflows_and_the_action_pass_actionlint(tmp_path):
    """actionlint does not read an action's steps, so they are given to it as a workflow."""
    action = read("action.yml")
    call = {"inputs": {name: {"type": "string"} for name in action["inputs"]}}
    outputs = {name: entry["value"] for name, entry in action["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": action["runs"]["steps"]}
    (tmp_path / "steps.yml").write_text(yaml.dump({"on": {"workflow_call": call}, "jobs": {"action": job}}))
    workflows = list((PROJECT / ".github/workflows").iterdir())

    assert len(workflows) == 3
    actionlint(tmp_path / "steps.yml", *workflows, cwd=PROJECT)


def test_the_action_and_the_gitlab_pipeline_match_their_schemas(tmp_path):
    (tmp_path / "gitlab.yml").write_text(manual_example("# .gitlab-ci.yml"))

    for schema, file in (("github-actions", PROJECT / "action.yml"), ("gitlab-ci", tmp_path / "gitlab.yml")):
        assert "ok" in program(sys.executable, "-m", "check_jsonschema", "--builtin-schema", schema, file)


def test_init_can_name_the_action_in_the_workflows(tmp_path):
    assert "TALOSMITH_ACTION" not in talosmith("init", tmp_path, *NEW, "--action", ACTION).expect(0).text

    workflows = list((tmp_path / ".github/workflows").iterdir())
    actionlint(*workflows, cwd=tmp_path)
    for path in workflows:
        [job], [default] = (read(each)["jobs"].values() for each in (path, path.relative_to(tmp_path)))
        assert job["steps"] == [default["steps"][0], default["steps"][-1] | {"uses": ACTION}]
        assert f"{ACTION} # main\n" in path.read_text()


@pytest.mark.parametrize(
    ("action", "cause"),
    [("me/talosmith", "does not name"), ("a/b@v1\n- run: x", "does not name"), ("a/b@abc1234", "shortened")],
)
def test_init_refuses_an_action_that_github_would_not_find(tmp_path, action, cause):
    talosmith("init", tmp_path, *NEW, "--action", action).expect(2, cause)

    assert not list(tmp_path.iterdir())


def test_the_manual_has_every_input_and_output():
    action, page = read("action.yml"), (PROJECT / "docs/ci.md").read_text()

    assert re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE) == [*action["inputs"], *action["outputs"]]
