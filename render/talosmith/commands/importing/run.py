"""The steps of an import. Everything is tried in memory, so a failure writes nothing."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from talosmith.commands.importing import talhelper, topf
from talosmith.commands.importing.comparison import differences, read_output
from talosmith.commands.importing.encryption import encrypted_files
from talosmith.commands.importing.imported import Imported, ImportedFile
from talosmith.commands.importing.source import Source, require_talosctl
from talosmith.commands.importing.writer import cni_exemption, planned_files
from talosmith.model.errors import InputError, StandInError, TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.files import is_yaml
from talosmith.repo.layout import BOOTSTRAP, CLUSTER_FILES
from talosmith.repo.repository import Repository
from talosmith.snapshot.assemble import NodeConfig
from talosmith.snapshot.secrets import Decrypted
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.config import MachineConfig
from talosmith.writing import scaffold
from talosmith.writing.encrypt import FreshSecrets

_READERS: dict[str, Callable[[Source], Imported]] = {"clusterEndpoint": topf.read, "endpoint": talhelper.read}
"""By a key that only that tool's file has."""


def import_repository(
    root: Path,
    source: Source,
    sources: Sources,
    *,
    compare: Path | None = None,
    recipient: str | None = None,
    key_file: Path | None = None,
) -> tuple[scaffold.Created, Report]:
    """With `compare`, a repository that is there already is compared as it is."""
    scaffold.check_recipient(recipient)
    again = compare is not None and any((root / name).is_file() for name in CLUSTER_FILES)
    if not again:
        _require_room(root)
    imported = _read(source)
    _refuse_unused_options(source, imported)
    outputs = _outputs(source, imported, compare) if compare else {}
    if again:
        snapshot = Snapshot(Repository.planned(root.resolve(), {}), sources, Decrypted())
        configs = snapshot.configs(snapshot.repository.cluster.nodes)
        return scaffold.Created([], None), _compared(imported, snapshot, configs, outputs, [])
    require_talosctl(imported.config_version, str(source.file))
    planned = planned_files(imported, str(source.file))
    encrypted = encrypted_files(root, source, imported, planned, recipient, key_file)
    secrets = FreshSecrets()
    secrets.clear = {f"{BOOTSTRAP}/{file.name}": file.text for file in planned}
    try:
        snapshot = Snapshot(Repository.planned(root.resolve(), encrypted.files), sources, secrets)
        notes = snapshot.repository.check_versions()
        configs = snapshot.configs(snapshot.repository.cluster.nodes)
    except TalosmithError as error:
        raise _at_origin(error, planned) from None
    notes += [*imported.notes, *_misplaced(imported, snapshot, configs), *_keyless(snapshot)]
    control_plane = next(made.config for made in configs if made.node.is_control_plane)
    encrypted.files[CLUSTER_FILES[0]] += cni_exemption(control_plane)
    report = (
        _compared(imported, snapshot, configs, outputs, notes) if compare else _not_compared(imported, notes)
    )
    return scaffold.create(root, encrypted.files, encrypted.key), report


