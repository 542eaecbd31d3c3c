"""The presets, as their data files describe them. docs/adding.md explains each key."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from talosmith.model import pins, yaml
from talosmith.model.charts import ChartRef
from talosmith.model.paths import lookup
from talosmith.repo import edits
from talosmith.writing.scaffold import SCAFFOLD, read_templates

PRESETS = Path(__file__).parent.parent.parent / "presets"


@dataclass(frozen=True, kw_only=True)
class Preset:
    name: str
    summary: str
    layer: str
    needs: Sequence[str] = ()
    asks: Mapping[str, str] = field(default_factory=dict)
    """The question for each secret, by the placeholder that the answer replaces."""
    encrypt: Sequence[str] = ()
    """The keys that hold secrets, in bootstrap/."""
    note: str = ""
    namespace: str | None = None
    fixed_namespace: bool = False

    # A preset has a chart of its own, ...
    chart: Mapping[str, str] | None = None
    pod_security: str | None = None
    values: str = ""
    secrets: str = ""
    manifests: str = ""
    makes: Sequence[str] = ()
    """The Secrets that the chart makes in the cluster."""

    # ... or takes its parts from the reference cluster, so that the two cannot drift apart.
    templates: Mapping[str, str] = field(default_factory=dict)
    """Those that `files` names, by path. A preset with no chart may bring its own, in `folders`."""
    cluster: Sequence[str] = ()
    talos: Sequence[str] = ()
    cluster_key: bool = False
    talos_roles: Sequence[str] = ()
    """Those of the Talos API that its Pods ask for."""

    moved: bool = False
    """The user chose the namespace."""
    shared: bool = False
    """That namespace is declared already, so it gets no labels."""

    @property
    def ref(self) -> ChartRef | None:
        if self.chart:
            return ChartRef(**self.chart)
        for path, text in self.templates.items():
            if found := pins.parse_pins(text, path):
                return ChartRef.from_pin(found[0])
            if path.endswith("/application.yaml"):
                source = lookup(yaml.load(text, path), "spec", "source")
                return ChartRef(source["repoURL"], source["chart"], source["targetRevision"])
        return None

    def at_version(self, version: str) -> "Preset":
        assert self.ref
        pinned = self._with_text(r"# version: |targetRevision: ", self.ref.version, version)
        return replace(pinned, chart=self.chart and {**self.chart, "version": version})

    def in_namespace(self, namespace: str, *, shared: bool) -> "Preset":
        before = r" namespace: |kind: Namespace\nmetadata:\n  name: "
        changed = self._with_text(before, str(self.namespace), edits.scalar(namespace))
        return replace(changed, namespace=namespace, moved=True, shared=shared)

    def _with_text(self, before: str, old: str, new: str) -> "Preset":
        """With `new` on each line that ends in the pattern `before` and then `old`."""

        def changed(text: str) -> str:
            return re.sub(rf"({before}){re.escape(old)}$", lambda m: m[1] + new, text, flags=re.MULTILINE)

        templates = {path: changed(text) for path, text in self.templates.items()}
        return replace(
            self, templates=templates, values=changed(self.values), manifests=changed(self.manifests)
        )


@functools.cache
def reference() -> dict[str, str]:
    return read_templates(SCAFFOLD)


@functools.cache
def all_presets() -> dict[str, Preset]:
    found = {}
    for path in sorted(PRESETS.glob("*.yaml"), key=lambda each: each.stem):
        data = yaml.load(path.read_text("utf-8"), path.name, yaml.Reader.STRICT)
        files = tuple(f"{each}/" for each in data.pop("files", ()))
        templates = {name: text for name, text in reference().items() if f"{name}/".startswith(files)}
        for folder in data.pop("folders", ()):
            own = read_templates(PRESETS / folder)
            templates |= {f"{data['layer']}/{path.stem}/{name}": text for name, text in own.items()}
        found[path.stem] = Preset(
            name=path.stem,
            templates=templates,
            **{re.sub("([A-Z])", r"_\1", key).lower(): each for key, each in data.items()},
        )
    return found
