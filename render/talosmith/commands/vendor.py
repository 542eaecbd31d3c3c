"""`vendor`: copies of all that a repository downloads."""

from pathlib import Path

from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.programs import process
from talosmith.programs.cache import write_whole
from talosmith.programs.sources import Sources, chart_file_name, manifest_file_name
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot


def vendor(
    repository: Repository, sources: Sources, folder: Path
) -> tuple[list[Path], list[TalosmithError], list[Finding]]:
    """The files now in `folder`, an error for each that could not be had, and a warning for each left out."""
    snapshot = Snapshot(repository, sources)
    # A component that does not render can still be copied, and `check` is there to say what ails it.
    apps = snapshot.apps
    charts = list(dict.fromkeys([*(each.ref for each in repository.releases.values()), *apps.charts]))
    _refuse_same_file(charts)

    def copy(item: ChartRef | ExternalManifest) -> Path | TalosmithError:
        try:
            if isinstance(item, ChartRef):
                path, data = folder / chart_file_name(item), sources.chart(item).archive.read_bytes()
            else:
                path, data = folder / manifest_file_name(item), sources.manifest(item).data
        except DownloadError as error:
            return error
        try:
            write_whole(path, data)
        except OSError as error:
            cause = "it is a file" if folder.is_file() else error.strerror
            raise TalosmithError(f"cannot write to {folder}: {cause}", fix="choose another folder") from None
        return path

    results = process.parallel(copy, charts)
    failed = (each for each in apps.findings if each.rule == "incomplete")
    results += (TalosmithError(each.message, file=each.file, fix=each.fix) for each in failed)
    named = [*snapshot.external(), *snapshot.in_patches]
    manifests = [ExternalManifest(m.name, m.url) for m in named if m.url and not m.secret]
    results += process.parallel(copy, [*manifests, *apps.manifests])
    results += (unread.error for unread in snapshot.unread("download", "patch") if not unread.manifest)
    copied = [each for each in results if isinstance(each, Path)]
    return copied, [each for each in results if not isinstance(each, Path)], apps.inexact


def _refuse_same_file(charts: list[ChartRef]) -> None:
    seen: dict[str, ChartRef] = {}
    for chart in charts:
        if (other := seen.setdefault(chart_file_name(chart), chart)) != chart:
            raise TalosmithError(
                f"{chart} comes from both {other.repository} and {chart.repository}, "
                "and a vendor folder holds only one",
                fix="pin the same repository in both places, or different versions",
            )
