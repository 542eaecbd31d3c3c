"""Timing commands side by side."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    """The median wall time."""
    cpu_seconds: float
    """The median processor time, with that of the programs which the command starts."""
    megabytes: float
    """The peak resident memory of the largest process, be it the command or one that it starts."""


def side_by_side(commands, rounds):
    """Each command's cost. They take turns, so that a busy moment hits them alike. One round warms up."""
    runs = [[_once(command) for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Cost(
            statistics.median(each.seconds for each in costs),
            statistics.median(each.cpu_seconds for each in costs),
            max(each.megabytes for each in costs),
        )
        for costs in zip(*runs, strict=True)
    ]


def with_differences(command):
    """For a `diff`, whose exit code 1 says that it found the change."""
    return ["sh", "-c", '"$@"; [ $? = 1 ]', "sh", *command]


def _once(command):
    if callable(command):  # work that has no command of its own
        start = time.perf_counter()
        command()
        return Cost(time.perf_counter() - start, 0, 0)
    # A child's peak starts at its parent's size, so a small launcher stands between.
    output = subprocess.run(
        [sys.executable, "-I", "-S", __file__, *map(str, command)], capture_output=True, text=True
    )
    if output.returncode:
        sys.exit(f"{command} failed:\n{output.stderr}")
    return Cost(*map(float, output.stdout.split()))


if __name__ == "__main__":
    start = time.perf_counter()
    child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)
    sys.exit(os.waitstatus_to_exitcode(status))
