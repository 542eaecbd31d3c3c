"""Progress that is redrawn in place, and leaves nothing behind."""

import contextlib
import os
import sys
import termios
import time
import tty
from typing import TYPE_CHECKING

from talosmith.cli import console
from talosmith.cli.display.rows import Row, rows
from talosmith.model.progress import Task

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

SHOWN_AFTER = 0.8
"""Seconds. Quicker work is spared the flicker, and the import of rich."""

_BAR_WIDTH = 20


class Terminal:
    interval = 0.1

    def __init__(self) -> None:
        self._live: Live | None = None

    def show(self, tasks: list[Task], undisturbed: float) -> None:
        if undisturbed < SHOWN_AFTER or _is_taken():
            return
        live = self._live = self._live or _start()
        live.update(_draw(rows(tasks), live.console.width), refresh=True)

    def clear(self) -> None:
        live, self._live = self._live, None
        if live:
            live.stop()

    def ended(self, task: Task, *, failed: bool) -> None:
        """The result follows, so nothing needs saying."""


def _is_taken() -> bool:
    """Whether another program has the terminal: a password prompt, a pager, or the shell after `&`."""
    terminal = sys.stderr.fileno()
    with contextlib.suppress(OSError):  # it need not be the controlling terminal
        if os.tcgetpgrp(terminal) != os.getpgrp():
            return True
    try:
        return not termios.tcgetattr(terminal)[tty.LFLAG] & termios.ECHO
    except termios.error:  # it has hung up
        return True


def _start() -> "Live":
    from rich.console import Console
    from rich.live import Live

    class WithCursor(Console):
        def show_cursor(self, show: bool = True) -> bool:
            """It is never hidden, since nothing could bring it back after Ctrl-Z or a kill."""
            return False

    screen = WithCursor(
        file=sys.stderr,
        force_terminal=True,
        force_interactive=True,
        color_system="standard" if console.style_of(sys.stderr).colour else None,
    )
    live = Live(
        console=screen, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    live.start()
    return live


def _draw(found: list[Row], width: int) -> "RenderableType":
    """Only `Text` is given to rich, which would read a plain string as markup."""
    from rich.console import Group
    from rich.spinner import Spinner
    from rich.text import Text

    frames = Spinner("dots").frames
    spinner = frames[int(time.monotonic() / Terminal.interval) % len(frames)]
    lines: list[Text] = []
    for row in found:
        label = Text(row.label)
        figures = Text.assemble(f"  {row.amount}" if row.amount else "", (f"  {row.time}", "cyan"))
        room = width - 5 - figures.cell_len  # with space for the spinner, and for the echo of Ctrl-C
        label.truncate(max(1, room), overflow="ellipsis")
        if row.fraction is not None and label.cell_len + 2 + _BAR_WIDTH <= room:
            full = round(row.fraction * _BAR_WIDTH)
            label.append("  " + "━" * full, "green").append("─" * (_BAR_WIDTH - full), "dim")
        lines.append(Text.assemble((" " if lines else spinner, "cyan"), " ", label, figures))
        if row.detail:
            lines.append(Text(f"    {row.detail}", "dim"))
    for line in lines:
        line.truncate(max(1, width - 3), overflow="ellipsis")
    return Group(*lines)
