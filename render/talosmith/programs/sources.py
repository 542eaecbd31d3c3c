"""Where charts and external manifests come from: the vendor folder, the cache, then the network."""

import contextlib
import hashlib
import io
import os
import re
import tarfile
import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from talosmith.model import progress, yaml
from talosmith.model.charts import Chart, ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, InputError, LimitError, LockError
from talosmith.model.lock import Lock, Source, digest_of, entry_name
from talosmith.model.objects import KubeObject, read_objects
from talosmith.model.once import Once
from talosmith.model.paths import lookup
from talosmith.model.urls import without_login
from talosmith.programs import helm
from talosmith.programs.cache import cache_folder, write_whole
from talosmith.programs.watcher import temporary_folder
from talosmith.programs.workers import uninterrupted

VENDOR_VARIABLE = "TALOSMITH_VENDOR"
MAX_CHART_BYTES = 128 << 20
"""Unpacked. helm's own limit is 100 MiB."""

_REPUBLISHED = (
    "find out whether it was published again or tampered with; to accept it, "
    "delete this line of the lock and run `talosmith lock`"
)
_T = TypeVar("_T")
_Read = Callable[[bytes, str], _T]
"""Takes bytes, and the way out should they be damaged."""


@dataclass(frozen=True)
class Download:
    data: bytes
    objects: list[KubeObject]


class Sources:
    def __init__(
        self,
        vendor: Path | None = None,
        *,
        offline: bool = False,
        lock: Lock | None = None,
        fresh: bool = False,
    ) -> None:
        """`fresh` asks the network first, and then trusts only those copies that the lock vouches for."""
        named = vendor or os.environ.get(VENDOR_VARIABLE)
        self.vendor = Path(named).absolute() if named else None
        self.offline = offline
        self._lock, self._fresh = lock, fresh
        self._charts: Once[ChartRef, Chart] = Once()
        self._manifests: Once[str, Download] = Once()

    def held_to(self, lock: Lock | None, *, fresh: bool = False) -> "Sources":
        """The same places, giving no bytes that differ from `lock`."""
        if lock == self._lock and not fresh:
            return self
        return Sources(self.vendor, offline=self.offline, lock=lock, fresh=fresh or self._fresh)

    def chart(self, ref: ChartRef) -> Chart:
        def read() -> Chart:
            (version, app_version), data, path = self._find(ref, partial(_chart_versions, ref))
            if path and not self._is_locked(ref):
                return Chart(ref, path, version, app_version)
            # Another run may replace a shared file between our check and helm's reading.
            folder = temporary_folder()
            chart = Chart(ref, Path(folder.name, file_name(ref)), version, app_version)
            weakref.finalize(chart, folder.cleanup)
            chart.archive.write_bytes(data)
            return chart

        return self._charts.get(ref, read)

    def manifest(self, manifest: ExternalManifest) -> Download:
        def read() -> Download:
            objects, data, _ = self._find(manifest, lambda data, _: _read_manifest(data, manifest))
            return Download(data, objects)

        return self._manifests.get(manifest.url, read)

    def data(self, source: Source) -> bytes:
        if isinstance(source, ChartRef):
            return self.chart(source).archive.read_bytes()
        return self.manifest(source).data

    def verify(self, source: Source, *, ask_server: bool = False) -> None:
        """Verify the local copy, if any, against the lock. `ask_server` does so with a new download too."""
        if self._is_locked(source):
            with contextlib.suppress(DownloadError):
                if self._is_at_hand(source):
                    self._find(source, lambda *_: None)
                if ask_server:
                    self._download(source, lambda *_: None)

    def _find(self, source: Source, read: _Read[_T]) -> tuple[_T, bytes, Path | None]:
        """What `read` makes of the bytes, the bytes, and a file that holds them."""
        if self._fresh and not self.offline:
            try:
                return self._download(source, read)
            except DownloadError:
                if not (self._is_locked(source) and self._is_at_hand(source)):
                    raise
        if path := self._vendored(source):
            data, fix = path.read_bytes(), f"delete {path} and run `talosmith vendor` again"
            self._hold(source, data, "the vendored copy", fix)
            return read(data, fix), data, path
        try:
            data = (path := _cache_path(source)).read_bytes()
            self._hold(source, data, "the cached copy", "run without --offline, to have it fetched again")
            return read(data, ""), data, path
        except (OSError, DownloadError):  # a damaged entry is fetched again
            return self._download(source, read)
        except LockError as differs:
            try:
                return self._download(source, read)
            except DownloadError as error:
                if not self.offline:
                    differs.fix = f"it has to be fetched again, which failed: {error.message}"
                raise differs from None

    def _download(self, source: Source, read: _Read[_T]) -> tuple[_T, bytes, Path | None]:
        what = _title_and_url(source)
        if self.offline:
            vendor = f"in {self.vendor}" if self.vendor else "in a vendor folder"
            raise DownloadError(
                f"{what} is neither {vendor} (as {file_name(source)}) nor in the cache, and --offline is set",
                fix="run `talosmith vendor DIR` where there is a network, and pass `--vendor DIR`",
            )
        with progress.task(f"downloading {title(source)}"):  # not its URL, which may hold a token
            if isinstance(source, ChartRef):
                data = helm.pull(source)
                fix = f"try again; if it happens again, {source.repository} is at fault"
            else:
                from talosmith.programs.download import download

                data, fix = download(source.url, what), ""
        self._hold(source, data, "the download", _REPUBLISHED)
        result = read(data, fix)
        try:
            uninterrupted(partial(write_whole, path := _cache_path(source), data))
        except OSError:  # a cache that cannot be written only costs time
            return result, data, None
        return result, data, path

    def _hold(self, source: Source, data: bytes, copy: str, fix: str) -> None:
        lock, name = self._lock, entry_name(source)
        if lock and source in lock and (found := digest_of(data)) != lock.digests[name]:
            message = f"{copy} of {title(source)} differs from the lock: it has {found}"
            raise LockError(message, file=lock.file, line=lock.lines.get(name), fix=fix)

    def _is_locked(self, source: Source) -> bool:
        return self._lock is not None and source in self._lock

    def _is_at_hand(self, source: Source) -> bool:
        return bool(self._vendored(source)) or os.access(_cache_path(source), os.R_OK)

    def _vendored(self, source: Source) -> Path | None:
        names = [file_name(source)]
        if isinstance(source, ChartRef):
            names = [f"{source.name}-{version}.tgz" for version in source.spellings]
        paths = [self.vendor / name for name in names] if self.vendor else []
        return next(filter(Path.is_file, paths), None)


