"""From topf.yaml and its folders to an import. Layers apply in the same order in both tools."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from talosmith.commands.importing.go_template import GoTemplate
from talosmith.commands.importing.imported import NO_DEFAULT_DISK, Imported, ImportedFile, ImportedNode
from talosmith.commands.importing.source import Source, SourceText, no_bundle, with_last_line_break
from talosmith.commands.importing.topf import folders, templates
from talosmith.commands.importing.topf.config import TopfConfig, TopfNode
from talosmith.commands.importing.topf.images import Images, schematic_file
from talosmith.commands.importing.topf.variables import Variables
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import leaves, lookup, to_dotted
from talosmith.model.versions import Version
from talosmith.programs import process
from talosmith.talos import versions
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.patches import documents_setting

_VALS = re.compile(r"ref\+[a-zA-Z0-9]+://")

_Patches = Mapping[TopfNode, Sequence[MachineConfig]]
"""Each node's patches, one a document."""


def read(source: Source) -> Imported:
    main = source.read(source.file)
    config = TopfConfig(main)
    root = source.folder / config.value.get("patchesDir", "")
    if not root.is_dir():
        raise config.error(
            ("patchesDir",), "patchesDir is not a folder", "give its path relative to this file"
        )
    layers = folders.read_layers(config, root)
    paths = [path for layer in layers for path in layer.files]
    plain = {path: source.read_exactly(path) for path in paths if path.suffix != ".tpl"}
    _refuse_vals([main, *plain.values()])
    imported = _start(source, config, list(plain.values()))
    paths += filter(None, (schematic_file(source, node) for node in config.nodes))
    go = {path: GoTemplate(source.read_exactly(path)) for path in paths if path.suffix == ".tpl"}
    variables = Variables(config, imported, list(go.values()))
    images = Images(source, config, imported, variables, go)
    patches = _add_layers(imported, layers, plain, go, variables)
    images.keep_own_versions(patches)
    _drop_default_disk(imported, config, patches)
    imported.nodes = [_node(node, layers, variables, images) for node in config.nodes]
    _name_the_rest(imported, config, folders.unused_folders(root, layers))
    return imported


def _start(source: Source, config: TopfConfig, patches: Sequence[SourceText]) -> Imported:
    talos = (
        _version(config, "talosVersion") if "talosVersion" in config.value else _installed(config, patches)
    )
    return Imported(
        tool="topf",
        name=config.value["clusterName"],
        endpoint=config.value["clusterEndpoint"],
        talos=talos,
        kubernetes=_version(config, "kubernetesVersion"),
        config_version=talos.series,
        bundle=_bundle(source, config),
    )


def _version(config: TopfConfig, key: str) -> Version:
    if version := Version.parse(config.value[key]):
        return version
    raise config.error((key,), f"{key} is not an exact version", "give all three numbers")


def _installed(config: TopfConfig, patches: Sequence[SourceText]) -> Version:
    """topf then takes the Talos that it was built with, unless a patch names the installer."""
    images = (patch.installer for file in patches if not file.secrets for patch in _documents(file))
    found = {image.version for image in images if image and image.version}
    if len(found) != 1:
        raise config.error(
            (), "it has no talosVersion", "add the one that `talosctl version` shows for a node"
        )
    return found.pop()


def _bundle(source: Source, config: TopfConfig) -> SourceText:
    bundle = source.given_bundle()
    if bundle is None:
        if "secretsProvider" in config.value:
            error = no_bundle("secretsProvider names a program, which talosmith does not run", config.label)
            error.fix = "pipe what it prints for `secrets get CLUSTER-NAME` to `--secret-file -`"
            raise error
        path = source.folder / config.value.get("secretsPath", "secrets.yaml")
        if not path.is_file():
            raise no_bundle(f"there is no {os.path.normpath(path)}", config.label)
        bundle = source.read(path)
    _refuse_vals([bundle], "pipe what `vals eval -f FILE` prints to `--secret-file -`")
    return bundle


