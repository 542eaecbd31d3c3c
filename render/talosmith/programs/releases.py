"""Installing a program from its makers' release, or from a mirror, verified by their checksum."""

import contextlib
import gzip
import hashlib
import posixpath
import re
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from talosmith.model.errors import DownloadError
from talosmith.model.versions import Version
from talosmith.programs import platforms
from talosmith.programs.cache import write_whole
from talosmith.programs.download import PROGRAM_BYTES, download, download_program


class UnverifiedError(DownloadError):
    """The download is not what its makers published. No other source may hide that."""


@dataclass(frozen=True)
class Release:
    """Each text may use `{version}`, `{os}` and `{arch}`."""

    version: Version
    """Taken where no pin asks for another."""
    folder: str
    """The address of the release's files, after `https://`."""
    file: str
    checksums: str
    """Lines as `sha256sum` writes them, or one bare checksum."""
    members: tuple[str, ...] = ()
    """If `file` is an archive, the programs in it."""
    algorithm: str = "sha256"
    each_patch: bool = True
    """Otherwise only the first version of each minor is sure to be published."""


def kubernetes(name: str) -> Release:
    """One of the programs that Kubernetes itself publishes."""
    folder = "dl.k8s.io/release/v{version}/bin/{os}/{arch}"
    return Release(Version(1, 34, 3), folder, name, f"{name}.sha256")


# age is missing because its makers publish no checksums. conda-forge builds it for each platform.
_RELEASES = {
    "helm": Release(
        Version(4, 2, 0),
        "get.helm.sh",
        "helm-v{version}-{os}-{arch}.tar.gz",
        "helm-v{version}-{os}-{arch}.tar.gz.sha256",
        ("{os}-{arch}/helm",),
    ),
    "sops": Release(
        Version(3, 13, 1),
        "github.com/getsops/sops/releases/download/v{version}",
        "sops-v{version}.{os}.{arch}",
        "sops-v{version}.checksums.txt",
    ),
    "talosctl": Release(
        Version(1, 12, 6),
        "github.com/siderolabs/talos/releases/download/v{version}",
        "talosctl-{os}-{arch}",
        "sha256sum.txt",
    ),
    "kubectl": kubernetes("kubectl"),
    "kustomize": Release(
        Version(5, 8, 1),
        "github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v{version}",
        "kustomize_v{version}_{os}_{arch}.tar.gz",
        "checksums.txt",
        ("kustomize",),
    ),
    "etcd": Release(
        Version(3, 5, 33),
        "github.com/etcd-io/etcd/releases/download/v{version}",
        "etcd-v{version}-{os}-{arch}.tar.gz",
        "SHA256SUMS",
        ("etcd-v{version}-{os}-{arch}/etcd", "etcd-v{version}-{os}-{arch}/etcdctl"),
    ),
    "kube-apiserver": kubernetes("kube-apiserver"),
}
_ON_MACOS = {
    "etcd": replace(_RELEASES["etcd"], file="etcd-v{version}-{os}-{arch}.zip"),
    # Kubernetes releases its servers for Linux only. Its subproject controller-tools builds this for tests.
    "kube-apiserver": Release(
        Version(1, 34, 0),
        "github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v{version}",
        "envtest-v{version}-{os}-{arch}.tar.gz",
        "envtest-v{version}-{os}-{arch}.tar.gz.sha512",
        ("controller-tools/envtest/kube-apiserver",),
        algorithm="sha512",
        each_patch=False,
    ),
}


def find(name: str, pin: Version | None = None) -> Release | None:
    """For this platform. It is of the pin's version, or else of the pin's minor."""
    release = (_RELEASES | _ON_MACOS if platforms.current().is_macos else _RELEASES).get(name)
    if not (release and pin):
        return release
    return replace(release, version=pin if release.each_patch else Version(pin.major, pin.minor, 0))


