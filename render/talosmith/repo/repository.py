"""A repository as it is on disk: read once, with nothing decrypted and no program run."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from talosmith.model import pins
from talosmith.model.cluster import Cluster, Node
from talosmith.model.errors import InputError, OnError, TalosmithError, choose_among, stop
from talosmith.model.findings import Finding
from talosmith.model.lock import Lock
from talosmith.model.pins import Pin
from talosmith.model.schematic import schematic_id
from talosmith.model.versions import Minor, Version, spell
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import Disk, Planned, SourceFile
from talosmith.repo.layout import (
    BOOTSTRAP,
    Layout,
    find_root,
    read_cluster_file,
    read_lock,
)
from talosmith.repo.releases import Release, read_release
from talosmith.repo.roles import read_layout
from talosmith.talos import versions
from talosmith.talos.images import installer_image

_RELEASE_PIN = "# renovate: datasource=github-releases depName={}\n# version: v1.2.3"


@dataclass(frozen=True)
class Repository:
    disk: Disk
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
        disk, cluster_file = Disk(root, files), read_cluster_file(root, files)
        layout = read_layout(root, cluster_file, on_error, files)
        releases = {}
        for name in layout.values:
            try:
                releases[name] = read_release(name, disk, cluster_file, layout)
            except InputError as error:
                on_error(error)
        lock = None
        try:
            lock = read_lock(root)
        except InputError as error:
            on_error(error)
        headers = next(layout.by_folder(layout.patches.get("talos", [])), [])
        found = _talos_pins(layout)
        talos, kubernetes = (_required(name, found, headers) for name in (pins.TALOS, pins.KUBERNETES))
        return cls(disk, cluster_file, layout, releases, found, talos, kubernetes, lock)

    @property
    def root(self) -> Path:
        """The cluster's folder, which need not be git's root."""
        return self.disk.root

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
        return [file for layer in node.layers for file in self.layout.patches.get(layer, [])]

    def file_of(self, component: str) -> SourceFile:
        """The one that findings name."""
        return (
            self.releases[component].file if component in self.releases else self.layout.manifests[component]
        )

    def secret_files(self, files: Sequence[SourceFile]) -> list[SourceFile]:
        """The encrypted files whose values can reach what `files` give."""
        variables = self.layout.variables if any(file.is_template for file in files) else []
        return [file for file in (*files, *variables) if file.is_sops]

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
            path,
            f"there is no schematic {BOOTSTRAP}/{node.schematic}",
            "add the file, or give the schematic's ID instead",
        )

    def installer_for(self, node: Node) -> str:
        """The installer image, unless a patch overrides it."""
        return installer_image(self.talos, node.installer or self.cluster.installer, self.schematic_for(node))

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
                fix="pin a Kubernetes version in that range, or upgrade Talos first",
            )
        return []

    def _default_schematic(self) -> str | None:
        """A later folder's file or comment wins."""
        file, folders = self.layout.default_schematic, self.layout.folders
        headers = [
            each for own in self.layout.by_folder(self.layout.patches["talos"]) for each in reversed(own)
        ]
        comments = ((each, pins.parse_schematic_comment(each.text, each.path)) for each in reversed(headers))
        header, pinned = next(((each, id) for each, id in comments if id), (None, None))
        computed = schematic_id(file.text, file.path) if file else None
        if file and header and computed != pinned:
            if file.folder != header.folder:
                return computed if folders.index(file.folder) > folders.index(header.folder) else pinned
            raise InputError(
                f"its ID is {computed}, but {header.path} says `# schematic: {pinned}`",
                file=file.path,
                fix="remove that comment, or make the two agree",
            )
        return computed or pinned


def _talos_pins(layout: Layout) -> dict[str, Pin]:
    """A later folder's pin wins."""
    found: dict[str, Pin] = {}
    for headers in layout.by_folder(layout.patches.get("talos", [])):
        own: dict[str, Pin] = {}
        for file in headers:
            if found:
                pins.refuse_lone_version(
                    file.text, file.path, "Talos or Kubernetes", _RELEASE_PIN.format("...")
                )
            for pin in pins.parse_pins(file.text, file.path):
                if (first := own.setdefault(pin.name, pin)) is not pin:
                    raise pins.doubled(pin.name, first, pin)
        found |= own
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
