"""The external programs, and where each is found."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from talosmith.model.errors import ProgramError
from talosmith.model.versions import Minor, Version
from talosmith.programs import platforms
from talosmith.programs.cache import cache_folder


@dataclass(frozen=True)
class Program:
    package: str
    """Its name on conda-forge."""
    oldest: str
    """The oldest version worth installing. conda-forge keeps old builds for platforms that it has dropped."""
    version_arguments: tuple[str, ...]
    download: str
    """The makers' own download page."""
    needed_for: str


_KUBERNETES = "https://kubernetes.io/releases/download/"
_ENVTEST = "https://github.com/kubernetes-sigs/controller-tools/releases"
_TEMPORARY_SERVER = "`talosmith rehearse` and the last part of `talosmith demo`"
PROGRAMS = {
    "helm": Program(
        "kubernetes-helm",
        "3.19",
        ("version", "--short"),
        "https://github.com/helm/helm/releases",
        "every command that renders a chart",
    ),
    "sops": Program(
        "go-sops",
        "3.10",
        ("--version",),
        "https://github.com/getsops/sops/releases",
        "`init`, `render`, `apply` and every other command that uses the age key",
    ),
    "age-keygen": Program(
        "age", "1.1", ("--version",), "https://github.com/FiloSottile/age/releases", "`init` and `demo`"
    ),
    "talosctl": Program(
        "talosctl",
        "1.12",
        ("version", "--client"),
        "https://github.com/siderolabs/talos/releases",
        "`init`, `render`, `apply` and every other command that makes a machine config or calls a node",
    ),
    "kubectl": Program(
        "kubernetes-client",
        "1.34",
        ("version", "--client"),
        _KUBERNETES,
        "`drift` and every other command that is given a kubeconfig",
    ),
    "kustomize": Program(
        "kustomize",
        "5.4",
        ("version",),
        "https://github.com/kubernetes-sigs/kustomize/releases",
        "every command that renders a kustomization or a chart's `patches`",
    ),
    "etcd": Program(
        "etcd", "3.4.16", ("--version",), "https://github.com/etcd-io/etcd/releases", _TEMPORARY_SERVER
    ),
    "kube-apiserver": Program("kubernetes-server", "1.34", ("--version",), _KUBERNETES, _TEMPORARY_SERVER),
}


def installed_folder() -> Path:
    """Where `talosmith tools install` links the programs."""
    return cache_folder() / "tools" / "bin"


def link(programs: Path, name: str, folder: Path) -> None:
    """Make `folder`/`name` the program in `programs`, in one step."""
    folder.mkdir(parents=True, exist_ok=True)
    temporary = folder / f".{name}.{os.getpid()}"
    temporary.unlink(missing_ok=True)
    temporary.symlink_to(os.path.relpath(programs / name, folder))
    temporary.replace(folder / name)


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
    fix = f"run `talosmith tools install`, or {by_hand(name)}" if name in PROGRAMS else f"install {name}"
    raise ProgramError(f"{name} is not installed", fix=fix)


def by_hand(name: str) -> str:
    """The way out where `talosmith tools install` cannot get a program."""
    if name == "kube-apiserver" and platforms.current().is_macos:
        return (
            f"put the kube-apiserver of an envtest release ({_ENVTEST}) on PATH, since Kubernetes itself "
            "publishes none for macOS, or run `talosmith rehearse` on Linux"
        )
    return f"download {name} from {PROGRAMS[name].download} and put it on PATH"