def _require_room(root: Path) -> None:
    folder = root / BOOTSTRAP
    if root.exists() and not root.is_dir():
        raise TalosmithError(f"{root} is not a folder", fix=f"give the folder that will hold {BOOTSTRAP}/")
    if any((root / name).is_file() for name in CLUSTER_FILES):
        raise TalosmithError(
            f"{folder} holds a cluster already, and talosmith overwrites nothing",
            fix="add `--compare FOLDER` to compare it with the old tool's output, or give another DIR",
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TalosmithError(
            f"{folder} exists, and talosmith would read its files as part of the cluster",
            fix="give another folder: `talosmith init DIR --from FILE`",
        )


def _read(source: Source) -> Imported:
    file = source.read(source.file)
    for key, read in _READERS.items():
        if re.search(rf"""^\s*["']?{key}["']?\s*:""", file.text, re.MULTILINE):
            return read(source)
    raise InputError(
        "it is neither talhelper's talconfig.yaml nor topf's topf.yaml",
        file=file.label,
        fix="name one of those; for a machine config, use --from-config",
    )


def _refuse_unused_options(source: Source, imported: Imported) -> None:
    unused = {
        "--name": source.name not in (None, imported.name),
        "--endpoint": source.endpoint not in (None, imported.endpoint),
        "--env-file": any(path not in source.opened for path in source.env_files),
    }
    for option in filter(unused.get, unused):
        raise TalosmithError(f"{option} does not apply to an import from {imported.tool}", fix="leave it out")


def _at_origin(error: TalosmithError, planned: Sequence[ImportedFile]) -> TalosmithError:
    """The new file was never written, so the user has to fix the old one."""
    for file in planned:
        if error.file == f"{BOOTSTRAP}/{file.name}":
            error.message = f"nothing was imported, since {error.file} would fail: {error.message}"
            error.file, error.line = file.origin, None
    return error


def _misplaced(imported: Imported, snapshot: Snapshot, configs: Sequence[NodeConfig]) -> list[Finding]:
    """Where the order of talosmith's layers gives another config than the old tool's order."""
    expected = process.parallel(lambda node: node.expected and node.expected(), imported.nodes)
    return [
        Finding(
            rule="not-imported",
            severity="error",
            message=f"{made.node.name} would get a config that differs from {imported.tool}'s: "
            f"{found.message}",
            detail=found.detail,
            fix=f"correct it in {BOOTSTRAP}/talos-node-{made.node.name}.yaml, and report this",
        )
        for config, made in zip(expected, configs, strict=True)
        if config
        for found in differences(snapshot, config, made)
    ]


def _keyless(snapshot: Snapshot) -> list[Finding]:
    """CI has no key, so the import should render with stand-ins too."""
    try:
        Snapshot(snapshot.repository, snapshot.sources).configs(snapshot.repository.cluster.nodes)
    except (StandInError, InputError) as error:
        return [Finding.from_error("needs-key", error, "warning")]
    return []


def _outputs(source: Source, imported: Imported, folder: Path) -> dict[str, MachineConfig | None]:
    """By file name: each node's, None if it is missing, and each further machine config."""
    if not folder.is_dir():
        raise TalosmithError(
            f"--compare {folder} is not a folder",
            fix=f"give the folder into which {imported.tool} wrote its configs",
        )
    others = (path for path in sorted(folder.iterdir()) if path.is_file() and is_yaml(path.name))
    names = [node.output for node in imported.nodes]
    names += [path.name for path in others if re.search("^machine:", source.read(path).text, re.MULTILINE)]
    return {
        name: read_output(source, folder / name, imported.config_version)
        if (folder / name).is_file()
        else None
        for name in dict.fromkeys(names)
    }


def _compared(
    imported: Imported,
    snapshot: Snapshot,
    configs: Sequence[NodeConfig],
    outputs: Mapping[str, MachineConfig | None],
    notes: list[Finding],
) -> Report:
    made = {config.node.name: config for config in configs}
    old = {node.name: outputs[node.output] for node in imported.nodes}
    sections = []
    for name in old | made:
        if (before := old.get(name)) and name in made:
            found = differences(snapshot, before, made[name])
        else:
            cause = (
                f"{imported.tool}'s output has no config for it" if name in made else "cluster.yaml lacks it"
            )
            message = f"it was not compared: {cause}"
            fix = "generate the old configs again; do not rename their files or the nodes before comparing"
            found = [Finding(rule="not-compared", severity="error", message=message, fix=fix)]
        if found:
            sections.append(
                Section(title=f"{name}: from {imported.tool} to talosmith", findings=tuple(found))
            )
    if spare := len(outputs.keys() - {node.output for node in imported.nodes}):
        message = (
            f"the folder has {count(spare, 'machine config')} whose file name matches no node, "
            "so not everything was compared"
        )
        notes = [*notes, Finding(rule="not-compared", severity="warning", message=message)]
    total = count(len(old | made), "node")
    summary = (
        f"{len(sections)} of {total} did not match {imported.tool}'s output: resolve this before you roll out"
        if sections
        else f"compared {total} with {imported.tool}'s output: no difference"
    )
    return Report(
        title="talosmith init", summary=summary, sections=(Section(findings=tuple(notes)), *sections)
    )


def _not_compared(imported: Imported, notes: list[Finding]) -> Report:
    summary = (
        f"imported {count(len(imported.nodes), 'node')}, and compared nothing: let {imported.tool} generate "
        "its configs, and run this again with `--compare FOLDER`"
    )
    return Report(title="talosmith init", summary=summary, sections=(Section(findings=tuple(notes)),))
