"""The presets, as their data files describe them. docs/adding.md explains each key."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from talosmith.jobs.init import SCAFFOLD, read_templates
from talosmith.model import pins, yaml
from talosmith.model.charts import ChartRef
from talosmith.model.paths import lookup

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

    # A preset has a chart of its own, ...
    chart: Mapping[str, str] | None = None
    namespace: str | None = None
    pod_security: str | None = None
    values: str = ""
    secrets: str = ""
    manifests: str = ""

    # ... or takes its parts from the reference cluster, so that the two cannot drift apart.
    files: Sequence[str] = ()
    cluster: Sequence[str] = ()
    talos: Sequence[str] = ()
    cluster_key: bool = False

    @property
    def templates(self) -> dict[str, str]:
        """`files`, with each folder opened."""
        return {
            path: text
            for each in self.files
            for path, text in reference().items()
            if path == each or path.startswith(f"{each}/")
        }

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


@functools.cache
def reference() -> dict[str, str]:
    return read_templates(SCAFFOLD)


@functools.cache
def all_presets() -> dict[str, Preset]:
    found = {}
    for path in sorted(PRESETS.glob("*.yaml"), key=lambda each: each.stem):
        data = yaml.load(path.read_text("utf-8"), path.name, yaml.Reader.STRICT)
        renamed = {"podSecurity": "pod_security", "clusterKey": "cluster_key"}
        found[path.stem] = Preset(
            name=path.stem, **{renamed.get(key, key): each for key, each in data.items()}
        )
    return found