def install(name: str, release: Release, prefix: Path, mirror: str | None = None) -> Path:
    """Install into `prefix`, laid out as a conda package is. Returns its `bin`.

    A `mirror` serves what is at `https://HOST/PATH` as `mirror/HOST/PATH`.
    """
    platform = platforms.current()
    place, file, checksums, *members = (
        text.format(version=release.version, os=platform.os, arch=platform.arch)
        for text in (release.folder, release.file, release.checksums, *release.members)
    )
    url = f"{mirror.rstrip('/')}/{place}" if mirror else f"https://{place}"
    origin = "the mirror" if mirror else place.partition("/")[0]
    listing = download(f"{url}/{checksums}", f"{checksums} of v{release.version} from {origin}")
    wanted = _checksum(listing.decode("utf-8-sig", "replace"), file, release.algorithm)
    if wanted is None:
        raise DownloadError(f"{checksums} of v{release.version} from {origin} lists no {file}")

    programs = [prefix / "bin" / posixpath.basename(member) for member in members or [name]]
    receipt = prefix / "receipt"
    with contextlib.suppress(FileNotFoundError):
        if receipt.read_bytes() == _receipt(wanted, programs):
            return prefix / "bin"

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=prefix.parent) as data:  # it has no name, so a kill leaves nothing behind
        download_program(f"{url}/{file}", f"{name} v{release.version} from {origin}", data)
        data.seek(0)
        if (found := hashlib.file_digest(data, release.algorithm).hexdigest()) != wanted:
            raise UnverifiedError(
                f"{file} is damaged: its checksum is {found}, and {checksums} says {wanted}"
            )
        data.seek(0)
        if members:
            _unpack(data, file, dict(zip(members, programs, strict=True)))
        else:
            write_whole(programs[0], data, 0o755)
    write_whole(receipt, _receipt(wanted, programs))
    return prefix / "bin"


def _checksum(listing: str, file: str, algorithm: str) -> str | None:
    lines = [words for line in listing.splitlines() if (words := line.split())]
    for checksum, *names in lines:
        is_ours = posixpath.basename(names[0].lstrip("*")) == file if names else len(lines) == 1
        if is_ours and re.fullmatch(f"[0-9a-fA-F]{{{hashlib.new(algorithm).digest_size * 2}}}", checksum):
            return checksum.lower()
    return None


def _receipt(checksum: str, programs: Sequence[Path]) -> bytes:
    """The checksums of the download and of its programs. While they match, it is not downloaded again."""
    lines = [checksum]
    for program in programs:
        with program.open("rb") as stream:
            lines.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return "".join(f"{line}\n" for line in lines).encode()


def _unpack(data: IO[bytes], file: str, programs: Mapping[str, Path]) -> None:
    """`programs` are by their place in the archive. Its own paths and links decide nothing."""
    try:
        with contextlib.ExitStack() as stack:
            files = _regular_files(data, file, stack)
            for member in programs:
                if member not in files:
                    raise UnverifiedError(f"{file} holds no regular file {member}")
                if files[member][0] > PROGRAM_BYTES:
                    raise UnverifiedError(f"{member} in {file} is larger than {PROGRAM_BYTES >> 20} MiB")
            for member, program in programs.items():
                write_whole(program, files[member][1](), 0o755)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError):
        raise UnverifiedError(f"{file} is not a valid archive") from None


def _regular_files(
    data: IO[bytes], file: str, stack: contextlib.ExitStack
) -> dict[str, tuple[int, Callable[[], Any]]]:
    """By name: the size of each, and how to open it."""
    if file.endswith(".zip"):
        archive = stack.enter_context(zipfile.ZipFile(data))
        return {
            entry.filename: (entry.file_size, partial(archive.open, entry))
            for entry in archive.infolist()
            if not stat.S_ISLNK(entry.external_attr >> 16)
        }
    tar = stack.enter_context(tarfile.open(fileobj=data, mode="r:gz"))  # noqa: SIM115
    return {entry.name: (entry.size, partial(tar.extractfile, entry)) for entry in tar if entry.isreg()}
