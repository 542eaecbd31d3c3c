"""The Talos side of a running config: its names, its versions, its shape and its patch."""

import re
from typing import Any

from talosmith.commands.adopt.adoption import Adoption
from talosmith.commands.adopt.differences import node_of
from talosmith.commands.adopt.running import Running
from talosmith.compare.fields import changes
from talosmith.model import encrypted, pins, yaml
from talosmith.model.cluster import CONTROL_PLANE
from talosmith.model.errors import InputError, stop
from talosmith.model.paths import lookup, to_dotted, with_value
from talosmith.model.versions import Version, spell
from talosmith.programs import process, talosctl
from talosmith.programs.sources import Sources
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile, is_yaml
from talosmith.repo.layout import BOOTSTRAP, Layout, file_names, read_cluster_file
from talosmith.repo.roles import read_layout
from talosmith.snapshot.secrets import Secrets
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import encryption, versions
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.derive import derive
from talosmith.talos.images import Image
from talosmith.talos.layers import by_layer

_NODE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,198}[a-z0-9])?")
_HOST = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*|[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,7}")


def start(adoption: Adoption, running: Running, secrets: Secrets) -> bool:
    """Plan as much as a repository needs to be read. True if it has no patch of its own."""
    if adoption.cluster is not None:
        adoption.cluster |= _identity(running)
        _skip_other_nodes(adoption, running)
    files = adoption.files()
    layout = read_layout(adoption.root, read_cluster_file(adoption.root, files), stop, files)
    _pin_versions(adoption, running, layout)
    patches = [file for layer in layout.patches.values() for file in layer]
    if adoption.cluster is not None:
        hidden = [value for file in patches if file.is_sops for value in secrets.open(file).secrets.values()]
        _describe_node(adoption, running, {str(value).partition("/")[0] for value in hidden})
    unpatched = not any(map(_has_content, patches))
    if unpatched:  # talosctl 1.14 accepts no control plane without a key
        adoption.patches = by_layer(encryption.keys_patch(running.settings), None)
    return unpatched


def fit_base(adoption: Adoption, running: Running, sources: Sources, secrets: Secrets) -> MachineConfig:
    """Settle what talosctl is told, and give the config that it then makes without manifests."""

    def generate() -> MachineConfig:
        snapshot = Snapshot(adoption.repository(), sources, secrets, bundle=running.bundle)
        return snapshot.assembler.without_manifests(node_of(snapshot.repository.cluster.nodes, running))

    if adoption.cluster is None:
        _take_schematic(adoption, running)
        return generate()
    if not running.settings.get(Setting.INSTALL_DISK):
        adoption.cluster["mode"] = "cloud"  # only a metal node has to name a disk
    distances, errors = {}, []
    for shape in _shapes(adoption):
        adoption.cluster["configVersion"] = shape
        try:
            distances[shape] = len(changes(generate().tree, running.settings.tree, to_leaves=True))
        except InputError as error:
            errors.append(error)
        # Going back, the defaults only get further from the config once they have been nearest.
        if distances and (0 in distances.values() or distances.get(shape, 0) > min(distances.values())):
            break
    if not distances:
        raise errors[0]
    adoption.cluster["configVersion"] = min(distances, key=distances.__getitem__)
    if generate().installer != running.settings.installer:
        _take_schematic(adoption, running)
    return generate()


def derive_patch(
    adoption: Adoption, running: Running, base: MachineConfig, kept: list[dict[str, Any]]
) -> None:
    """`kept` are patch documents with the manifests that nothing else gives."""
    wanted, ours, theirs = list(running.settings.documents), base.installer, running.settings.installer
    if ours and theirs and ours.repository == theirs.repository and lookup(wanted[0], *theirs.path):
        wanted[0] = with_value(wanted[0], theirs.path, ours.reference)  # the version is the pin's to give
    documents = derive(base.documents, wanted)
    repository = adoption.repository()
    node = node_of(repository.cluster.nodes, running)
    named = node.name if repository.cluster_file.value.get("nodes") else None
    adoption.patches = by_layer([*encryption.keys_patch(running.settings), *documents, *kept], named)
    if adoption.existing("talos") and "talos" in adoption.patches:
        first = adoption.patches.pop("talos")
        adoption.patches["talos-controlplane"] = first + adoption.patches.get("talos-controlplane", [])
        adoption.note("derived", "note", "talos.yaml is yours, so the patch is for control planes only")
    for document in documents:
        for image in MachineConfig([document]).kubernetes_images.values():
            message = f"the patch sets {to_dotted(image.path)}, so the Kubernetes pin does not move it"
            adoption.note("image-overridden", "warning", message, "remove it from the patch if you can")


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


