"""Ending what a run left behind. The watcher runs this file by itself, so it imports nothing of ours."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil


def kill_tree(pid: int, group: int) -> None:
    """End a program and those that it started, within the process group that Ctrl-C would reach.

    A program that left the group, as gpg-agent does, is meant to stay.
    """
    with contextlib.suppress(psutil.Error):
        top = psutil.Process(pid)
        for member in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error, OSError):
                if member is top or os.getpgid(member.pid) == group:
                    member.kill()


def sweep(run: str, variable: str, group: int, parents: Iterable[str]) -> None:
    """End the programs that have `run` in their environment, and remove the folders named after it.

    macOS hides the environment only of its own programs, such as /bin/sh. They end with their parents.
    """
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getpgid(pid) == group and psutil.Process(pid).environ().get(variable) == run:
                kill_tree(pid, group)
    for _ in range(2):  # a program may have been making a file as it was killed
        for parent in parents:
            for folder in Path(parent).glob(f"{run}-*"):
                shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sweep(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:])
