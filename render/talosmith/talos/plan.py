"""The plan of a roll-out. `diff` prints it, `apply` runs it, and `drift` takes its advice from it."""

import itertools
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from talosmith.compare.mask import MASK
from talosmith.model.findings import Finding, some
from talosmith.model.objects import KubeObject
from talosmith.talos import effects, steps, versions
from talosmith.talos.changes import ChangeSet
from talosmith.talos.config import KUBERNETES_IMAGES
from talosmith.talos.dangers import Danger, object_dangers
from talosmith.talos.handover_dangers import handover_dangers
from talosmith.talos.node_dangers import node_dangers, upgrade_obstacle
from talosmith.talos.nodes import NodeChange
from talosmith.talos.steps import Step
from talosmith.talos.upgrades import upgrade_refusals, upgrade_steps


@dataclass(frozen=True)
class Plan:
    changes: ChangeSet
    dangers: Sequence[Danger]
    """Errors first."""
    steps: Sequence[Step]

    def command_lines(self, step: Step) -> list[str]:
        """As one types them. What comes from a secret is masked, so that the shell refuses the line."""
        masker = self.changes.masker
        if isinstance(step, steps.ObjectStep) and masker.is_unknown(step.id):
            return []
        if isinstance(step, steps.GiveToArgo) and masker.hidden(KubeObject(step.body, "")):
            return []
        if isinstance(step, steps.Release):
            step = replace(step, ids=[id for id in step.ids if not masker.is_unknown(id)])
        lines = [shlex.join(command) for command in step.commands(self.changes.cluster)]
        for secret in self._secret_images(step):
            lines = [line.replace(secret, MASK) for line in lines]
        return lines

    def findings(self, remark: Callable[[Step], str | None] = lambda step: None) -> list[Finding]:
        """The steps, for a report. `remark` says what a run does otherwise than a step's commands."""
        found = []
        if any(isinstance(step, steps.SendConfig) for step in self.steps):
            found.append(_printed("Render, with the age key", [f"talosmith render {steps.OUTPUT}"]))
        shown = self.changes.masker.shown
        for (title, fix), group in itertools.groupby(self.steps, lambda step: (step.title, remark(step))):
            alike = list(group)
            nodes = some([step.node.name for step in alike], "node")
            ids = some([str(shown(s.id)) for s in alike if isinstance(s, steps.ObjectStep)], "object")
            lines = [line for step in alike for line in self.command_lines(step)]
            found.append(_printed(title.replace("{nodes}", nodes).replace("{objects}", ids), lines, fix))
        return found

    def _secret_images(self, step: Step) -> Iterator[str]:
        if all(change.node != step.node for change in self.changes.nodes):
            return
        change = self.changes.of(step.node)
        for config in (state.config for state in (change.after, change.before) if state):
            for image in filter(None, (*config.kubernetes_images.values(), config.installer)):
                if change.after.is_encrypted(image.path):
                    yield from (image.reference, image.repository)


def make_plan(
    changes: ChangeSet, mode: str = "no-reboot", known: Sequence[Danger] = (), *, must_upgrade: bool = False
) -> Plan:
    """`mode` is that of `apply`. `known` are dangers that only the caller can see.

    With `must_upgrade`, a node that cannot be upgraded stops everything, and is not merely left out.
    """
    dangers = [*known, *node_dangers(changes), *(object_dangers(changes) if changes.syncs else ())]
    dangers += handover_dangers(changes)
    if must_upgrade:
        obstacles = {d.finding.rule for c in changes.nodes if (d := upgrade_obstacle(changes, c))}
        dangers = [
            Danger(replace(d.finding, severity="error"), refused=True) if d.finding.rule in obstacles else d
            for d in dangers
        ]
        dangers += upgrade_refusals(changes)
    dangers.sort(key=lambda danger: danger.finding.severity != "error")
    upgrades = list(upgrade_steps(changes))
    refusals = {danger.finding.rule for danger in dangers if danger.refused}
    if refusals == {"unsupported-version"} and not changes.upgrades_talos:
        return Plan(changes, dangers, upgrades)
    if refusals - {"needs-reinstall"}:  # for a new role, the plan starts with the reset that fixes it
        return Plan(changes, dangers, [])
    work = [*_to_argo(changes), *_configs(changes, mode), *(_sync(changes) if changes.syncs else ())]
    first = changes.cluster.control_planes[0]
    if changes.live.lacks_etcd or _is_new(changes):
        work += (steps.ConfirmNoEtcd(first), steps.Bootstrap(first, changes.restores))
    ordered = [*work, *upgrades] if changes.upgrades_last else [*upgrades, *work]
    return Plan(changes, dangers, [*ordered, *_removals(changes)])


