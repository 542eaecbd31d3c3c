"""Installing programs from conda-forge."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

from talosmith.model.errors import DownloadError
from talosmith.programs.cache import cache_folder

_SECONDS = 900


def install(specs: Sequence[str], folder: Path) -> Path:
    """Install the first spec that can be met, in a prefix below `folder`. Returns its `bin`."""
    try:
        return asyncio.run(asyncio.wait_for(_install(specs, folder), _SECONDS))
    except TimeoutError:
        raise DownloadError(f"conda-forge did not deliver {specs[0]} within {_SECONDS} s") from None
    except (DownloadError, OSError):
        raise
    except Exception as error:  # rattler's errors have no common base
        raise DownloadError(f"cannot install {specs[0]} from conda-forge: {error}") from None


async def _install(specs: Sequence[str], folder: Path) -> Path:
    downloads = cache_folder() / "conda"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    for spec in specs:
        try:
            records = await rattler.solve(
                ["conda-forge"], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
            )
        except SolverError:
            continue
        name = spec.split()[0]
        version = next(record.version for record in records if record.name.normalized == name)
        prefix = folder / f"{name}-{version}"
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
        return prefix / "bin"
    raise DownloadError(f"conda-forge has no {specs[0]} for this platform")


def link(programs: Path, name: str, folder: Path) -> None:
    """Make `folder`/`name` the program in `programs`, in one step."""
    folder.mkdir(parents=True, exist_ok=True)
    temporary = folder / f".{name}.{os.getpid()}"
    temporary.unlink(missing_ok=True)
    temporary.symlink_to(os.path.relpath(programs / name, folder))
    temporary.replace(folder / name)
