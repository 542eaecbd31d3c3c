"""Giving a secret to a program that opens its file several times, without writing it to disk."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from talosmith.programs.watcher import temporary_folder

_POLL_SECONDS = 0.02
_WITHOUT_WAITING = os.O_WRONLY | os.O_NONBLOCK


@contextlib.contextmanager
def serving(text: str) -> Iterator[Path]:
    """A path from which this user can read `text` again and again, one reader at a time."""
    done = threading.Event()
    with temporary_folder() as folder:
        path = Path(folder, "pipe")
        os.mkfifo(path, 0o600)
        writer = threading.Thread(target=_serve, args=(path, text.encode(), done), daemon=True)
        writer.start()
        try:
            yield path
        finally:
            done.set()
            writer.join(1)


def _serve(path: Path, data: bytes, done: threading.Event) -> None:
    while not done.wait(_POLL_SECONDS):
        # Opening fails while nobody reads, and writing fails if the reader leaves early.
        with contextlib.suppress(OSError), os.fdopen(os.open(path, _WITHOUT_WAITING), "wb") as stream:
            # The next reader gets a new pipe. With the same one, a slow reader would get the text twice.
            os.mkfifo(following := path.with_name("next"), 0o600)
            following.replace(path)
            os.set_blocking(stream.fileno(), True)
            stream.write(data)
