"""A repository as it is on disk: read once, with nothing decrypted and no program run."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from talosmith.model import pins
from talosmith.model.charts import ChartRef
from talosmith.model.cluster import ChartOptions, Cluster, Node
from talosmith.model.errors import InputError, OnError, TalosmithError, choose_among, stop
from talosmith.model.findings import Finding
from talosmith.model.lock import Lock
from talosmith.model.pins import Pin
from talosmith.model.schematic import schematic_id
from talosmith.model.versions import Minor, Version, spell
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile
from talosmith.repo.layout import (
    BOOTSTRAP,
    Layout,
    Planned,
    find_root,
    read_cluster_file,
    read_layout,
    read_lock,
)
from talosmith.talos import versions
from talosmith.talos.images import installer_image

_CHART_PIN = "# renovate: datasource=helm depName={} registryUrl=https://...\n# version: 1.2.3"
_RELEASE_PIN = "# renovate: datasource=github-releases depName={}\n# version: v1.2.3"


@dataclass(frozen=True)
class Release:
    """A chart as the repository wants it."""

    name: str
    file: SourceFile
    pin: Pin
    ref: ChartRef
    options: ChartOptions


@dataclass(frozen=True)
class Repository:
    root: Path
    cluster_file: ClusterFile
    layout: Layout
    releases: Mapping[str, Release]
    pins: Mapping[str, Pin]
    """Those of talos.yaml, by depName."""
    talos: Version
    kubernetes: Version
    lock: Lock | None

    @classmethod
    def open(cls, start: Path, on_error: OnError = stop) -> "Repository":
        """The repository that holds `start`. A fault in cluster.yaml or the Talos pins is always raised."""
        return cls.planned(find_root(start), {}, on_error)

    @classmethod
    def planned(cls, root: Path, files: Planned, on_error: OnError = stop) -> "Repository":
        """The repository at `root`, as it will be once `files` are written."""
        cluster_file = read_cluster_file(root, files)
        layout = read_layout(root, cluster_file, on_error, files)
        releases = {}
        for name, file in layout.values.items():
            try:
                releases[name] = _release(name, file, cluster_file.cluster)
            except InputError as error:
                on_error(error)
        lock = None
        try:
            lock = read_lock(root)
        except InputError as error:
            on_error(error)
        headers = layout.patches.get("talos", [])
        found = _talos_pins(headers)
        talos, kubernetes = (_required(name, found, headers) for name in (pins.TALOS, pins.KUBERNETES))
        return cls(root, cluster_file, layout, releases, found, talos, kubernetes, lock)

    @property
    def cluster(self) -> Cluster:
        return self.cluster_file.cluster

    @property
    def config_version(self) -> Minor:
        return self.cluster.config_version or self.talos.series

    @property
    def component_names(self) -> list[str]:
        return sorted([*self.releases, *self.layout.manifests])

    def patches_for(self, node: Node) -> list[SourceFile]:
        layers = ("talos", f"talos-{node.role}", f"talos-node-{node.name}")
        return [file for layer in layers for file in self.layout.patches.get(layer, [])]

    def charts_in(self, namespaces: Container[str]) -> list[str]:
        """Charts share a Namespace, and each may label it."""
        return [name for name, release in self.releases.items() if release.options.namespace in namespaces]

    def select_nodes(self, names: Sequence[str]) -> list[Node]:
        """Those named, or all."""
        known = [node.name for node in self.cluster.nodes]
        for name in names:
            if name not in known:
                fix = choose_among(name, known, "nodes")
                raise TalosmithError(f"there is no node named {name!r}", file=self.cluster_file.path, fix=fix)
        return [node for node in self.cluster.nodes if node.name in names or not names]

    def schematic_for(self, node: Node) -> str | None:
        if node.schematic is None:
            return self._default_schematic()
        if "." not in node.schematic:
            return node.schematic
        if file := self.layout.schematics.get(node.schematic):
            return schematic_id(file.text, file.path)
        path = ("nodes", self.cluster.nodes.index(node), "schematic")
        raise self.cluster_file.error(
            path, f"there is no schematic {BOOTSTRAP}/{node.schematic}", "add the file, or give an ID"
        )

    def installer_for(self, node: Node) -> str:
        """The installer image, unless a patch overrides it."""
        return installer_image(self.talos, self.cluster.installer, self.schematic_for(node))

    def check_versions(self) -> list[Finding]:
        """Refuse versions that a node would refuse. Returns a warning where that cannot be known."""
        if not versions.knows(self.talos, self.config_version):
            raise self.cluster_file.error(
                ("configVersion",),
                f"configVersion {spell(self.config_version)} is newer than the Talos pin v{self.talos}",
                "upgrade Talos first, or lower configVersion",
            )
        supported = versions.kubernetes_range(self.talos)
        if supported is None:
            message = (
                f"talosmith does not know which Kubernetes versions Talos v{self.talos} supports; "
                f"check that v{self.kubernetes} is one"
            )
            return [Finding(rule="unknown-talos", severity="warning", message=message)]
        if not supported[0] <= self.kubernetes.series <= supported[1]:
            pin = self.pins[pins.KUBERNETES]
            raise InputError(
                f"Talos v{self.talos} supports Kubernetes {spell(supported[0])} to {spell(supported[1])}, "
                f"not v{self.kubernetes}",
                file=pin.file,
                line=pin.line,
                fix="pin a Kubernetes in that range, or move Talos first",
            )
        return []

    def _default_schematic(self) -> str | None:
        headers = self.layout.patches["talos"]
        pinned = next(filter(None, (pins.parse_schematic_comment(f.text, f.path) for f in headers)), None)
        file = self.layout.default_schematic
        computed = schematic_id(file.text, file.path) if file else None
        if file and pinned and computed != pinned:
            raise InputError(
                f"its ID is {computed}, but {headers[0].path} says `# schematic: {pinned}`",
                file=file.path,
                fix="remove that comment, or make the two agree",
            )
        return computed or pinned


def _release(name: str, file: SourceFile, cluster: Cluster) -> Release:
    found = pins.parse_pins(file.text, file.path)
    if not found:
        raise pins.missing_pin(file.text, file.path, "the chart", _CHART_PIN.format(name))
    if len(found) > 1:
        raise _doubled("the chart", *found[:2])
    if found[0].document:
        raise InputError(
            "the pin is not in the first document, which holds the values",
            file=file.path,
            line=found[0].line - 1,
            fix="move its two lines to the top of the file",
        )
    return Release(
        name, file, found[0], ChartRef.from_pin(found[0]), cluster.charts.get(name) or ChartOptions(name)
    )


def _talos_pins(headers: list[SourceFile]) -> dict[str, Pin]:
    found: dict[str, Pin] = {}
    for file in headers:
        for pin in pins.parse_pins(file.text, file.path):
            if (first := found.setdefault(pin.name, pin)) is not pin:
                raise _doubled(pin.name, first, pin)
    return found


def _required(name: str, found: Mapping[str, Pin], headers: list[SourceFile]) -> Version:
    if name not in found:
        file = headers[0] if headers else SourceFile(f"{BOOTSTRAP}/talos.yaml", "")
        raise pins.missing_pin(file.text, file.path, name, _RELEASE_PIN.format(name))
    pin = found[name]
    if version := Version.parse(pin.version):
        return version
    raise InputError(
        f"{pin.version!r} is not an exact version of {name}",
        file=pin.file,
        line=pin.line,
        fix="pin all three numbers",
    )


def _doubled(what: str, first: Pin, second: Pin) -> InputError:
    return InputError(
        f"a second pin for {what}; the first is at {first.file}:{first.line}",
        file=second.file,
        line=second.line,
        fix="keep one",
    )
