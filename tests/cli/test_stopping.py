"""Signals end a command whose programs and servers never would, and nothing is left."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from support.cluster import wait_for
from support.commands import TALOSMITH, talosmith
from talosmith import api
from talosmith.cli import guard
from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.programs.kubernetes import Api


@pytest.fixture
def silent_server():
    """It takes connections, and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"https://127.0.0.1:{listener.getsockname()[1]}"


def write_kubeconfig(repo, server, user):
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}],
        "users": [{"name": "a", "user": user}],
    }
    (path := repo.base / "kubeconfig").write_text(yaml.dump(config))
    return path


class Run:
    """talosmith in a process group and with a temporary folder of its own."""

    def __init__(self, repo, *arguments):
        (folder := repo.base / "t").mkdir()
        self.temporary = folder
        self.child = subprocess.Popen(
            [*TALOSMITH, "-C", repo.root, "--offline", *arguments],
            env=os.environ | {"TMPDIR": str(folder), "TALOSMITH_PROGRESS": "off"},
            stderr=subprocess.PIPE,
            process_group=0,
        )

    def stop(self, once, number, send):
        """Send the signal once a program of that name runs, and assert that nothing stays."""

        def programs():
            with contextlib.suppress(psutil.Error):
                found = psutil.Process(self.child.pid).children(recursive=True)
                return once in [each.name() for each in found] and found

        def alive():
            with contextlib.suppress(psutil.NoSuchProcess):
                return [p for p in started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
            return ["changing"]

        started = wait_for(programs)
        send(self.child.pid, number)
        words = self.child.communicate(timeout=60)[1]
        if number != signal.SIGKILL:
            assert (self.child.returncode, words) == (2, b"error: interrupted\n")
        wait_for(lambda: not alive())
        assert list(self.temporary.iterdir()) == []


@pytest.mark.parametrize(
    ("number", "send"),
    [(signal.SIGINT, os.killpg), (signal.SIGHUP, os.kill), (signal.SIGKILL, os.kill)],
    ids=["ctrl-c", "hang-up", "kill"],
)
def test_kubectl_and_its_login_plugin_end_with_drift(repo, silent_server, number, send):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "Never",
        "command": "sh",
        "args": ["-c", "trap '' INT HUP TERM; sleep 600; true"],
    }
    kubeconfig = write_kubeconfig(repo, silent_server, {"exec": plugin})
    repo.chart("app")

    Run(repo, "drift", "--kubeconfig", kubeconfig).stop("sleep", number, send)


def test_a_kill_of_the_whole_group_leaves_no_file_of_the_temporary_api_server(repo):
    Run(repo, "rehearse").stop("kube-apiserver", signal.SIGKILL, os.killpg)


def test_the_git_that_kustomize_started_ends_and_its_clone_goes(repo, tmp_path):
    script = """if True:
        import sys
        from pathlib import Path
        from talosmith.programs import kustomize

        try:
            kustomize.build(Path(), root=Path(), offline=False, any_file=False)
        except KeyboardInterrupt:
            print("interrupted")
    """
    (folder := tmp_path / "app").mkdir()
    (temporary := tmp_path / "t").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/org/repo.git//base?timeout=600"
        (folder / "kustomization.yaml").write_text(yaml.dump({"resources": [url]}))
        with subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(temporary)},
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as child:
            listener.settimeout(60)
            while b"git-upload-pack" not in (connection := listener.accept()[0]).recv(1 << 16):
                connection.close()  # kustomize first tries the address as a file
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == b"interrupted\n"

        with connection:
            connection.settimeout(60)
            assert connection.recv(1) == b""
    assert list(temporary.iterdir()) == []


