"""All that one revision applies. Each part is read when it is first asked for, and only once."""

from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from talosmith.compare.marks import Fields
from talosmith.compare.mask import Masker
from talosmith.model.cluster import Node
from talosmith.model.components import Component, ExternalManifest
from talosmith.model.errors import DownloadError, InputError, LockError, StandInError, TalosmithError
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.once import Once
from talosmith.model.paths import leaves, lookup
from talosmith.model.scopes import Scopes
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.assemble import Assembler, ManifestsPatch, NodeConfig
from talosmith.snapshot.external import Manifest, from_cluster_file, from_patches
from talosmith.snapshot.patches import Patch, node_patches
from talosmith.snapshot.probe import Prober
from talosmith.snapshot.renderer import Renderer, Rendering
from talosmith.snapshot.secrets import Secrets, StandIns
from talosmith.snapshot.stamps import digests
from talosmith.snapshot.variables import external_manifests
from talosmith.talos import stamps
from talosmith.talos.config import MachineConfig, tree_key
from talosmith.talos.estimate import estimate
from talosmith.talos.manifests import inline_manifests, settled
from talosmith.talos.nodes import NodeState

if TYPE_CHECKING:
    from talosmith.snapshot.argo import App, Apps, Found, Search
    from talosmith.snapshot.terraform import Terraform
    from talosmith.talos.handover import Receiver

Part = Literal["component", "patch", "download", "secret", "probe"]
"""`secret` is a manifest that takes the key or a login, and `probe` a chart that takes no stand-ins."""


@dataclass(frozen=True)
class Unread:
    part: Part
    error: TalosmithError
    manifest: Manifest | None = None


@dataclass(frozen=True)
class Applied:
    """One object, and who applies it."""

    object: KubeObject
    """With its namespace settled."""
    written: KubeObject = field(repr=False)
    """As its manifest spells it."""
    component: Component = field(repr=False)
    manifest: Manifest | None = None
    """If it is downloaded, or stands in a patch."""
    app: "App | None" = None
    """None for Talos."""

    @property
    def is_downloaded(self) -> bool:
        return bool(self.manifest and self.manifest.url)

    @property
    def owner(self) -> str:
        return f"the app {self.app.name}" if self.app else "Talos"


