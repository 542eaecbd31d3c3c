"""From patches and manifests to a node's machine config, validated and read back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.components import ExternalManifest, InlineManifest
from talosmith.model.errors import InputError, ProgramError, RejectedError, TalosmithError
from talosmith.model.findings import Finding, count
from talosmith.model.once import Once
from talosmith.model.paths import lookup
from talosmith.model.versions import Minor
from talosmith.programs import talosctl
from talosmith.programs.sources import Sources
from talosmith.repo.layout import BUNDLE_FILE
from talosmith.repo.repository import Repository
from talosmith.snapshot.errors import guarded
from talosmith.snapshot.patches import (
    Patch,
    first_of_like_nodes,
    node_patches,
    refuse_control_plane_documents,
    refuse_repeats,
    trace,
)
from talosmith.snapshot.secrets import Secrets
from talosmith.snapshot.stamps import node_stamp
from talosmith.talos import encryption, stamps, typed
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.patches import hostname_patch, manifests_patch
from talosmith.talos.versions import has_typed_documents

_BUNDLE_PARTS = (
    "cluster.id cluster.secret secrets.bootstraptoken trustdinfo.token certs.k8sserviceaccount.key "
    "certs.etcd.crt certs.etcd.key certs.k8s.crt certs.k8s.key certs.k8saggregator.crt "
    "certs.k8saggregator.key certs.os.crt certs.os.key"
)


@dataclass(frozen=True)
class NodeConfig:
    node: Node
    config: MachineConfig = field(repr=False)
    notes: tuple[Finding, ...]


class ManifestsPatch:
    """What every control plane gets, as a patch. Written out once, however many nodes there are."""

    def __init__(
        self, inline: Sequence[InlineManifest], external: Sequence[ExternalManifest], config_version: Minor
    ) -> None:
        documents = manifests_patch(inline, external, config_version)
        self.texts = MachineConfig(documents).inline_texts
        self.objects = [each for manifest in inline for each in manifest.objects]
        self.urls = MachineConfig(documents).external_urls
        self.patch = yaml.dump_all(documents)


def read_bundle(repository: Repository, secrets: Secrets) -> str:
    """The cluster's secrets bundle in plain text, or without the age key a fake one."""
    file = repository.layout.bundle
    if file and not file.is_sops:
        raise InputError(
            "the secrets bundle holds the cluster's root keys, and must be encrypted",
            file=file.path,
            fix=f"rename it to {BUNDLE_FILE} and run `sops encrypt --in-place` on it",
        )
    if secrets.keyless:
        from talosmith.snapshot import throwaway

        if file:
            secrets.open(file)  # refuses one that is not encrypted
        return throwaway.bundle((file.text if file else repository.cluster.name).encode())
    if file is None:
        raise missing_bundle()
    document = secrets.open(file).documents[0]
    require_whole_bundle(document.value, file.path)
    return document.clear_text


def require_whole_bundle(bundle: object, file: str) -> None:
    for part in _BUNDLE_PARTS.split():
        if not lookup(bundle, *part.split(".")):
            raise InputError(f"the secrets bundle lacks {part}", file=file, fix="restore it from git")


def missing_bundle() -> InputError:
    return InputError(
        "the secrets bundle is missing, and a new one would make this a different cluster",
        file=BUNDLE_FILE,
        fix="restore it from git, or recover it with `talosmith init --from-config`; for a new cluster, run "
        f"`talosctl gen secrets -o - | sops encrypt --filename-override {BUNDLE_FILE} /dev/stdin "
        f"> {BUNDLE_FILE}`",
    )


