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
from talosmith.snapshot.argo import read_deploy
from talosmith.snapshot.patch_manifests import patch_manifests
from talosmith.snapshot.renderer import Renderer
from talosmith.snapshot.variables import external_manifests


def vendor(
    repository: Repository, sources: Sources, folder: Path
) -> tuple[list[Path], list[TalosmithError], list[Finding]]:
    """The files now in `folder`, an error for each that could not be had, and a warning for each left out."""
    renderer = Renderer(repository, sources, keyless=True)
    # A component that does not render can still be copied, and `check` is there to say what ails it.
    deployment = read_deploy(renderer, renderer.render(on_error=lambda error: None))
    charts = list(dict.fromkeys([*(each.ref for each in repository.releases.values()), *deployment.charts]))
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
    failed = (each for each in deployment.findings if each.rule == "incomplete")
    results += (TalosmithError(each.message, file=each.file, fix=each.fix) for each in failed)
    try:
        manifests = [*external_manifests(repository, sources), *patch_manifests(renderer).external]
        results += process.parallel(copy, [*manifests, *deployment.manifests])
    except DownloadError as error:  # a URL needs the appVersion of a chart that is missing
        results.append(error)
    copied = [each for each in results if isinstance(each, Path)]
    return copied, [each for each in results if not isinstance(each, Path)], deployment.inexact


def _refuse_same_file(charts: list[ChartRef]) -> None:
    seen: dict[str, ChartRef] = {}
    for chart in charts:
        if (other := seen.setdefault(chart_file_name(chart), chart)) != chart:
            raise TalosmithError(
                f"{chart} comes from both {other.repository} and {chart.repository}, "
                "and a vendor folder holds only one",
                fix="pin the same repository in both places, or different versions",
            )
