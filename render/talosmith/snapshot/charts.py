"""A release's chart: a pinned download, or a folder of the git repository with its dependencies."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from talosmith.model import yaml
from talosmith.model.charts import Chart, ChartFolder, ChartRef, missing_dependencies
from talosmith.model.errors import DownloadError, InputError
from talosmith.programs import git
from talosmith.programs.sources import Sources
from talosmith.repo.files import Disk
from talosmith.repo.releases import Release
from talosmith.repo.repository import Repository

_ALWAYS_READ = ("templates/", "crds/", "charts/")
_NO_INPUT = re.compile(
    r"(?i:README|CHANGELOG|LICENSE)[^/]*|.*~|templates/\..*|(.*/)?\.(DS_Store|git\w+|.*\.sw.)"
)


def fetch_chart(repository: Repository, release: Release, sources: Sources) -> Chart:
    ref, root = release.ref, repository.root
    try:
        if isinstance(ref, ChartRef):
            return sources.chart(ref)
        needs = dependencies(repository.disk, ref.path)
        found = tuple(root / need if isinstance(need, str) else sources.chart(need).archive for need in needs)
        stale = tuple(_stale_archives(repository.disk, ref.path))
        return Chart(ref, root / ref.path, ref.version, ref.app_version, found, stale)
    except DownloadError as error:
        pin = release.pin
        error.file, error.line = (pin.file, pin.line) if pin else (f"{release.source}/Chart.yaml", None)
        raise


def downloaded_charts(repository: Repository, release: Release) -> list[ChartRef]:
    if isinstance(release.ref, ChartRef):
        return [release.ref]
    return [need for need in dependencies(repository.disk, release.ref.path) if isinstance(need, ChartRef)]


def dependencies(disk: Disk, folder: str, *, all: bool = False) -> Iterator[ChartRef | str]:
    """The charts, and the paths of folders, that a chart's charts/ lacks. With `all`, no archive counts."""
    file = f"{folder}/Chart.yaml"
    present = {name.partition("/")[0] for name in disk.below(f"{folder}/charts")}
    present -= (
        {path.rpartition("/")[2] for path in _built_archives(disk, folder)}
        if all
        else set(_stale_archives(disk, folder))
    )
    for address, name, version in missing_dependencies(partial(_read, disk, folder), present):
        if not address.startswith("file://"):
            try:
                yield ChartRef(address.rstrip("/"), name, version)
            except InputError as error:
                fix = f"{error.fix}, or run `helm dependency update` and commit Chart.lock"
                raise InputError(f"the dependency {name}: {error.message}", file=file, fix=fix) from None
        elif disk.is_in_git(path := disk.join(folder, address.removeprefix("file://"))) and disk.below(path):
            yield path
        else:
            message = f"the dependency {name} is at {address}, which is not a folder in the git repository"
            raise InputError(message, file=file, fix="correct its path")


def chart_contents(disk: Disk, chart: ChartFolder) -> dict[str, bytes]:
    """The files that can change its output, by their paths from the cluster's folder.

    The archives that `helm dependency build` leaves are not among them, since another checkout lacks those.
    """
    folders = [need for need in dependencies(disk, chart.path, all=True) if isinstance(need, str)]
    contents = {}
    for folder in (chart.path, *folders):
        built, in_git = _built_archives(disk, folder), set(git.files(disk.root / folder))
        for name in git.walk(disk.root / folder, "."):
            name = name.removeprefix("./")
            if _NO_INPUT.fullmatch(name) or (path := f"{folder}/{name}") in built:
                continue
            # A file that git ignores may be a secret in plain text, and no other checkout has it.
            is_unlisted = in_git and name not in in_git and not name.startswith(_ALWAYS_READ)
            if is_unlisted and git.ignores(disk.root, path):
                continue
            if not disk.is_in_git(path):
                raise InputError(
                    "this link leads out of the git repository",
                    file=path,
                    fix="replace the link with a copy of its target",
                )
            if disk.has(path):
                contents[path] = (disk.root / path).read_bytes()
    return contents


def _built_archives(disk: Disk, folder: str) -> list[str]:
    """The paths of those in a chart's charts/ that hold one of its dependencies, at any version."""
    names = "|".join(re.escape(name) for _, name, _ in missing_dependencies(partial(_read, disk, folder), ()))
    archives = (
        name for name in disk.below(f"{folder}/charts") if re.fullmatch(rf"({names})-v?\d.*\.tgz", name)
    )
    return [f"{folder}/charts/{name}" for name in archives]


def _stale_archives(disk: Disk, folder: str) -> list[str]:
    """The names of those that helm would take in place of a folder, or beside the version that is wanted."""
    needs = missing_dependencies(partial(_read, disk, folder), ())
    current = {
        f"{name}-{version}.tgz" for address, name, version in needs if not address.startswith("file://")
    }
    names = (path.rpartition("/")[2] for path in _built_archives(disk, folder))
    return [name for name in names if name not in current]


def _read(disk: Disk, folder: str, name: str) -> Any:
    path = f"{folder}/{name}"
    return yaml.load(disk.read(path).text, path) if disk.has(path) else None
