"""The objects of the manifests that a node downloads."""

from collections.abc import Container
from dataclasses import dataclass, replace

from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError
from talosmith.model.objects import KubeObject
from talosmith.programs import process
from talosmith.snapshot.patches import Patch, node_patches
from talosmith.snapshot.renderer import Renderer
from talosmith.snapshot.variables import external_manifests


@dataclass(frozen=True)
class Downloads:
    """Objects and errors are placed at the manifest's entry in cluster.yaml."""

    found: dict[ExternalManifest, list[KubeObject]]
    errors: list[DownloadError]

    @property
    def objects(self) -> list[KubeObject]:
        return [each for objects in self.found.values() for each in objects]


def download_external(renderer: Renderer, names: Container[str] | None = None) -> Downloads:
    """All of cluster.yaml's external manifests, or those named. One that cannot be had stops no other."""
    cluster_file = renderer.repository.cluster_file

    def download(manifest: ExternalManifest) -> list[KubeObject] | DownloadError:
        file, line = cluster_file.path, cluster_file.line_of(("externalManifests", manifest.name))
        try:
            return [
                replace(each, file=file, line=line) for each in renderer.sources.manifest(manifest).objects
            ]
        except DownloadError as error:
            error.file, error.line = file, line
            return error

    manifests = external_manifests(renderer.repository, renderer.sources, names)
    results = dict(zip(manifests, process.parallel(download, manifests), strict=True))
    found = {manifest: result for manifest, result in results.items() if isinstance(result, list)}
    return Downloads(found, [result for result in results.values() if isinstance(result, DownloadError)])


def control_plane_patches(renderer: Renderer) -> list[Patch]:
    """Users' patches may name manifests of their own."""
    repository = renderer.repository
    planes = repository.cluster.control_planes
    return [
        each for node in planes for each in node_patches(repository, renderer.sources, renderer.secrets, node)
    ]
