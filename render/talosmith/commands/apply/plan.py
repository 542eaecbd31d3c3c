"""From the render and the survey to what has to be done."""

import contextlib
import re
from dataclasses import dataclass, field

from talosmith.commands.apply import guards, jobs, losses, served, survey
from talosmith.commands.apply.config import Config
from talosmith.commands.apply.difference import Differ, Difference
from talosmith.commands.apply.images import KUBELET, held_back, images_in
from talosmith.commands.apply.losses import Loss
from talosmith.commands.apply.session import Session
from talosmith.commands.apply.survey import ClusterState, NodeState
from talosmith.compare import rollout
from talosmith.model.cluster import Node
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, ObjectId, identify
from talosmith.model.versions import PRUNES_SINCE, Version
from talosmith.programs import process
from talosmith.programs.talos_errors import NodeError
from talosmith.snapshot.assemble import NodeConfig


@dataclass(frozen=True)
class NodePlan:
    state: NodeState
    rendered: Config
    sent: Config
    """`rendered`, with the Kubernetes images at their live version."""
    difference: Difference

    @property
    def node(self) -> Node:
        return self.state.node

    @property
    def is_new(self) -> bool:
        return self.state.running is None

    @property
    def has_work(self) -> bool:
        return self.is_new or bool(self.difference.findings) or not self.state.persists

    @property
    def held(self) -> Config:
        """What the node will run after its turn."""
        return self.sent if self.has_work or not self.state.running else self.state.running

    def mode(self, asked: str) -> str:
        """A config that runs already is only saved. A second `try` would make it the one to go back to."""
        return asked if self.difference.findings else "no-reboot"


