"""`tools`: which external programs there are, and installing them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from talosmith.model.errors import DownloadError, ProgramError, TalosmithError, choose_among
from talosmith.model.versions import Minor, Version
from talosmith.programs import catalog, process
from talosmith.programs.catalog import PROGRAMS


@dataclass(frozen=True)
class Tool:
    name: str
    path: Path | None
    version: Version | None


def survey() -> list[Tool]:
    def look(name: str) -> Tool:
        path = catalog.find(name)
        try:
            return Tool(name, path, process.version_of(name) if path else None)
        except ProgramError:
            return Tool(name, path, None)

    return process.parallel(look, PROGRAMS)


def install(
    names: Sequence[str], talos: Minor | None, kubernetes: Minor | None, progress: Callable[[str], None]
) -> list[TalosmithError]:
    """Install the programs named, or all. Returns an error for each that could not be had."""
    from talosmith.programs import conda

    wanted = ["age-keygen" if name == "age" else name for name in names] or list(PROGRAMS)
    for name in wanted:
        if name not in PROGRAMS:
            fix = choose_among(name, PROGRAMS, "programs")
            raise TalosmithError(f"talosmith does not use a program named {name!r}", fix=fix)
    failures: list[TalosmithError] = []
    folder = catalog.installed_folder()
    for name in wanted:
        progress(f"installing {name}")
        try:
            programs = conda.install(_specs(name, talos, kubernetes), folder.parent)
            conda.link(programs, name, folder)
        except DownloadError as error:
            error.fix = f"download {name} from {PROGRAMS[name].download} and put it on PATH"
            failures.append(error)
        except OSError as error:
            raise TalosmithError(
                f"cannot install into {folder.parent}: {error.strerror}",
                fix="point XDG_CACHE_HOME at a folder with room",
            ) from None
    return failures


def _specs(name: str, talos: Minor | None, kubernetes: Minor | None) -> list[str]:
    """In order of preference. Another talosctl is no substitute; another Kubernetes is."""
    package = PROGRAMS[name].package
    if name == "talosctl" and talos:
        return [f"{package} {talos[0]}.{talos[1]}.*"]
    if name in ("kubectl", "kube-apiserver") and kubernetes:
        return [f"{package} {kubernetes[0]}.{kubernetes[1]}.*", package]
    return [package]
