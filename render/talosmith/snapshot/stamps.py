"""Digests of a render's inputs. Computing them needs no age key, no chart and no program.

They cover parsed input, with ciphertext in place of secrets. Clusters hold them, so what goes into one
may change only where a new key of cluster.yaml is in use: `_digest` leaves empty parts out.
"""

import hashlib
import json
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.charts import ChartFolder, ChartRef
from talosmith.model.cluster import Node
from talosmith.model.errors import StandInError
from talosmith.model.paths import leaves
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.branches import all_inputs, branches_on
from talosmith.snapshot.charts import chart_contents
from talosmith.snapshot.inputs import open_input
from talosmith.snapshot.overrides import laid_over, without_overridden
from talosmith.snapshot.secrets import StandIns
from talosmith.snapshot.variables import external_manifests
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
    patches = _Contents(repository, repository.patches_for(node), node)
    return _digest(
        cluster=cluster.name,
        endpoint=cluster.endpoint,
        config_version=repository.config_version,
        installer=node.installer or cluster.installer,
        role=node.role,
        hostname=node.hostname and node.name,
        patches=without_overridden(patches.documents),
        secret_use=patches.secret_use,
        bundle=bundle and _documents(bundle),
    )


def manifest_stamps(repository: Repository) -> dict[str, Stamp] | None:
    """By their key in the ConfigMap."""
    if not repository.cluster.stamp:
        return None
    stamps = {
        key_of(name): Stamp(name, repository.file_of(name).path, component_digest(repository, name))
        for name in repository.component_names
    }
    for manifest in external_manifests(repository, None):
        file, _ = repository.cluster_file.place(("externalManifests", manifest.name))
        stamps[key_of(manifest.name, external=True)] = Stamp(manifest.name, file, _digest(url=manifest.url))
    node = repository.cluster.control_planes[0]
    files = repository.patches_for(node)
    if settings := _manifest_settings(without_overridden(_Contents(repository, files, node).documents)):
        stamps[PATCHES] = Stamp(PATCHES, files[0].path, _digest(settings=settings))
    return stamps


def key_of(name: str, *, external: bool = False) -> str:
    """In the ConfigMap. An external manifest may have a component's name."""
    return f"external.{name}" if external else name.replace(" ", "__")


def digests(repository: Repository) -> dict[str, str] | None:
    """What the ConfigMap holds."""
    stamps = manifest_stamps(repository)
    return None if stamps is None else {key: stamp.digest for key, stamp in stamps.items()}


def component_digest(repository: Repository, name: str) -> str:
    if not (release := repository.releases.get(name)):
        return _digest(documents=_documents(repository.layout.manifests[name]))
    ref, options, contents = release.ref, release.options, _Contents(repository, release.files)
    return _digest(
        documents=laid_over(contents.by_file),
        secret_use=contents.secret_use,
        chart=(ref.repository, ref.name, ref.version.removeprefix("v"))
        if isinstance(ref, ChartRef)
        else _folder(repository, ref),
        namespace=options.namespace,
        labels=options.namespace_labels,
        annotations=options.namespace_annotations,
        api_versions=sorted(options.api_versions),
        drop=[(selector.target.text, selector.path) for selector in options.drop],
        patches=[(dict(each.target), each.patch) for each in options.patches],
    )


class _Contents:
    """What some files say. A template gets stand-ins for its secrets."""

    def __init__(self, repository: Repository, files: Sequence[SourceFile], node: Node | None = None) -> None:
        self._repository, self._node = repository, node
        self.secret_use: list[Any] = []
        """What a stand-in does not show: a boolean's new ciphertext, and the other branch of an `if`."""
        reader = yaml.Reader.STRICT if node else yaml.Reader.KUBERNETES
        self.by_file = [
            self._expanded(file) if file.is_template else _documents(file, reader) for file in files
        ]
        self.documents = [document for documents in self.by_file for document in documents]

    def _expanded(self, file: SourceFile) -> list[Any]:
        """`standIns` play no part, since they change nothing in a real render."""
        repository, node = self._repository, self._node
        try:
            made = open_input(file, repository, None, StandIns(()), node)
            if made.secrets:
                other = open_input(file, repository, None, StandIns((), variant=1), node)
                ciphertexts = sorted(secret.ciphertext for secret in (*made.secrets, *other.secrets))
                self.secret_use += [ciphertexts, [each.value for each in other.documents if each.value]]
            if branches_on(made):
                self.secret_use.append(all_inputs(repository, file, node))
            return [each.value for each in made.documents if each.value]
        except StandInError:  # it expands only with the key, so all that it may read counts
            self.secret_use.append(all_inputs(repository, file, node))
            return []


def _folder(repository: Repository, chart: ChartFolder) -> dict[str, Any]:
    """Moving the folder changes nothing, and nor do line ends, or comments outside its templates."""
    found: dict[str, Any] = {}
    for path, data in chart_contents(repository.disk, chart).items():
        name = posixpath.relpath(path, chart.path)
        if name in ("Chart.yaml", "values.yaml"):
            found[name] = _documents(repository.disk.read(path))
        else:
            found[name] = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
    return found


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
