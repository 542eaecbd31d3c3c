"""The manifests that a node applies: their names, their order, and where their objects go."""

from collections.abc import Iterable, Mapping, Sequence

from talosmith.model.components import Component, InlineManifest, all_objects
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject
from talosmith.model.scopes import Scopes, defined_kind

NAMESPACES_MANIFEST = "00-namespaces"


def inline_manifests(components: Sequence[Component]) -> list[InlineManifest]:
    """In Talos's order, which is by name. Namespaces lead: `upgrade-k8s` 1.12 takes objects as they come."""
    manifests: dict[str, tuple[KubeObject, ...]] = {}
    for component in components:
        for name, objects in (
            (component.name, component.objects),
            (f"{component.name}-secrets", component.extras),
        ):
            if not (rest := tuple(each for each in objects if not each.id.is_namespace)):
                continue  # Talos mistakes an empty manifest for a download
            if name in manifests:
                raise InputError(
                    f"this file and {manifests[name][0].file} both define the inline manifest {name!r}",
                    file=component.file,
                    fix="rename one of them",
                )
            manifests[name] = rest
    if namespaces := [each for each in all_objects(components) if each.id.is_namespace]:
        manifests[_first_name(manifests)] = tuple(definitions_first(namespaces))
    return [InlineManifest(name, manifests[name]) for name in sorted(manifests)]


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


def manifest_names(components: Iterable[str]) -> set[str]:
    """The inline manifests that a render may make of these."""
    return {NAMESPACES_MANIFEST, *(f"{name}{suffix}" for name in components for suffix in ("", "-secrets"))}


def pooled(manifests: Mapping[str, Sequence[KubeObject]]) -> list[KubeObject]:
    """The objects of some manifests, which Talos takes in the order of their IDs."""
    return [each for id in sorted(manifests) for each in manifests[id]]


def definitions_first(objects: Iterable[KubeObject]) -> list[KubeObject]:
    """As a node creates them: Namespaces by name, then CRDs by name, then the rest as they come."""

    def place(each: KubeObject) -> tuple[int, str]:
        if each.id.is_namespace:
            return 0, each.id.name
        return (1, each.id.name) if defined_kind(each) else (2, "")

    return sorted(objects, key=place)


def settled(objects: Iterable[KubeObject], scopes: Scopes) -> list[KubeObject]:
    """Each in the namespace where a node creates it."""
    return [scopes.place(each, "default") for each in objects]
