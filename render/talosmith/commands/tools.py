"""`tools`: which external programs there are, and installing them."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from talosmith.model import progress
from talosmith.model.errors import DownloadError, ProgramError, TalosmithError, choose_among
from talosmith.model.findings import Finding
from talosmith.model.versions import Version, spell
from talosmith.programs import catalog, platforms, process, releases, talosctl
from talosmith.programs.catalog import PROGRAMS

_Source = Callable[[], Path]
"""Installs one program, and returns the folder that holds it."""


@dataclass(frozen=True)
class Mirrors:
    conda: str | None = None
    releases: str | None = None
    talos: str | None = None
    """Serves Sidero Labs' releases alone, each as `vX.Y.Z/`."""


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
    names: Sequence[str], talos: Version | None, kubernetes: Version | None, mirrors: Mirrors
) -> list[Finding]:
    """Install the programs named, or all. An error for one of them does not stop the others."""
    wanted = ["age-keygen" if name == "age" else name for name in names] or list(PROGRAMS)
    for name in wanted:
        if name not in PROGRAMS:
            fix = choose_among(name, PROGRAMS, "programs")
            raise TalosmithError(f"talosmith does not use a program named {name!r}", fix=fix)
    if not names and not platforms.current().is_supported:
        raise TalosmithError(
            f"this is {platforms.current()}, and the programs can be installed on {platforms.SUPPORTED}",
            fix="put those that `talosmith tools` lists on PATH, or try `talosmith tools install NAME`",
        )
    process.time_limit()  # a bad value must not look like a program that does not run
    pins = {"talosctl": talos, "kubectl": kubernetes, "kube-apiserver": kubernetes}
    findings = []
    try:
        for name in dict.fromkeys(wanted):
            with progress.task(f"installing {name}"):
                findings.append(_install(name, pins.get(name), mirrors))
    except OSError as error:
        raise TalosmithError(
            f"cannot install into {catalog.installed_folder().parent}: {error.strerror}",
            fix="point XDG_CACHE_HOME at a folder with room",
        ) from None
    return list(filter(None, findings))


def _install(name: str, pin: Version | None, mirrors: Mirrors) -> Finding | None:
    causes: list[str] = []
    by_hand = catalog.by_hand(name)
    try:
        if _take_first(name, _sources(name, pin, mirrors), causes):
            return None
        # Another minor of Kubernetes does most of the job. Another talosctl would write the wrong config.
        if pin and name != "talosctl":
            why = "; ".join(causes)
            earlier = catalog.installed(name, pin.series)
            if earlier and _take_first(name, [lambda: earlier.parent], []):
                return None
            if _take_first(name, _sources(name, None, mirrors), causes):
                message = f"{name} is installed, but not in the pinned version {spell(pin.series)}: {why}"
                return Finding(rule="", severity="warning", message=message, fix=by_hand)
    except releases.UnverifiedError as error:
        causes = [error.message]
    failure = DownloadError(
        f"cannot install {name}, which is needed for {PROGRAMS[name].needed_for}: "
        + "; ".join(dict.fromkeys(causes)),
        fix=f"try again, or name a mirror (see `talosmith tools --help`), or {by_hand}",
    )
    return Finding.from_error("", failure)


def _sources(name: str, pin: Version | None, mirrors: Mirrors) -> list[_Source]:
    """In order of preference."""
    program, folder = PROGRAMS[name], catalog.installed_folder().parent
    versions = f"{pin.major}.{pin.minor}.*" if pin else f">={program.oldest}"
    package = partial(_from_conda, f"{program.package} {versions}", folder, mirrors.conda)
    release = releases.find(name, pin)
    if release is None:
        return [package]
    prefix = folder / f"{program.package}-{release.version}"
    if name == "talosctl" and mirrors.talos:
        mirrored = partial(
            releases.install, name, replace(release, folder="v{version}"), prefix, mirrors.talos
        )
        return [mirrored] if pin else [package, mirrored]
    published = partial(releases.install, name, release, prefix, mirrors.releases)
    # Whoever mirrors only the releases may well have no way to conda-forge.
    return [published] if mirrors.releases and not mirrors.conda else [package, published]


def _from_conda(spec: str, folder: Path, mirror: str | None) -> Path:
    from talosmith.programs import conda  # rattler loads slowly

    return conda.install(spec, folder, mirror)


def _take_first(name: str, sources: Sequence[_Source], causes: list[str]) -> bool:
    """Link the first build that runs on this machine. `causes` gets the reason for each that is not taken."""
    for source in sources:
        try:
            programs = source()
        except releases.UnverifiedError:
            raise
        except DownloadError as error:
            causes.append(error.message)
            continue
        if _runs(programs / name):
            catalog.link(programs, name, catalog.installed_folder())
            return True
        causes.append(f"{programs.parent.name} was downloaded, but does not run on this machine")
        shutil.rmtree(programs.parent)  # or a repository with its pin would still find it
    return False


def _runs(program: Path) -> bool:
    """A build may need another C library, or a newer macOS."""
    try:
        return process.run(str(program), PROGRAMS[program.name].version_arguments).code == 0
    except ProgramError:
        return False
