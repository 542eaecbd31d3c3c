"""A program on a real pseudo-terminal, and the screen that a terminal emulator makes of its output."""

import os
import pty
import re
import select
import subprocess
import sys
import termios
import time

import pyte

_ON_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
_PATIENCE = 100


class Terminal:
    def __init__(self, *command, columns=120, **variables):
        self._ours, self._theirs = pty.openpty()
        termios.tcsetwinsize(self._ours, (200, columns))
        self.screen = pyte.Screen(columns, 200)
        self._emulator = pyte.ByteStream(self.screen)
        self.sent = b""
        """All that the program wrote, including what it has erased since."""
        env = os.environ | {"TERM": "xterm", "TALOSMITH_PROGRESS": "auto"} | variables
        words = [sys.executable, "-S", "-c", _ON_TERMINAL, *map(str, command)]
        self._child = subprocess.Popen(words, stdin=self._theirs, env=env)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._child.terminate()
        self._child.wait()
        os.close(self._ours)
        os.close(self._theirs)

    @property
    def lines(self):
        rows = (self.screen.buffer[number] for number in range(max(self.screen.buffer, default=0) + 1))
        text = "\n".join("".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows)
        return text.rstrip().splitlines()

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._ours)[3] & termios.ECHO)

    def colour_of(self, words):
        """Where they first appear."""
        row, line = next((row, line) for row, line in enumerate(self.lines) if words in line)
        start = line.index(words)
        (colour,) = {self.screen.buffer[row][x].fg for x in range(start, start + len(words))}
        return colour

    def type(self, keys):
        os.write(self._ours, keys)

    def read(self, seconds=0.05):
        """Returns whether the program runs, or has written more."""
        running = self._child.poll() is None
        if not select.select([self._ours], [], [], seconds if running else 0)[0]:
            return running
        data = os.read(self._ours, 1 << 16)
        self.sent += data
        self._emulator.feed(data)
        return True

    def wait_for(self, pattern):
        deadline = time.monotonic() + _PATIENCE
        while not re.search(pattern, "\n".join(self.lines), re.MULTILINE):
            assert self.read() and time.monotonic() < deadline, "\n".join(self.lines)

    def linger(self, seconds):
        """As a person who takes time to answer."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.read()

    def finish(self):
        """The exit code."""
        deadline = time.monotonic() + _PATIENCE
        while self.read():
            assert time.monotonic() < deadline, "\n".join(self.lines)
        assert self.echoes and not self.screen.cursor.hidden
        return self._child.returncode
