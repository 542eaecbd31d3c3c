"""Digests of what a render is made from. They take no key, no chart and no program.

They cover parsed input, with ciphertext in place of secrets. Clusters hold them, so what goes into one
may change only where a new key of cluster.yaml is in use: `_digest` leaves empty parts out.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.cluster import Node
from talosmith.model.paths import leaves
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.variables import expand, external_manifests
from talosmith.talos.config import MachineConfig
from talosmith.talos.effects import gives_manifests

PATCHES = "talos"
"""The key for the manifests that come from the patches. No component can have this name."""


@dataclass(frozen=True)
class Stamp:
    name: str
    """As `drift` takes it."""
    file: str
    digest: str


def node_stamp(repository: Repository, node: Node) -> str | None:
    """Without the pins and the schematic, which a Node shows by itself."""
    cluster, bundle = repository.cluster, repository.layout.bundle
    if not cluster.stamp:
        return None
    return _digest(
        cluster=cluster.name,
        endpoint=cluster.endpoint,
        config_version=repository.config_version,
        installer=cluster.installer,
        role=node.role,
        hostname=node.hostname and node.name,
        patches=_patches(repository, node),
        bundle=bundle and _documents(bundle),
    )


def manifest_stamps(repository: Repository) -> dict[str, Stamp] | None:
    """By their key in the ConfigMap."""
    if not repository.cluster.stamp:
        return None
    stamps = {
        key_of(name): Stamp(name, repository.layout.file_of(name).path, _component(repository, name))
        for name in repository.component_names
    }
    for manifest in external_manifests(repository, None):
        stamp = Stamp(manifest.name, repository.cluster_file.path, _digest(url=manifest.url))
        stamps[key_of(manifest.name, external=True)] = stamp
    node = repository.cluster.control_planes[0]
    if settings := _manifest_settings(_patches(repository, node)):
        stamps[PATCHES] = Stamp(PATCHES, repository.patches_for(node)[0].path, _digest(settings=settings))
    return stamps


def key_of(name: str, *, external: bool = False) -> str:
    """In the ConfigMap. An external manifest may have a component's name."""
    return f"external.{name}" if external else name.replace(" ", "__")


def digests(repository: Repository) -> dict[str, str] | None:
    """What the ConfigMap holds."""
    stamps = manifest_stamps(repository)
    return None if stamps is None else {key: stamp.digest for key, stamp in stamps.items()}


def _component(repository: Repository, name: str) -> str:
    documents = _documents(repository.layout.file_of(name))
    if not (release := repository.releases.get(name)):
        return _digest(documents=documents)
    ref, options = release.ref, release.options
    return _digest(
        documents=documents,
        chart=(ref.repository, ref.name, ref.version.removeprefix("v")),
        namespace=options.namespace,
        labels=options.namespace_labels,
        annotations=options.namespace_annotations,
        api_versions=sorted(options.api_versions),
        drop=[(selector.target.text, selector.path) for selector in options.drop],
    )


def _patches(repository: Repository, node: Node) -> list[Any]:
    documents = []
    for file in repository.patches_for(node):
        text = expand(file.text, file.path, repository, None, node) if file.is_template else file.text
        documents += _documents(SourceFile(file.path, text), yaml.Reader.STRICT)
    return documents


def _manifest_settings(patches: list[Any]) -> list[Any]:
    """All that reaches the cluster only through a sync."""
    found: list[Any] = []
    for config in (MachineConfig([patch]) for patch in patches):
        found += sorted(
            (leaf for leaf in leaves(config.tree) if leaf[0] and gives_manifests(leaf[0])), key=str
        )
        found += (*config.inline_texts.items(), *config.external_urls)
    return found


def _documents(file: SourceFile, reader: yaml.Reader = yaml.Reader.KUBERNETES) -> list[Any]:
    documents = yaml.load_documents(file.text, file.path, yaml.Reader.SOPS if file.is_sops else reader)
    return list(filter(None, map(encrypted.content, documents)))


def _digest(**parts: Any) -> str:
    text = json.dumps({name: part for name, part in parts.items() if part}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