def test_a_clean_up_that_waits_for_a_silent_server_is_given_up(repo, silent_server, monkeypatch):
    def command(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGINT)
            steps.append("a second signal is ignored")
            Api(silent_server).get("/version", seconds=600)

    steps = []
    monkeypatch.setattr(guard, "_CLEAN_UP_SECONDS", 0.2)
    monkeypatch.setattr(guard, "_sweep_at_exit", lambda: None)
    monkeypatch.setattr("talosmith.commands.render.render", command)

    repo.render().expect(2, "error: interrupted")

    assert steps == ["a second signal is ignored"]
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_reader_that_has_stopped_reading_does_not_keep_the_command(repo):
    repo.chart("app", values=f"text: {'x' * 300_000}\n")
    command = [*TALOSMITH, "-C", repo.root, "--offline", "render", "--as=manifests", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        os.read(child.stdout.fileno(), 1)
        child.terminate()

        assert child.wait(60) == 2
        assert child.stderr.read().endswith(b"error: interrupted\n")


def test_ctrl_c_ends_an_install_from_a_silent_mirror_without_a_panic():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [*TALOSMITH, "tools", "install", "helm", "--conda-mirror", url, "--release-mirror", url]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as child:
            listener.settimeout(60)
            with listener.accept()[0]:
                child.send_signal(signal.SIGINT)

                assert child.communicate(timeout=60)[1].endswith(b"error: interrupted\n")
    assert child.returncode == 2


def test_a_call_into_c_that_never_returns_is_ended_and_its_files_go(tmp_path):
    script = """if True:
        import ctypes, sys
        from talosmith import __main__
        from talosmith.cli import backstop
        from talosmith.cli.commands import tools
        from talosmith.programs import watcher, workers

        def stuck():
            # Unlike CDLL, PyDLL keeps the interpreter's lock, as jq and `re` do.
            ctypes.PyDLL(None).system(b"echo stuck; read never")

        def run(args):
            with watcher.temporary_folder():
                workers.in_worker(stuck)

        tools.run, backstop._SECONDS, sys.argv = run, 0.1, ["talosmith", "tools"]
        __main__.run()
    """
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as child:
        assert child.stdout.readline() == b"stuck\n"
        assert list(tmp_path.iterdir())
        child.terminate()

        assert child.wait(60) == -signal.SIGKILL
    wait_for(lambda: not list(tmp_path.iterdir()))


def test_a_clean_up_that_is_stuck_does_not_keep_the_command_alive():
    script = """if True:
        import atexit, signal, sys, threading
        from talosmith import __main__
        from talosmith.cli import backstop
        from talosmith.cli.commands import tools

        def run(args):
            atexit.register(threading.Event().wait)
            signal.raise_signal(signal.SIGINT)

        tools.run, backstop._STUCK_SECONDS, sys.argv = run, 0.1, ["talosmith", "tools"]
        __main__.run()
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).returncode == 2


@pytest.fixture
def ctrl_c_while_writing(monkeypatch):
    """Call it to have Ctrl-C come as the second file from then on goes to disk."""
    written = []

    def fsync(descriptor):
        written.append(descriptor)
        if len(written) == 2:
            os.kill(os.getpid(), signal.SIGINT)
            wait_for(lambda: threading.current_thread().team.stopped)

    monkeypatch.setattr(guard, "_sweep_at_exit", lambda: None)
    return lambda: monkeypatch.setattr(os, "fsync", fsync)


def test_ctrl_c_in_mid_write_leaves_the_earlier_output_and_no_staged_file(repo, ctrl_c_while_writing):
    repo.chart("app")
    repo.render("--as=manifests").expect(0)
    before = {path: path.read_bytes() for path in repo.out.iterdir()}
    for name in ("app", "other"):
        repo.chart(name, values="changed: true\n")
    ctrl_c_while_writing()

    repo.render("--as=manifests").expect(2, "error: interrupted")

    assert {path: path.read_bytes() for path in repo.out.iterdir()} == before


def test_ctrl_c_in_init_leaves_neither_a_file_nor_a_key(tmp_path, ctrl_c_while_writing):
    ctrl_c_while_writing()

    cluster = ("--name=new", "--endpoint=https://127.0.0.1:6443")
    talosmith("init", tmp_path / "new", *cluster, "--key-file", tmp_path / "key").expect(2, "interrupted")

    assert list(tmp_path.iterdir()) == []


def test_the_python_api_leaves_signals_to_its_caller(repo, monkeypatch):
    repo.chart("app")
    kubeconfig = write_kubeconfig(repo, "https://127.0.0.1:9", {"token": "none"})
    calls = []

    with monkeypatch.context() as patch:
        for name in ("signal", "setitimer", "set_wakeup_fd", "pthread_sigmask"):
            patch.setattr(signal, name, lambda *arguments: calls.append(arguments))
        api.render(repo.root, form="manifests", offline=True).write(repo.out)
        with pytest.raises(TalosmithError, match="cannot reach"):
            api.drift(repo.root, kubeconfig=kubeconfig, offline=True)

    assert calls == []
