"""A rendered repository: components, and the manifests that Talos gets from them."""

from collections.abc import Iterable
from dataclasses import dataclass

from talosmith.model.charts import Chart
from talosmith.model.objects import KubeObject, to_stream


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
