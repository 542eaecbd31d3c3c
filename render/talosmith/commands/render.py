"""`render`: machine config, or only the manifests, for a repository."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from talosmith.model.cluster import Node
from talosmith.model.components import Component, inline_manifests
from talosmith.model.errors import TalosmithError, choose_among
from talosmith.model.findings import Finding
from talosmith.model.objects import to_stream
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.layout import BOOTSTRAP
from talosmith.repo.repository import Repository
from talosmith.snapshot.assemble import Assembler, Manifests, missing_bundle
from talosmith.snapshot.renderer import Renderer, Rendering
from talosmith.snapshot.variables import external_manifests
from talosmith.writing.private import write_private

Form = Literal["config", "patch", "manifests"]

KEYLESS_WARNING = (
    "# WARNING: KEYLESS RENDER. DO NOT APPLY.\n"
    "# Its secrets are stand-ins and its keys are throwaway ones: applying it would lock you out.\n"
)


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
    nodes = select_nodes(repository, [node] if node else [])
    notes = version_notes(repository)
    renderer = Renderer(repository, sources, keyless=keyless)
    if form == "config":
        rendering, meanwhile = process.both(
            renderer.render, lambda: (Assembler(renderer), external_manifests(repository, sources))
        )
        assembler, external = meanwhile
        manifests = Manifests(inline_manifests(rendering.components), external, repository.config_version)
        configs = assembler.configs(manifests, nodes)
        texts = {each.node.name: each.text for each in configs}
        notes += [note for each in configs for note in each.notes]
        if repository.layout.bundle is None:
            notes.append(Finding.from_error("missing-bundle", missing_bundle(), "warning"))
    elif form == "patch":
        rendering = renderer.render()
        texts = {"patch": manifests_of(renderer, rendering).patch or "cluster: {}\n"}
    else:
        rendering = renderer.render()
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


def require_own_folder(folder: Path, repository: Repository) -> None:
    target = folder.resolve()
    if target in (repository.root, repository.root / BOOTSTRAP) or target.is_relative_to(
        repository.root / "deploy"
    ):
        raise TalosmithError(
            f"{folder} holds sources, and the output holds secrets", fix="give it a folder of its own"
        )


def manifests_of(renderer: Renderer, rendering: Rendering) -> Manifests:
    repository = renderer.repository
    external = external_manifests(repository, renderer.sources)
    return Manifests(inline_manifests(rendering.components), external, repository.config_version)


def select_nodes(repository: Repository, names: Sequence[str]) -> list[Node]:
    """Those named, or all."""
    known = [node.name for node in repository.cluster.nodes]
    for name in names:
        if name not in known:
            fix = choose_among(name, known, "nodes")
            raise TalosmithError(
                f"there is no node named {name!r}", file=repository.cluster_file.path, fix=fix
            )
    return [node for node in repository.cluster.nodes if node.name in names or not names]


def version_notes(repository: Repository) -> list[Finding]:
    warning = repository.check_versions()
    return [Finding(rule="unknown-talos", severity="warning", message=warning)] if warning else []


def _component_text(component: Component) -> str:
    first = ("Namespace", "CustomResourceDefinition")
    return to_stream(
        sorted(component.all_objects, key=lambda each: (*first, each.id.kind).index(each.id.kind))
    )
