"""A rendered repository: components, and the manifests that Talos gets from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from talosmith.model.charts import Chart
from talosmith.model.objects import KubeObject, to_stream


@dataclass(frozen=True)
class Component:
    """All that one chart, or one file of manifests, gives."""

    name: str
    file: str
    objects: tuple[KubeObject, ...]
    extras: tuple[KubeObject, ...] = ()
    """A values file's further documents."""
    chart: Chart | None = None
    has_secrets: bool = False
    """Whether encrypted values can reach it."""

    @property
    def files(self) -> set[str]:
        """Those that its objects name: a base's values file may hold further documents too."""
        return {self.file, *(each.file for each in self.extras)}

    @property
    def all_objects(self) -> tuple[KubeObject, ...]:
        return self.objects + self.extras

    @cached_property
    def mentions_secrets(self) -> bool:
        return any("secret" in each.text.lower() for each in self.all_objects)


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
