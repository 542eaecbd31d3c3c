"""Comparing each node's machine config at two revisions, without its manifests."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from talosmith.commands.diff.secrets import new_ciphertexts, secrets_used
from talosmith.commands.diff.sides import Sides
from talosmith.compare.describe import describe
from talosmith.model.cluster import Node
from talosmith.model.errors import InputError, ProgramError, TalosmithError
from talosmith.model.findings import Finding, some
from talosmith.model.paths import ABSENT, FieldPath, find
from talosmith.model.versions import spell
from talosmith.programs import process
from talosmith.snapshot.patches import Patch
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import typed, versions
from talosmith.talos.config import MachineConfig
from talosmith.talos.moved import differences
from talosmith.talos.nodes import NodeChange, NodeState

_WITHOUT_TALOSCTL = (
    "so the patches were compared on top of Talos's usual defaults, and no machine config was validated"
)


@dataclass
class NodeChanges:
    nodes: list[NodeChange] = field(default_factory=list)
    removed: list[Node] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def node_changes(sides: Sides, *, full: bool) -> NodeChanges:
    base, nodes = sides.base, sides.head.repository.cluster.nodes
    partners = _partners(base, sides.head) if base else {}
    has_talosctl = all(_has_talosctl(sides, side) for side in reversed(sides.both))

    def compare(node: Node) -> tuple[NodeChange, list[Finding]]:
        new = _state(sides, sides.head, node)
        if base is None or node.name not in partners:
            return NodeChange(None, new), [Finding(rule="node-added", severity="note", message="added")]
        old = _state(sides, base, partners[node.name])
        if not (old.config.documents and new.config.documents):
            return NodeChange(new, new), []
        return _compare(sides, base, NodeChange(old, new), has_talosctl, full)

    result = NodeChanges(removed=list(_removed(base, partners)) if base else [])
    alike: dict[Finding, list[str]] = {}
    for change, findings in process.parallel(compare, nodes, "comparing nodes"):
        result.nodes.append(change)
        for finding in dict.fromkeys(findings):
            alike.setdefault(finding, []).append(change.node.name)
    for finding, names in alike.items():
        where = f"all {len(names)} nodes" if len(names) == len(nodes) > 1 else some(names, "node")
        result.findings.append(
            replace(finding, message=f"{', '.join(names) if full else where}: {finding.message}")
        )
    return result


def _removed(base: Snapshot, partners: dict[str, Node]) -> Iterator[Node]:
    """With the address that it had, which for a lone node was the endpoint."""
    cluster = base.repository.cluster
    gone = (node for node in cluster.nodes if node not in partners.values())
    return (replace(node, address=cluster.address_of(node)) for node in gone)


def _has_talosctl(sides: Sides, side: Snapshot) -> bool:
    try:
        return bool(side.assembler)
    except TalosmithError as error:
        if isinstance(error, ProgramError):
            error.message += f", {_WITHOUT_TALOSCTL}"
        sides.fail(side, error)
        return False


def _state(sides: Sides, side: Snapshot, node: Node) -> NodeState:
    try:
        return side.state(node)
    except TalosmithError as error:
        sides.fail(side, error)
        return NodeState(node, MachineConfig([]), side.repository.talos)


def _partners(base: Snapshot, head: Snapshot) -> dict[str, Node]:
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
    sides: Sides, base: Snapshot, change: NodeChange, has_talosctl: bool, full: bool
) -> tuple[NodeChange, list[Finding]]:
    """`change` is estimated. That still gives fields and a plan where there is no talosctl to ask."""
    assert change.before
    head, old, new = sides.head, change.before.node, change.node
    secrets = new_ciphertexts(
        secrets_used(base, base.repository.patches_for(old), old),
        secrets_used(head, head.repository.patches_for(new), new),
    )
    findings = [*map(sides.secret_finding, secrets)]
    if change.changes_role or _inputs(base, old) == _inputs(head, new):
        return change, findings
    if not has_talosctl and (refusal := _refusal(head, change.after)):
        sides.fail(head, refusal)
        return change, findings
    states, hidden = [], []
    for side, node in ((base, old), (head, new)):
        try:
            states.append(side.state(node, side.assembler.settings(node) if has_talosctl else None))
        except TalosmithError as error:
            sides.fail(side, error)
            return change, findings
        hidden.append(side.secret_settings(node, states[-1].config, estimated=not has_talosctl))
    found = differences(states[0].config.tree, states[1].config.tree)
    for moved in found.moved:
        file, line = _origin(_keys(moved.path), head.patches(new), [])
        findings.append(
            Finding(rule="config-moved", severity="note", message=str(moved), file=file, line=line)
        )
    origin = functools.cache(lambda keys: _origin(keys, head.patches(new), base.patches(old)))
    for setting in found.changes:
        words = describe(setting, *hidden, full=full, from_git=True, changed=sides.verb(*secrets))
        file, line = origin(_keys(setting.path))
        findings.append(
            Finding(
                rule="config-changed",
                severity="note",
                message=str(words),
                file=file,
                line=line,
                path=words.path,
                detail=words.detail,
            )
        )
    return NodeChange(states[0], states[1]), findings


def _refusal(side: Snapshot, state: NodeState) -> InputError | None:
    """What a talosctl that is new enough would say."""
    shape = side.repository.config_version
    if not (versions.has_typed_documents(shape) and typed.conflicts(state.config.tree)):
        return None
    return InputError(
        f"the patches have old fields that Talos refuses with configVersion {spell(shape)}",
        file=side.repository.cluster_file.place(("configVersion",))[0],
        fix=typed.ASK_CHECK,
    )


def _keys(path: FieldPath) -> FieldPath:
    """Up to its first list, whose items all have one origin."""
    return tuple(itertools.takewhile(lambda step: isinstance(step, str), path))


def _origin(keys: FieldPath, new: Sequence[Patch], old: Sequence[Patch]) -> tuple[str | None, int | None]:
    """The last patch that sets a changed field, and did not say the same before."""

    def said(patches: Sequence[Patch]) -> dict[tuple[str, str], tuple[str, int]]:
        return {
            (patch.file.path, repr(find(patch.config.tree, keys))): patch.place(patch.path_to(keys))
            for patch in patches
            if find(patch.config.tree, keys) is not ABSENT
        }

    now, before = said(new), said(old)
    places: list[tuple[str | None, int | None]] = [(key[0], None) for key in before if key not in now]
    places += [place for key, place in now.items() if key not in before]
    return places[-1] if places else (None, None)


def _inputs(side: Snapshot, node: Node) -> str:
    """All that talosctl is given for a node."""
    repository, cluster = side.repository, side.repository.cluster
    pinned = (repository.config_version, repository.kubernetes, repository.installer_for(node))
    names = (cluster.name, cluster.endpoint, cluster.mode, node.name, node.role, node.hostname)
    return repr((names, pinned, [patch.document.value for patch in side.patches(node)]))
