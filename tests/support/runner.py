"""Mocks of GitHub's and GitLab's runners, which take their steps from the files that we ship.

The GitHub runner knows only the syntax that those files use. It imitates checkout, setup-python and cache.
"""

import contextlib
import functools
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from support import github
from support.commands import Outcome, program
from talosmith.action.__main__ import main
from talosmith.model import yaml

PROJECT = Path(__file__).parents[2]
ACTION = "example/talosmith@" + "c" * 40
_OWN_STEP = re.compile(r'"\$PYTHON" -I -m talosmith\.action (\w+)')
_TERM = re.compile(r"'[^']*'|\w+\(\)|[a-z][\w.-]*|&&|\|\||[!=]=|!")
_OPERATORS = {"&&": "and", "||": "or", "!": "not", "==": "==", "!=": "!="}
# As the runner finds them: the first form after any white space, and the second anywhere in a line.
_COMMAND = re.compile(r"^\s*::([\w-]+).*::|##\[([\w-]+)", re.MULTILINE)


@functools.cache
def read(path):
    return yaml.load((PROJECT / path).read_text(), str(path))


def manual_example(first_line):
    """The YAML block of docs/ci.md that starts with this line."""
    page = (PROJECT / "docs/ci.md").read_text()
    return re.search(rf"^```yaml\n({re.escape(first_line)}\n.*?)^```", page, re.MULTILINE | re.DOTALL)[1]


def bash(script, cwd, variables):
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=300)
    return Outcome(done.returncode, done.stdout, done.stderr)


@dataclass(frozen=True)
class Result(Outcome):
    """`code` is that of the first step that failed."""

    summary: str = ""
    outputs: dict = field(default_factory=dict)

    @property
    def commands(self):
        """The name of each workflow command in the log."""
        return ["".join(names) for names in _COMMAND.findall(self.text)]


