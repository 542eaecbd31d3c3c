"""Each node's machine config on both sides, without its manifests."""

from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.commands.diff.sides import Sides, new_ciphertexts, secret_finding
from talosmith.compare import effects
from talosmith.compare.config import config_tree
from talosmith.compare.describe import describe
from talosmith.compare.fields import Change, changes
from talosmith.compare.fold import some
from talosmith.compare.plan import NodeChange
from talosmith.compare.rollout import in_order
from talosmith.model import machine_config
from talosmith.model.cluster import Node
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.paths import ABSENT, FieldPath, leaves, lookup, with_value
from talosmith.model.versions import TYPED_MANIFESTS_SINCE
from talosmith.programs import process
from talosmith.snapshot import throwaway
from talosmith.snapshot.assemble import Assembler
from talosmith.snapshot.patches import node_patches
from talosmith.snapshot.probe import probe_config
from talosmith.snapshot.renderer import Renderer

_Tree = dict[str, Any]


@dataclass
class NodeChanges:
    nodes: list[NodeChange] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def node_changes(sides: Sides, *, full: bool) -> NodeChanges:
    base, head = sides.base, sides.head
    assemblers = []
    for side in filter(None, (head, base)):
        try:
            assemblers.append(Assembler(side, bundle=throwaway.bundle(b"diff")))
        except TalosmithError as error:
            sides.fail(side, error)
            break

    def compare(node: Node) -> tuple[NodeChange, list[Finding]]:
        if base is None or (old := partners.get(node.name)) is None:
            return NodeChange(node, is_new=True), [
                Finding(rule="node-added", severity="note", message="added")
            ]
        if old.role != node.role:
            message = f"its role changes from {old.role} to {node.role}, which takes a reset and a reinstall"
            danger = Finding(rule="needs-reinstall", severity="warning", message=message)
            return NodeChange(node, is_new=True), [danger]
        return _compare(sides, base, old, node, assemblers, full)

    partners = _partners(base, head) if base else {}
    result = NodeChanges()
    alike: dict[Finding, list[str]] = {}
    nodes = in_order(head.repository.cluster.nodes)
    for change, findings in process.parallel(compare, nodes):
        result.nodes.append(change)
        for finding in dict.fromkeys(findings):
            alike.setdefault(finding, []).append(change.node.name)
    for finding, names in alike.items():
        where = f"all {len(names)} nodes" if len(names) == len(nodes) > 1 else some(names, "node")
        result.findings.append(
            replace(finding, message=f"{', '.join(names) if full else where}: {finding.message}")
        )
    for node in base.repository.cluster.nodes if base else ():
        if node not in partners.values():
            message = f"{node.name}: removed from cluster.yaml, but it runs on until it is drained and reset"
            result.findings.append(Finding(rule="node-removed", severity="warning", message=message))
    return result


def _partners(base: Renderer, head: Renderer) -> dict[str, Node]:
    """Each node as it was: by its name, or if it was renamed by its address."""
    old, new = base.repository.cluster, head.repository.cluster
    names = {node.name for node in new.nodes}
    by_name = {node.name: node for node in old.nodes}
    by_address = {old.address_of(node): node for node in old.nodes if node.name not in names}
    pairs = (
        (node.name, by_name.get(node.name) or by_address.get(new.address_of(node))) for node in new.nodes
    )
    return {name: node for name, node in pairs if node}


