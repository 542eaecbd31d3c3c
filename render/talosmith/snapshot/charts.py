"""A release's chart: a pinned download, or a folder of the git repository with its dependencies."""

import os
from collections.abc import Iterator
from typing import Any

from talosmith.model import yaml
from talosmith.model.charts import Chart, ChartFolder, ChartRef, missing_dependencies
from talosmith.model.errors import DownloadError, InputError
from talosmith.programs.sources import Sources
from talosmith.repo.files import Disk
from talosmith.repo.releases import Release
from talosmith.repo.repository import Repository


def fetch_chart(repository: Repository, release: Release, sources: Sources) -> Chart:
    ref, root = release.ref, repository.root
    try:
        if isinstance(ref, ChartRef):
            return sources.chart(ref)
        needs = dependencies(repository.disk, ref.path)
        found = tuple(root / need if isinstance(need, str) else sources.chart(need).archive for need in needs)
        return Chart(ref, root / ref.path, ref.version, ref.app_version, found)
    except DownloadError as error:
        pin = release.pin
        error.file, error.line = (pin.file, pin.line) if pin else (f"{release.source}/Chart.yaml", None)
        raise


def downloaded_charts(repository: Repository, release: Release) -> list[ChartRef]:
    if isinstance(release.ref, ChartRef):
        return [release.ref]
    return [need for need in dependencies(repository.disk, release.ref.path) if isinstance(need, ChartRef)]


def dependencies(disk: Disk, folder: str, *, all: bool = False) -> Iterator[ChartRef | str]:
    """The charts, and the paths of folders, that a chart's charts/ lacks. `all` takes it to be empty."""
    file = f"{folder}/Chart.yaml"

    def read(name: str) -> Any:
        path = f"{folder}/{name}"
        return yaml.load(disk.read(path).text, path) if disk.has(path) else None

    present = [] if all else [name.partition("/")[0] for name in disk.below(f"{folder}/charts")]
    for address, name, version in missing_dependencies(read, present):
        if not address.startswith("file://"):
            try:
                yield ChartRef(address.rstrip("/"), name, version)
            except InputError as error:
                fix = f"{error.fix}, or run `helm dependency update` and commit Chart.lock"
                raise InputError(f"the dependency {name}: {error.message}", file=file, fix=fix) from None
        elif disk.is_in_git(path := disk.join(folder, address.removeprefix("file://"))) and disk.below(path):
            yield path
        else:
            message = f"the dependency {name} is at {address}, which is no folder of the git repository"
            raise InputError(message, file=file, fix="mend its path")


def chart_contents(disk: Disk, chart: ChartFolder) -> dict[str, bytes]:
    """The files that can change its output, by their paths from the cluster's folder.

    The archives that `helm dependency build` leaves are not among them, since another checkout lacks those.
    """
    needs = [*dependencies(disk, chart.path, all=True)]
    built = {f"charts/{need.name}-" for need in needs if isinstance(need, ChartRef)}
    folders = [need for need in needs if isinstance(need, str)]
    built |= {f"charts/{os.path.basename(folder)}-" for folder in folders}  # noqa: PTH119
    contents = {}
    for folder in (chart.path, *folders):
        for name in disk.below(folder):
            is_note = "/" not in name and name.upper().startswith(("README", "CHANGELOG", "LICENSE"))
            if is_note or name.endswith("~") or (name.endswith(".tgz") and name.startswith(tuple(built))):
                continue
            if not disk.is_in_git(path := f"{folder}/{name}"):
                raise InputError(
                    "this link leads out of the git repository", file=path, fix="copy what it leads to"
                )
            if disk.has(path):
                contents[path] = (disk.root / path).read_bytes()
    return contents
