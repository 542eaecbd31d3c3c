"""The steps of a Talos upgrade, and how to tell that it succeeded."""

import shlex
from collections.abc import Iterator

from talosmith.model.findings import Finding
from talosmith.model.schematic import EMPTY_SCHEMATIC
from talosmith.model.versions import Version
from talosmith.talos import etcd, steps, versions
from talosmith.talos.changes import ChangeSet
from talosmith.talos.dangers import Danger
from talosmith.talos.node_dangers import upgrade_obstacle
from talosmith.talos.nodes import NodeChange, NodeState
from talosmith.talos.steps import Step

BACKUPS = "backups"


def upgrade_steps(changes: ChangeSet) -> Iterator[Step]:
    """A node that an earlier run left halfway comes first, so that two are never out at once."""
    live, cluster = changes.live, changes.cluster
    due = [c for c in changes.in_order if c.needs_upgrade and not upgrade_obstacle(changes, c)]
    for change in changes.in_order:
        if change.node.name in live.upgrading and not change.needs_upgrade:
            yield steps.FinishUpgrade(
                change.node, _name(changes, change), change.node.name not in live.cordoned
            )
    due.sort(key=lambda change: change.node.name not in live.upgrading)
    for change in due[:1]:
        # With the node's name, so that a second run does not replace the snapshot from before the first.
        file = f"{BACKUPS}/{cluster.name}-before-v{change.after.talos}-{change.node.name}.snapshot"
        yield steps.Backup(cluster.control_planes[0], file)
    for change in due:
        if change.node.is_control_plane:
            yield steps.EtcdGate(change.node)
        yield _upgrade(changes, change)


def upgrade_refusals(changes: ChangeSet) -> Iterator[Danger]:
    """Why the nodes that --node names cannot be upgraded without the others."""
    if not any(change.needs_upgrade for change in changes.nodes):
        return
    live = changes.live
    for name in sorted(set(live.upgrading) - {change.node.name for change in changes.nodes}):
        forget = shlex.join(steps.forget_upgrade(live.node_names.get(name, name)))
        yield _refusal(
            "unfinished-upgrade",
            f"the upgrade of {name} is not finished, so two nodes would be down at once",
            f"add --node {name}; or, to continue without it, run `{forget}`",
        )
    if changes.upgrades_last and not changes.syncs:
        yield _refusal(
            "unsupported-version",
            f"the new Talos cannot run Kubernetes v{changes.behind}, which this run does not upgrade",
            "run `talosmith apply` for all nodes first, without --upgrade",
        )


def not_upgraded(wanted: NodeState, talos: Version | None, schematic: str | None) -> str | None:
    """How what a node runs differs from its installer image, as far as that image's name tells."""
    image = wanted.config.installer
    if image and image.talos and talos != image.talos:
        return f"it runs Talos v{talos}, not v{image.talos}"
    expected = image and (EMPTY_SCHEMATIC if image.has_no_extensions else image.schematic)
    if expected and expected != (schematic or EMPTY_SCHEMATIC):
        if image and wanted.is_encrypted(image.path):
            return "its schematic is not the one that its installer image names"
        return f"it runs the schematic {schematic or 'with no extensions'}, not {expected}"
    return None


def _refusal(rule: str, message: str, fix: str) -> Danger:
    return Danger(Finding(rule=rule, severity="error", message=message, fix=fix), refused=True)


def _upgrade(changes: ChangeSet, change: NodeChange) -> Step:
    node, image, members = change.node, change.after.config.installer, len(changes.cluster.control_planes)
    assert image
    assert change.running
    flags = []
    if versions.drains_for_an_upgrade(changes.live.talosctl or change.after.talos):
        flags.append("--drain=false")  # it would drain after the install, and uncordon any Node
    if node.is_control_plane and members == 2 and versions.refuses_two_members(change.running.talos):
        flags.append("--force")  # which skips only the node's own look at etcd
    return steps.UpgradeTalos(
        node,
        _name(changes, change),
        node.name not in changes.live.cordoned,
        resumes=node.name in changes.live.upgrading,
        image=image.reference,
        drains=changes.drains,
        flags=flags,
        outage=node.is_control_plane and not etcd.survives_a_reboot(members),
    )


def _name(changes: ChangeSet, change: NodeChange) -> str:
    known = changes.live.node_names.get(change.node.name)
    return known or (change.running and change.running.registers_as) or change.node.name
