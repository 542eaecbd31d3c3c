"""A chart with its values, ready to be rendered again with others."""

import functools
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject, read_objects
from talosmith.model.once import Once
from talosmith.model.paths import FieldPath, find, lookup, merged, with_value
from talosmith.model.scopes import defined_kind
from talosmith.model.versions import Version
from talosmith.programs import helm
from talosmith.snapshot.chart_files import any_text, let_the_clock_move


@dataclass(frozen=True)
class Values:
    """Values that the user wrote in one place."""

    value: Mapping[str, Any] = field(repr=False)
    file: str
    line: int | None = None
    """Of their document."""
    path: FieldPath = ()
    """Within that document."""


@dataclass(frozen=True, kw_only=True)
class ChartUse:
    title: str
    chart: Path
    """An archive or a folder."""
    dependencies: tuple[Path, ...] = ()
    """What `helm dependency build` would put into that folder."""
    release: str
    namespace: str
    kubernetes: Version
    api_versions: tuple[str, ...] = field(repr=False)
    layers: tuple[Values, ...]
    file: str
    parameters: tuple[helm.Parameter, ...] = ()
    """Those with `keys_of` stand in `layers` too, so that the rules can take them out or change them."""
    switches: tuple[str, ...] = ("--include-crds",)
    """Flags of `helm template` that take no value."""
    _rendered: Once[None, tuple[list[KubeObject], float]] = field(
        default_factory=Once, init=False, repr=False, compare=False
    )
    """Not a `cached_property`: before Python 3.12, all instances share its lock and would take turns."""

    @functools.cached_property
    def asks_for_kinds(self) -> bool:
        """Whether its output may depend on `api_versions`."""
        return any_text(lambda text: b"APIVersions" in text, (self.chart, *self.dependencies), self._texts)

    @property
    def values(self) -> dict[str, Any]:
        return functools.reduce(merged, (layer.value for layer in self.layers), {})

    @property
    def objects(self) -> list[KubeObject]:
        """What it gives with its own values, before kustomize or Argo CD changes anything."""
        return self._first[0]

    def again(self) -> list[KubeObject]:
        """`objects` again, and in a later second if that can matter."""
        let_the_clock_move(self._first[1], (self.chart, *self.dependencies), self._texts)
        return self.render(self.values)

    @property
    def _first(self) -> tuple[list[KubeObject], float]:
        return self._rendered.get(None, lambda: (self.render(self.values), time.time()))

    @property
    def _texts(self) -> list[str]:
        return [yaml.dump(self.values), *(parameter.value for parameter in self.parameters)]

    def render(self, values: Mapping[str, Any]) -> list[KubeObject]:
        usual = self.values
        parameters = [
            parameter
            for parameter in self.parameters
            if not (keys := keys_of(parameter)) or find(values, keys) == find(usual, keys)
        ]
        try:
            with helm.with_dependencies(self.chart, self.dependencies) as chart:
                output = helm.template(
                    chart,
                    release=self.release,
                    namespace=self.namespace,
                    values=yaml.dump(values),
                    kubernetes=self.kubernetes,
                    api_versions=self.api_versions,
                    parameters=parameters,
                    switches=self.switches,
                )
            return objects_in(yaml.load_documents(output, "helm's output"), self.file, generated=True)
        except InputError as error:
            error.file, error.line, error.fix = self.file, None, "correct the values, or pin another version"
            raise


def merge_patch(base: Any, patch: Any) -> Any:
    """As `merged`, but a null removes its key: RFC 7386."""
    if not isinstance(patch, Mapping):
        return patch
    kept = base if isinstance(base, Mapping) else {}
    whole = {**kept, **{key: merge_patch(kept.get(key), item) for key, item in patch.items()}}
    return {key: item for key, item in whole.items() if key not in patch or item is not None}


def keys_of(parameter: helm.Parameter) -> list[str]:
    """Where it is among the values; empty for an item of a list, which only helm can place."""
    steps = re.split(r"(?<!\\)\.", parameter.name)
    return [] if "[" in parameter.name else [re.sub(r"\\(.)", r"\1", step) for step in steps]


def objects_in(documents: Iterable[yaml.Document], file: str, *, generated: bool = False) -> list[KubeObject]:
    """As `read_objects`, but Argo CD's hooks may have only a `generateName`."""
    named = []
    for each in documents:
        prefix = lookup(each.value, "metadata", "generateName")
        if prefix and not lookup(each.value, "metadata", "name"):
            body = with_value(each.value, ("metadata", "name"), f"{prefix}generated")
            each = yaml.Document(body, yaml.dump(body) if generated else each.text, each.start)
        named.append(each)
    return read_objects(named, file, generated=generated)


def served_api_versions(objects: Iterable[KubeObject]) -> tuple[str, ...]:
    """The APIs that these objects define. `helm.template` adds those of Kubernetes itself."""
    kinds = []
    for each in objects:
        versions = lookup(each.body, "spec", "versions")
        if (defined := defined_kind(each)) and isinstance(versions, list):
            kinds += [(defined[0], lookup(v, "name"), defined[1]) for v in versions if lookup(v, "served")]
    names = {f"{group}/{version}{tail}" for group, version, kind in kinds for tail in ("", f"/{kind}")}
    return tuple(sorted(names))
