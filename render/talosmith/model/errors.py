"""The root error and its kinds. A message never holds a secret."""

import difflib
from collections.abc import Callable, Collection, Iterable, Sized
from typing import NoReturn

_MANY_NAMES = 50
_MOST_NAMES = 1000


class TalosmithError(Exception):
    """The job could not be done. It names the cause and, where known, the file, line and way out."""

    def __init__(
        self, message: str, *, file: str | None = None, line: int | None = None, fix: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line
        self.fix = fix

    def __str__(self) -> str:
        place = location(self.file, self.line)
        text = f"{place}: {self.message}" if place else self.message
        return f"{text}\n  fix: {self.fix}" if self.fix else text


class InputError(TalosmithError):
    """A mistake in the user's repository. `check` reports these as findings."""


class LimitError(InputError):
    """The input may be valid, but is past a limit, which the message names."""


class RejectedError(InputError):
    """helm or talosctl refused the input. The message is theirs, and may quote that input."""

    secrets: Collection[object] = ()
    """The encrypted values in the part that was refused, where that is known."""


class StandInError(TalosmithError):
    """A keyless render failed, and a stand-in may be to blame. Never a finding."""


class ProgramError(TalosmithError):
    """An external program is missing, unsuitable or failed."""


class DownloadError(TalosmithError):
    """A chart or an external manifest could not be had."""


class LockError(TalosmithError):
    """Bytes differ from the lock. It is no `DownloadError`, since commands may go on after one of those."""


class ClusterError(TalosmithError):
    """A cluster or a node could not be reached, or refused."""


OnError = Callable[[TalosmithError], None]
"""Takes an error about one file or component. If it returns, the work goes on without that part."""


def stop(error: TalosmithError) -> NoReturn:
    """The usual `OnError`."""
    raise error


def distinct(errors: Iterable[TalosmithError]) -> list[TalosmithError]:
    """One of each that say the same, wherever they were met."""
    return list({error.message: error for error in errors}.values())


def location(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file or ""


def choose_among(word: str, known: Collection[str], plural: str) -> str:
    """The way out for a name that is none of `known`."""
    return did_you_mean(word, known) or f"the {plural} are: {', '.join(known) or 'none'}"


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    name = closest(word, known)
    return None if name is None else f"did you mean {name!r}?"


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The most similar name in any letter case, if its similarity from 0 to 1 reaches `cutoff`.

    Among very many names there is no guess, since each of as many mistakes would search them all.
    """
    if isinstance(known, Sized) and len(known) > _MOST_NAMES:
        return None
    by_lower = {name.lower(): name for name in known}
    names = list(by_lower)
    if len(names) > _MANY_NAMES:  # difflib takes a hundred times as long for each
        from rapidfuzz import fuzz, process

        names = [name for name, _, _ in process.extract(word.lower(), names, scorer=fuzz.ratio, limit=10)]
    return next((by_lower[name] for name in difflib.get_close_matches(word.lower(), names, 1, cutoff)), None)
