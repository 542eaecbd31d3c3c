"""The cache folder, and writing a file whole or not at all."""

import contextlib
import io
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "talosmith"


def write_whole(path: Path, data: bytes | IO[bytes], mode: int = 0o644) -> None:
    """Readers see the old file or the new one, whatever becomes of this process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with staged(path, data, mode) as temporary:
        temporary.replace(path)


@contextlib.contextmanager
def staged(path: Path, data: bytes | IO[bytes], mode: int) -> Iterator[Path]:
    """`data` in a hidden file beside `path`, which is removed unless the caller moves it."""
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            shutil.copyfileobj(io.BytesIO(data) if isinstance(data, bytes) else data, stream)
            stream.flush()
            os.fsync(stream.fileno())
        yield temporary
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