def _refuse_vals(files: Sequence[SourceText], fix: str | None = None) -> None:
    """Left as it is, a reference would reach the nodes in place of its value."""
    found = {
        file.label: places
        for file in files
        if _VALS.search(file.text)
        and (
            places := [
                to_dotted(path[1:])
                for path, value in leaves(yaml.load_all(file.text, file.label, yaml.Reader.STRICT))
                if isinstance(value, str) and _VALS.match(value)
            ]
        )
    }
    if found:
        listed = "; ".join(f"{', '.join(places)} in {label}" for label, places in found.items())
        raise InputError(
            f"talosmith does not resolve vals references: {listed}",
            file=next(iter(found)),
            fix=fix
            or "put each value in its place, encrypted: `vals eval -f FILE | sops encrypt --encrypted-regex "
            "'^(KEY|KEY)$' --filename-override FILE /dev/stdin > NEW`, then move NEW over FILE",
        )


def _documents(file: SourceText) -> list[MachineConfig]:
    return [MachineConfig([value]) for value in yaml.load_all(file.text, file.label, yaml.Reader.STRICT)]


def _add_layers(
    imported: Imported,
    layers: Sequence[folders.Layer],
    plain: Mapping[Path, SourceText],
    go: Mapping[Path, GoTemplate],
    variables: Variables,
) -> _Patches:
    jobs = [(path, layer.nodes) for layer in layers for path in layer.files if path in go]
    rendered = process.parallel(lambda job: templates.render(go[job[0]], job[1], variables), jobs)
    outputs = {path: texts for (path, _), texts in zip(jobs, rendered, strict=True)}
    patches: dict[TopfNode, list[MachineConfig]] = {node: [] for node in variables.of_node}
    for layer in layers:
        files = []
        for path in layer.files:
            stem = layer.stem_of(path)
            if path in plain:
                text = with_last_line_break(plain[path].text, plain[path].label)
                files.append(ImportedFile.like(plain[path], stem, text))
                for node in layer.nodes:
                    patches[node] += _documents(plain[path])
            else:
                for node, output in outputs[path].items():
                    patches[node] += [
                        MachineConfig([each]) for each in templates.documents(go[path], node, output)
                    ]
                files.append(templates.carry_over(go[path], stem, outputs[path], variables, imported))
        imported.files += folders.in_order(files)
    return patches


def _drop_default_disk(imported: Imported, config: TopfConfig, patches: _Patches) -> None:
    def all_have(test: Callable[[MachineConfig], Any]) -> bool:
        return all(any(map(test, own)) for own in patches.values())

    if not all_have(lambda patch: patch.get(Setting.INSTALL_DISK)):
        imported.mode = "cloud"  # only a metal node has to name a disk
    documents = [NO_DEFAULT_DISK]
    if versions.has_typed_documents(imported.config_version):
        documents = documents_setting({Setting.INSTALL_DISK.paths[0]: {"$patch": "delete"}})
    elif all_have(lambda patch: lookup(patch.main, "machine", "install", "disk")):
        return
    text = "\n# Without this, a node whose patches name no disk would get /dev/sda.\n" + yaml.dump_all(
        documents
    )
    imported.files.append(ImportedFile("talos.yaml", text, config.label))


def _node(
    node: TopfNode, layers: Sequence[folders.Layer], variables: Variables, images: Images
) -> ImportedNode:
    names = {layer.name for layer in layers}
    return ImportedNode(
        name=node.name,
        role=node.role,
        address=variables.address(node),
        hostname=False,  # `host` sets none
        groups=tuple(name for name in folders.classes_of(node) if f"talos-group-{name}" in names),
        schematic=images.schematics.get(node),
        installer=images.installers.get(node),
        vars=variables.of_node[node],
        output=f"{node.host}.yaml",
    )


def _name_the_rest(imported: Imported, config: TopfConfig, unused: Sequence[Path]) -> None:
    for path in config.unknown:
        message = f"{to_dotted(path)} is not a topf key that talosmith knows, so it is left out"
        imported.note("warning", message, file=config.label, line=config.line_of(path))
    for folder in unused:
        fix = "if a node should get them, rename the folder after its `host`, or `all`, and import again"
        imported.note(
            "warning",
            "topf gives these patches to no node, so they are left out",
            file=os.path.normpath(folder),
            fix=fix,
        )
    if "talosVersion" not in config.value:
        message = (
            f"it has no talosVersion, so the pin v{imported.talos} is read from a patch's installer image"
        )
        imported.note("warning", message, file=config.label, fix="compare it with `talosctl version`")
    if hidden := [node.name for node in config.nodes if config.is_secret("nodes", node.index, "ip")]:
        message = (
            f"an encrypted `ip` stays out of cluster.yaml, so these are reached by name: {', '.join(hidden)}"
        )
        imported.note("warning", message, file=config.label, fix="if DNS does not know them, set `address`")
