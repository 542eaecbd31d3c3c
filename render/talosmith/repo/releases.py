"""A chart as the repository wants it: where it comes from, its values files and its options."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from talosmith.model import pins, yaml
from talosmith.model.charts import ChartFolder, ChartRef
from talosmith.model.cluster import ChartOptions
from talosmith.model.errors import InputError
from talosmith.model.paths import lookup
from talosmith.model.pins import Pin
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import Disk, SourceFile
from talosmith.repo.layout import Layout
from talosmith.repo.roles import chart_folder

_CHART_PIN = "# renovate: datasource=helm depName={} registryUrl=https://...\n# version: 1.2.3"


@dataclass(frozen=True)
class Release:
    name: str
    files: tuple[SourceFile, ...]
    """Its values files, each laid over those before it."""
    pin: Pin | None
    """None for a chart from a folder."""
    ref: ChartRef | ChartFolder
    options: ChartOptions

    @property
    def file(self) -> SourceFile:
        """The one that has the last word, and so the one that findings name."""
        assert self.files or isinstance(self.ref, ChartFolder)
        return self.files[-1] if self.files else SourceFile(f"{self.source}/Chart.yaml", "")

    @property
    def source(self) -> str:
        return (
            self.ref.path if isinstance(self.ref, ChartFolder) else f"{self.ref.repository}/{self.ref.name}"
        )


def read_release(name: str, disk: Disk, cluster_file: ClusterFile, layout: Layout) -> Release:
    """Of a pin and a `path`, the later folder's wins."""
    files = tuple(layout.values[name])
    options = cluster_file.cluster.charts.get(name) or ChartOptions(name)
    groups = [list(own) for _, own in itertools.groupby(files, lambda file: file.folder)]
    found = [pin for own in groups if (pin := _pin(own))]
    entry = ("charts", name, "path")
    if folder := chart_folder(disk, cluster_file, name):
        order, stated_in = layout.folders.index, cluster_file.part_with(entry).folder
        pinned_in = found[-1].file.rpartition("/")[0] if found else None
        if pinned_in == stated_in:
            raise cluster_file.error(
                entry,
                f"the chart {name} has both a `path` and a pin in {found[-1].file}",
                "remove the `path` or the pin",
            )
        if pinned_in is None or order(pinned_in) < order(stated_in):
            return Release(name, files, None, _from_folder(name, folder, disk, cluster_file), options)
    if not found:
        raise pins.missing_pin(files[0].text, files[0].path, "the chart", _CHART_PIN.format(name))
    for own in itertools.takewhile(lambda own: not _pin(own), reversed(groups)):
        for file in own:
            pins.refuse_lone_version(file.text, file.path, "the chart", _CHART_PIN.format(name))
    return Release(name, files, found[-1], ChartRef.from_pin(found[-1]), options)


def _pin(files: list[SourceFile]) -> Pin | None:
    """Of the values files of one folder."""
    found = [pin for file in files for pin in pins.parse_pins(file.text, file.path)]
    if len(found) > 1:
        raise pins.doubled("the chart", *found[:2])
    if found and found[0].document:
        raise InputError(
            "the pin is not in the first document, which holds the values",
            file=found[0].file,
            line=found[0].line - 1,
            fix="move its two lines to the top of the file",
        )
    return found[0] if found else None


def _from_folder(name: str, folder: str, disk: Disk, cluster_file: ClusterFile) -> ChartFolder:
    entry = ("charts", name, "path")
    written, path = lookup(cluster_file.value, *entry), f"{folder}/Chart.yaml"
    if Path(written).is_absolute() or not disk.is_in_git(folder):
        message = f"the chart {written} is outside the git repository, so other checkouts do not have it"
        raise cluster_file.error(entry, message, "move it inside, and give its path relative to this file")
    if not disk.has(path):
        raise cluster_file.error(
            entry, f"there is no {path}", "give the chart's folder, relative to this file"
        )
    chart = yaml.load(disk.read(path).text, path)
    texts = (str(lookup(chart, key, default="")) for key in ("name", "version", "appVersion"))
    return ChartFolder(folder, *texts)
