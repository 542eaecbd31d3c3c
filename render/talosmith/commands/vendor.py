"""`vendor`: copies of all that a repository downloads."""

from pathlib import Path

from talosmith.model.charts import ChartRef
from talosmith.model.errors import TalosmithError, distinct
from talosmith.model.findings import Finding
from talosmith.programs.cache import write_whole
from talosmith.programs.sources import Sources, file_name
from talosmith.repo.repository import Repository
from talosmith.snapshot.downloads import downloads, fetch_all
from talosmith.snapshot.snapshot import Snapshot


def vendor(
    repository: Repository, sources: Sources, folder: Path
) -> tuple[list[Path], list[TalosmithError], list[Finding]]:
    """The files now in `folder`, an error for each that could not be had, and a warning for each left out."""
    snapshot = Snapshot(repository, sources)
    used = downloads(snapshot)
    _refuse_same_file([source for source in used.sources if isinstance(source, ChartRef)])
    fetched, errors = fetch_all(snapshot.sources, used.sources)
    files = {folder / file_name(source): data for source, data in fetched.items()}
    try:
        for path, data in files.items():
            write_whole(path, data)
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise TalosmithError(f"cannot write to {folder}: {cause}", fix="choose another folder") from None
    return list(files), distinct([*errors.values(), *used.errors]), snapshot.apps.inexact


def _refuse_same_file(charts: list[ChartRef]) -> None:
    seen: dict[str, ChartRef] = {}
    for chart in charts:
        if (other := seen.setdefault(file_name(chart), chart)) != chart:
            raise TalosmithError(
                f"{chart} comes from both {other.repository} and {chart.repository}, "
                "and a vendor folder holds only one",
                fix="pin the same repository in both places, or different versions",
            )
