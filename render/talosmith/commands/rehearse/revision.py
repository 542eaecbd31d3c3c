"""One revision of a repository: all that Talos and Argo CD would apply from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.commands.rehearse import talos
from talosmith.model import machine_config, yaml
from talosmith.model.components import ExternalManifest, InlineManifest, inline_manifests
from talosmith.model.errors import DownloadError, InputError, StandInError
from talosmith.model.objects import KubeObject, ObjectId, read_objects
from talosmith.model.paths import leaves, lookup
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.argo import Apps, read_deploy
from talosmith.snapshot.assemble import Assembler
from talosmith.snapshot.external import download_external
from talosmith.snapshot.patches import Patch, node_patches
from talosmith.snapshot.renderer import Renderer, Rendering


class ControlPlane:
    """The first control plane's keyless config, without the manifests that talosmith adds."""

    def __init__(self, repository: Repository, sources: Sources) -> None:
        self.renderer = renderer = Renderer(repository, sources, keyless=True)
        node = repository.cluster.control_planes[0]
        self.documents = Assembler(renderer).without_manifests(node)
        self._patches: list[Patch] = node_patches(repository, sources, renderer.secrets, node)

    def place_of(self, wanted: Any) -> tuple[str | None, int | None]:
        """The file and line of the last patch that has this key or value."""
        for patch in reversed(self._patches):
            for path, value in leaves(patch.document.value):
                if value == wanted or wanted in path:
                    return patch.file.path, patch.document.line_of(path)
        return None, None

    def refuse_stand_ins(self, value: Any, what: str) -> None:
        needed = [leaf for _, leaf in leaves(value)]
        for patch in self._patches:
            for key, stand_in in self.renderer.secrets.open(patch.file).secrets.items():
                ruled = any(rule.value == stand_in for rule in self.renderer.repository.cluster.stand_ins)
                if isinstance(stand_in, str) and stand_in in needed and not ruled:
                    raise StandInError(
                        f"{key} is encrypted, and a rehearsal needs it for {what}",
                        file=key.file,
                        fix="give it a `value` under `standIns` in cluster.yaml",
                    )


@dataclass(frozen=True)
class Revision:
    renderer: Renderer
    rendering: Rendering
    objects: list[KubeObject] = field(repr=False)
    """Talos's, in the order of their manifests."""
    downloaded: Mapping[ObjectId, str]
    """The name of the external manifest that each of these objects comes from."""
    deployment: Apps

    @property
    def repository(self) -> Repository:
        return self.renderer.repository

    @property
    def deployed(self) -> list[KubeObject]:
        return [each for app in self.deployment.apps for each in app.objects]


def read_revision(control_plane: ControlPlane) -> Revision:
    renderer = control_plane.renderer
    repository, sources = renderer.repository, renderer.sources
    rendering = renderer.render()
    downloads = download_external(renderer)
    if downloads.errors:
        raise downloads.errors[0]
    external, early = dict(downloads.found), {}
    for priority, manifest in _urls_in_patches(control_plane):
        control_plane.refuse_stand_ins(manifest.url, "an external manifest")
        objects = _download(manifest, sources, *control_plane.place_of(manifest.url))
        if priority:
            early[f"{priority}-{manifest.url}"] = objects
        else:
            external[manifest] = objects
    inline = [*inline_manifests(rendering.components), *_inline_in_patches(control_plane)]
    manifests = early | talos.by_manifest_id(inline, external, repository.config_version)
    ours = {each.id for each in rendering.objects}
    downloaded = {
        e.id: manifest.name for manifest, some in external.items() for e in some if e.id not in ours
    }
    objects = talos.pooled(manifests)
    deployment = read_deploy(renderer, rendering, [each for each in objects if each.id not in ours])
    return Revision(renderer, rendering, objects, downloaded, deployment)


def _download(
    manifest: ExternalManifest, sources: Sources, file: str | None, line: int | None
) -> list[KubeObject]:
    try:
        objects = sources.manifest(manifest).objects
    except DownloadError as error:
        error.file, error.line = file, line
        raise
    return [replace(each, file=file or each.file, line=line) for each in objects]


def _urls_in_patches(control_plane: ControlPlane) -> Iterator[tuple[str, ExternalManifest]]:
    """Each with the priority that puts it ahead of the inline manifests, if it has one."""
    main = [machine_config.main_document(control_plane.documents)]
    urls = machine_config.early_urls(main) | dict.fromkeys(machine_config.external_urls(main), "")
    for url, priority in urls.items():
        yield priority, ExternalManifest(url.partition("?")[0].rpartition("/")[2], url)
    for each in machine_config.of_kind(control_plane.documents, machine_config.EXTERNAL_KIND):
        yield "", ExternalManifest(str(lookup(each, "name")), str(lookup(each, "url")))


def _inline_in_patches(control_plane: ControlPlane) -> Iterator[InlineManifest]:
    for name, text in machine_config.inline_texts(control_plane.documents).items():
        control_plane.refuse_stand_ins(text, f"the inline manifest {name}")
        file, line = control_plane.place_of(name)
        try:
            objects = read_objects(yaml.load_documents(f"{text}\n", name), file or name, generated=True)
        except InputError as error:
            message = f"in the inline manifest {name}: {error.message}"
            raise InputError(message, file=file, line=line, fix=error.fix) from None
        yield InlineManifest(name, tuple(replace(each, line=line) for each in objects))