def title(source: Source) -> str:
    return f"the chart {source}" if isinstance(source, ChartRef) else f"the external manifest {source.name}"


def _title_and_url(source: Source) -> str:
    return title(source) if isinstance(source, ChartRef) else f"{title(source)} ({without_login(source.url)})"


def file_name(source: Source) -> str:
    """Below the vendor folder."""
    return (
        f"{source.name}-{source.version}.tgz" if isinstance(source, ChartRef) else manifest_file_name(source)
    )


def manifest_file_name(manifest: ExternalManifest) -> str:
    """The same below the vendor folder and the cache."""
    last = re.sub(r"[^A-Za-z0-9._-]", "_", manifest.url.partition("?")[0].rpartition("/")[2])
    return f"manifests/{_digest(manifest.url)}-{last[:100]}"


def charts_folder() -> Path:
    return cache_folder() / "charts"


def _cache_path(source: Source) -> Path:
    if isinstance(source, ExternalManifest):
        return cache_folder() / file_name(source)
    # Two repositories may well have different charts of one name and version.
    return charts_folder() / _digest(source.repository) / file_name(source)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _read_manifest(data: bytes, manifest: ExternalManifest) -> list[KubeObject]:
    try:
        documents = yaml.load_documents(data.decode("utf-8-sig").removesuffix("\n") + "\n", manifest.url)
        if objects := read_objects(documents, manifest.url, generated=True):
            return objects
        cause = "it holds no objects"
    except LimitError as error:
        raise DownloadError(
            f"line {error.line} of {_title_and_url(manifest)} is {error.message}",
            fix="use another version of it, or deploy it with Argo CD",
        ) from None
    except (InputError, UnicodeError) as error:
        cause = error.message if isinstance(error, InputError) else "it is not UTF-8 text"
    raise DownloadError(
        f"{_title_and_url(manifest)} is not Kubernetes YAML: {cause}",
        fix="give the address of the raw file in cluster.yaml",
    )


def _chart_versions(ref: ChartRef, data: bytes, fix: str) -> tuple[str, str]:
    """Its own, and its app's."""
    try:
        metadata = _chart_metadata(ref, data)
    except LimitError as error:
        raise DownloadError(
            f"the Chart.yaml of {ref} is {error.message}", fix="pin another version"
        ) from None
    except (zlib.error, tarfile.TarError, InputError, EOFError, UnicodeError):
        raise DownloadError(f"the archive of {ref} is damaged or not a chart", fix=fix) from None
    # Read as written: an unquoted appVersion of 1.10 is not the number 1.1.
    fields = {token.path[0]: token.text for token in metadata.tokens() if len(token.path) == 1}
    version = fields.get("version") or ""
    if version.removeprefix("v").partition("+")[0] != re.split(r"[+_]", ref.version.removeprefix("v"))[0]:
        name = lookup(metadata.value, "name")
        raise DownloadError(f"the archive of {ref} holds {name} {version}", fix=fix)
    return version, fields.get("appVersion") or ""


def _chart_metadata(ref: ChartRef, data: bytes) -> yaml.Document:
    inflater = zlib.decompressobj(wbits=31)
    archive = inflater.decompress(data, MAX_CHART_BYTES + 1)
    if len(archive) > MAX_CHART_BYTES:
        raise DownloadError(
            f"the chart {ref} is larger than the limit of {MAX_CHART_BYTES >> 20} MiB when unpacked",
            fix="pin a smaller version: helm would refuse this one too",
        )
    if not inflater.eof:
        raise EOFError
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as members:
        for member in members:
            if re.fullmatch(r"[^/]+/Chart\.yaml", member.name) and (stream := members.extractfile(member)):
                return yaml.load_documents(stream.read().decode("utf-8-sig"), "Chart.yaml")[0]
    raise EOFError
