"""Writing all changes to a repository or none, and never overwriting what talosmith has not read."""

import contextlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from talosmith.model.errors import TalosmithError
from talosmith.programs.cache import write_whole
from talosmith.programs.workers import raise_if_stopped, uninterrupted


def refuse_existing(root: Path, paths: list[str]) -> None:
    if taken := [path for path in paths if os.path.lexists(root / path)]:
        names = ", ".join(taken[:5]) + " and more" * (len(taken) > 5)
        raise TalosmithError(
            f"{root} already has {names}, and talosmith overwrites nothing",
            fix="choose another folder, or move those files away",
        )


def create_files(root: Path, files: Mapping[str, str]) -> None:
    """`files` are by their path from `root`. One that starts with `#!` is made executable."""
    change_files(root, {name: text.encode() for name, text in files.items()}, {})


def change_files(root: Path, files: Mapping[str, bytes | None], before: Mapping[str, bytes]) -> None:
    """None removes a file. `before` has each file that is replaced or removed, as it was read."""
    refuse_existing(root, [name for name in files if name not in before])
    try:
        for name in files.keys() & before.keys():
            if (root / name).read_bytes() != before[name]:
                raise TalosmithError(
                    "it changed while talosmith was running", file=name, fix="nothing was written; try again"
                )
        uninterrupted(lambda: _change(root, files, before))
    except OSError as error:
        raise TalosmithError(
            f"cannot write to {root}: {error.strerror}", fix="nothing was changed; try again"
        ) from None


def _change(root: Path, files: Mapping[str, bytes | None], before: Mapping[str, bytes]) -> None:
    with contextlib.ExitStack() as undo:
        # Removals come last, so that even a crash loses nothing.
        for name, data in sorted(files.items(), key=lambda item: item[1] is None):
            raise_if_stopped()
            if name in before:
                _replace(root / name, data, before[name], undo)
            elif data is not None:
                _create(root / name, data, undo)
        undo.pop_all()


def _create(path: Path, data: bytes, undo: contextlib.ExitStack) -> None:
    for folder in reversed([each for each in path.parents if not each.exists()]):
        folder.mkdir()
        undo.callback(folder.rmdir)
    write_whole(path, data, 0o755 if data.startswith(b"#!") else 0o644)
    undo.callback(path.unlink)


def _replace(path: Path, data: bytes | None, old: bytes, undo: contextlib.ExitStack) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if data is None:
        path.unlink()
    else:
        path = path.resolve()  # a link stays a link
        write_whole(path, data, mode)
    undo.callback(write_whole, path, old, mode)
