"""Building the ChangeSet of a roll-out from the render and from the live nodes and cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from talosmith.commands.apply import drain, objects
from talosmith.commands.apply.session import Session
from talosmith.commands.apply.survey import ClusterState, NoEtcdError
from talosmith.compare.objects import MaskedChange, ObjectChange, object_changes
from talosmith.live.nodes import address_of, matching, names_of, role_of, runs_talos
from talosmith.model.cluster import Cluster, Node
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, KubeObject, ObjectId
from talosmith.model.paths import FieldPath, parse_pointer, same
from talosmith.model.scopes import Scopes
from talosmith.model.workloads import has_condition
from talosmith.programs import process
from talosmith.talos import pruning, served
from talosmith.talos.changes import ChangeSet, Live
from talosmith.talos.config import EXTERNAL_KIND, MachineConfig
from talosmith.talos.handover import with_marked
from talosmith.talos.manifests import settled
from talosmith.talos.nodes import NodeChange, node_name
from talosmith.talos.stamps import CONFIG_MAP_ID

_NO_OBJECTS_DRIFT = ("unreadable", "not-rolled-out")


@dataclass(frozen=True)
class Comparison:
    changes: ChangeSet
    cluster: ClusterState | ClusterError
    downloads: served.Served = field(default_factory=dict, repr=False)
    """What the nodes have yet to download, or cannot show, as far as it can be had from here."""
    unread: int = 0
    """How many downloads are known from neither side."""

    @property
    def live(self) -> ClusterState | None:
        return self.cluster if isinstance(self.cluster, ClusterState) else None


def compare(
    session: Session, nodes: Sequence[NodeChange], cluster: ClusterState | ClusterError
) -> Comparison:
    repository = session.repository
    session.snapshot.applied()  # the masker knows only what has been read
    state = cluster if isinstance(cluster, ClusterState) else None
    stamps = [_manifest_stamps_differ(change) for change in nodes]
    nodes = [
        replace(change, manifests=_manifests_differ(session, change), stamp=inlined or _stamp_differs(change))
        for change, inlined in zip(nodes, stamps, strict=True)
    ]
    changes = ChangeSet(
        cluster=repository.cluster,
        pins=repository.pins,
        kubernetes=repository.kubernetes,
        nodes=nodes,
        removed_nodes=undeclared(repository.cluster, state.nodes)
        if state and repository.cluster_file.value.get("nodes")
        else (),
        stamps=any(stamps) or bool(state and any(f.object == CONFIG_MAP_ID for f in state.drift.findings)),
        objects=_objects(session, nodes),
        masker=session.snapshot.masker,
        upgrades_talos=session.options.upgrade,
        drains=session.options.drain,
        restores=str(path) if (path := session.options.recover_from) else None,
        live=_live(session, state)
        if state
        else Live(replaced_secrets=(), lacks_etcd=isinstance(cluster, NoEtcdError)),
    )
    if any(change.needs_upgrade for change in nodes):
        changes = replace(changes, live=replace(changes.live, talosctl=session.talosctl))
    changes = replace(changes, live=replace(changes.live, postponed=_postponed(session, changes, cluster)))
    comparison = Comparison(changes, cluster)
    if changes.syncs:
        comparison = _foresee_sync(session, comparison)
    if comparison.changes.leaving:
        return replace(comparison, changes=_with_apps(session, comparison))
    return comparison


def _with_apps(session: Session, comparison: Comparison) -> ChangeSet:
    changes = replace(comparison.changes, apps=session.snapshot.receivers())
    if not (comparison.live and changes.removed):
        return changes
    with session.kubernetes() as api:
        live = process.parallel(api.find, changes.removed)
    return replace(changes, apps=with_marked(changes.apps, filter(None, live), changes.leaving))


def config_after(change: NodeChange) -> MachineConfig:
    """The one whose manifests a node serves after its turn."""
    keeps = change.running and not change.differs and change.running.persists
    return change.running.config if change.running and keeps else change.after.config


def _live(session: Session, state: ClusterState) -> Live:
    nodes = {
        node.name: max(found, key=_is_current)
        for node in session.cluster.nodes
        if (found := matching(state.nodes, node, session.repository))
    }
    drifted: dict[ObjectId, list[FieldPath]] = {}
    for finding in state.drift.findings:
        if finding.object and finding.severity == "error" and finding.rule not in _NO_OBJECTS_DRIFT:
            drifted.setdefault(finding.object, []).append(parse_pointer(finding.path or ""))
    return Live(
        versions=state.versions,
        drifted=drifted,
        unfinished=state.pending is not None,
        restarts_due=state.pending.restarts if state.pending else (),
        kept=state.pending.kept if state.pending else (),
        foreign_nodes=not all(map(runs_talos, state.nodes)),
        node_names={name: live["metadata"]["name"] for name, live in nodes.items()},
        cordoned={name for name, live in nodes.items() if drain.was_cordoned(live)},
        upgrading={name for name, live in nodes.items() if drain.is_held(live)},
    )


def _is_current(live: Body) -> tuple[bool, bool]:
    """A machine that was renamed leaves a Node behind, with the same address."""
    return drain.is_held(live), has_condition(live, "Ready")


def undeclared(cluster: Cluster, nodes: Sequence[Body]) -> list[Node]:
    """Only where there are too many, since a declared node may go by another name and address.

    A Node gets no address, and so no reset, if it may be a declared one or shares its address with another.
    """
    running = [node for node in nodes if runs_talos(node)]
    if len(running) <= len(cluster.nodes):
        return []
    declared = [{node.name, cluster.address_of(node)} for node in cluster.nodes]
    all_found = all(any(names & names_of(node) for node in running) for names in declared)
    addresses = [address_of(node) for node in nodes]
    return [
        Node(
            node_name(node["metadata"]["name"]),
            role_of(node),
            address_of(node) if all_found and addresses.count(address_of(node)) == 1 else None,
        )
        for node in running
        if not any(names & names_of(node) for names in declared)
    ]


def _postponed(session: Session, changes: ChangeSet, cluster: ClusterState | ClusterError) -> str | None:
    chosen = {change.node.name for change in changes.nodes}
    absent = [node for node in session.cluster.nodes if node.name not in chosen]
    if needed := [node.name for node in absent if node.is_control_plane or changes.behind]:
        return f"it involves {', '.join(needed)} too; run apply without --node"
    if not changes.control_planes or (session.options.insecure and isinstance(cluster, ClusterError)):
        return "the cluster is not up yet"
    if session.options.mode == "staged" and any(
        change.running and change.differs_beyond_stamps for change in changes.nodes
    ):
        return "it would overwrite the staged config; reboot the nodes, then run apply again"
    return None


def _stamp_differs(change: NodeChange) -> bool:
    return bool(change.running and change.running.config.stamp != change.after.config.stamp)


def _manifest_stamps_differ(change: NodeChange) -> bool:
    old, new = (
        [each.body for each in state.config.objects if each.id == CONFIG_MAP_ID]
        for state in (change.running or change.after, change.after)
    )
    return old != new


def _manifests_differ(session: Session, change: NodeChange) -> bool:
    if not (change.running and change.node.is_control_plane):
        return False
    old, new, talos = change.running.config, change.after.config, change.running.talos
    if old.downloads(talos) != new.downloads(talos) or not same(
        old.of_kind(EXTERNAL_KIND), new.of_kind(EXTERNAL_KIND)
    ):
        return True
    if old.inline_texts == new.inline_texts:
        return False
    before, after = (
        {
            (name, each.id)
            for name, found in c.inline.items()
            for each in found or ()
            if each.id != CONFIG_MAP_ID
        }
        for c in (old, new)
    )
    return (
        before != after
        or None in (*old.inline.values(), *new.inline.values())
        or bool(_objects(session, [change]))
    )


def _objects(
    session: Session,
    nodes: Sequence[NodeChange],
    old: Sequence[KubeObject] = (),
    new: Sequence[KubeObject] = (),
) -> list[MaskedChange]:
    """What differs on any control plane. `old` and `new` are the objects of the downloads that change."""
    masker = session.snapshot.masker
    found: dict[ObjectId, ObjectChange] = {}
    for change in reversed([change for change in nodes if change.node.is_control_plane]):
        if change.running and (
            old or new or change.running.config.inline_texts != change.after.config.inline_texts
        ):
            before, after = [*old, *change.running.config.objects], [*new, *change.after.config.objects]
            scopes = Scopes([*before, *after], session.cluster.scopes)
            found |= {
                each.id: each for each in object_changes(settled(before, scopes), settled(after, scopes))
            }
    found.pop(CONFIG_MAP_ID, None)
    session.snapshot.probe(found)
    masked = [MaskedChange(change, masker, masker) for change in found.values()]
    # What differs on every render is no reason for a roll-out, unless --allow asks for it.
    return [each for each in masked if each.is_real or session.options.allows(each.id)]


def _foresee_sync(session: Session, comparison: Comparison) -> Comparison:
    changes, source = comparison.changes, comparison.changes.control_planes[0]
    assert source.running
    talos, config = source.running.talos, config_after(source)
    now = session.talos(source.node).manifests()
    old, new = source.running.config.downloads(talos), config.downloads(talos)
    wanted = {id: url for id, url in new.items() if now.get(id) is None or old.get(id) != url}
    by_url: dict[str | None, list[Body]] = {}
    for each in session.snapshot.applied():
        by_url.setdefault(each.manifest.url if each.manifest else None, []).append(each.written.body)
    downloads = {id: by_url[url] for id, url in wanted.items() if url in by_url}
    dropped = {id: now[id] for id, url in old.items() if id in now and new.get(id) != url}
    then = served.to_be_served(now, config, talos, downloads)

    known = [
        *(each.id for each in served.objects_in(now)),
        *(comparison.live.inventory if comparison.live else ()),
    ]
    unread = len(wanted) - len(downloads) + list(dropped.values()).count(None)
    if len(downloads) < len(wanted):  # it may hold anything that came from the old downloads
        known, dropped = [], {}
    staying = [each.id for each in then]
    fresh = served.objects_in({id: bodies for id, bodies in downloads.items() if old.get(id) != new[id]})
    found = _objects(session, changes.nodes, served.objects_in(dropped), fresh)
    found = [each for each in found if each.change.after or pruning.left_behind([each.id], staying)]
    live = replace(changes.live, leftovers=pruning.left_behind(known, staying))
    changes = replace(changes, objects=found, served=then)
    if comparison.live:
        with session.kubernetes() as api:
            blocking = objects.blocking_jobs(api, changes.applied, server_side=changes.prunes)
            replaced = objects.replaced_secrets(api, changes.applied, changes.masker)
        live = replace(live, blocking_jobs=list(blocking), replaced_secrets=replaced)
    return replace(comparison, changes=replace(changes, live=live), downloads=downloads, unread=unread)
