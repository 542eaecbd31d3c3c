"""`render`: machine config, or only the manifests, for a repository."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from talosmith.model.components import Component
from talosmith.model.findings import Finding
from talosmith.model.objects import to_stream
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.assemble import missing_bundle
from talosmith.snapshot.downloads import mismatches, unlocked
from talosmith.snapshot.secrets import Decrypted
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.strays import stray_files
from talosmith.writing.private import KEYLESS_WARNING, require_own_folder, write_private

Form = Literal["config", "patch", "manifests"]


@dataclass(frozen=True)
class Output:
    files: Mapping[str, str] = field(repr=False)
    """Each file's text, by name."""
    components: Sequence[Component] = field(repr=False)
    notes: Sequence[Finding]
    whole: bool
    """False for one node's config, which does not make the others' files stale."""


def render(
    repository: Repository,
    sources: Sources,
    *,
    keyless: bool = False,
    form: Form = "config",
    node: str | None = None,
) -> Output:
    nodes = repository.select_nodes([node] if node else [])
    notes = [*repository.check_versions(), *stray_files(repository)]
    snapshot = Snapshot(repository, sources, None if keyless else Decrypted())
    configs = snapshot.configs(nodes) if form == "config" else []
    rendering = snapshot.rendering()
    snapshot.require("component")
    for error in mismatches(snapshot):
        raise error
    notes += unlocked(snapshot)
    if form == "config":
        texts = {made.node.name: made.config.text for made in configs}
        notes += [note for made in configs for note in made.notes]
        if repository.layout.bundle is None:
            notes.append(Finding.from_error("missing-bundle", missing_bundle(), "warning"))
    elif form == "patch":
        texts = {"patch": snapshot.manifests_patch.patch or "cluster: {}\n"}
    else:
        texts = {each.name: _component_text(each) for each in rendering.components if each.all_objects}
        if names := ", ".join(repository.cluster.external_manifests):
            message = f"the external manifests are not among these files: {names}"
            notes.append(Finding(rule="external-manifests", severity="note", message=message))
    suffix, header = (".keyless.yaml", KEYLESS_WARNING) if keyless else (".yaml", "")
    files = {name + suffix: header + text for name, text in texts.items()}
    return Output(files, rendering.components, list(dict.fromkeys([*rendering.notes, *notes])), not node)


def write(output: Output, folder: Path, repository: Repository) -> list[Path]:
    require_own_folder(folder, repository)
    return write_private(folder, output.files, remove_stale=output.whole)


def _component_text(component: Component) -> str:
    first = ("Namespace", "CustomResourceDefinition")
    return to_stream(
        sorted(component.all_objects, key=lambda each: (*first, each.id.kind).index(each.id.kind))
    )
