"""The commands that resolve drift: the plan for a cluster whose nodes have git's config."""

from collections.abc import Mapping, Sequence

from talosmith.model.errors import TalosmithError
from talosmith.model.objects import ObjectId
from talosmith.model.paths import FieldPath
from talosmith.snapshot.snapshot import Applied, Snapshot
from talosmith.talos.changes import ChangeSet, Live
from talosmith.talos.node_dangers import upgrade_obstacle
from talosmith.talos.nodes import NodeChange
from talosmith.talos.plan import make_plan
from talosmith.talos.steps import UPGRADING, Restart


def sync_commands(
    snapshot: Snapshot, applied: Sequence[Applied], drifted: Mapping[ObjectId, Sequence[FieldPath]]
) -> dict[ObjectId, str]:
    """For each drifted object, one line for a shell. None if there is no plan."""
    repository = snapshot.repository
    try:
        state = snapshot.state(repository.cluster.control_planes[0])
    except TalosmithError:  # `drift cilium` does not depend on the patches
        return {}
    changes = ChangeSet(
        cluster=repository.cluster,
        pins=repository.pins,
        kubernetes=repository.kubernetes,
        nodes=[NodeChange(state, state)],
        served=[each.written for each in applied],
        masker=snapshot.masker,
        live=Live(drifted=drifted, replaced_secrets=()),
    )
    plan = make_plan(changes)
    lines: dict[ObjectId, list[str]] = {id: [] for id in drifted}
    for step in plan.steps:
        commands = plan.command_lines(step)
        for id in changes.stale_workloads[step.id] if isinstance(step, Restart) else drifted:
            lines.get(id, []).extend(commands)
    return {id: " && ".join(commands) for id, commands in lines.items()}


def upgrade_commands(snapshot: Snapshot, nodes: Sequence[NodeChange]) -> tuple[str | None, list[str]]:
    """What keeps these nodes from git's Talos; or else the lines for a shell that bring them there."""
    repository = snapshot.repository
    changes = ChangeSet(
        cluster=repository.cluster, pins=repository.pins, kubernetes=repository.kubernetes, nodes=nodes
    )
    for obstacle in filter(None, (upgrade_obstacle(changes, change) for change in nodes)):
        return obstacle.finding.fix, []
    plan = make_plan(changes)
    lines = [line for step in plan.steps if isinstance(step, UPGRADING) for line in plan.command_lines(step)]
    return None, lines
