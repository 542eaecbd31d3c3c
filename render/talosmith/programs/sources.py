"""Where charts and external manifests come from: the vendor folder, the cache, then the network."""

import atexit
import contextlib
import hashlib
import io
import os
import re
import shutil
import tarfile
import tempfile
import threading
import zlib
from dataclasses import dataclass
from pathlib import Path

from talosmith.model import yaml
from talosmith.model.charts import Chart, ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, InputError
from talosmith.model.objects import KubeObject, read_objects
from talosmith.model.paths import lookup
from talosmith.programs import helm
from talosmith.programs.cache import cache_folder, write_whole

VENDOR_VARIABLE = "TALOSMITH_VENDOR"
MAX_CHART_BYTES = 128 << 20
"""Unpacked. helm's own limit is 100 MiB."""


@dataclass(frozen=True)
class Download:
    data: bytes
    objects: list[KubeObject]


class Sources:
    def __init__(self, vendor: Path | None = None, *, offline: bool = False) -> None:
        named = vendor or os.environ.get(VENDOR_VARIABLE)
        self.vendor = Path(named).absolute() if named else None
        self.offline = offline
        self._charts: dict[ChartRef, Chart] = {}
        self._fetching: dict[ChartRef, threading.Lock] = {}
        self._manifests: dict[str, Download] = {}

    def chart(self, ref: ChartRef) -> Chart:
        with self._fetching.setdefault(ref, threading.Lock()):
            if ref not in self._charts:
                self._charts[ref] = (
                    self._vendored_chart(ref) or self._cached_chart(ref) or self._pulled_chart(ref)
                )
        return self._charts[ref]

    def manifest(self, manifest: ExternalManifest) -> Download:
        if manifest.url not in self._manifests:  # CRDs run to megabytes, and several steps read them
            self._manifests[manifest.url] = self._found_manifest(manifest)
        return self._manifests[manifest.url]

    def _found_manifest(self, manifest: ExternalManifest) -> Download:
        name = manifest_file_name(manifest)
        if self.vendor and (self.vendor / name).is_file():
            return _read_manifest((self.vendor / name).read_bytes(), manifest)
        with contextlib.suppress(OSError, DownloadError):
            return _read_manifest((cache_folder() / name).read_bytes(), manifest)
        what = f"the external manifest {manifest.name} ({manifest.url})"
        self._require_network(what, name)

        from talosmith.programs.download import download

        found = _read_manifest(download(manifest.url, what), manifest)
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            write_whole(cache_folder() / name, found.data)
        return found

    def _vendored_chart(self, ref: ChartRef) -> Chart | None:
        for version in ref.spellings:
            if self.vendor and (path := self.vendor / f"{ref.name}-{version}.tgz").is_file():
                return _read_chart(
                    path.read_bytes(), ref, path, f"delete {path} and run `talosmith vendor` again"
                )
        return None

    def _cached_chart(self, ref: ChartRef) -> Chart | None:
        try:
            return _read_chart(_cache_path(ref).read_bytes(), ref, _cache_path(ref), "")
        except (OSError, DownloadError):
            return None  # a damaged entry is fetched again

    def _pulled_chart(self, ref: ChartRef) -> Chart:
        self._require_network(f"the chart {ref}", chart_file_name(ref))
        data, path = helm.pull(ref), _cache_path(ref)
        chart = _read_chart(data, ref, path, f"try again; if it stays so, {ref.repository} is at fault")
        try:
            write_whole(path, data)
        except OSError:  # a cache that cannot be written only costs time
            folder = tempfile.mkdtemp(prefix="talosmith-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            write_whole(path := Path(folder, path.name), data)
        return Chart(ref, path, chart.version, chart.app_version)

    def _require_network(self, what: str, name: str) -> None:
        if self.offline:
            vendor = f"in {self.vendor}" if self.vendor else "in a vendor folder"
            raise DownloadError(
                f"{what} is neither {vendor} (as {name}) nor in the cache, and --offline is set",
                fix="run `talosmith vendor DIR` where there is a network, and pass `--vendor DIR`",
            )


def chart_file_name(ref: ChartRef) -> str:
    return f"{ref.name}-{ref.version}.tgz"


def manifest_file_name(manifest: ExternalManifest) -> str:
    """The same below the vendor folder and the cache."""
    last = re.sub(r"[^A-Za-z0-9._-]", "_", manifest.url.partition("?")[0].rpartition("/")[2])
    return f"manifests/{_digest(manifest.url)}-{last[:100]}"


def _cache_path(ref: ChartRef) -> Path:
    # Two repositories may well have different charts of one name and version.
    return cache_folder() / "charts" / _digest(ref.repository) / chart_file_name(ref)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _read_manifest(data: bytes, manifest: ExternalManifest) -> Download:
    try:
        documents = yaml.load_documents(data.decode("utf-8-sig").removesuffix("\n") + "\n", manifest.url)
        if objects := read_objects(documents, manifest.url, generated=True):
            return Download(data, objects)
        cause = "it holds no objects"
    except (InputError, UnicodeError) as error:
        cause = error.message if isinstance(error, InputError) else "it is not UTF-8 text"
    raise DownloadError(
        f"the external manifest {manifest.name} ({manifest.url}) is not Kubernetes YAML: {cause}",
        fix="give the address of the raw file in cluster.yaml",
    )


def _read_chart(data: bytes, ref: ChartRef, path: Path, fix: str) -> Chart:
    try:
        metadata = _chart_metadata(data)
    except (zlib.error, tarfile.TarError, InputError, EOFError, UnicodeError):
        raise DownloadError(f"the archive of {ref} is damaged or not a chart", fix=fix) from None
    # Read as written: an unquoted appVersion of 1.10 is not the number 1.1.
    fields = {token.path[0]: token.text for token in metadata.tokens() if len(token.path) == 1}
    version = fields.get("version") or ""
    if version.removeprefix("v").partition("+")[0] != re.split(r"[+_]", ref.version.removeprefix("v"))[0]:
        name = lookup(metadata.value, "name")
        raise DownloadError(f"the archive of {ref} holds {name} {version}", fix=fix)
    return Chart(ref, path, version, fields.get("appVersion") or "")


def _chart_metadata(data: bytes) -> yaml.Document:
    inflater = zlib.decompressobj(wbits=31)
    archive = inflater.decompress(data, MAX_CHART_BYTES)
    if not inflater.eof:
        raise EOFError
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as members:
        for member in members:
            if re.fullmatch(r"[^/]+/Chart\.yaml", member.name) and (stream := members.extractfile(member)):
                return yaml.load_documents(stream.read().decode("utf-8-sig"), "Chart.yaml")[0]
    raise EOFError
