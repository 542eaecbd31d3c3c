"""What all commands share, and the small ones."""

import os
import signal
import subprocess
import sys

import pytest

import talosmith as api
from support import charts
from support.cluster import wait_for
from support.commands import TALOSMITH, program, talosmith
from talosmith.cli import COMMANDS
from talosmith.programs import catalog, process


def test_help_and_version_import_no_library():
    code = "import sys; from talosmith.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"

    imported = set(program(sys.executable, "-c", code).split())

    assert "argparse" in imported
    assert not imported & {"yaml", "subprocess", "jsonschema", "jinja2", "dataclasses", "talosmith.model"}
    assert talosmith("--version").expect(0).out == f"talosmith {api.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    talosmith(command, "--help").expect(0, f"usage: talosmith {command}", "--offline")


@pytest.mark.parametrize("arguments", [[], ["rendr"], ["render"], ["render", "out", "--key"]])
def test_a_wrong_command_line_is_exit_2(arguments):
    assert talosmith(*arguments).expect(2, "usage: talosmith").out == ""


def test_outside_a_repository_the_way_out_is_named(tmp_path):
    talosmith("-C", tmp_path, "render", "out").expect(2, "no bootstrap/cluster.yaml", "talosmith init")
    talosmith("-C", tmp_path / "nowhere", "check").expect(2, "is not a folder")


def test_completion_offers_commands_and_flags():
    script = talosmith("completion", "bash").expect(0).out
    ask = "COMP_WORDS=(talosmith drift --print); COMP_CWORD=2; _shtab_talosmith; echo $COMPREPLY"

    assert program("bash", stdin=f"{script}\n{ask}").strip() == "--print-rbac"
    for shell in ("zsh", "fish"):
        talosmith("completion", shell).expect(0, "rehearse")


def test_a_missing_program_names_the_command_that_installs_it(repo, only_programs):
    repo.chart("app")
    folder = only_programs("sops", "talosctl")

    repo.render().expect(2, "helm is not installed", "talosmith tools install")
    repo.run("tools").expect(0, "not found", f"{folder}/sops", "1.12.")
    repo.run("tools", "install", "hlem", offline=False).expect(2, "did you mean 'helm'?")


def test_a_program_comes_from_the_path_and_else_from_the_cache(only_programs):
    real = catalog.require("helm")
    catalog.installed_folder().mkdir(parents=True)
    (catalog.installed_folder() / "helm").symlink_to(real)
    assert catalog.require("helm") == real

    only_programs()

    assert catalog.require("helm") == catalog.installed_folder() / "helm"


def test_pipes_carry_more_than_they_hold_at_once():
    big = "秘" * 500_000

    result = process.run("cat", [process.Piped(big), "-", process.Piped("end")], stdin=big)

    assert (result.code, result.stdout) == (0, big + big + "end")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process_and_no_file(repo, web, number):
    hung_up = []
    web.routes["/index.yaml"] = lambda request: hung_up.append(request.rfile.read())
    repo.write("bootstrap/app-values.yaml", charts.pin("app", url=web.url))
    (temporary := repo.base / "tmp").mkdir()
    command = [*TALOSMITH, "-C", repo.root, "render", repo.out]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(temporary)}
    ) as child:
        wait_for(lambda: web.requests)
        child.send_signal(number)

        assert (child.stderr.read(), child.wait()) == (b"error: interrupted\n", 2)

    assert wait_for(lambda: hung_up) == [b""]
    assert list(temporary.iterdir()) == []


def test_an_unexpected_error_shows_no_value(repo, monkeypatch):
    def fault(*_, **__):
        raise KeyError("-".join(["marker", "value"]))

    monkeypatch.setattr("talosmith.commands.render.render", fault)

    plain, debug = repo.render(), repo.render("--debug")

    assert (plain.code, debug.code) == (2, 2)
    assert ["Traceback" in each.err for each in (plain, debug)] == [False, True]
    assert "KeyError" in plain.err
    assert "marker-value" not in plain.text + debug.text
