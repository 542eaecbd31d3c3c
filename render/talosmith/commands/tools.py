"""`tools`: which external programs there are, and installing them."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from talosmith.model import progress
from talosmith.model.errors import DownloadError, ProgramError, TalosmithError, choose_among
from talosmith.model.versions import Minor, Version
from talosmith.programs import catalog, process, releases, talosctl
from talosmith.programs.catalog import PROGRAMS


@dataclass(frozen=True)
class Tool:
    name: str
    path: Path | None
    version: Version | None


def survey(talos: Version | None) -> list[Tool]:
    """Those that a repository with this Talos pin would use."""

    def look(name: str) -> Tool:
        path = catalog.find(name)
        try:
            chosen = talosctl.program(talos.series) if name == "talosctl" and talos else name
            path = catalog.find(chosen)
            return Tool(name, path, process.version_of(chosen) if path else None)
        except ProgramError:
            return Tool(name, path, None)

    return process.parallel(look, PROGRAMS)


def install(
    names: Sequence[str],
    talos: Version | None,
    kubernetes: Minor | None,
    mirror: str | None,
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
        try:
            with progress.task(f"installing {name}"):
                if name == "talosctl" and talos:
                    programs = _talosctl(talos, folder.parent, mirror)
                else:
                    programs = conda.install(_specs(name, kubernetes), folder.parent)
            conda.link(programs, name, folder)
        except DownloadError as error:
            error.fix = f"download {name} from {PROGRAMS[name].download} and put it on PATH"
            if name == "talosctl" and talos:
                error.fix = f"try again, or name a mirror with --mirror, or {error.fix}"
            failures.append(error)
        except OSError as error:
            raise TalosmithError(
                f"cannot install into {folder.parent}: {error.strerror}",
                fix="point XDG_CACHE_HOME at a folder with room",
            ) from None
    return failures


def _talosctl(talos: Version, folder: Path, mirror: str | None) -> Path:
    """Another minor is no substitute. Whoever names a mirror may well have no way to conda-forge."""
    from talosmith.programs import conda

    with contextlib.suppress(DownloadError):
        if not mirror:
            return conda.install([f"{PROGRAMS['talosctl'].package} {talos.major}.{talos.minor}.*"], folder)
    return releases.install_talosctl(talos, folder, mirror)


def _specs(name: str, kubernetes: Minor | None) -> list[str]:
    """In order of preference."""
    package = PROGRAMS[name].package
    if name in ("kubectl", "kube-apiserver") and kubernetes:
        return [f"{package} {kubernetes[0]}.{kubernetes[1]}.*", package]
    return [package]
