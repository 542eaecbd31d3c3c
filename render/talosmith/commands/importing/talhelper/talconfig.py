"""Reading talconfig.yaml. A node's values override those of its role."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talosmith.commands.importing.imported import Imported
from talosmith.commands.importing.source import Source
from talosmith.commands.importing.talhelper import marks
from talosmith.commands.importing.talhelper.variables import Variables
from talosmith.model.cluster import CONTROL_PLANE
from talosmith.model.errors import InputError, did_you_mean
from talosmith.model.paths import FieldPath, lookup, to_dotted
from talosmith.model.versions import Version

_MAPPINGS, _TEXTS = "a list of mappings", "a list of strings"
_MAPPING, _VALUE = "a mapping", "a single value"
_SHARED = {
    **dict.fromkeys(("nodeLabels", "nodeAnnotations", "nodeTaints", "ingressFirewall"), _MAPPING),
    **dict.fromkeys(("schematic", "imageSchematic", "machineSpec"), _MAPPING),
    **dict.fromkeys(("machineDisks", "machineFiles", "kernelModules", "networkInterfaces"), _MAPPINGS),
    **dict.fromkeys(("extensionServices", "volumes", "userVolumes"), _MAPPINGS),
    **dict.fromkeys(("nameservers", "extraManifests", "certSANs", "patches"), _TEXTS),
    **dict.fromkeys(("disableSearchDomain", "talosImageURL", "noSchematicValidate", "filenameTmpl"), _VALUE),
}
_OVERRIDES = {
    "patches": "overridePatches",
    "extraManifests": "overrideExtraManifests",
    "certSANs": "overrideMachineCertSANs",
}
_NODE = {
    **_SHARED,
    **dict.fromkeys(("hostname", "ipAddress", "controlPlane", "installDisk", "ignoreHostname"), _VALUE),
    **dict.fromkeys(_OVERRIDES.values(), _VALUE),
    "installDiskSelector": _MAPPING,
}
_TOP = {
    **dict.fromkeys(("clusterName", "talosVersion", "kubernetesVersion", "endpoint", "domain"), _VALUE),
    **dict.fromkeys(("allowSchedulingOnMasters", "allowSchedulingOnControlPlanes"), _VALUE),
    **dict.fromkeys(("additionalMachineCertSans", "additionalApiServerCertSans", "patches"), _TEXTS),
    **dict.fromkeys(("clusterPodNets", "clusterSvcNets"), _TEXTS),
    **dict.fromkeys(("cniConfig", "imageFactory", "controlPlane", "worker"), _MAPPING),
    **dict.fromkeys(("nodes", "inlineManifests"), _MAPPINGS),
}
_ROLE_KEYS = {CONTROL_PLANE: "controlPlane", "worker": "worker"}
_TRUE = ("y", "yes", "on", "true")


@dataclass(eq=False)
class Entry:
    """An item of `nodes`. Its values may hold marks."""

    index: int
    role: str
    own: dict[str, Any] = field(repr=False)
    of_role: dict[str, Any] = field(repr=False)
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    """Of the marks that only this node has."""

    def get(self, key: str, default: Any = None) -> Any:
        """A node's value replaces its role's whole, even if it is an empty list."""
        value = self.own.get(key) if self.has(key) else self.of_role.get(key)
        return default if value is None else value

    def has(self, key: str) -> bool:
        """Whether the node has a value of its own, which to Go is any but the zero value."""
        value = self.own.get(key)
        if key == "machineSpec":
            return any((value or {}).values())
        return value is not None and value is not False and value != ""


class Talconfig:
    def __init__(self, source: Source) -> None:
        file = source.read(source.file)
        self.source, self.label, self.variables = source, file.label, Variables(source)
        if file.sops:
            raise InputError(
                "it is encrypted, which talhelper does not read, and its values would end up in plain text",
                file=file.label,
                fix="move its secrets to talenv.sops.yaml, use them as ${NAME}, and decrypt it",
            )
        self._unknown: list[tuple[FieldPath, str | None]] = []
        self._parse(file.text)
        self.talos, self.kubernetes = (
            self._pin("talosVersion", marks.TALOS),
            self._pin("kubernetesVersion", marks.KUBERNETES),
        )
        self._parse(file.text)  # now the versions' variables give the pins
        self._check(self.value, _TOP, ())
        for key in _ROLE_KEYS.values():
            self._check(self.value.get(key) or {}, _SHARED, (key,))
        self.entries = [self._entry(index, node) for index, node in enumerate(self.required("nodes"))]
        if not any(entry.role == CONTROL_PLANE for entry in self.entries):
            raise self.error("no node is a control plane", "set `controlPlane: true` on one")

    def get(self, key: str, default: Any = None) -> Any:
        return lookup(self.value, key, default=default)

    def required(self, key: str) -> Any:
        if not self.get(key):
            raise self.error(f"it has no {key}", f"add the {key} of the running cluster")
        return self.get(key)

    def values_of(self, entry: Entry) -> dict[str, Any]:
        return self.variables.values | entry.values

    def real(self, value: Any, entry: Entry | None = None) -> Any:
        return marks.real(value, self.values_of(entry) if entry else self.variables.values)

    def is_true(self, value: Any) -> bool:
        """Go takes `yes` for true where it expects a boolean."""
        return str(self.real(value)).lower() in _TRUE

    def added_up(self, entry: Entry, key: str) -> tuple[list[str], list[str]]:
        """The role's and the node's, for the three keys where both count."""
        replaces = self.is_true(entry.own.get(_OVERRIDES[key])) and entry.has(key)
        return [] if replaces else entry.of_role.get(key) or [], entry.own.get(key) or []

    def path_of(self, reference: str) -> Path:
        """The file that `@path` names."""
        return self.source.folder / str(self.real(reference)).removeprefix("@").strip()

    def error(self, message: str, fix: str) -> InputError:
        return InputError(message, file=self.label, fix=fix)

    def ignore(self, holder: Any, known: Any, path: FieldPath) -> None:
        """Remember each key that talhelper would ignore."""
        self._unknown += [((*path, key), did_you_mean(key, known)) for key in holder if key not in known]

    def report_unused(self, imported: Imported) -> None:
        for path, guess in self._unknown:
            message = f"{marks.without_marks(to_dotted(path))} is left out, since talhelper ignores it too"
            imported.note("warning", message, file=self.label, fix=guess)
        if any((self.get("worker") or {}).values()) and all(e.role == CONTROL_PLANE for e in self.entries):
            imported.note(
                "warning",
                "`worker` is left out, since no node is a worker",
                file=self.label,
                fix="when you add one, put these settings in bootstrap/talos-worker.yaml",
            )

    def _parse(self, text: str) -> None:
        documents = self.variables.parsed(self.variables.marked(text, self.label), self.label)
        self.value: dict[str, Any] = documents[0] if documents and isinstance(documents[0], dict) else {}

    def _pin(self, key: str, pin: str) -> Version:
        written = str(self.required(key))
        if set(marks.names(written)) & (self.variables.secret - self.variables.from_shell):
            raise self.error(
                f"{key} comes from an encrypted variable, and talosmith's pins are in plain text",
                "write the version into this file, or move its variable to talenv.yaml",
            )
        version = Version.parse(str(self.real(written)))
        if not version:
            raise self.error(f"{key} is not an exact version", "give all three numbers, as in v1.12.6")
        self.variables.values |= {pin: f"v{version}", pin + marks.WITHOUT_V: str(version)}
        if name := marks.whole(written.removeprefix("v")):
            has_v = str(self.variables.values[name]).startswith("v")
            self.variables.pinned[name] = pin if has_v else pin + marks.WITHOUT_V
        return version

    def _entry(self, index: int, node: dict[str, Any]) -> Entry:
        self._check(node, _NODE, ("nodes", index))
        if not node.get("hostname"):
            raise self.error(f"nodes[{index}] has no hostname", "add one, as talhelper requires")
        role = CONTROL_PLANE if self.is_true(node.get("controlPlane")) else "worker"
        of_role = {key: item for key, item in (self.get(_ROLE_KEYS[role]) or {}).items() if key in _SHARED}
        return Entry(index, role, dict(node), of_role)

    def _check(self, holder: dict[str, Any], shapes: dict[str, str], path: FieldPath) -> None:
        # Keys that only hold anchors are a convention, not a mistake.
        self.ignore([key for key in holder if not re.match(r"x-|[._]", key)], shapes, path)
        for key, value in holder.items():
            if key in shapes and value is not None and not _has_shape(value, shapes[key]):
                fix = "correct it, as talhelper would refuse it too"
                raise self.error(f"{to_dotted((*path, key))} must be {shapes[key]}", fix)


def _has_shape(value: Any, shape: str) -> bool:
    if shape in (_MAPPING, _VALUE):
        return isinstance(value, dict) == (shape == _MAPPING) and not isinstance(value, list)
    wanted = dict if shape == _MAPPINGS else str
    return isinstance(value, list) and all(isinstance(item, wanted) for item in value)
