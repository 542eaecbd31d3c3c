"""The files that adopting adds, while they are still in memory."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import Body
from talosmith.repo.files import SourceFile
from talosmith.repo.layout import BOOTSTRAP, CLUSTER_FILES, file_names
from talosmith.repo.repository import Repository
from talosmith.writing import scaffold

_KEYS = (
    "name",
    "endpoint",
    "configVersion",
    "mode",
    "installer",
    "nodes",
    "skip",
    "charts",
    "externalManifests",
)
_BESIDE = "# talosmith changes no file of yours. Move these lines to the top of {}, then delete this file.\n"


@dataclass
class Adoption:
    root: Path
    cluster: dict[str, Any] | None = None
    """None where cluster.yaml is there already."""
    pins: dict[str, str] = field(default_factory=dict)
    schematic: str | None = None
    patches: dict[str, list[dict[str, Any]]] = field(default_factory=dict, repr=False)
    """By layer. They may hold secrets."""
    namespaces: list[Body] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    def note(
        self, rule: str, severity: Severity, message: str, fix: str | None = None, file: str | None = None
    ) -> None:
        self.notes.append(Finding(rule=rule, severity=severity, message=message, fix=fix, file=file))

    def existing(self, stem: str, *, template: bool = False) -> str | None:
        """The user's file of that name, whether encrypted or not."""
        files = (SourceFile(f"{BOOTSTRAP}/{name}", "") for name in file_names(self.root))
        return next(
            (f.path for f in files if (f.stem, f.is_template) == (stem, template) and f.stem != f.name), None
        )

    @property
    def may_pin(self) -> bool:
        """Pins stand in talos.yaml or talos.yaml.j2, so one of the two must be ours to write."""
        return not (self.existing("talos") and self.existing("talos", template=True))

    def repository(self) -> Repository:
        return Repository.planned(self.root, self.files())

    def files(self) -> dict[str, str]:
        """In plain text, by path."""
        files = {}
        if self.cluster is not None:
            files[CLUSTER_FILES[0]] = scaffold.cluster_text({key: self.cluster.get(key) for key in _KEYS})
        for layer, documents in self.patches.items():
            if taken := self.existing(layer):
                raise InputError(
                    "it holds no patch, and the patch derived from the config needs this file name",
                    file=taken,
                    fix="move it away and run this again",
                )
            files[f"{BOOTSTRAP}/{layer}.yaml"] = yaml.dump_all(documents)
        if header := scaffold.pin_header(self.pins, self.schematic):
            taken = self.existing("talos")
            path = f"{BOOTSTRAP}/talos.yaml{'.j2' if taken else ''}"
            files[path] = (_BESIDE.format(taken) if taken else "") + header + files.get(path, "")
        if self.namespaces:
            stems = ("namespaces", *(f"namespaces-{number}" for number in range(2, 100)))
            stem = next(
                each for each in stems if not self.existing(each) and not self.existing(f"{each}-values")
            )
            files[f"{BOOTSTRAP}/{stem}.yaml"] = yaml.dump_all(self.namespaces)
        return files

    def has(self, path: str) -> bool:
        return os.path.lexists(self.root / path)
