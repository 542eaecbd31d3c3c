"""A source's options: those that talosmith knows, the files that override them, and their variables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import ABSENT, FieldPath, find, items_at, leaves, lookup, to_dotted
from talosmith.model.scalars import as_key
from talosmith.model.versions import Version
from talosmith.snapshot.argo.apps import AppSpec
from talosmith.snapshot.argo.charts import Values, merge_patch
from talosmith.snapshot.argo.reader import Reading, as_mapping

REVISION = "deadbeef" * 5
"""Stands for every commit, so that the two sides of a diff agree."""
TOOLS = ("helm", "kustomize", "directory", "plugin")

_FIXED = ("repoURL", "path", "chart", "targetRevision")
_SCALAR = str | int | float
_CAPABILITIES = {"kubeVersion": _SCALAR, "apiVersions": [str]}
# These only say how to apply another option, so alone they do not choose kustomize.
_KUSTOMIZE_MODIFIERS = (
    "forceCommonLabels",
    "forceCommonAnnotations",
    "commonAnnotationsEnvsubst",
    "labelWithoutSelector",
    "labelIncludeTemplates",
)
_KNOWN: dict[str, Any] = {
    **dict.fromkeys((*_FIXED, "ref", "name"), _SCALAR),
    "plugin": dict,
    "helm": {
        **dict.fromkeys(("releaseName", "namespace"), _SCALAR),
        **dict.fromkeys(("skipCrds", "skipTests", "skipSchemaValidation"), bool),
        **dict.fromkeys(("ignoreMissingValueFiles", "passCredentials"), bool),
        **_CAPABILITIES,
        "version": ("", "v3"),
        "valueFiles": [str],
        "values": str | dict,
        "valuesObject": dict,
        "parameters": [{"name": str, "value": _SCALAR, "forceString": bool}],
        "fileParameters": [{"name": str, "path": str}],
    },
    "kustomize": {
        **dict.fromkeys(("namePrefix", "nameSuffix", "namespace"), _SCALAR),
        **dict.fromkeys(("commonLabels", "commonAnnotations"), dict),
        **dict.fromkeys((*_KUSTOMIZE_MODIFIERS, "ignoreMissingComponents"), bool),
        **_CAPABILITIES,
        "version": ("",),
        "images": [str],
        "replicas": [{"name": str, "count": _SCALAR}],
        "patches": [dict],
        "components": [str],
    },
    # Each Jsonnet file is named as unread, and without one its options do nothing.
    "directory": {"recurse": bool, "include": str, "exclude": str, "jsonnet": dict},
}
_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([*#$@!?\d-]|\w+))", re.ASCII)


@dataclass(frozen=True)
class Source:
    wanted: AppSpec
    options: Mapping[str, Any]
    written: tuple[Values, ...]
    """In the Application, then in each file that overrides it."""

    @classmethod
    def of(cls, wanted: AppSpec, at: FieldPath, source: Mapping[str, Any]) -> "Source":
        """Argo CD's controller drops a tool's block if that says nothing."""
        options = {key: item for key, item in source.items() if not _says_nothing(key, item)}
        return cls(wanted, options, (Values(source, wanted.file, wanted.line, at),))

    def overridden(self, reading: Reading, folder: str) -> "Source":
        """With `.argocd-source.yaml`, and the app's own such file, laid over it."""
        options, written = self.options, self.written
        for name in (".argocd-source.yaml", f".argocd-source-{self.wanted.name}.yaml"):
            if reading.is_file(folder, name):
                path, text = reading.text(folder, name)
                document = yaml.load_documents(text, path)[0]
                stated = as_mapping(document.value, "the options", path)
                patch = {key: item for key, item in stated.items() if key not in _FIXED}
                options = merge_patch(options, patch)
                written += (Values(patch, path, document.line),)
        return Source(self.wanted, options, written)

    def get(self, *path: str) -> Any:
        return lookup(self.options, *path)

    def unknown(self) -> Iterator[tuple[str, Values]]:
        """Each option that talosmith does not model, with the place where it was written."""
        for place in self.written:
            for path in unknown_options(place.value, _KNOWN):
                yield to_dotted(path), place

    def as_values(self, value: Mapping[str, Any], *path: str | int) -> Values:
        """Values that the option at `path` gives."""
        place = next(
            (place for place in reversed(self.written) if find(place.value, path) is not ABSENT),
            self.written[0],
        )
        return Values(value, place.file, place.line, (*place.path, *path))

    def expanded(self, value: Any) -> str:
        """With Argo CD's build environment filled in. Any other variable is empty."""
        known = {
            "NAME": self.wanted.name,
            "NAMESPACE": self.wanted.namespace,
            "PROJECT_NAME": lookup(self.wanted.application, "spec", "project") or "default",
            "REVISION": REVISION,
            "REVISION_SHORT": REVISION[:7],
            "REVISION_SHORT_8": REVISION[:8],
            "SOURCE_REPO_URL": self.get("repoURL"),
            "SOURCE_PATH": self.get("path"),
            "SOURCE_TARGET_REVISION": self.get("targetRevision"),
        }
        table = {f"ARGOCD_APP_{name}": as_text(item) for name, item in known.items()} | {"$": "$"}
        return _VARIABLE.sub(lambda match: table.get(match[1] or match[2], ""), as_text(value))


def unknown_options(value: Any, shape: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """A shape is a type, a tuple of choices, a list of one shape, or a mapping of shapes."""
    if value is None:
        return
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, item in value.items():
            yield from unknown_options(item, shape.get(key, ()), (*path, key))
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from unknown_options(item, shape[0], (*path, index))
    elif isinstance(shape, dict | list) or not (
        value in shape if isinstance(shape, tuple) else isinstance(value, shape)
    ):
        yield path


def capabilities(options: Any) -> dict[str, Any]:
    """`kubeVersion` and `apiVersions`, where they are set, as `ChartUse` names them."""
    found: dict[str, Any] = {}
    if text := as_text(lookup(options, "kubeVersion")):
        if not (numbers := re.match(r"\s*v?(\d+)(?:\.(\d+))?(?:\.(\d+))?", text)):
            raise InputError(f"kubeVersion {text!r} is not a version", fix='write it as "1.34.0"')
        found["kubernetes"] = Version(int(numbers[1]), int(numbers[2] or 0), int(numbers[3] or 0))
    if names := items_at(options, "apiVersions"):
        found["api_versions"] = tuple(map(str, names))
    return found


def as_text(value: Any) -> str:
    return "" if value is None else str(as_key(value))


def _says_nothing(tool: str, block: Any) -> bool:
    if tool not in ("helm", "kustomize", "directory"):
        return False
    telling = (lookup(block, key) for key in _KNOWN[tool] if key not in _KUSTOMIZE_MODIFIERS)
    return not any(value for option in telling for _, value in leaves(option))
