"""Where a render records what it was made from, so that a reader of the cluster can tell."""

from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.model.components import InlineManifest
from talosmith.model.objects import Body, KubeObject, identify
from talosmith.model.paths import items_at, lookup, with_value
from talosmith.model.versions import Minor
from talosmith.talos import versions
from talosmith.talos.config import STAMP, MachineConfig, Setting
from talosmith.talos.patches import documents_setting

CONFIG_MAP: Body = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "talosmith-rendered", "namespace": "kube-system"},
}
CONFIG_MAP_ID = identify(CONFIG_MAP)


def node_patch(stamp: str, config_version: Minor, patches: Sequence[Any] = ()) -> list[dict[str, Any]]:
    """Talos copies the annotation to the Node as soon as it runs the config.

    The two forms cannot be combined, so it takes the one that the user's `patches` leave.
    """
    typed, older = Setting.NODE_ANNOTATIONS.paths
    theirs = MachineConfig(patches).of_kind(str(typed[0]))
    is_typed = "$patch" not in theirs[-1] if theirs else versions.has_typed_documents(config_version)
    return documents_setting({(*(typed if is_typed else older), STAMP): stamp})


def manifest(stamps: Mapping[str, str], others: Sequence[str], file: str) -> InlineManifest:
    """Its name sorts after the `others`, so a sync that stops halfway leaves the old stamps."""
    name = max(f"{start}-{CONFIG_MAP_ID.name}" for start in ("zz", *(o for o in others if o >= "zz")))
    return InlineManifest(name, (KubeObject(CONFIG_MAP | {"data": dict(stamps)}, file),))


def without_manifest(documents: Sequence[Any]) -> list[Any]:
    """A config's documents, without the ConfigMap."""

    def others(entries: Sequence[Any]) -> list[Any]:
        return [entry for entry in entries if not str(lookup(entry, "name")).endswith(CONFIG_MAP_ID.name)]

    path = ("cluster", "inlineManifests")
    return [
        with_value(d, path, others(items_at(d, *path))) if items_at(d, *path) else d
        for d in others(documents)
    ]
