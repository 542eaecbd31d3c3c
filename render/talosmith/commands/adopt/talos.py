"""The Talos side of running configs: their cluster's name, versions, shape and patches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.commands.adopt.adoption import Adoption
from talosmith.commands.adopt.nodes import (
    describe_nodes,
    match_nodes,
    skip_other_nodes,
    warn_of_missing_addresses,
)
from talosmith.commands.adopt.running import Running
from talosmith.compare.fields import changes
from talosmith.model import encrypted, pins, yaml
from talosmith.model.errors import InputError, stop
from talosmith.model.paths import to_dotted
from talosmith.model.versions import Version, spell
from talosmith.programs import process, talosctl
from talosmith.programs.sources import Sources
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile
from talosmith.repo.layout import BOOTSTRAP, Layout, read_cluster_file
from talosmith.repo.roles import read_layout
from talosmith.snapshot.secrets import Secrets
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import encryption, versions
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.derive import derive
from talosmith.talos.images import Image
from talosmith.talos.layers import by_layer
from talosmith.talos.sharing import share


def start(adoption: Adoption, configs: Sequence[Running], secrets: Secrets) -> bool:
    """Plan as much as a repository needs to be read. True if it has no patch of its own."""
    running = configs[0]
    if adoption.cluster is not None:
        adoption.cluster |= _identity(running)
        skip_other_nodes(adoption, configs)
        describe_nodes(adoption, configs, set())  # without their entries, the nodes' files cannot be read
    files = adoption.files()
    layout = read_layout(adoption.root, read_cluster_file(adoption.root, files), stop, files)
    _pin_versions(adoption, configs, layout)
    patches = [file for layer in layout.patches.values() for file in layer]
    if adoption.cluster is not None:
        hidden = [value for file in patches if file.is_sops for value in secrets.open(file).secrets.values()]
        describe_nodes(adoption, configs, {str(value).partition("/")[0] for value in hidden})
        warn_of_missing_addresses(adoption)
    unpatched = not any(map(_has_content, patches))
    if unpatched:  # talosctl 1.14 accepts no control plane without a key
        adoption.patches = by_layer(encryption.keys_patch(running.settings), None)
    return unpatched


def fit_bases(
    adoption: Adoption, configs: Sequence[Running], sources: Sources, secrets: Secrets
) -> dict[Running, MachineConfig]:
    """Settle what talosctl is told, and give the configs that it then makes without manifests."""
    running = configs[0]

    def generate(wanted: Sequence[Running]) -> dict[Running, MachineConfig]:
        snapshot = Snapshot(adoption.repository(), sources, secrets, bundle=running.bundle)
        nodes, assembler = match_nodes(snapshot.repository.cluster.nodes, configs), snapshot.assembler
        made = process.parallel(lambda each: assembler.without_manifests(nodes[each]), wanted)
        return dict(zip(wanted, made, strict=True))

    if adoption.cluster is None:
        _take_schematics(adoption, configs)
        return generate(configs)
    if not all(each.settings.get(Setting.INSTALL_DISK) for each in configs):
        adoption.cluster["mode"] = "cloud"  # only a metal node has to name a disk
    distances, errors = {}, []
    for shape in _shapes(adoption):
        adoption.cluster["configVersion"] = shape
        try:
            base = generate([running])[running]
            distances[shape] = len(changes(base.tree, running.settings.tree, to_leaves=True))
        except InputError as error:
            errors.append(error)
        # Going back, the defaults only get further from the config once they have been nearest.
        if distances and (0 in distances.values() or distances.get(shape, 0) > min(distances.values())):
            break
    if not distances:
        raise errors[0]
    adoption.cluster["configVersion"] = min(distances, key=distances.__getitem__)
    _take_schematics(adoption, configs)
    return generate(configs)


def derive_patches(
    adoption: Adoption, bases: Mapping[Running, MachineConfig], kept: list[dict[str, Any]]
) -> None:
    """`kept` are patch documents with the manifests that nothing else gives."""
    repository = adoption.repository()
    nodes = match_nodes(repository.cluster.nodes, list(bases))
    derived = {running: derive(base.documents, _wanted(running, base)) for running, base in bases.items()}
    keys = encryption.keys_patch(next(iter(bases)).settings)
    patches = [
        (node, [*keys, *derived[running], *kept] if node.is_control_plane else derived[running])
        for running, node in nodes.items()
    ]
    if len(patches) > 1:
        adoption.patches = share(patches)
    else:
        node, documents = patches[0]
        adoption.patches = by_layer(
            documents, node.name if repository.cluster_file.value.get("nodes") else None
        )
    if adoption.existing("talos") and "talos" in adoption.patches:
        first = adoption.patches.pop("talos")
        roles = sorted({node.role for node in nodes.values()})
        for role in roles:
            adoption.patches[f"talos-{role}"] = first + adoption.patches.get(f"talos-{role}", [])
        whom = "control planes only" if len(roles) == 1 else "each role"
        adoption.note(
            "derived", "note", f"talos.yaml already exists, so the derived patch is written for {whom}"
        )
    overridden = (
        MachineConfig([each]).kubernetes_images for documents in derived.values() for each in documents
    )
    for path in dict.fromkeys(image.path for images in overridden for image in images.values()):
        message = f"the patch sets {to_dotted(path)}, so the Kubernetes pin does not change it"
        adoption.note("image-overridden", "warning", message, "remove it from the patch if you can")


def _wanted(running: Running, base: MachineConfig) -> list[dict[str, Any]]:
    wanted, ours, theirs = running.settings, base.installer, running.settings.installer
    if ours and theirs and ours.repository == theirs.repository:
        wanted = wanted.changed(theirs.path, ours.reference)  # the version is the pin's to give
    return wanted.documents


def _identity(running: Running) -> dict[str, Any]:
    config = running.settings
    identity = {"name": config.get(Setting.CLUSTER_NAME), "endpoint": config.get(Setting.ENDPOINT)}
    try:
        ClusterFile(SourceFile("", yaml.dump(identity)))
    except InputError as error:
        raise InputError(
            f"its cluster's {error.message}",
            file=running.label,
            fix=f"write {BOOTSTRAP}/cluster.yaml with a `name` and an `endpoint`, and run this again",
        ) from None
    return identity


def _has_content(file: SourceFile) -> bool:
    if file.is_template:
        return any(line.strip()[:1] not in ("", "#") for line in file.text.split("\n"))
    return any(map(encrypted.content, yaml.load_documents(file.text, file.path)))


def _pin_versions(adoption: Adoption, configs: Sequence[Running], layout: Layout) -> None:
    running = configs[0]
    headers = layout.patches.get("talos", [])
    pinned = {pin.name for file in headers for pin in pins.parse_pins(file.text, file.path)}
    kubernetes = next(
        (image.version for image in running.settings.kubernetes_images.values() if image.version), None
    )
    if not adoption.may_pin:
        return
    if pins.TALOS not in pinned:
        adoption.pins[pins.TALOS] = f"v{_talos_version(adoption, configs, kubernetes)}"
    if pins.KUBERNETES not in pinned:
        if kubernetes is None:
            raise InputError(
                "none of its images names a Kubernetes version",
                file=running.label,
                fix=f"pin {pins.KUBERNETES} in {BOOTSTRAP}/talos.yaml, and run this again",
            )
        adoption.pins[pins.KUBERNETES] = f"v{kubernetes}"


def _talos_version(adoption: Adoption, configs: Sequence[Running], kubernetes: Version | None) -> Version:
    """`talosctl upgrade` leaves the installer image in the config as it was, so it is only a hint."""
    images = (running.settings.installer for running in configs)
    talos = max((image.version for image in images if image and image.version), default=None)
    fix = "pin what `talosctl version` shows for the node"
    if talos and not (kubernetes and versions.is_too_old_for(talos, kubernetes)):
        adoption.note(
            "derived", "note", f"Talos v{talos} is read from the installer image, which may lag behind", fix
        )
        return talos
    talos = _talosctl_version()
    adoption.note(
        "derived", "warning", f"the config does not say which Talos runs, so the pin is v{talos}", fix
    )
    return talos


def _talosctl_version() -> Version:
    talosctl.require(versions.OLDEST_SHAPE)
    version = process.version_of("talosctl")
    assert version, "`require` refuses a talosctl of no known version"
    return version


def _shapes(adoption: Adoption) -> list[str]:
    """Newest first, which wins a tie."""
    major, newest = versions.newest_shape(adoption.repository().talos, _talosctl_version())
    return [spell((major, minor)) for minor in range(newest, min(newest, versions.OLDEST_SHAPE[1]) - 1, -1)]


def _take_schematics(adoption: Adoption, configs: Sequence[Running]) -> None:
    """The most common installer becomes the cluster's, and another node names its own."""
    repository = adoption.repository()
    nodes = match_nodes(repository.cluster.nodes, configs)
    images = {node.name: running.settings.installer or Image("") for running, node in nodes.items()}
    if all(images[name].repository == ours.repository for name, ours in _installers(adoption).items()):
        return
    usual = Image(Counter(image.repository for image in images.values()).most_common(1)[0][0])
    # A node can name another schematic than the cluster's, but cannot do without one.
    is_default = all(image.schematic for image in images.values()) and adoption.may_pin
    if is_default and (adoption.cluster is not None or adoption.pins):
        if not any(map(repository.schematic_for, nodes.values())):
            adoption.schematic = usual.schematic
        if (
            adoption.cluster is not None
            and _installers(adoption)[next(iter(images))].factory != usual.factory
        ):
            adoption.cluster["installer"] = usual.factory
    entries, planned = (adoption.cluster or {}).get("nodes", []), _installers(adoption)
    for entry in entries:
        image = images[entry["name"]]
        if image.schematic and image.schematic != planned[entry["name"]].schematic:
            entry["schematic"] = image.schematic
    planned = _installers(adoption)
    for entry in entries:
        image = images[entry["name"]]
        if image.factory and image.factory != planned[entry["name"]].factory:
            entry["installer"] = image.factory


def _installers(adoption: Adoption) -> dict[str, Image]:
    repository = adoption.repository()
    return {node.name: Image(repository.installer_for(node)) for node in repository.cluster.nodes}
