"""The files inside a chart, and what their text tells without a render."""

import io
import posixpath
import re
import tarfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from talosmith.programs import git

# The template functions that read the clock. `date` does so when it is given no time.
_CLOCK = re.compile(rb"[\s{(|=](now|ago|date|date_in_zone|dateInZone|htmlDate|htmlDateInZone)\b")
_COMMENT = re.compile(rb"\{\{-?\s*/\*")


def chart_files(chart: Path) -> dict[str, bytes]:
    """By path, from a folder or an archive. Links to folders are followed, as helm follows them."""
    if chart.is_dir():
        names = (name.removeprefix("./") for name in git.walk(chart, "."))
        return {name: (chart / name).read_bytes() for name in names if (chart / name).is_file()}
    return unpacked(chart.read_bytes())


def unpacked(archive: bytes) -> dict[str, bytes]:
    """In memory. `Sources` has bounded the size of a download."""
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as members:
        streams = ((member.name, members.extractfile(member)) for member in members if member.isfile())
        return {
            posixpath.normpath(name).partition("/")[2]: stream.read() for name, stream in streams if stream
        }


def any_text(test: Callable[[bytes], bool], charts: Iterable[Path], values: Iterable[str]) -> bool:
    """Whether any file of the charts passes the test. Values count too, since they may go through `tpl`."""

    def passes(files: Mapping[str, bytes]) -> bool:
        return any(
            passes(unpacked(data)) if path.endswith(".tgz") else test(data)
            for path, data in files.items()
            if not path.endswith(".md")
        )

    try:
        return any(test(text.encode()) for text in values) or any(map(passes, map(chart_files, charts)))
    except (tarfile.TarError, EOFError):
        return True


def let_the_clock_move(since: float, charts: Iterable[Path], values: Iterable[str]) -> None:
    """Wait for the second after `since`, if a chart may print the time and so differ only then."""
    next_second = int(since) + 1
    if time.time() < next_second and any_text(reads_the_clock, charts, values):
        time.sleep(min(1.0, max(0.0, next_second - time.time())))


def reads_the_clock(text: bytes) -> bool:
    """Whether a template calls such a function. In doubt it does."""
    for word in _CLOCK.finditer(text) if b"{{" in text else ():
        opened, closed = (text.rfind(mark, 0, word.start(1)) for mark in (b"{{", b"}}"))
        # A `}}` on the same line may be inside a string, and close nothing.
        is_inside = opened > min(closed, text.rfind(b"\n", 0, word.start(1)))
        if is_inside and not (opened > closed and _COMMENT.match(text, opened)):
            return True
    return False