def _skip_other_nodes(adoption: Adoption, running: Running) -> None:
    """One config says nothing about another node's role, and a wrong guess would hand out the root keys."""
    assert adoption.cluster is not None
    hostname = str(running.settings.get(Setting.HOSTNAME, ""))
    for name in filter(is_yaml, file_names(adoption.root)):
        stem = SourceFile(name, "").stem
        if stem == f"talos-node-{hostname}" and _NODE_NAME.fullmatch(hostname):
            adoption.cluster["nodes"] = [{"name": hostname}]
        elif stem.startswith("talos-node-"):
            adoption.cluster.setdefault("skip", []).append(name)
            fix = "add that node to `nodes` in cluster.yaml, and take the file out of `skip`"
            adoption.note(
                "skipped", "warning", "it is for another node, so it is skipped", fix, f"{BOOTSTRAP}/{name}"
            )


def _describe_node(adoption: Adoption, running: Running, hidden: set[str]) -> None:
    """cluster.yaml is in clear, so it gets none of the `hidden` values, which the user's patches encrypt."""
    assert adoption.cluster is not None
    name, address = str(running.settings.get(Setting.HOSTNAME, "")), running.address or ""
    has_own_file = "nodes" in adoption.cluster
    named = has_own_file or (_NODE_NAME.fullmatch(name) and name not in hidden)
    node: dict[str, Any] = {"name": name if named else CONTROL_PLANE, "role": CONTROL_PLANE}
    if _HOST.fullmatch(address) and address not in hidden:
        node["address"] = address
    if named or "address" in node:
        adoption.cluster["nodes"] = [node if named else node | {"hostname": False}]


def _has_content(file: SourceFile) -> bool:
    if file.is_template:
        return any(line.strip()[:1] not in ("", "#") for line in file.text.split("\n"))
    return any(map(encrypted.content, yaml.load_documents(file.text, file.path)))


def _pin_versions(adoption: Adoption, running: Running, layout: Layout) -> None:
    headers = layout.patches.get("talos", [])
    pinned = {pin.name for file in headers for pin in pins.parse_pins(file.text, file.path)}
    kubernetes = next(
        (image.version for image in running.settings.kubernetes_images.values() if image.version), None
    )
    if not adoption.may_pin:
        return
    if pins.TALOS not in pinned:
        adoption.pins[pins.TALOS] = f"v{_talos_version(adoption, running, kubernetes)}"
    if pins.KUBERNETES not in pinned:
        if kubernetes is None:
            raise InputError(
                "none of its images names a Kubernetes version",
                file=running.label,
                fix=f"pin {pins.KUBERNETES} in {BOOTSTRAP}/talos.yaml, and run this again",
            )
        adoption.pins[pins.KUBERNETES] = f"v{kubernetes}"


def _talos_version(adoption: Adoption, running: Running, kubernetes: Version | None) -> Version:
    """`talosctl upgrade` leaves the installer image in the config as it was, so it is only a hint."""
    talos = running.settings.installer.version if running.settings.installer else None
    fix = "pin what `talosctl version` shows for the node"
    if talos and not (kubernetes and versions.is_too_old_for(talos, kubernetes)):
        adoption.note(
            "derived", "note", f"Talos v{talos} is read from the installer image, which may lag behind", fix
        )
        return talos
    talos = _talosctl_version()
    adoption.note(
        "derived", "warning", f"the config does not tell which Talos runs, so the pin is v{talos}", fix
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


def _take_schematic(adoption: Adoption, running: Running) -> None:
    image, repository = running.settings.installer, adoption.repository()
    node = node_of(repository.cluster.nodes, running)
    if not (image and image.schematic and adoption.may_pin) or (
        adoption.cluster is None and not adoption.pins
    ):
        return
    if not repository.schematic_for(node):
        adoption.schematic = image.schematic
    if (
        adoption.cluster is not None
        and Image(adoption.repository().installer_for(node)).factory != image.factory
    ):
        adoption.cluster["installer"] = image.factory
