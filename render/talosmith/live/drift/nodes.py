"""Each Node against git: its stamp, its Talos, its schematic and its kubelet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.live import nodes
from talosmith.live.drift.advice import upgrade_commands
from talosmith.model.cluster import Node
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding, some
from talosmith.model.objects import Body, ObjectId
from talosmith.model.paths import lookup
from talosmith.model.pins import KUBERNETES, TALOS
from talosmith.model.versions import Version
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.stamps import node_stamp
from talosmith.talos.config import STAMP
from talosmith.talos.nodes import NodeChange, NodeState

_Answer = list[Body] | ClusterError
_APPLY = "run `talosmith apply`"
_UPGRADE = "run `talosmith apply --upgrade`"


@dataclass
class NodeComparison:
    findings: list[Finding] = field(default_factory=list)
    compared: int = 0
    behind: list[str] = field(default_factory=list)
    """The names of those that differ from git in any way."""
    unconfigured: list[Node] = field(default_factory=list)
    """Those that do not show git's stamp."""


def node_states(snapshot: Snapshot) -> list[NodeState]:
    return [snapshot.state(node, charts=False) for node in snapshot.repository.cluster.nodes]


def compare_nodes(snapshot: Snapshot, api: Api) -> NodeComparison:
    """What holds for several nodes is said once."""
    states, result = node_states(snapshot), NodeComparison()
    alike: dict[Finding, list[NodeChange]] = {}
    listed = _list(api) if not all(state.registers_as for state in states) else []
    answers = process.parallel(lambda state: _find(snapshot, api, state, listed), states, "reading Nodes")
    for state, found in zip(states, answers, strict=True):
        if isinstance(found, ClusterError):
            result.findings.append(unreadable(_id(state.node), found))
            continue
        result.compared += 1
        for live in found or [{}]:
            change = _change(snapshot, state, live)
            for finding in _differences(snapshot, change, live):
                alike.setdefault(finding, []).append(change)
            if change.stamp:
                result.unconfigured.append(state.node)
    for finding, changes in alike.items():
        result.findings.append(_about(snapshot, finding, changes))
        result.behind += (change.node.name for change in changes if finding.severity == "error")
    return result


def not_rolled_out(message: str, fix: str = _APPLY, **place: Any) -> Finding:
    return Finding(rule="not-rolled-out", severity="error", message=message, fix=fix, **place)


def unreadable(id: ObjectId, error: ClusterError) -> Finding:
    forbidden = isinstance(error, ForbiddenError)
    fix = "`talosmith drift --print-rbac USER` prints what is needed" if forbidden else error.fix
    message = f"it could not be read: {error.message}"
    return Finding(rule="unreadable", severity="error", message=message, object=id, fix=fix)


def _list(api: Api) -> _Answer:
    try:
        return nodes.list_nodes(api)
    except ClusterError as error:
        return error


def _find(snapshot: Snapshot, api: Api, state: NodeState, listed: _Answer) -> _Answer:
    """Only a node whose name git does not give is looked for among the `listed`."""
    if not state.registers_as:
        if isinstance(listed, ClusterError):
            return listed
        return nodes.matching(listed, state.node, snapshot.repository)
    try:
        live = api.read({"apiVersion": "v1", "kind": "Node", "metadata": {"name": state.registers_as}})
    except ClusterError as error:
        return error
    return [live] if live else []


def _change(snapshot: Snapshot, state: NodeState, live: Body) -> NodeChange:
    if not live:
        return NodeChange(None, state, stamp=True)
    talos = Version.parse(nodes.talos_version(live) or "") or state.talos
    stale = _stamp(live) != node_stamp(snapshot.repository, state.node)
    return NodeChange(replace(state, talos=talos, schematic=nodes.schematic(live)), state, stamp=stale)


def _differences(snapshot: Snapshot, change: NodeChange, live: Body) -> Iterator[Finding]:
    """With `{nodes}` for their names."""
    repository, old, new = snapshot.repository, change.before, change.after
    if not (live and old):
        message = "the cluster has no Node for {nodes}: it is new or renamed in git, or it was deleted"
        yield not_rolled_out(
            message, f"{_APPLY}, with --insecure for a new machine", file=repository.cluster_file.path
        )
        return
    if change.stamp and _stamp(live):
        yield not_rolled_out(
            "a patch, a secret or a setting of {nodes} has changed in git, and was not rolled out"
        )
    elif change.stamp:
        yield not_rolled_out("there is no stamp on {nodes}: nothing was rolled out since `stamp: true`")
    talos, kubernetes = (
        {"file": p.file, "line": p.line} for p in map(repository.pins.__getitem__, (TALOS, KUBERNETES))
    )
    if change.needs_upgrade and old.talos != new.talos:
        yield not_rolled_out(
            f"Talos is v{old.talos} on {{nodes}}, and the pin is v{new.talos}", _UPGRADE, **talos
        )
    elif change.needs_upgrade and new.schematic:
        message = (
            f"the schematic is {old.schematic or 'the empty one'} on {{nodes}}, and {new.schematic} in git"
        )
        yield not_rolled_out(message, _UPGRADE, **talos)
    elif change.needs_upgrade:  # as on a cloud's own image, which no installer has touched
        message = f"the schematic is {old.schematic} on {{nodes}}, and git names none"
        yield Finding(
            rule="schematic",
            severity="note",
            message=message,
            fix="pin it, or an upgrade strips its extensions",
        )
    kubelet = Version.parse(nodes.kubelet_version(live) or "")
    if kubelet and kubelet != repository.kubernetes:
        message = f"the kubelet is v{kubelet} on {{nodes}}, and the pin is v{repository.kubernetes}"
        fix = _APPLY if kubelet < repository.kubernetes else "raise the pin: Kubernetes cannot be downgraded"
        yield not_rolled_out(message, fix, **kubernetes)


def _about(snapshot: Snapshot, finding: Finding, changes: Sequence[NodeChange]) -> Finding:
    names = list(dict.fromkeys(change.node.name for change in changes))
    listed = some(names, "node")
    detail = [] if names[-1] in listed else [", ".join(names)]
    if finding.fix == _UPGRADE:
        first, commands = upgrade_commands(snapshot, changes)
        finding, detail = replace(finding, fix=first or _UPGRADE), [*detail, *commands]
    return replace(
        finding,
        message=finding.message.replace("{nodes}", listed),
        object=_id(changes[0].node) if len(names) == 1 else None,
        detail="\n".join(detail) or None,
    )


def _stamp(live: Body) -> str | None:
    return lookup(live, "metadata", "annotations", STAMP) or None


def _id(node: Node) -> ObjectId:
    return ObjectId("", "Node", "", node.name)
