"""Progress on a terminal and in a pipe. Work is held up until the test has seen it, so nothing is timed."""

import re
import subprocess
import sys
import threading

import pytest

from support import charts
from support.commands import TALOSMITH, talosmith
from support.terminal import Terminal
from talosmith.cli.display.rows import rows
from talosmith.model.progress import Task

# Work that lasts until a line is typed, and is shown without the usual delay.
WORK = """
import sys
from talosmith.cli.display import log, showing_progress, terminal
from talosmith.model import progress

log.FIRST_LINE_AFTER = terminal.SHOWN_AFTER = 0
with showing_progress(), progress.task(sys.argv[1], total=4, limit=600) as task:
    task.done, task.detail = 1, sys.argv[2]
    sys.stdin.readline()
print("result", "with rich" if "rich" in sys.modules else "without rich")
"""
END_OF_INPUT, CTRL_C = b"\x04", b"\x03"


def work(label="counting", detail="the second is slow"):
    return sys.executable, "-c", WORK, label, detail


def hold_up(web, path):
    """The server answers for `path` once the event is set."""
    answer, release = web.routes[path], threading.Event()
    web.routes[path] = lambda _: release.wait(100) and answer
    return release


def test_a_slow_chart_is_shown_and_then_only_the_result_stays(repo, web):
    web.add_chart("app", "1.0.0", charts.archive("app"))
    repo.write("bootstrap/app-values.yaml", charts.pin("app", url=web.url))
    release = hold_up(web, "/app-1.0.0.tgz")

    with Terminal(*TALOSMITH, "-C", repo.root, "vendor", repo.base / "copies", columns=200) as terminal:
        terminal.wait_for(r"^. copying the sources  \d+s\n(.*\n)?  downloading the chart app 1.0.0  \d+s$")
        release.set()

        assert terminal.finish() == 0
        assert terminal.lines == repo.run("vendor", repo.base / "copies").out.splitlines()


def test_ctrl_c_in_a_download_leaves_only_the_error_and_no_token(repo, web):
    web.routes["/crds.yaml"] = b""
    repo.configure(externalManifests={"crds": f"{web.url}/crds.yaml?token=marker"})
    release = hold_up(web, "/crds.yaml")

    with Terminal(*TALOSMITH, "-C", repo.root, "vendor", repo.base / "copies") as terminal:
        terminal.wait_for(r"downloading the external manifest crds  \d+s")
        terminal.type(CTRL_C)

        assert terminal.finish() == 2
        assert terminal.lines == ["error: interrupted"]
        assert b"marker" not in terminal.sent
    release.set()


def test_a_question_and_a_warning_in_mid_work_stay_whole():
    script = WORK.replace(
        "    sys.stdin.readline()\n",
        """    sys.stdin.readline()
    from talosmith.cli import console
    console.say("a warning")
    console.say(console.ask("Keep it?").strip())
    sys.stdin.readline()
""",
    )
    with Terminal(sys.executable, "-c", script, "counting", "slowly") as terminal:
        terminal.wait_for("slowly")
        terminal.type(END_OF_INPUT)
        terminal.wait_for("Keep it")
        terminal.linger(0.3)
        terminal.type(b"yes\n")
        terminal.wait_for("slowly")
        terminal.type(END_OF_INPUT)

        assert terminal.finish() == 0
        assert terminal.lines == ["a warning", "Keep it? yes", "yes", "result with rich"]


def test_text_is_never_markup_or_a_control_character():
    with Terminal(*work("[red]a[/b] :smile:\x1b[2J\rb", "[link=x]c\n\x07d")) as terminal:
        terminal.wait_for(r"^    \[link=x\]c \\x07d$")

        assert re.fullmatch(
            r". \[red\]a\[/b\] :smile:\\x1b\[2J b  ━{5}─{15}  1 of 4  \d+s of at most 10m", terminal.lines[0]
        )
        assert terminal.colour_of("━") == "green"


def test_a_narrow_terminal_without_colour_keeps_the_figures():
    with Terminal(*work("counting " * 20, "slowly " * 20), columns=44, NO_COLOR="1") as terminal:
        terminal.wait_for(r"\A. counting.*…  1 of 4  \d+s of at most 10m\n    slowly.*…\Z")
        terminal.type(END_OF_INPUT)

        assert terminal.finish() == 0
        assert terminal.lines == ["result with rich"]
        assert not re.search(rb"\x1b\[[\d;]*m", terminal.sent)


@pytest.mark.parametrize("variable", ["TERM=dumb", "CI=true", "TALOSMITH_PROGRESS=plain"])
def test_a_terminal_that_may_be_a_log_gets_plain_lines(variable):
    with Terminal(*work(), **dict([variable.split("=")])) as terminal:
        terminal.wait_for("the second is slow")
        terminal.type(END_OF_INPUT)

        assert terminal.finish() == 0
        assert b"\x1b" not in terminal.sent and terminal.lines[-1] == "result without rich"


def test_a_pipe_gets_plain_lines_on_stderr_even_with_force_color(monkeypatch):
    monkeypatch.setenv("TALOSMITH_PROGRESS", "auto")
    monkeypatch.setenv("FORCE_COLOR", "1")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(work(detail="a\n::error::b"), text=True, **pipes) as child:
        first = child.stderr.readline()
        out, rest = child.communicate()

    assert re.fullmatch(r"counting \(1 of 4, \d+s of at most 10m\): a ::error::b\n", first)
    assert re.fullmatch(r"counting: took \d+s\n", rest)
    assert out == "result without rich\n"


def test_a_quick_command_on_a_terminal_does_not_import_rich(repo):
    script = """
import sys
from talosmith.cli import main
from talosmith.cli.display import terminal

terminal.SHOWN_AFTER = 1000  # however slow this machine is
main(sys.argv[1:])
print("rich" in sys.modules)
"""
    with Terminal(sys.executable, "-c", script, "-C", repo.root, "check", "--quick") as terminal:
        assert terminal.finish() == 0
        assert terminal.lines[-1] == "False" and terminal.colour_of("No mistakes") == "green"


def test_like_tasks_share_a_row_and_many_rows_are_cut():
    sides = [Task("rendering apps", total=50, done=done, started=0) for done in (10, 15)]
    download = Task("downloading helm", total=20 << 20, in_bytes=True, done=5 << 20, started=0)
    others = [Task(f"downloading chart {number}", started=0) for number in range(6)]

    found = rows([*sides, download, *others])

    assert [(row.label, row.amount, row.fraction) for row in found] == [
        ("rendering apps", "25 of 100", 0.25),
        ("downloading helm", "5.0 MiB of 20.0 MiB", 0.25),
        ("downloading chart 0", "", None),
        ("downloading chart 1", "", None),
        ("and 4 more", "", None),
    ]


def test_an_unknown_setting_is_refused(monkeypatch):
    monkeypatch.setenv("TALOSMITH_PROGRESS", "yes")

    talosmith("add", "--list").expect(2, "TALOSMITH_PROGRESS", "auto, plain or off")
