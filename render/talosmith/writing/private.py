"""Writing files that hold secrets: all or none, private, hidden from git, and overwriting only our own."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from talosmith.model.errors import TalosmithError
from talosmith.programs.cache import staged, write_whole
from talosmith.programs.workers import raise_if_stopped, uninterrupted
from talosmith.repo.files import is_inside, is_same_place
from talosmith.repo.repository import Repository

KEYLESS_WARNING = (
    "# WARNING: KEYLESS RENDER. DO NOT APPLY.\n"
    "# Its secrets are stand-ins and its keys are throwaway ones: applying it would lock you out.\n"
)
LEDGER = ".talosmith"
"""Lists what talosmith wrote in a folder, as `sha256sum` would."""

_IGNORE_HEADER = "# Written by talosmith: these files hold secrets.\n"


def write_private(folder: Path, files: Mapping[str, str], *, remove_stale: bool = True) -> list[Path]:
    """`remove_stale` also deletes what talosmith wrote there earlier and does not write now."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _locked(folder):
            uninterrupted(lambda: _write(folder, files, remove_stale))
    except FileExistsError:
        raise TalosmithError(
            f"{folder} is a file, not a folder", fix="name a folder, or `-` for stdout"
        ) from None
    except OSError as error:
        raise TalosmithError(
            f"cannot write to {folder}: {error.strerror}",
            fix="free some space or choose another folder, and run it again",
        ) from None
    return [folder / name for name in files]


def _write(folder: Path, files: Mapping[str, str], remove_stale: bool) -> None:
    ours = _our_files(folder)
    for name in files:
        if name not in ours and os.path.lexists(folder / name):
            raise TalosmithError(
                f"{folder / name} cannot be overwritten: talosmith did not write it, or it was changed since",
                fix="move it away, or choose another folder",
            )
    for leftover in folder.glob(f".*.{'[0-9a-f]' * 12}.partial"):  # of a run that was killed
        leftover.unlink()
    _hide_from_git(folder, {*ours, *files})
    new = {name: _digest(text.encode()) for name, text in files.items()}
    kept = {} if remove_stale else ours
    with contextlib.ExitStack() as stack:
        ready = {}
        for name, text in files.items():
            ready[name] = stack.enter_context(staged(folder / name, text.encode(), 0o600))
            raise_if_stopped()  # so far, the earlier output is untouched
        ledger = stack.enter_context(staged(folder / LEDGER, _ledger(kept | new), 0o600))
        # Until the end, both the old and the new contents count as ours.
        write_whole(folder / LEDGER, _ledger(ours) + _ledger(new), 0o600)
        for name, temporary in ready.items():
            temporary.replace(folder / name)
        for name in ours.keys() - kept.keys() - files.keys():
            (folder / name).unlink()
        ledger.replace(folder / LEDGER)


def _our_files(folder: Path) -> dict[str, str]:
    """The files that are still as talosmith wrote them, with their digests."""
    try:
        lines = set((folder / LEDGER).read_text(errors="replace").splitlines())
    except FileNotFoundError:
        return {}
    names = {line.partition("  ")[2] for line in lines}
    found = (
        path for path in folder.iterdir() if path.name in names and path.is_file() and not path.is_symlink()
    )
    digests = {path.name: _digest(path.read_bytes()) for path in found}
    return {name: digest for name, digest in digests.items() if f"{digest}  {name}" in lines}


def _hide_from_git(folder: Path, names: set[str]) -> None:
    path = folder / ".gitignore"
    text = path.read_text(errors="replace") if path.exists() else None
    if (
        text
        and {"*", "/*"} & set(text.split())
        and all(word == "!.gitignore" for word in text.split() if word[0] == "!")
    ):
        return
    if text is not None and not text.startswith(_IGNORE_HEADER):
        raise TalosmithError(
            f"{path} was not written by talosmith, and does not make git ignore every file",
            fix="choose a separate folder for the output",
        )
    own = {*names, LEDGER, path.name}
    # In a folder that holds other things, those stay visible.
    shared = any(each.name not in own for each in folder.iterdir())
    patterns = [f"/{name}" for name in (*sorted(own), ".*.partial")] if shared else ["*"]
    write_whole(path, (_IGNORE_HEADER + "\n".join(patterns) + "\n").encode(), 0o600)


def _ledger(digests: Mapping[str, str]) -> bytes:
    return "".join(f"{digest}  {name}\n" for name, digest in sorted(digests.items())).encode()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def require_own_folder(folder: Path, repository: Repository) -> None:
    if holds_sources(folder, repository):
        raise TalosmithError(
            f"{folder} holds source files, and the output holds secrets",
            fix="choose a separate folder for the output",
        )


def holds_sources(folder: Path, repository: Repository) -> bool:
    root = repository.root
    is_source = any(is_same_place(folder, root / each) for each in (".", *repository.layout.folders))
    return is_source or is_inside(folder, root / "deploy")