def _is_new(changes: ChangeSet) -> bool:
    """Control planes that replace all the old ones join their etcd, and must not start another."""
    new = [change.node for change in changes.nodes if not change.running]
    old = [*changes.removed_nodes, *(change.before.node for change in changes.nodes if change.before)]
    return all(node in new for node in changes.cluster.control_planes) and not any(
        node.is_control_plane for node in old
    )


def _removals(changes: ChangeSet) -> Iterator[Step]:
    """An address may have passed to a node that stays, and the endpoint may lead to any control plane."""
    cluster = changes.cluster
    unsafe = {None, cluster.endpoint_host, *map(cluster.address_of, cluster.nodes)}
    return (steps.Remove(node, resets=node.address not in unsafe) for node in changes.removed_nodes)


def _to_argo(changes: ChangeSet) -> Iterator[Step]:
    """Argo CD takes the objects while Talos still has them, so that they are never without an owner."""
    node, handover = changes.cluster.control_planes[0], changes.handover
    for each in changes.objects if handover.moved else ():
        if each.change.after and each.id.group == "argoproj.io" and each.id.kind.startswith("App"):
            yield steps.GiveToArgo(node, each.id, each.change.after.body)
    yield from (steps.AwaitArgo(node, app, handover.objects_of(app)) for app in handover.receivers)


def _configs(changes: ChangeSet, mode: str) -> Iterator[Step]:
    """They go before the sync, which takes the manifests from the node."""
    live = min(changes.running_kubernetes(control_plane=True), default=changes.kubernetes)
    for change in changes.in_order:
        node, held = change.node, change.held_images(live)
        if change.changes_role:
            yield steps.Reset(node)
        if not change.running:
            yield steps.Install(node, held)
        elif change.differs_beyond_stamps:
            yield steps.Configure(node, held, *_how(changes, change, mode))
        elif change.stamp or not change.running.persists:
            # A stamp is worth no reboot, and a second `try` would make this the config to go back to.
            yield steps.Configure(node, held)


def _how(changes: ChangeSet, change: NodeChange, asked: str) -> tuple[str, bool, bool]:
    """The mode of `apply-config`, whether the config is tried first, and whether the node reboots."""
    by_itself = versions.reboots_for_a_config(changes.talos_on(change))
    if asked == "staged" or (asked == "reboot" and by_itself):
        return asked, False, True
    if by_itself and any(map(effects.is_refused_without_reboot, change.paths)):
        return "auto", False, True  # `try` refuses such a change too
    tries = asked == "try" or (asked == "no-reboot" and any(map(effects.is_network, change.paths)))
    reboots = asked == "reboot" or any(map(effects.needs_reboot, change.paths))
    return "auto" if asked == "auto" and not reboots else "no-reboot", tries, reboots


def _sync(changes: ChangeSet) -> Iterator[Step]:
    source = changes.control_planes[0]
    # Every control plane creates what it finds missing, so one that lags would bring pruned objects back.
    yield from (steps.AwaitManifests(change.node) for change in changes.control_planes)
    if changes.handover and changes.prunes:
        yield steps.Release(source.node, sorted(changes.handover.ids))
    yield from (steps.DeleteJob(source.node, id) for id in sorted(set(changes.blocking_jobs)))
    images = source.after.config.kubernetes_images.items()
    yield steps.Sync(
        source.node,
        changes.kubernetes,
        changes.sync_reason or "",
        upgrades=bool(changes.behind),
        kubelets=changes.upgrades_kubelets,
        mirrors={name: i.repository for name, i in images if i.repository != KUBERNETES_IMAGES[name][1]},
    )
    if changes.behind and not changes.upgrades_kubelets:
        yield from (steps.MoveKubelet(change.node) for change in changes.in_order if change.held_images())
    yield from (steps.Restart(source.node, id) for id in sorted(changes.stale_workloads))


def _printed(message: str, commands: Sequence[str], fix: str | None = None) -> Finding:
    return Finding(
        rule="roll-out", severity="note", message=message, detail="\n".join(commands) or None, fix=fix
    )
