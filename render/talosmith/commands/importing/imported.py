"""The result of reading another tool's repository, before anything is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from talosmith.commands.importing.source import SourceText
from talosmith.model import yaml
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import last_key
from talosmith.model.versions import Minor, Version
from talosmith.talos.config import MachineConfig

NO_DEFAULT_DISK = {"machine": {"install": {"disk": {"$patch": "delete"}}}}
"""The patch that takes away the /dev/sda which talosctl writes, and which neither tool does."""

_STRUCTURE = {"apiVersion", "kind", "$patch"}
"""Without the key, nobody could tell what a document is if these were encrypted."""


def secret_keys_of(source: SourceText) -> set[str]:
    """The keys of a patch whose values have to stay encrypted."""
    return {last_key(path) for _, path in source.secrets} - _STRUCTURE


@dataclass(frozen=True, kw_only=True)
class ImportedNode:
    """An entry of `nodes` in cluster.yaml, which is in plain text."""

    name: str
    role: str
    address: str | None = None
    hostname: bool = True
    groups: tuple[str, ...] = ()
    schematic: str | None = None
    """An ID, or the name of one of the files."""
    installer: str | None = None
    vars: Mapping[str, Any] = field(default_factory=dict)
    output: str = field(repr=False)
    """The name of the old tool's file for this node, for `--compare`. It is never written."""
    expected: Callable[[], MachineConfig] | None = field(default=None, repr=False)
    """Gives the config with the old tool's order of patches, where the import has another."""


@dataclass(frozen=True)
class ImportedFile:
    name: str
    """From bootstrap/, such as `talos.d/10-time.yaml.j2`. One that ends in `.sops.yaml` is encrypted."""
    text: str = field(repr=False)
    """In plain text."""
    origin: str
    """The label of the source file, which an error about this one names."""
    secret_keys: tuple[str, ...] | None = None
    """Of an encrypted file: the keys whose values are secret, or None for all."""

    @classmethod
    def like(cls, source: SourceText, stem: str, text: str) -> "ImportedFile":
        """`text`, which is no template, with all encrypted that was so in `source`."""
        keys = secret_keys_of(source)
        if source.has_secret_comments:  # sops would not encrypt those that are outside the secret keys
            text = yaml.dump_all(yaml.load_all(text, source.label, yaml.Reader.STRICT))
        if not keys:
            return cls(f"{stem}.yaml", text, source.label)
        return cls(f"{stem}.sops.yaml", text, source.label, tuple(sorted(keys)))


@dataclass(kw_only=True)
class Imported:
    tool: str
    """`talhelper` or `topf`."""
    name: str
    endpoint: str
    talos: Version
    kubernetes: Version
    config_version: Minor
    bundle: SourceText
    """Its text is in talosctl's format, with nothing left to substitute."""
    nodes: list[ImportedNode] = field(default_factory=list)
    mode: str | None = None
    installer: str | None = None
    schematic: str | None = None
    """The ID of every node that has none of its own. A whole schematic is the file talos-schematic.yaml."""
    vars: dict[str, Any] = field(default_factory=dict)
    secret_vars: dict[str, Any] = field(default_factory=dict, repr=False)
    files: list[ImportedFile] = field(default_factory=list)
    """Patches and schematics. The writer puts the pins on top of talos.yaml, which need not be among them."""
    notes: list[Finding] = field(default_factory=list)

    def note(
        self, severity: Severity, message: str, *, file: str, line: int | None = None, fix: str | None = None
    ) -> None:
        """Tell what was not carried over as it stood. Whatever would change a node's config is an error.

        After an error the files are still written, and the exit code is 1. Raise to write nothing.
        """
        finding = Finding(
            rule="not-imported", severity=severity, message=message, file=file, line=line, fix=fix
        )
        if finding not in self.notes:
            self.notes.append(finding)
