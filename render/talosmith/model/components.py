"""A rendered repository: components, and the manifests that Talos gets from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from talosmith.model.charts import Chart
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject, to_stream

NAMESPACES_MANIFEST = "00-namespaces"


@dataclass(frozen=True)
class Component:
    """All that one file in bootstrap/ gives."""

    name: str
    file: str
    objects: tuple[KubeObject, ...]
    extras: tuple[KubeObject, ...] = ()
    """A values file's further documents."""
    chart: Chart | None = None
    has_secrets: bool = False
    """Whether its file holds encrypted values."""

    @property
    def all_objects(self) -> tuple[KubeObject, ...]:
        return self.objects + self.extras


@dataclass(frozen=True)
class InlineManifest:
    name: str
    objects: tuple[KubeObject, ...]

    @property
    def text(self) -> str:
        return to_stream(self.objects)


@dataclass(frozen=True)
class ExternalManifest:
    name: str
    url: str


def all_objects(components: Iterable[Component]) -> list[KubeObject]:
    return [each for component in components for each in component.all_objects]


def inline_manifests(components: Sequence[Component]) -> list[InlineManifest]:
    """In Talos's order, which is by name. Namespaces lead: `upgrade-k8s` 1.12 takes objects as they come."""
    manifests: dict[str, tuple[KubeObject, ...]] = {}
    for component in components:
        for name, objects in (
            (component.name, component.objects),
            (f"{component.name}-secrets", component.extras),
        ):
            if not (rest := tuple(each for each in objects if not _is_namespace(each))):
                continue  # Talos mistakes an empty manifest for a download
            if name in manifests:
                raise InputError(
                    f"this file and {manifests[name][0].file} both give the inline manifest {name!r}",
                    file=component.file,
                    fix="rename one of them",
                )
            manifests[name] = rest
    if namespaces := sorted(filter(_is_namespace, all_objects(components)), key=lambda each: each.id.name):
        manifests[_first_name(manifests)] = tuple(namespaces)
    return [InlineManifest(name, manifests[name]) for name in sorted(manifests)]


def _is_namespace(each: KubeObject) -> bool:
    return each.id[:2] == ("", "Namespace")


def _first_name(manifests: dict[str, tuple[KubeObject, ...]]) -> str:
    first = min(manifests, default="z")
    for name in (NAMESPACES_MANIFEST, "0-0-namespaces"):
        if name < first:
            return name
    raise InputError(
        "this name sorts before the manifest of Namespaces, which has to come first",
        file=manifests[first][0].file,
        fix="start the file's name with 01- or a letter",
    )