class Assembler:
    """Making one does all that needs no chart, so that it can overlap with templating."""

    def __init__(
        self, repository: Repository, sources: Sources, secrets: Secrets, bundle: str | None
    ) -> None:
        self._repository, self._sources, self._secrets = repository, sources, secrets
        self._bundle = bundle or read_bundle(repository, secrets)
        self._firsts: Once[Secrets, dict[str, Node]] = Once()
        self._settings: Once[tuple[Secrets, str], MachineConfig | TalosmithError] = Once()
        talosctl.require(repository.config_version, repository.talos.series)
        for node in repository.cluster.nodes:
            for file in repository.secret_files(repository.patches_for(node)):
                self._secrets.open(file)

    def config(self, node: Node, manifests: ManifestsPatch) -> NodeConfig:
        """One that may go to a node."""
        encryption.require_one_key(self._ciphers, BUNDLE_FILE)
        made = self._guarded(node, manifests, self._secrets)
        for cipher in self._ciphers if node.is_control_plane else ():
            encryption.require_key_kept(cipher, made.config, self._repository.config_version, BUNDLE_FILE)
        if node.is_control_plane:
            refuse_repeats(made.config, node_patches(self._repository, self._sources, self._secrets, node))
        return made

    def without_manifests(self, node: Node, secrets: Secrets | None = None) -> MachineConfig:
        """What the patches alone give. `secrets` opens them in place of the snapshot's."""
        manifests = ManifestsPatch([], [], self._repository.config_version)
        return self._guarded(node, manifests, secrets or self._secrets).config

    def settings(self, node: Node, secrets: Secrets | None = None) -> MachineConfig:
        """As `without_manifests`, for its `tree` alone.

        Nodes that differ only in their names share one run of talosctl, and its error if it fails.
        """
        opener = secrets or self._secrets
        firsts = self._firsts.get(
            opener, lambda: first_of_like_nodes(self._repository, self._sources, opener)
        )
        first = firsts.get(node.name, node)

        def make() -> MachineConfig | TalosmithError:
            try:
                return self.without_manifests(first, opener)
            except TalosmithError as error:
                return error

        made = self._settings.get((opener, first.name), make)
        if isinstance(made, TalosmithError):
            raise made
        path = made.path_of(Setting.HOSTNAME)
        return (
            made.changed(path, node.name)
            if path and node.name != first.name == made.get(Setting.HOSTNAME)
            else made
        )

    @cached_property
    def _ciphers(self) -> list[str]:
        return _bundle_ciphers(self._repository)

    def _guarded(self, node: Node, manifests: ManifestsPatch, secrets: Secrets) -> NodeConfig:
        return guarded(
            lambda opener: self._config(node, manifests, opener),
            secrets,
            self._repository.secret_files(self._repository.patches_for(node)),
            self._repository.cluster.stand_ins,
        )

    def _config(self, node: Node, manifests: ManifestsPatch, secrets: Secrets) -> NodeConfig:
        patches = node_patches(self._repository, self._sources, secrets, node)
        ours = manifests.patch if node.is_control_plane else ""
        if ours:
            _refuse_same_names(patches, manifests)
        try:
            text, warnings = self._generate(node, patches, ours)
        except RejectedError as error:
            raise self._explained(error, node, patches) from None
        config = MachineConfig(
            yaml.load_all(text, f"talosctl's config for {node.name}", yaml.Reader.STRICT), text
        )
        if ours:
            _confirm_intact(config, manifests)
        notes = [
            Finding(rule="talosctl", severity="warning", message=f"talosctl: {secrets.scrub(each)}")
            for each in warnings
        ]
        return NodeConfig(node, config, (*notes, *_notes(self._repository, node, config, patches, manifests)))

    def _generate(
        self, node: Node, patches: Sequence[Patch], manifests: str = "", bundle: str | None = None
    ) -> tuple[str, list[str]]:
        repository = self._repository
        values = [patch.document.value for patch in patches]
        hostname = node.hostname and hostname_patch(node.name, values, repository.config_version)
        stamp = node_stamp(repository, node)
        texts = [
            yaml.dump(hostname) if hostname else "",
            *(patch.document.clear_text for patch in patches),
            yaml.dump_all(stamps.node_patch(stamp, repository.config_version, values)) if stamp else "",
            manifests,
        ]
        generate = partial(
            talosctl.generate_config,
            name=repository.cluster.name,
            endpoint=repository.cluster.endpoint,
            role=node.role,
            bundle=bundle or self._bundle,
            talos=repository.talos.series,
            config_version=repository.config_version,
            kubernetes=repository.kubernetes,
            installer=repository.installer_for(node),
            patches=[each for each in texts if each],
        )
        # talosctl takes longer to start than to validate, so the second one starts beside the first.
        text = cache(generate)
        warnings = talosctl.validate(text, repository.cluster.mode, repository.talos.series)
        return text(), warnings

    def _explained(self, error: RejectedError, node: Node, patches: Sequence[Patch]) -> InputError:
        """Only a message about a patch is passed on: the bundle and the manifests hold secrets too."""
        if encryption.MISSING in error.message and self._ciphers == [encryption.AESCBC]:
            return encryption.lost_key(encryption.AESCBC, self._repository.config_version, BUNDLE_FILE)
        if trace(error, patches, lambda some: self._generate(node, some)):
            error.message = f"talosctl refuses this patch for {node.name}: {error.message}"
            error.fix = "see Talos's configuration reference for your configVersion"
            if "lookup failed" in error.message:
                error.fix = "delete only what exists; control-plane keys belong in talos-controlplane.yaml"
            elif encryption.CONFLICT in error.message:
                error.fix = encryption.WITH_TYPED_DOCUMENTS
            elif "v1alpha1 config" in error.message and has_typed_documents(self._repository.config_version):
                error.fix = typed.ASK_CHECK
            return error

        from talosmith.snapshot import throwaway

        try:
            self._generate(node, patches, bundle=throwaway.bundle(b""))
        except RejectedError as other:
            return InputError(
                f"talosctl refuses the config of {node.name}: {other.message}",
                file=self._repository.cluster_file.path,
                fix="check the endpoint, mode and configVersion",
            )
        return InputError(
            "talosctl refuses the secrets bundle or the manifests; "
            "its message is withheld, since it may quote them",
            file=BUNDLE_FILE,
            fix="if `render --keyless` works, restore the bundle from git",
        )