class Runner:
    def __init__(self, repo, api_url=""):
        self.repo, self.workspace, self.api_url = repo, repo.root, api_url
        self.temp = Path(tempfile.mkdtemp(dir=repo.base))
        self.event_name, self.event, self.job, self.vars = "schedule", {}, "review", {}
        self.cache = {}
        """By key, a copy of the folder that was saved."""
        self.skipped = {"install": {"python": sys.executable}}
        """By id, the outputs of steps that are not run. While `install` is one, no Python is started."""
        self.tokens_given = []
        """The id of each step that had the token in its environment."""

    def pull_request(self, head, **fields):
        self.event_name = "pull_request"
        self.event = {"pull_request": {"number": github.NUMBER, "head": {"sha": head}, **fields}}

    def action(self, **inputs):
        return self._job([{"uses": ACTION, "with": inputs}])

    def workflow(self, path):
        """Its only job, in an empty workspace."""
        self.workspace = Path(tempfile.mkdtemp(dir=self.repo.base))
        [(self.job, job)] = read(path)["jobs"].items()
        return self._job(job["steps"])

    def _job(self, steps):
        self._log, self._summary, self._outputs = "", "", {}
        self.path = os.environ["PATH"]
        code = self._steps(steps, {"vars": self.vars, "steps": {}})
        assert github.TOKEN not in self._log + self._summary
        return Result(code, self._log, "", self._summary, self._outputs)

    def _steps(self, steps, context):
        code = 0
        for step in steps:
            condition, outputs, outcome = step.get("if", "success()"), {}, "skipped"
            context |= {"always()": True, "success()": not code, "cancelled()": False}
            if "()" not in condition:
                condition = f"success() && ({condition})"
            if _evaluate(condition.strip("${} "), context):
                failure, outputs = self._step(step, context)
                code, outcome = code or failure, "failure" if failure else "success"
            context["steps"][step.get("id")] = {"outputs": outputs, "outcome": outcome}
        return code

    def _step(self, step, context):
        if step.get("id") in self.skipped:
            return 0, self.skipped[step["id"]]
        if "run" in step:
            return self._run(step, context)
        inputs = {name: _expand(value, context) for name, value in step.get("with", {}).items()}
        name = step["uses"].partition("@")[0]
        if name.startswith("actions/"):
            imitate = getattr(self, "_" + re.sub(r"\W", "_", name.removeprefix("actions/")))
            return 0, imitate(inputs) or {}
        assert name.startswith("./") or step["uses"] == ACTION
        return self._composite(self.workspace / name if name.startswith("./") else PROJECT, inputs)

    def _composite(self, folder, inputs):
        action = read(folder / "action.yml")
        assert inputs.keys() <= action["inputs"].keys()
        context = {"github": {"action_path": folder, "token": github.TOKEN}, "steps": {}}
        defaults = {name: _expand(entry["default"], context) for name, entry in action["inputs"].items()}
        context["inputs"] = defaults | inputs
        code = self._steps(action["runs"]["steps"], context)
        self._outputs = {name: _expand(entry["value"], context) for name, entry in action["outputs"].items()}
        return code, self._outputs

    def _run(self, step, context):
        assert "${{" not in step["run"], "a value must reach a script through `env`"
        files = {f"GITHUB_{name}": self.temp / name for name in ("OUTPUT", "STEP_SUMMARY", "PATH")}
        for file in files.values():
            file.write_text("")
        own = {name: _expand(value, context) for name, value in step.get("env", {}).items()}
        if github.TOKEN in own.values():
            self.tokens_given.append(step["id"])
        variables = os.environ | self._variables() | {name: str(file) for name, file in files.items()} | own
        cwd = self.workspace / _expand(step.get("working-directory", "."), context)
        if "install" in self.skipped and (found := _OWN_STEP.fullmatch(step["run"])):
            done = _in_this_process(found[1], cwd, variables)
        else:
            done = bash(step["run"], cwd, variables)
        self._log += done.text
        assert files["GITHUB_STEP_SUMMARY"].stat().st_size <= 1 << 20
        self._summary += files["GITHUB_STEP_SUMMARY"].read_text()
        self.path = os.pathsep.join([*files["GITHUB_PATH"].read_text().splitlines(), self.path])
        return done.code, _outputs(files["GITHUB_OUTPUT"].read_text())

    def _variables(self):
        (self.temp / "event.json").write_text(json.dumps(self.event))
        return {
            "PATH": self.path,
            "GITHUB_API_URL": self.api_url,
            "GITHUB_GRAPHQL_URL": f"{self.api_url}/graphql",
            "GITHUB_SERVER_URL": self.api_url,
            "GITHUB_EVENT_NAME": self.event_name,
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_JOB": self.job,
            "GITHUB_REPOSITORY": github.REPOSITORY,
            "GITHUB_RUN_ID": "1",
            "GITHUB_WORKFLOW_REF": f"{github.REPOSITORY}/.github/workflows/review.yml@refs/pull/7/merge",
            "RUNNER_ARCH": "X64",
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self.temp),
        }

    def _setup_python(self, inputs):
        self.path = f"{Path(sys.executable).parent}{os.pathsep}{self.path}"

    def _checkout(self, inputs):
        folder = self.workspace / inputs.get("path", ".")
        if "repository" not in inputs:
            depth = inputs.get("fetch-depth", "1")
            shallow = [] if depth == "0" else [f"--depth={depth}"]
            program("git", "clone", "--quiet", *shallow, self.repo.root.as_uri(), folder)
            return
        assert "{repository}@{ref}".format_map(inputs) == ACTION
        # A review must not take talosmith's own cluster for the user's.
        shutil.copytree(PROJECT / "bootstrap", folder / "bootstrap")
        shutil.copytree(PROJECT / "render", folder / "render", ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("action.yml", "pyproject.toml", "requirements-dev.txt", "README.md", "LICENSE"):
            shutil.copy(PROJECT / name, folder)
        program("git", "init", "--quiet", folder)

    def _cache_restore(self, inputs):
        prefix = inputs.get("restore-keys")
        similar = [key for key in self.cache if prefix and key.startswith(prefix)]
        for key in [inputs["key"]] if inputs["key"] in self.cache else similar[-1:]:
            shutil.copytree(self.cache[key], inputs["path"], symlinks=True, dirs_exist_ok=True)
            return {"cache-hit": json.dumps(key == inputs["key"]), "cache-matched-key": key}
        return {}

    def _cache_save(self, inputs):
        assert re.fullmatch(r"[\w-]{1,512}", inputs["key"]) and inputs["key"] not in self.cache
        if Path(inputs["path"]).exists():
            copy = Path(tempfile.mkdtemp(dir=self.repo.base), "saved")
            self.cache[inputs["key"]] = shutil.copytree(inputs["path"], copy, symlinks=True)


def _in_this_process(step, cwd, variables):
    log = io.StringIO()
    with (
        mock.patch.dict(os.environ, variables),
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        return Outcome(main(step), log.getvalue(), "")


def _expand(value, context):
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(_evaluate(found[1], context)), text)


def _evaluate(expression, context):
    def value(path):
        found = context
        for name in path.split("."):
            found = found.get(name, {})
        return "" if found == {} else found

    def python(term):
        return term[0] if term[0][0] == "'" else f" {_OPERATORS.get(term[0], f'value({term[0]!r})')} "

    return eval(f"({_TERM.sub(python, expression)})", {"value": value})


def _outputs(text):
    entries = re.findall(r"^([\w-]+)(?:=([^\n]*)|<<(\w+)\n(.*?)\n\3)$", text, re.MULTILINE | re.DOTALL)
    return {name: line or block for name, line, _, block in entries}


def gitlab_job(name, repo, **variables):
    """Run a job of the manual's .gitlab-ci.yml. `pip` only records its arguments."""
    pipeline = yaml.load(manual_example("# .gitlab-ci.yml"), "")
    folder = Path(tempfile.mkdtemp(dir=repo.base))
    (folder / "pip").write_text('#!/bin/sh\necho pip "$@"\n')
    (folder / "pip").chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    job = pipeline["default"] | pipeline[name]
    declared = {
        key: value.replace("$CI_PROJECT_DIR", str(repo.root))
        for key, value in (pipeline["variables"] | job.get("variables", {})).items()
    }
    script = "\n".join([*job["before_script"], *job["script"]])
    return bash(script, repo.root, os.environ | {"PATH": path} | declared | variables)
