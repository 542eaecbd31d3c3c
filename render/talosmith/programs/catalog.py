"""The external programs, and where each is found."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from talosmith.model.errors import ProgramError
from talosmith.model.versions import Minor, Version
from talosmith.programs.cache import cache_folder


@dataclass(frozen=True)
class Program:
    package: str
    """Its name on conda-forge."""
    version_arguments: tuple[str, ...]
    download: str
    """The makers' own download page."""


_KUBERNETES = "https://kubernetes.io/releases/download/"
PROGRAMS = {
    "helm": Program("kubernetes-helm", ("version", "--short"), "https://github.com/helm/helm/releases"),
    "sops": Program("go-sops", ("--version",), "https://github.com/getsops/sops/releases"),
    "age-keygen": Program("age", ("--version",), "https://github.com/FiloSottile/age/releases"),
    "talosctl": Program("talosctl", ("version", "--client"), "https://github.com/siderolabs/talos/releases"),
    "kubectl": Program("kubernetes-client", ("version", "--client"), _KUBERNETES),
    "kustomize": Program("kustomize", ("version",), "https://github.com/kubernetes-sigs/kustomize/releases"),
    "etcd": Program("etcd", ("--version",), "https://github.com/etcd-io/etcd/releases"),
    "kube-apiserver": Program("kubernetes-server", ("--version",), _KUBERNETES),
}


def installed_folder() -> Path:
    """Where `talosmith tools install` links the programs."""
    return cache_folder() / "tools" / "bin"


def installed(name: str, minor: Minor) -> Path | None:
    """The newest of that minor which `talosmith tools install` has got. Each stays in a folder of its own."""
    start = f"{PROGRAMS[name].package}-"
    found = installed_folder().parent.glob(f"{start}{minor[0]}.{minor[1]}.*/bin/{name}")
    by_version = {Version.parse(path.parents[1].name.removeprefix(start)): path for path in found}
    return by_version[max(known)] if (known := list(filter(None, by_version))) else None


def version_installed(path: Path) -> Version | None:
    """Of a program that `talosmith tools install` has got. Its folder tells, which spares starting it."""
    real = path.resolve()
    folder = real.parent.parent
    if folder.parent != installed_folder().parent.resolve():
        return None
    return Version.parse(folder.name.removeprefix(f"{PROGRAMS[path.name].package}-"))


def find(name: str) -> Path | None:
    found = shutil.which(name) or shutil.which(name, path=installed_folder())
    return Path(found).absolute() if found else None


def require(name: str) -> Path:
    if found := find(name):
        return found
    fix = f"install {name}"
    if name in PROGRAMS:
        fix = f"run `talosmith tools install`, or get it from {PROGRAMS[name].download}"
    raise ProgramError(f"{name} is not installed", fix=fix)