def unvalidated(
    repository: Repository,
    node: Node,
    config: MachineConfig,
    patches: Sequence[Patch],
    manifests: ManifestsPatch,
) -> NodeConfig:
    """An estimated config, held to all that `Assembler.config` asks and that takes no talosctl."""
    ciphers = _bundle_ciphers(repository)
    encryption.require_one_key(ciphers, BUNDLE_FILE)
    if node.is_control_plane:
        _refuse_same_names(patches, manifests)
        refuse_repeats(config, patches)
        for cipher in ciphers if has_typed_documents(repository.config_version) else ():
            encryption.require_key_kept(cipher, config, repository.config_version, BUNDLE_FILE)
    else:
        refuse_control_plane_documents(config, patches)
    return NodeConfig(node, config, tuple(_notes(repository, node, config, patches, manifests)))


def _bundle_ciphers(repository: Repository) -> list[str]:
    """From the file, whose names are readable without the age key."""
    file = repository.layout.bundle
    documents = yaml.load_documents(file.text, file.path, yaml.Reader.SOPS) if file else []
    return encryption.bundle_ciphers(documents[0].value) if documents else []


def _notes(
    repository: Repository,
    node: Node,
    config: MachineConfig,
    patches: Sequence[Patch],
    manifests: ManifestsPatch,
) -> Iterator[Finding]:
    if node.is_control_plane and manifests.objects:
        yield from _also_in_patches(patches, manifests)
    if config.get(Setting.INSTALLER) != repository.installer_for(node):
        yield from _overridden_installer(patches)


def _refuse_same_names(patches: Sequence[Patch], manifests: ManifestsPatch) -> None:
    for patch in patches:
        for name in sorted(patch.config.inline_texts.keys() & manifests.texts.keys()):
            raise InputError(
                f"this patch has an inline manifest {name!r}, and so does a file in bootstrap/",
                file=patch.file.path,
                line=patch.document.line,
                fix="remove it from the patch, or rename it",
            )


def _confirm_intact(config: MachineConfig, manifests: ManifestsPatch) -> None:
    texts, urls = config.inline_texts, config.external_urls
    damaged = [name for name, text in manifests.texts.items() if texts.get(name) != text]
    if lost := damaged + [url for url in manifests.urls if url not in urls]:
        raise ProgramError(
            f"talosctl changed or lost {', '.join(lost)} on the way into the config",
            fix="try the talosctl that `talosmith tools install` installs, and report this",
        )


def _also_in_patches(patches: Sequence[Patch], manifests: ManifestsPatch) -> Iterator[Finding]:
    """Only a warning: while a manifest moves from a patch into a file, both may well exist."""
    for patch in patches:
        theirs = {each.id for each in patch.config.objects}
        for file, number in Counter(each.file for each in manifests.objects if each.id in theirs).items():
            yield Finding(
                rule="defined-twice",
                severity="warning",
                message=f"this patch inlines {count(number, 'object')} that {file} also defines",
                file=patch.file.path,
                line=patch.document.line,
                fix="remove that manifest from the patch",
            )


def _overridden_installer(patches: Sequence[Patch]) -> list[Finding]:
    return [
        Finding(
            rule="installer-overridden",
            severity="warning",
            message="this patch overrides the installer image, so the Talos pin and schematic do not set it",
            file=file,
            line=line,
            fix="remove the image, and give the schematic with `# schematic: <id>` or talos-schematic.yaml",
        )
        for patch in patches
        if (path := patch.config.path_of(Setting.INSTALLER))
        for file, line in [patch.place(patch.path_to(path))]
    ][-1:]
