"""Adding files to a user's repository: all of them or none, and never over one that is there."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from talosmith.model.errors import TalosmithError
from talosmith.programs.cache import staged


def refuse_existing(root: Path, paths: list[str]) -> None:
    if taken := [path for path in paths if os.path.lexists(root / path)]:
        names = ", ".join(taken[:5]) + " and more" * (len(taken) > 5)
        raise TalosmithError(
            f"{root} already has {names}, and nothing is overwritten",
            fix="choose another folder, or move those files away",
        )


def create_files(root: Path, files: Mapping[str, str]) -> None:
    """`files` are by their path from `root`. One that starts with `#!` is made executable."""
    refuse_existing(root, list(files))
    try:
        with contextlib.ExitStack() as undo:
            for name, text in files.items():
                path = root / name
                for folder in reversed([each for each in path.parents if not each.exists()]):
                    folder.mkdir()
                    undo.callback(folder.rmdir)
                with staged(path, text.encode(), 0o755 if text.startswith("#!") else 0o644) as temporary:
                    temporary.rename(path)
                undo.callback(path.unlink)
            undo.pop_all()
    except OSError as error:
        raise TalosmithError(
            f"cannot write to {root}: {error.strerror}", fix="nothing was changed; try again"
        ) from None
