"""Running talosmith and other programs as a user would."""

import contextlib
import io
import json
import os
import pty
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from talosmith.cli import main

TALOSMITH = [sys.executable, "-m", "talosmith"]


@dataclass(frozen=True)
class Outcome:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def findings(self):
        """Of a run with `--format json`."""
        assert self.out, self.err
        return json.loads(self.out)["findings"]

    def of(self, rule):
        return [finding for finding in self.findings if finding["rule"] == rule]

    def expect(self, code, *fragments):
        """Assert the exit code, and that the output has each fragment."""
        assert self.code == code, self.text
        assert "talosmith has a bug" not in self.text, self.text
        for fragment in fragments:
            assert fragment in self.text, self.text
        return self


def talosmith(*arguments):
    """In this process, which saves starting Python."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(each) for each in arguments])
        except SystemExit as exit:
            code = exit.code
    return Outcome(code, out.getvalue(), err.getvalue())


@contextlib.contextmanager
def keyboard(answer):
    """Makes stdin of this process a terminal. `answer` gets each question, and gives the reply."""
    ours, theirs = pty.openpty()

    class Keyboard(io.TextIOWrapper):
        def readline(self):
            question = sys.stderr.getvalue().split("[y/N] ")[-2]
            os.write(ours, f"{answer(question)}\n".encode())
            return super().readline()

    with io.FileIO(ours), Keyboard(io.FileIO(theirs)) as stdin, mock.patch("sys.stdin", stdin):
        yield


def spawn(*arguments, stdin="", **options):
    """In a process of its own."""
    command = [*TALOSMITH, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=300, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def program(*arguments, stdin="", **options):
    """Another program's stdout. It must succeed."""
    command = [str(each) for each in arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
