"""The steps from talconfig.yaml to an import."""

import functools
from collections.abc import Iterable, Sequence

from talosmith.commands.importing.imported import Imported, ImportedNode
from talosmith.commands.importing.source import Source, SourceText, require_talosctl
from talosmith.commands.importing.talhelper import identity, marks
from talosmith.commands.importing.talhelper.bundle import read_bundle
from talosmith.commands.importing.talhelper.files import layer_files
from talosmith.commands.importing.talhelper.generator import Generator
from talosmith.commands.importing.talhelper.installers import installers
from talosmith.commands.importing.talhelper.keys import Keys, key_patch, setting
from talosmith.commands.importing.talhelper.node_vars import lift_variables, variables_of
from talosmith.commands.importing.talhelper.patch import Patch, Scope
from talosmith.commands.importing.talhelper.patches import Patches
from talosmith.commands.importing.talhelper.placement import place
from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model.versions import spell
from talosmith.talos import versions
from talosmith.talos.config import Setting


def read(source: Source) -> Imported:
    config = Talconfig(source)
    bundle, of_bundle = read_bundle(config)
    imported = _start(config, bundle)
    names = identity.node_names(config)
    lift_variables(config.entries)
    images = installers(config, imported, {entry: own[0] for entry, own in names.items()})
    generator = Generator(config, imported)
    keys, patches = Keys(config, imported, generator), Patches(config, imported, generator)
    steps, corrected = {}, {}
    for entry in config.entries:
        image = images[entry].patched
        scope: Scope = "node" if entry.has("talosImageURL") else "role"
        first = (
            [key_patch(config, "installer", scope, setting("machine.install.image", image))] if image else []
        )
        steps[entry] = _steps(config, entry, keys, patches, [*of_bundle, *first])
        own = identity.corrections(config, entry, names[entry], imported, generator.defaults)
        corrected[entry] = [list(own), *steps[entry]]
    placement = place(corrected, names)
    for layer, held in placement.layers.items():
        imported.files += layer_files(config, layer, held)
    for entry in config.entries:
        in_order = [patch for batch in steps[entry] for patch in batch]
        if not _names_a_disk(in_order):
            imported.mode = "cloud"  # as talhelper had to be told, since only a metal node needs a disk
        imported.nodes += [
            ImportedNode(
                name=name,
                role=entry.role,
                address=address,
                hostname=identity.has_its_name(config, entry, names[entry]),
                groups=tuple(placement.groups[entry]),
                schematic=images[entry].schematic,
                installer=images[entry].factory,
                vars=variables_of(entry),
                output=identity.output_name(config, entry),
                expected=functools.partial(generator.config, entry, in_order),
            )
            for name, address in zip(names[entry], identity.addresses(config, entry, imported), strict=True)
        ]
    used = {
        name for held in placement.layers.values() for patch in held for name in marks.names(patch.documents)
    }
    imported.vars, imported.secret_vars = config.variables.written(used)
    _report(config, imported, placement.for_order, used)
    return imported


def _start(config: Talconfig, bundle: SourceText) -> Imported:
    name, endpoint = identity.name_and_endpoint(config)
    shape = config.talos.series
    is_typed = versions.has_typed_documents(shape)
    imported = Imported(
        tool="talhelper",
        name=name,
        endpoint=endpoint,
        talos=config.talos,
        kubernetes=config.kubernetes,
        config_version=versions.NEWEST_UNTYPED_SHAPE if is_typed else shape,
        bundle=bundle,
    )
    require_talosctl(imported.config_version, config.label)
    if is_typed:
        imported.note(
            "error",
            f"for Talos {spell(shape)}, talhelper writes the config shape of a pre-release; "
            f"the import has configVersion {spell(imported.config_version)}, which that Talos accepts",
            file=config.label,
            fix="read what --compare reports before you roll out",
        )
    return imported


def _steps(
    config: Talconfig, entry: Entry, keys: Keys, patches: Patches, first: list[Patch]
) -> list[list[Patch]]:
    """A node's patches in talhelper's order, batch by batch."""
    done = [*first, *keys.of_cluster(entry), *keys.of_node(entry)]
    steps = [[*done, *patches.templated_maps(entry, done)], list(keys.inline_manifests())]

    def add(items: Sequence[tuple[str, Scope]], *, substitute: bool = True) -> None:
        before = [patch for batch in steps for patch in batch]
        steps.append(patches.batch(entry, items, before, substitute=substitute))

    of_role, own = config.added_up(entry, "patches")
    add([*_scoped(of_role, "role"), *_scoped(own, "node")])
    add(_scoped(config.get("patches", []), "cluster"))
    of_role, own = config.added_up(entry, "extraManifests")
    add([*_scoped(own, "node"), *_scoped(of_role, "role")], substitute=False)
    return steps


def _scoped(items: Iterable[str], scope: Scope) -> list[tuple[str, Scope]]:
    return [(item, scope) for item in items]


def _names_a_disk(patches: Sequence[Patch]) -> bool:
    found = (
        path for patch in patches for path, value in patch.settings.items() if not isinstance(value, dict)
    )
    return any(path[: len(disk)] == disk for path in found for disk in Setting.INSTALL_DISK.paths)


def _report(config: Talconfig, imported: Imported, for_order: Sequence[str], used: set[str]) -> None:
    config.report_unused(imported)
    for group in for_order:
        imported.note(
            "note",
            f"the group {group} holds patches that talhelper applied after others for the same settings",
            file=config.label,
            fix="list it last in the `groups` of a new node too",
        )
    if shell := sorted(name.removeprefix("vars.") for name in config.variables.from_shell & used):
        message = f"{', '.join(shell)} came from the environment, and went into talos-vars.sops.yaml"
        imported.note("note", message, file=config.label)
