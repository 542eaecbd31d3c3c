"""How soon a command ends after Ctrl-C, wherever in its work that lands."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

from talosmith.model import yaml
from talosmith.programs import git

_TARGET = 2.0
_MOMENTS = 6
_LONGEST_RUN = 6.0
_HUNG = 30.0


def each_command(bench, talosmith):
    render = bench.grown("interrupted", nodes=100)
    yield _row("render of 100 nodes", render, bench)

    root = bench.folder / "interrupted"
    shutil.rmtree(root / ".git", ignore_errors=True)
    git.commit_all(root, "nodes")
    (root / "bootstrap/talos-worker.yaml").write_text('machine: {sysctls: {vm.swappiness: "1"}}\n')
    yield _row("diff of 100 nodes", [*talosmith, "-C", root, "diff"], bench)

    home = [*talosmith, "-C", bench.repository.root]
    yield _row("check", [*home, "check"], bench)
    yield _row("rehearse", [*home, "rehearse"], bench)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        kubeconfig = bench.file("silent", _kubeconfig(f"https://127.0.0.1:{silent.getsockname()[1]}"))
        yield _row("drift, a silent server", [*home, "drift", "--kubeconfig", kubeconfig], bench)


def _row(work, command, bench):
    """The slowest end, of signals spread evenly over a run. Every other one goes to talosmith alone."""
    length = _run(command, bench, _LONGEST_RUN, os.killpg)[0]
    moments = [length * (number + 1) / (_MOMENTS + 1) for number in range(_MOMENTS)]
    worst = max(
        _run(command, bench, moment, os.kill if number % 2 else os.killpg)[1]
        for number, moment in enumerate(moments)
    )
    met = "yes" if worst <= _TARGET else "NO"
    return f"Ctrl-C in {work}", "", f"{worst:.3f} s", "", "", f"{_TARGET:g} s", met, ""


def _run(command, bench, moment, send):
    """The seconds before the signal, and those from it to the exit."""
    (temporary := bench.folder / "tmp").mkdir(exist_ok=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(temporary)}, process_group=0, **quiet
    ) as child:
        try:
            child.wait(moment)
        except subprocess.TimeoutExpired:
            send(child.pid, signal.SIGINT)
        sent = time.perf_counter()
        try:
            child.wait(_HUNG)
        except subprocess.TimeoutExpired:
            child.kill()
    ended = time.perf_counter()
    if child.returncode >= 0 and (left := list(temporary.iterdir())):
        sys.exit(f"{command} left {left}")
    return sent - start, ended - sent


def _kubeconfig(server):
    return yaml.dump(
        {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": server}}],
            "users": [{"name": "a", "user": {"token": "none"}}],
        }
    )
