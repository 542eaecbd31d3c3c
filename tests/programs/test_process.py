import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import sh

from support.commands import program, spawn
from talosmith.model.errors import ProgramError
from talosmith.programs import process

either = pytest.mark.parametrize("run", [process.run, process.run_public], ids=["subprocess", "sh"])


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def test_sh_starts_only_what_is_fed_no_secret(repo, monkeypatch):
    started, command = [], sh.Command
    monkeypatch.setattr(sh, "Command", lambda path: started.append(Path(path).name) or command(path))
    repo.chart("app", secret=True, values="password: one\n")
    repo.commit()
    repo.chart("app", secret=True, values="password: two\n")

    repo.run("diff").expect(1)
    repo.render().expect(0)

    assert set(started) == {"git"}


def test_help_and_a_render_from_the_vendor_folder_do_not_import_sh(repo):
    repo.chart("app")
    repo.commit()

    for arguments in (["--help"], ["-C", repo.root, "render", repo.out]):
        outcome = spawn(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).expect(0)
        imported = {line.rpartition("|")[2].strip() for line in outcome.err.splitlines()}
        assert "talosmith.cli" in imported
        assert "sh" not in imported


@either
def test_a_program_gets_its_input_and_surroundings_and_no_terminal(run, tmp_path, monkeypatch):
    monkeypatch.setenv("GONE", "here")
    big = "秘\n" * 300_000
    script = r'cat; printf "\377\0"; test -t 1 || echo "$SET ${GONE-gone} $(pwd -P) $0" >&2; exit 3'

    result = run("sh", ["-c", script, "ü"], stdin=big, env={"SET": "set", "GONE": None}, cwd=tmp_path)

    assert result == process.Result(3, big.encode() + b"\xff\0", f"set gone {tmp_path.resolve()} ü\n")


@either
def test_an_argument_need_not_be_text(run):
    assert run("printf", [os.fsdecode(b"a\xff")]).output == b"a\xff"


@either
def test_a_signal_is_a_negative_code(run):
    assert run("sh", ["-c", "kill -HUP $$"]).code == -signal.SIGHUP


@either
def test_a_program_that_is_missing_or_cannot_start_is_an_error_that_quotes_nothing(run, only_programs):
    broken = only_programs() / "broken"
    broken.write_bytes(b"\0")
    broken.chmod(0o755)

    for name, words in (("absent", "is not installed"), ("broken", "could not be started")):
        with pytest.raises(ProgramError, match=words) as caught:
            run(name, ["marker"])
        assert "marker" not in str(caught.value)


@pytest.mark.parametrize("call", ["process.run('git', ['version'])", "git.files(Path.cwd())"])
def test_too_many_open_files_are_not_taken_for_a_wrong_or_missing_program(call):
    script = f"""if True:
        import os, resource, sh
        from pathlib import Path
        from talosmith.programs import git, process
        {call}
        failures = 0
        for limit in range(4, 40):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            try:
                {call}
            except process.ResourceError as error:
                failures += 1
                assert "too many open files" in error.message and "ulimit -n" in error.fix
            else:
                break
        assert failures > 5
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@either
def test_a_program_that_takes_too_long_is_ended(run, tmp_path):
    with pytest.raises(ProgramError, match=r"did not finish within the time limit of 0\.5 s"):
        run("sh", ["-c", "echo $$ > pid; exec sleep 600 >&- 2>&-"], cwd=tmp_path, timeout=0.5)

    assert not is_running((tmp_path / "pid").read_text())


@either
def test_an_agent_that_keeps_the_pipes_is_not_waited_for(run):
    agent = run("sh", ["-c", "sleep 600 & echo $!"]).stdout

    assert is_running(agent)
    os.kill(int(agent), signal.SIGKILL)


def test_both_kinds_side_by_side_mix_nothing_up_and_leave_nothing_open():
    def echo(number):
        return (process.run_public if number % 3 else process.run)("cat", [], stdin=f"{number}\n" * 20_000)

    def open_files():
        return len(list(Path("/dev/fd").iterdir()))

    echo(0)  # starts the watcher, whose pipe stays open
    threads, files = set(threading.enumerate()), open_files()

    results = process.parallel(echo, range(60))

    assert [result.stdout for result in results] == [f"{number}\n" * 20_000 for number in range(60)]
    assert open_files() <= files
    assert [thread for thread in set(threading.enumerate()) - threads if "pid" in thread.name] == []


def test_an_interruption_also_ends_a_program_that_starts_after_it(tmp_path):
    script = """if True:
        from talosmith.programs import process

        def work(_):
            process.run_public("sh", ["-c", "echo $$ > pid; kill -INT $PPID; exec sleep 600"])
            process.run_public("sleep", ["600"])

        try:
            process.parallel(work, [1])
        except KeyboardInterrupt:
            print("interrupted")
    """

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    output = program(sys.executable, "-c", script, cwd=tmp_path, preexec_fn=heed_ctrl_c)

    assert output == "interrupted\n"
    assert not is_running((tmp_path / "pid").read_text())


def test_a_copy_that_is_interrupted_before_its_exec_does_not_carry_on():
    script = """if True:
        import os
        from talosmith.programs import process

        def interrupted(*_):
            raise KeyboardInterrupt

        os.execve = interrupted
        print(process.run_public("true", []).code)
    """

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)

    assert (done.stdout, done.stderr) == ("1\n", "")


def test_input_may_come_from_a_program_that_starts_later(tmp_path):
    started = tmp_path / "started"

    def wait_for_the_first():
        return process.run(
            "sh", ["-c", 'until [ -e "$0" ]; do sleep 0.01; done; echo late', str(started)]
        ).stdout

    result = process.run("sh", ["-c", 'touch "$0"; cat', str(started)], stdin=wait_for_the_first)

    assert result.stdout == "late\n"


def test_a_program_whose_input_fails_is_ended(tmp_path):
    def fail():
        process.run("sh", ["-c", 'until [ -s "$0" ]; do sleep 0.01; done', str(tmp_path / "pid")])
        raise ProgramError("no input")

    with pytest.raises(ProgramError, match="no input"):
        process.run("sh", ["-c", 'echo $$ > "$0"; exec sleep 100', str(tmp_path / "pid")], stdin=fail)

    assert not is_running((tmp_path / "pid").read_text())
