"""The manifests that come from no component: those that a node downloads, and those in a patch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from talosmith.model.components import Component, ExternalManifest
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import DownloadError, InputError
from talosmith.model.paths import leaves
from talosmith.model.versions import Version
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.patches import Patch
from talosmith.talos.config import USER_PREFIX, MachineConfig, inline_objects
from talosmith.talos.patches import manifests_patch


@dataclass(frozen=True)
class Manifest:
    id: str = field(repr=False)
    """The one that Talos gives it."""
    name: str
    file: str
    line: int | None
    url: str | None = field(default=None, repr=False)
    text: str = field(default="", repr=False)
    in_patch: bool = False
    secret: EncryptedValue | None = None
    """Its URL or its text, if that is encrypted."""
    needs_headers: bool = False

    def __str__(self) -> str:
        return f"the {'external' if self.url else 'inline'} manifest {self.name}"

    def read(self, sources: Sources) -> Component:
        """Its objects as they are written. They and any error are placed at the manifest's entry."""
        try:
            if self.url:
                objects = sources.manifest(ExternalManifest(self.name, self.url)).objects
            else:
                objects = inline_objects(self.text, self.file)
        except (DownloadError, InputError) as error:
            error.message = error.message if self.url else f"in {self}: {error.message}"
            error.file, error.line = self.file, self.line
            raise
        placed = tuple(replace(each, file=self.file, line=self.line) for each in objects)
        # Its name may be a chart's too, and must not be taken for it.
        name = f"{'patch' if self.in_patch else 'external'}/{self.name}"
        return Component(name, self.file, placed, has_secrets=self.secret is not None)


def from_cluster_file(repository: Repository, manifest: ExternalManifest) -> Manifest:
    patch = MachineConfig(manifests_patch([], [manifest], repository.config_version))
    (id,) = patch.downloads(repository.talos)
    file, line = repository.cluster_file.place(("externalManifests", manifest.name))
    return Manifest(id, manifest.name, file, line, manifest.url)


def from_patches(config: MachineConfig, patches: Sequence[Patch], talos: Version) -> Iterator[Manifest]:
    """`config` is what the patches add up to."""

    def origin(value: str, key: str | None = None) -> tuple[str, int, EncryptedValue | None]:
        found = (
            (p, path) for p in reversed(patches) for path, leaf in leaves(p.document.value) if leaf == value
        )
        patch, path = next(found, (patches[-1], ()))
        return *patch.place((*path[:-1], key) if key else path), patch.document.secrets.get(path)

    for number, (id, url) in enumerate(config.downloads(talos).items(), 1):
        file, line, secret = origin(url)
        name = f"number {number}" if secret else url.partition("?")[0].rpartition("/")[2]
        yield Manifest(id, name, file, line, url, "", True, secret, url in config.urls_with_headers)
    for name, text in config.inline_texts.items():
        file, line, secret = origin(text, "name")
        yield Manifest(USER_PREFIX + name, name, file, line, None, text, True, secret)
