"""What a user's program can see of talosmith. record.py asks a release, and the tests ask today's code."""

import argparse
import inspect
import itertools
import json
import os
from unittest import mock

import talosmith as api
from support.commands import program, talosmith
from talosmith.cli import COMMANDS, build_parser


def parsers():
    """Each command's parser, and under "" the one for what comes before a command."""
    top = build_parser(list(COMMANDS))
    commands = next(action for action in top._actions if isinstance(action, argparse._SubParsersAction))
    return {"": top, **commands.choices}


def arguments(parser):
    def describe(action):
        return {
            "takes": {None: "one", 0: "nothing", "?": "one or none", "*": "any", "+": "some"}[action.nargs],
            "required": action.required and action.nargs != "*",  # before Python 3.12, "*" counts as required
            "repeats": isinstance(action, argparse._AppendAction),
            "choices": action.choices and list(action.choices),
            "default": None if action.default in (argparse.SUPPRESS, []) else action.default,
        }

    actions = [action for action in parser._actions if not isinstance(action, argparse._SubParsersAction)]
    groups = [
        sorted(flag for action in group._group_actions for flag in action.option_strings or ["POSITIONAL"])
        for group in parser._mutually_exclusive_groups
    ]
    return {
        "positionals": [describe(action) for action in actions if not action.option_strings],
        "flags": {flag: describe(action) for action in actions for flag in action.option_strings},
        "exclusive": [list(pair) for group in groups for pair in itertools.combinations(group, 2)],
    }


def parameters(function):
    return [
        {"name": name, "kind": parameter.kind.name, "default": repr(parameter.default)}
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def functions():
    found = {name: getattr(api, name) for name in api.__all__}
    return {name: value for name, value in found.items() if inspect.isfunction(value)}


def field_types(value, path=""):
    """Such as `/findings/*/line: int`, for each value in a JSON document."""
    found = {f"{path or '/'}: {type(value).__name__}"}
    if isinstance(value, dict):
        found.update(*(field_types(item, f"{path}/{key}") for key, item in value.items()))
    if isinstance(value, list):
        found.update(*(field_types(item, f"{path}/*") for item in value))
    return found


def git(folder, *words):
    return program("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words, cwd=folder)


def commit(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "release")


def edit(home, edits):
    """Each edit is a file of the repository, its old text, and the new one. No old text means a new file."""
    for path, old, new in edits:
        file = home / "cluster" / path
        assert not old or old in file.read_text(), path
        file.write_text(file.read_text().replace(old, new) if old else new)


def run(home, case, *more):
    """A case has a `command`, and may have `edits` to make first and the `key`."""
    edit(home, case.get("edits", []))
    variables = {"SOPS_AGE_KEY_FILE": str(home / "key.txt")} if case.get("key") else {}
    with mock.patch.dict(os.environ, {"TALOSMITH_VENDOR": str(home / "vendor"), **variables}):
        return talosmith("-C", home / "cluster", "--offline", *case["command"].split(), *more)


def report(home, case, cluster):
    """The exit code, and the JSON if there is any. `cluster` is called only if the command reads one."""
    live = case["command"].startswith(("drift", "status"))
    outcome = run(home, case, "--format=json", *(access(cluster(), case) if live else []))
    return outcome, json.loads(outcome.out) if outcome.out else None


def access(cluster, case):
    token = cluster.account()[1] if case.get("forbidden") else cluster.server.token
    return ["--server", cluster.url, "--ca", cluster.ca_file, "--token-file", cluster.file(token)]


def fill(cluster, home):
    """Make an empty API server the healthy cluster that runs what the release rendered."""
    for file in sorted((home / "live").iterdir()):
        cluster.kubectl("create", "--field-manager=talos", "-f", file)
    ready = {"status": {"observedGeneration": 1, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1}}
    patch = ["--subresource=status", "--type=merge", "--patch", json.dumps(ready)]
    cluster.kubectl("patch", "--namespace=web", "deployment/web", *patch)