@dataclass
class Plan:
    nodes: list[NodePlan]
    """In the order of their turns."""
    cluster: ClusterState | ClusterError
    differ: Differ
    behind: Version | None
    """The oldest live Kubernetes version, if the pin is newer."""
    talos_upgrades: dict[str, str]
    """A command for each node whose Talos is not git's."""
    postponed: str | None
    """Why there can be no sync in this run."""
    downloads: dict[str, list[Body]] = field(default_factory=dict, repr=False)
    unread: int = 0
    """How many new downloads could not be had."""
    removed: list[ObjectId] = field(default_factory=list)
    """Objects that Talos applied, and that have left git."""
    jobs: dict[ObjectId, bool] = field(default_factory=dict)
    """Those that block the sync, and whether each has finished."""
    losses: list[Loss] = field(default_factory=list)

    @property
    def live(self) -> ClusterState | None:
        return self.cluster if isinstance(self.cluster, ClusterState) else None

    @property
    def turns(self) -> list[NodePlan]:
        return [each for each in self.nodes if each.has_work]

    @property
    def control_planes(self) -> list[NodePlan]:
        """Those that have a config already. The first one's manifests are synced."""
        return [each for each in self.nodes if each.node.is_control_plane and not each.is_new]

    @property
    def server_side(self) -> bool:
        """Whether the sync applies server-side, and prunes."""
        return all(each.state.talos.series >= PRUNES_SINCE for each in self.nodes if each.state.talos)

    @property
    def drifted(self) -> list[ObjectId]:
        findings = self.live.drift.findings if self.live else ()
        errors = (each for each in findings if each.severity == "error" and each.rule != "unreadable")
        return list(dict.fromkeys(each.object for each in errors if each.object))

    @property
    def sync_reason(self) -> str | None:
        reasons = {
            f"Kubernetes moves from v{self.behind}": self.behind,
            "the manifests change": any(each.difference.manifests for each in self.nodes),
            "an earlier run did not finish": self.live and self.live.unfinished,
            "the cluster differs from git": self.drifted,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    @property
    def syncs(self) -> bool:
        return bool(self.sync_reason) and not self.postponed


def make_plan(session: Session, configs: list[NodeConfig], differ: Differ) -> Plan:
    repository = session.repository
    rendered = {each.node.name: Config(each.text, each.node.name) for each in configs}
    states = survey.read_nodes(session, [each.node for each in configs])
    for state in states:
        guards.images_follow_the_pin(repository, state.node.name, rendered[state.node.name])
        if state.running:
            guards.same_cluster(state.node.name, state.running, rendered[state.node.name])
    cluster = survey.read_cluster(session)
    control_plane, others = _live_versions(states, cluster)
    guards.one_step_up(repository, control_plane, others)
    live = min(control_plane, default=repository.kubernetes)
    oldest = min(control_plane | others, default=repository.kubernetes)
    behind = oldest if oldest < repository.kubernetes else None
    nodes = [_node_plan(state, rendered[state.node.name], live, differ) for state in states]
    commands = process.parallel(
        lambda pair: _talos_upgrade(session, *pair), zip(states, configs, strict=True)
    )
    upgrades = {state.node.name: each for state, each in zip(states, commands, strict=True) if each}
    plan = Plan(nodes, cluster, differ, behind, upgrades, _postponed(session, nodes, cluster, behind))
    for each in nodes:
        if each.state.running:
            plan.losses += losses.renamed(session, each.node, each.state.running, each.sent)
    if plan.syncs:
        guards.talos_supports_the_pin(repository, states, upgrades)
        guards.talosctl_can_sync(states)
        _foresee_sync(session, plan)
    return plan


def _live_versions(
    states: list[NodeState], cluster: ClusterState | ClusterError
) -> tuple[set[Version], set[Version]]:
    """Those of the control plane, and the others."""
    control_plane = set(cluster.versions) if isinstance(cluster, ClusterState) else set()
    others: set[Version] = set()
    for state in states:
        for name, image in images_in(state.running).items() if state.running else ():
            if image.version:
                (others if name in (KUBELET, "proxy") else control_plane).add(image.version)
    return control_plane, others


def _node_plan(state: NodeState, rendered: Config, live: Version, differ: Differ) -> NodePlan:
    sent = held_back(rendered, state.running, live, state.node.name)
    difference = differ.between(state.node, state.running, sent, rendered) if state.running else Difference()
    return NodePlan(state, rendered, sent, difference)


def _postponed(
    session: Session, nodes: list[NodePlan], cluster: ClusterState | ClusterError, behind: Version | None
) -> str | None:
    chosen = {each.node.name for each in nodes}
    absent = [each for each in session.cluster.nodes if each.name not in chosen]
    if needed := [each.name for each in absent if each.is_control_plane or behind]:
        return f"it involves {', '.join(needed)} too; run apply without --node"
    if all(each.is_new for each in nodes if each.node.is_control_plane) or (
        session.options.insecure and isinstance(cluster, ClusterError)
    ):
        return "the cluster is not up yet"
    if session.options.mode == "staged" and any(each.difference.findings for each in nodes):
        return "it would overwrite the staged config; reboot the nodes, then run apply again"
    return None


def _foresee_sync(session: Session, plan: Plan) -> None:
    source = plan.control_planes[0]
    now = session.talos(source.node).manifests()
    urls = served.new_urls(now, source.state.running or source.held, source.held)
    plan.downloads = served.download(urls, session.renderer.sources)
    plan.unread = len(urls) - len(plan.downloads)
    then = losses.to_be_served(now, source.held, plan.downloads)
    known = [*map(identify, served.objects_in(now)), *(plan.live.inventory if plan.live else ())]
    if plan.unread:  # it may hold anything that came from the old downloads
        known = [each.id for each in (source.state.running or source.held).objects]
    plan.removed = losses.left_behind(known, then)
    if plan.server_side:
        plan.losses += losses.pruned(plan.removed)
    if plan.live:
        with session.kubernetes() as api:
            plan.losses += losses.replaced_secrets(api, then, plan.differ.generated_secrets())
            found = jobs.blocking(api, then, server_side=plan.server_side)
        plan.jobs = {id: jobs.is_finished(job) for id, job in found.items()}
    if not plan.server_side and source.difference.manifests:
        # The node creates the missing ones as soon as it has the config, and then they are in the way too.
        plan.jobs = dict.fromkeys(filter(jobs.is_job, map(identify, then)), False) | plan.jobs


def _talos_upgrade(session: Session, state: NodeState, config: NodeConfig) -> str | None:
    if not state.talos or not config.installer:
        return None
    differs = state.talos != session.repository.talos
    if not differs and (schematic := re.search(r"/([0-9a-f]{64}):", config.installer)):
        with contextlib.suppress(NodeError):
            differs = session.talos(state.node).schematic() != schematic[1]
    return (
        rollout.command(rollout.upgrade(session.cluster, state.node, config.installer)) if differs else None
    )