def _compare(
    sides: Sides, base: Renderer, old: Node, new: Node, assemblers: list[Assembler], full: bool
) -> tuple[NodeChange, list[Finding]]:
    head, side = sides.head, sides.head
    files = {file.stem: file for file in base.repository.patches_for(old) if file.is_sops}
    secrets = [s for f in head.repository.patches_for(new) for s in new_ciphertexts(files.get(f.stem), f)]
    findings = [*map(secret_finding, secrets)]
    trees: list[_Tree] = []
    try:
        inputs = []
        for side, node in ((base, old), (head, new)):
            inputs.append(_inputs(side, node))
            trees.append(_estimate(side, node))
        if inputs[0] == inputs[1]:
            return NodeChange(new), []
        if len(assemblers) == 2:
            made, hidden = [], []
            for side, assembler, node in ((base, assemblers[1], old), (head, assemblers[0], new)):
                made.append(config_tree(assembler.without_manifests(node)))
                hidden.append(probe_config(side, assembler, node, made[-1]))
            trees, verb = made, "changed" + " or re-encrypted" * bool(secrets)
            for change in changes(*trees):
                words = describe(change, *hidden, full=full, changed=verb)
                note = Finding(rule="config-changed", severity="note", message=str(words), path=words.path)
                findings.append(replace(note, detail=words.detail))
    except TalosmithError as error:
        sides.fail(side, error)
        if len(trees) < 2:
            return NodeChange(new), findings
    found = changes(*trees)
    findings += _disk_changes(found)
    bumped = base.repository.kubernetes != head.repository.kubernetes
    images = {c.path: c.before for c in found if bumped and _is_kubernetes_image(c)}
    paths = [c.path for c in found if c.path not in images] + [_tree_path(head, new, s) for s in secrets]
    was, now = (next(filter(None, (lookup(tree, *p) for p in effects.INSTALLER)), None) for tree in trees)
    if was == now and base.repository.talos != head.repository.talos:
        message = "a patch sets the installer image, so the Talos pin upgrades nothing"
        findings.append(Finding(rule="installer-overridden", severity="warning", message=message))
    return NodeChange(new, False, now if was != now else None, tuple(paths), images), findings


def _is_kubernetes_image(change: Change) -> bool:
    return change.path in effects.KUBERNETES_IMAGES and ABSENT not in (change.before, change.after)


def _patches(side: Renderer, node: Node) -> list[Any]:
    return [each.document.value for each in node_patches(side.repository, side.sources, side.secrets, node)]


def _inputs(side: Renderer, node: Node) -> str:
    """All that talosctl is given for a node, and the ciphertexts, whose stand-ins may happen to be equal."""
    repository, cluster = side.repository, side.repository.cluster
    secrets = [
        s.ciphertext for f in repository.patches_for(node) if f.is_sops for s in side.secrets.open(f).secrets
    ]
    versions = (repository.config_version, repository.kubernetes, repository.installer_for(node))
    names = (cluster.name, cluster.endpoint, cluster.mode, node.name, node.role, node.hostname)
    return repr((names, versions, secrets, _patches(side, node)))


def _estimate(side: Renderer, node: Node) -> _Tree:
    """The patches laid over the pins. It is never shown, but gives a plan where talosctl gives no config."""
    repository, patches = side.repository, _patches(side, node)
    tree: _Tree = {
        "cluster": {"clusterName": repository.cluster.name, "endpoint": repository.cluster.endpoint}
    }
    typed = repository.config_version >= TYPED_MANIFESTS_SINCE
    for path, image in (effects.TYPED_DEFAULT_IMAGES if typed else effects.DEFAULT_IMAGES).items():
        tree = with_value(tree, path, f"{image}:v{repository.kubernetes}")
    installer = repository.installer_for(node)
    for patch in patches:
        installer = machine_config.installer_image([patch]) or installer
        for path, value in leaves(config_tree([patch])):
            if path and value not in ({}, []):
                tree = with_value(tree, tuple(map(str, path)), value)
    return dict(with_value(tree, effects.INSTALLER[0], installer))


def _tree_path(side: Renderer, node: Node, secret: EncryptedValue) -> FieldPath:
    file = next(each for each in side.repository.patches_for(node) if each.path == secret.file)
    kind = lookup(side.secrets.open(file).documents[secret.document].value, "kind")
    return (kind, *secret.path) if kind else secret.path


def _disk_changes(found: list[Change]) -> list[Finding]:
    messages = []
    for each in found:
        if effects.is_disk_layout(each.path, added=len(each.path) == 1 and each.before is ABSENT):
            name = ".".join(map(str, each.path[:3] if each.path[0] == "machine" else each.path[:1]))
            messages.append(f"{name} changes the disk layout, which takes effect only on reinstall")
    return [Finding(rule="needs-reinstall", severity="warning", message=each) for each in messages]
