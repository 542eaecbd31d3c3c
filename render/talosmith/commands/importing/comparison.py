"""A node's render against the old tool's config for it, masked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from talosmith.commands.importing.source import Source
from talosmith.compare.describe import describe
from talosmith.compare.fields import changes
from talosmith.model import yaml
from talosmith.model.errors import InputError, RejectedError
from talosmith.model.findings import Finding
from talosmith.model.paths import same
from talosmith.model.versions import Minor
from talosmith.programs import process, talosctl
from talosmith.snapshot.assemble import NodeConfig
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import stamps
from talosmith.talos.config import MachineConfig, Setting


def read_output(source: Source, path: Path, talos: Minor) -> MachineConfig:
    """Spelled as this talosctl would, so that only differences of meaning remain."""
    file = source.read(path)
    role = MachineConfig(yaml.load_all(file.text, file.label, yaml.Reader.STRICT)).get(Setting.ROLE)
    if not role:
        raise InputError("it is not a machine config", file=file.label, fix="generate it again")
    try:
        text = talosctl.patch_config(file.text, yaml.dump({"machine": {"type": role}}), talos=talos)
    except RejectedError:
        raise InputError(
            f"talosctl v{process.version_of(talosctl.program(talos))} cannot read it; "
            "its message is withheld, since it may quote a key",
            file=file.label,
            fix="`talosctl validate` shows what it refuses",
        ) from None
    return MachineConfig(yaml.load_all(text, file.label, yaml.Reader.STRICT))


def differences(snapshot: Snapshot, old: MachineConfig, made: NodeConfig) -> list[Finding]:
    """The order of documents does not count, nor does a stamp."""
    old, new = (MachineConfig(stamps.without_manifest(config.documents)) for config in (old, made.config))
    before, after = _settings(old), _settings(new)
    found = changes(before, after)
    hidden = (old.secret_fields, snapshot.secret_settings(made.node, made.config)) if found else ()
    words = [describe(change, *hidden) for change in found]
    findings = [_finding(str(each), each.detail) for each in words]
    if not found:  # `changes` takes some lists for sets
        keys = [key for key in before if not same(before[key], after.get(key))]
        findings += [_finding(f"{key}: a list has its items in another order") for key in keys]
    findings += map(_finding, _manifests(old, new))
    return [snapshot.secrets.scrubbed(finding) for finding in findings]


def _finding(message: str, detail: str | None = None) -> Finding:
    return Finding(rule="differs", severity="error", message=message, detail=detail)


def _settings(config: MachineConfig) -> dict[str, Any]:
    """Without empty sections, such as the `network: {}` that a deletion leaves behind."""
    return {
        name: {key: item for key, item in value.items() if item != {}}
        if name in ("machine", "cluster")
        else value
        for name, value in config.tree.items()
    }


def _manifests(old: MachineConfig, new: MachineConfig) -> Iterator[str]:
    """Their text is never shown, since it may hold anything."""
    before, after = _inline(old), _inline(new)
    for name in before | after:
        if not same(before.get(name), after.get(name)):
            verb = "is added" if name not in before else "is lost" if name not in after else "differs"
            yield f"the inline manifest {name!r} {verb}"
    if old.external_urls != new.external_urls:
        yield "the URLs of the external manifests differ"


def _inline(config: MachineConfig) -> dict[str, Any]:
    return {
        name: config.inline_texts[name] if objects is None else [each.body for each in objects]
        for name, objects in config.inline.items()
    }
