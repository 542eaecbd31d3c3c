"""What git says that the cluster should hold, for a selection."""

from dataclasses import dataclass, field

from talosmith.compare.marks import is_secret
from talosmith.model.components import Component
from talosmith.model.errors import DownloadError, TalosmithError, choose_among, did_you_mean
from talosmith.model.objects import BUILT_IN_NAMESPACES, KubeObject, ObjectId, Target
from talosmith.model.scopes import Scopes
from talosmith.programs import process
from talosmith.snapshot.external import download_external
from talosmith.snapshot.namespaces import place
from talosmith.snapshot.renderer import Renderer, Rendering


@dataclass(frozen=True)
class Selection:
    components: tuple[str, ...] = ()
    """Also names of external manifests. None means all."""
    only: tuple[Target, ...] = ()
    secrets: bool = False
    """Compare Secrets too. The renderer must have the key."""
    mask_live: bool = False
    """Mask live values also in a component without secrets, whose last one may have just left git."""

    @property
    def everything(self) -> bool:
        return not self.components and not self.only

    def takes(self, id: ObjectId) -> bool:
        return not self.only or any(target.matches(id) for target in self.only)


@dataclass
class Expected:
    rendering: Rendering
    components: list[Component]
    """Those selected, whole. Each external manifest is one too."""
    unavailable: list[DownloadError]
    """External manifests that could not be had."""
    objects: list[tuple[Component, KubeObject]] = field(default_factory=list)
    """Those to compare."""
    skipped_secrets: int = 0
    ignored: int = 0


def expect(renderer: Renderer, selection: Selection) -> Expected:
    repository = renderer.repository
    inline, external = repository.component_names, list(repository.cluster.external_manifests)
    for name in selection.components:
        if name not in inline + external:
            fix = choose_among(name, inline + external, "components")
            raise TalosmithError(f"there is no component named {name!r}", fix=fix)
    names = selection.components or (*inline, *external)
    rendering, downloads = process.both(
        lambda: renderer.render(
            _with_neighbours(renderer, [name for name in inline if name in names], selection)
        ),
        lambda: download_external(renderer, names),
    )
    scopes = Scopes([*rendering.objects, *downloads.objects], repository.cluster.scopes)
    components = [each for each in rendering.components if each.name in names]
    for manifest, objects in downloads.found.items():
        # Its name may be a chart's too, and must not be taken for it.
        placed = place(objects, "default", scopes, [])
        components.append(Component(f"external/{manifest.name}", repository.cluster_file.path, placed))
    expected = Expected(rendering, components, downloads.errors)
    _select(expected, renderer, selection)
    return expected


def _with_neighbours(renderer: Renderer, names: list[str], selection: Selection) -> list[str]:
    """A chart's Namespace depends on who else declares or labels it."""
    releases = renderer.repository.releases
    namespaces = {
        releases[name].options.namespace for name in names if name in releases
    } - BUILT_IN_NAMESPACES
    if not any(selection.takes(ObjectId("", "Namespace", "", each)) for each in namespaces):
        return names
    sharing = [name for name, release in releases.items() if release.options.namespace in namespaces]
    return [*names, *sharing, *renderer.repository.layout.manifests]


def _select(expected: Expected, renderer: Renderer, selection: Selection) -> None:
    ignored = [each.target for each in renderer.repository.cluster.drift_ignore if not each.path]
    seen = set()
    for component in expected.components:
        for each in component.all_objects:
            if not selection.takes(each.id) or each.id in seen:
                continue
            seen.add(each.id)
            if any(target.matches(each.id) for target in ignored):
                expected.ignored += 1
            elif is_secret(each.id) and not selection.secrets:
                expected.skipped_secrets += 1
            else:
                expected.objects.append((component, each))
    if expected.unavailable:
        return
    for target in selection.only:
        if not any(map(target.matches, seen)):
            names = [f"{o.id.kind}/{o.id.name}" for each in expected.components for o in each.all_objects]
            fix = did_you_mean(target.text, names) or "write Kind, Kind/name or Kind/namespace/name"
            raise TalosmithError(f"--only {target} matches no object in git", fix=fix)
    if not expected.objects:
        fix = (
            "pass --secrets, with the key"
            if expected.skipped_secrets
            else "select more, or shorten drift.ignore"
        )
        raise TalosmithError("the selection leaves nothing to compare", fix=fix)
