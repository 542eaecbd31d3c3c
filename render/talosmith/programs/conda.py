"""Installing programs from conda-forge, or from a mirror of it."""

import asyncio
import base64
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import rattler
from rattler.exceptions import SolverError
from rattler.install import InstallerReporter
from rattler.networking import AddHeadersMiddleware, Client

from talosmith.model import progress
from talosmith.model.errors import DownloadError
from talosmith.model.urls import without_login
from talosmith.programs import platforms, process
from talosmith.programs.cache import cache_folder

_CHANNEL = "conda-forge"
_SECONDS = 900
_ADDRESS = re.compile(r"https?://[^\s)'\"]+")


def install(spec: str, folder: Path, mirror: str | None = None) -> Path:
    """Install a package, such as `talosctl 1.13.*`, in a prefix below `folder`. Returns its `bin`."""
    source = "the conda mirror" if mirror else "conda-forge"
    seconds = max(_SECONDS, process.time_limit())
    try:
        return asyncio.run(asyncio.wait_for(_install(spec, folder, mirror or _CHANNEL), seconds))
    except TimeoutError:
        raise DownloadError(
            f"{source} did not deliver {spec} within the time limit of {seconds:g} s", fix=process.MORE_TIME
        ) from None
    except SolverError:
        raise DownloadError(f"{source} has no {spec} for {platforms.current().conda_name}") from None
    except OSError:
        raise
    except Exception as error:  # rattler's errors have no common base
        # A mirror's address may hold a token.
        cause = " ".join(_ADDRESS.sub("...", str(error)).split())
        raise DownloadError(f"cannot install from {source}: {cause}") from None


async def _install(spec: str, folder: Path, channel: str) -> Path:
    downloads, name = cache_folder() / "conda", spec.split()[0]
    subdir = rattler.Subdir(platforms.current().conda_name)
    client = _client(channel)
    with progress.task(f"looking for {spec}"):
        records = await rattler.solve(
            [without_login(channel)],
            [spec],
            gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
            platforms=[subdir, "noarch"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    version = next(record.version for record in records if record.name.normalized == name)
    prefix = folder / f"{name}-{version}"
    with progress.task(f"downloading {name} {version}", in_bytes=True) as task:
        reporter = _Reporter(task)  # type: ignore[abstract]  # rattler's other callbacks do nothing
        await rattler.install(
            records,
            prefix,
            cache_dir=downloads / "packages",
            platform=subdir,
            client=client,
            reporter=reporter,
        )
    return prefix / "bin"


def _client(channel: str) -> Client | None:
    """It sends the channel's login as a header, since rattler writes the channel's address into the cache."""
    url = urlsplit(channel)
    if url.username is None:
        return None
    login = base64.b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}")).decode()
    headers = {"Authorization": f"Basic {login}"}
    return Client(
        [AddHeadersMiddleware(lambda host, _: headers if host.strip("[]") == url.hostname else None)]
    )


class _Reporter(InstallerReporter):
    """Adds up the downloads of a package and its dependencies, which run at the same time."""

    def __init__(self, task: progress.Task) -> None:
        self._task = task
        self._bytes: dict[int, tuple[int, int]] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bytes[download_idx] = (progress, total or progress)
        self._task.done, self._task.total = map(sum, zip(*list(self._bytes.values()), strict=True))