class Snapshot:
    """A part that cannot be read is left out and noted in `unread`. `require` raises its error."""

    def __init__(
        self,
        repository: Repository,
        sources: Sources,
        secrets: Secrets | None = None,
        *,
        bundle: str | None = None,
    ) -> None:
        """Without `secrets` it is keyless. `bundle` takes the place of the repository's."""
        sources = sources.held_to(repository.lock)
        self.repository, self.sources, self._bundle = repository, sources, bundle
        self.secrets = secrets or StandIns(repository.cluster.stand_ins)
        self.renderer = Renderer(repository, sources, self.secrets)
        self._unread: dict[tuple[Part, str], Unread] = {}
        self._renderings: Once[tuple[str, ...], Rendering] = Once()
        self._manifests_patch: Once[None, ManifestsPatch] = Once()
        self._manifests: dict[Manifest, Component | None] = {}
        self._prober = Prober(self.renderer, lambda error: self._note("probe", error))
        self.masker = Masker(self._prober)

    def unread(self, *parts: Part) -> list[Unread]:
        """Of the parts that were asked for so far."""
        return [unread for unread in list(self._unread.values()) if unread.part in parts or not parts]

    def require(self, *parts: Part) -> None:
        for unread in self.unread(*parts):
            raise unread.error

    def rendering(self, names: Iterable[str] | None = None) -> Rendering:
        """All components of bootstrap/, or those named."""
        wanted = tuple(sorted(set(self.repository.component_names if names is None else names)))

        def render() -> Rendering:
            rendering = self.renderer.render(wanted, lambda error: self._note("component", error))
            self._prober.learn(rendering)
            return rendering

        return self._renderings.get(wanted, render)

    def external(self, names: Container[str] | None = None) -> list[Manifest]:
        """All of `externalManifests` in cluster.yaml, or those named."""
        found = []
        for name in self.repository.cluster.external_manifests:
            try:
                if names is None or name in names:
                    found += external_manifests(self.repository, self.sources, [name])
            except TalosmithError as error:
                self._note("download", error)
        return [from_cluster_file(self.repository, manifest) for manifest in found]

    @cached_property
    def in_patches(self) -> list[Manifest]:
        """The manifests that the control planes' patches hold or name."""
        found: dict[str, Manifest] = {}
        for node in self.repository.cluster.control_planes:
            try:
                config, patches = self.state(node).config, self.patches(node)
                found |= {m.id: m for m in from_patches(config, patches, self.repository.talos)}
            except TalosmithError as error:
                self._note("patch", error)
        return list(found.values())

    def applied(
        self, components: Iterable[str] | None = None, manifests: Sequence[Manifest] | None = None
    ) -> list[Applied]:
        """All that Talos applies, or what some components and manifests give."""

        def read() -> list[tuple[Manifest, Component | None]]:
            wanted = [*self.external(), *self.in_patches] if manifests is None else manifests
            return list(zip(wanted, process.parallel(self._read, wanted), strict=True))

        rendering, beside = process.both(lambda: self.rendering(components), read)
        parts = [*((None, component) for component in rendering.components), *beside]
        written = [(each, c, manifest) for manifest, c in parts if c for each in c.all_objects]
        objects = [each for each, _, _ in written]
        placed = settled(objects, Scopes(objects, self.repository.cluster.scopes))
        applied = [Applied(each, *rest) for each, rest in zip(placed, written, strict=True)]
        self._prober.learn_texts(
            (each.object.id, each.component.has_secrets) for each in applied if each.manifest
        )
        return applied

    @cached_property
    def apps(self) -> "Apps":
        """Argo CD's. They carry their own findings about what was not read."""
        from talosmith.snapshot.argo import read_apps

        return read_apps(self.repository, self.sources, [each.object for each in self.applied()])

    def apps_named(self, names: Collection[str]) -> "Apps":
        """Those of `apps`, with as few others rendered as can be. An unknown name is left out."""
        return self.search_apps().named(names)

    def search_apps(
        self,
        first_layer: list[KubeObject] | None = None,
        twin: "Callable[[Found], Found | None]" = lambda found: None,
    ) -> "Search":
        """The apps, rendered on demand. `first_layer` takes the place of what Talos applies."""
        from talosmith.snapshot.argo import Search

        if first_layer is None:
            first_layer = [each.object for each in self.applied()]
        return Search(self.repository, self.sources, first_layer, twin=twin)

    def receivers(self) -> "list[Receiver]":
        """It reads every app, so ask only when some object leaves Talos."""
        from talosmith.snapshot.argo.receivers import receivers

        return receivers(self.apps)

    @cached_property
    def terraform(self) -> "Terraform":
        """It carries its own note about what was not read."""
        from talosmith.snapshot.terraform import read_terraform

        return read_terraform(self.repository.root)

    def applied_by_apps(self, apps: "Iterable[App] | None" = None) -> list[Applied]:
        """By all of them, or by those given."""
        parts = [
            (a, Component(a.name, a.file, a.objects)) for a in (self.apps.apps if apps is None else apps)
        ]
        return [Applied(each, each, component, app=app) for app, component in parts for each in app.objects]

    def probe(self, ids: Iterable[ObjectId]) -> None:
        """Only for speed: `masker` would probe their charts one after another."""
        process.parallel(self.masker.marks, self._prober.one_of_each_component(ids), "probing charts")

    def patches(self, node: Node, *, charts: bool = True) -> list[Patch]:
        """Without `charts`, a template gets a made-up appVersion."""
        return node_patches(self.repository, self.sources if charts else None, self.secrets, node)

    def state(self, node: Node, config: MachineConfig | None = None, *, charts: bool = True) -> NodeState:
        """A node as git wants it. Without a `config` from talosctl, that is estimated."""
        repository = self.repository
        patches = self.patches(node, charts=charts and not config)
        ciphertexts = {
            ((tree_key(document.value), *path) if lookup(document.value, "kind") else path, secret.ciphertext)
            for document in (patch.document for patch in patches)
            for path, secret in document.secrets.items()
        }
        config = config or self._estimate(node, patches)
        schematic = repository.schematic_for(node)
        if (image := config.installer) and image.reference != repository.installer_for(node):
            schematic = image.schematic
        return NodeState(node, config, repository.talos, schematic, frozenset(ciphertexts))

    @cached_property
    def assembler(self) -> Assembler:
        return Assembler(self.repository, self.sources, self.secrets, self._bundle)

    @property
    def manifests_patch(self) -> ManifestsPatch:
        """Not a `cached_property`: from Python 3.12 on, the thread of each node would make its own."""
        return self._manifests_patch.get(None, self._make_manifests_patch)

    def _make_manifests_patch(self) -> ManifestsPatch:
        external, stamped = self._external_and_stamps
        inline = inline_manifests(self.rendering().components)
        if stamped is not None:
            names = [manifest.name for manifest in inline] + [manifest.name for manifest in external]
            inline.append(stamps.manifest(stamped, names, self.repository.cluster_file.path))
        return ManifestsPatch(inline, external, self.repository.config_version)

    def configs(self, nodes: Sequence[Node]) -> list[NodeConfig]:
        """Whole, or not at all."""

        def render() -> None:
            self.rendering()
            self.require("component")

        process.both(render, lambda: (self.assembler, self._external_and_stamps))
        assembler, patch = self.assembler, self.manifests_patch
        return process.parallel(lambda node: assembler.config(node, patch), nodes, "making machine configs")

    def secret_settings(self, node: Node, config: MachineConfig, *, estimated: bool = False) -> Fields:
        """The fields of a node's config that come from a secret."""

        def with_other(secrets: Secrets) -> MachineConfig:
            if estimated:
                return self._estimate(node, node_patches(self.repository, self.sources, secrets, node))
            return self.assembler.settings(node, secrets)

        fields = config.secret_fields
        try:
            if self.repository.secret_files(self.repository.patches_for(node)):
                for secrets in self.renderer.other_secrets:
                    fields |= Fields.between(config.tree, with_other(secrets).tree)
        except (StandInError, InputError):  # there is no telling where the secrets went
            return Fields(frozenset(path for path, _ in leaves(config.tree)))
        return fields

    @cached_property
    def _external_and_stamps(self) -> tuple[list[ExternalManifest], dict[str, str] | None]:
        """The parts of `manifests_patch` that need not wait for helm."""
        return external_manifests(self.repository, self.sources), digests(self.repository)

    def _estimate(self, node: Node, patches: Sequence[Patch]) -> MachineConfig:
        repository = self.repository
        return estimate(
            repository.cluster,
            node,
            repository.config_version,
            repository.kubernetes,
            repository.installer_for(node),
            [patch.document.value for patch in patches],
        )

    def _read(self, manifest: Manifest) -> Component | None:
        if manifest not in self._manifests:
            self._manifests[manifest] = None
            try:
                # Even with the key, a secret address is not asked: its answer would go into the cache.
                if manifest.secret and (manifest.url or self.secrets.keyless):
                    raise _encrypted(manifest)
                self._manifests[manifest] = manifest.read(self.sources)
            except LockError as error:
                self._note("download", error, manifest)
            except (StandInError, DownloadError, InputError) as error:
                private = isinstance(error, StandInError) or manifest.needs_headers
                self._note("secret" if private else "download" if manifest.url else "patch", error, manifest)
        return self._manifests[manifest]

    def _note(self, part: Part, error: TalosmithError, manifest: Manifest | None = None) -> None:
        self._unread.setdefault((part, str(error)), Unread(part, error, manifest))


def _encrypted(manifest: Manifest) -> StandInError:
    return StandInError(
        f"{manifest} is encrypted, so its objects are not known",
        file=manifest.file,
        line=manifest.line,
        fix="move it to a file of its own in bootstrap/, where only Secret data is encrypted",
    )
