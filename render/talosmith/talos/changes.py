"""What differs between two states of a cluster. The old one is a revision, or what the nodes run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from talosmith.compare.immutable import immutable_changes
from talosmith.compare.mask import Masker
from talosmith.compare.objects import MaskedChange
from talosmith.compare.restarts import changed_paths, stale_workloads
from talosmith.model.cluster import Cluster, Node
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import FieldPath
from talosmith.model.pins import Pin
from talosmith.model.scopes import Scopes
from talosmith.model.versions import Version
from talosmith.model.workloads import expires
from talosmith.talos import pruning, versions
from talosmith.talos.handover import Handover, Receiver, find_handover
from talosmith.talos.manifests import settled
from talosmith.talos.nodes import NodeChange
from talosmith.talos.stamps import CONFIG_MAP_ID


@dataclass(frozen=True, kw_only=True)
class Live:
    """What only the cluster can tell. The defaults are what `diff` has to assume."""

    versions: frozenset[Version] = frozenset()
    """Of the control plane's Pods."""
    drifted: Mapping[ObjectId, Sequence[FieldPath]] = field(default_factory=dict)
    """The fields that are not as in git. `()` is an object that is missing, or was removed from git."""
    leftovers: Sequence[ObjectId] = ()
    """Further objects that Talos has applied, and that git lacks."""
    unfinished: bool = False
    """An earlier run did not get to its end."""
    restarts_due: Sequence[ObjectId] = ()
    """Those that this earlier run had planned."""
    kept: Sequence[ObjectId] = ()
    """Those that it was going to keep, in a handover."""
    foreign_nodes: bool = False
    """Some Node does not run Talos."""
    blocking_jobs: Sequence[ObjectId] | None = None
    replaced_secrets: Sequence[ObjectId] | None = None
    postponed: str | None = None
    """Why there can be no sync now."""
    node_names: Mapping[str, str] = field(default_factory=dict)
    """The name of each node's Node."""
    cordoned: Collection[str] = ()
    """The nodes that someone else has cordoned."""
    upgrading: Collection[str] = ()
    """The nodes whose upgrade an earlier run began."""
    talosctl: Version | None = None
    """That of the Talos pin, unless known."""
    lacks_etcd: bool = False
    """No control plane has etcd data, though some may have their config."""


@dataclass(frozen=True, kw_only=True)
class ChangeSet:
    cluster: Cluster
    pins: Mapping[str, Pin]
    kubernetes: Version
    """The pin."""
    nodes: Sequence[NodeChange]
    removed_nodes: Sequence[Node] = ()
    stamps: bool = False
    """Whether the stamps of the manifests differ. Their ConfigMap is not among `objects`."""
    objects: Sequence[MaskedChange] = field(default=(), repr=False)
    served: Sequence[KubeObject] = field(default=(), repr=False)
    """All objects of the new state, as their manifests spell them."""
    apps: Sequence[Receiver] = field(default=(), repr=False)
    """Argo CD's, in the new state. They matter only if something is `leaving`."""
    masker: Masker = field(default_factory=Masker)
    upgrades_talos: bool = True
    """Whether the roll-out carries its Talos upgrades out. `apply` does so only with --upgrade."""
    drains: bool = True
    restores: str | None = None
    """The snapshot from which a new etcd starts."""
    live: Live = field(default_factory=Live)

    @cached_property
    def applied(self) -> list[KubeObject]:
        return settled(self.served, Scopes(self.served, self.cluster.scopes))

    def of(self, node: Node) -> NodeChange:
        return next(change for change in self.nodes if change.node == node)

    @property
    def in_order(self) -> list[NodeChange]:
        """Control planes go first, since a kubelet may not be newer than its API server."""
        return sorted(self.nodes, key=lambda change: not change.node.is_control_plane)

    @property
    def control_planes(self) -> list[NodeChange]:
        """Those that run already. The first one's manifests are synced."""
        return [change for change in self.nodes if change.node.is_control_plane and change.running]

    def running_kubernetes(self, *, control_plane: bool = False) -> set[Version]:
        """The versions of its components. Kubelets and kube-proxy may lag behind the `control_plane`."""
        found = set(self.live.versions)
        for old in (change.running for change in self.nodes if change.running):
            for name, image in old.config.kubernetes_images.items():
                if image.version and not (control_plane and name in ("kubelet", "proxy")):
                    found.add(image.version)
        return found

    @cached_property
    def behind(self) -> Version | None:
        """The oldest running Kubernetes, if the pin is newer."""
        return min((v for v in self.running_kubernetes() if v < self.kubernetes), default=None)

    @property
    def sync_reason(self) -> str | None:
        reasons = {
            f"Kubernetes is upgraded from v{self.behind}": self.behind,
            "the manifests change": any(change.needs_sync for change in self.nodes),
            "an earlier run did not finish": self.live.unfinished,
            "the cluster differs from git": self.live.drifted,
            "the stamps change": self.stamps,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    @property
    def syncs(self) -> bool:
        return bool(self.sync_reason and self.control_planes and not self.live.postponed)

    @property
    def upgrades_kubelets(self) -> bool:
        """Whether the sync does. `upgrade-k8s` would fail on a Node without Talos."""
        return bool(self.behind) and not self.live.foreign_nodes

    @cached_property
    def upgrades_last(self) -> bool:
        """Whether the new Talos cannot run the old Kubernetes."""
        old = self.behind
        return old is not None and any(versions.is_too_new_for(c.after.talos, old) for c in self.nodes)

    def talos_on(self, change: NodeChange) -> Version:
        """The version that a node runs while it is configured and synced."""
        upgraded = change.needs_upgrade and self.upgrades_talos and not self.upgrades_last
        return change.running.talos if change.running and not upgraded else change.after.talos

    @cached_property
    def sync_version(self) -> Version:
        """The oldest Talos among the nodes that `upgrade-k8s` asks. It asks workers only to move kubelets."""
        asked = [c for c in self.nodes if c.node.is_control_plane or (c.running and self.upgrades_kubelets)]
        return min(map(self.talos_on, asked or self.nodes))

    @property
    def prunes(self) -> bool:
        return versions.prunes(self.sync_version)

    @cached_property
    def leaving(self) -> dict[ObjectId, KubeObject | None]:
        """What Talos has applied and will no longer serve, its own kube-proxy and the like included."""
        known = [each.id for each in self.objects if not each.change.after]
        staying = [each.id for each in self.applied]
        for change in self.control_planes[:1]:
            known += pruning.own_objects((change.running or change.after).config)
            staying += pruning.own_objects(change.after.config)
        staying.append(CONFIG_MAP_ID)  # its loss is no news
        expiring = {each.id for each in self.objects if expires(each.object.body)}
        old = {each.id: each.change.before for each in self.objects}
        gone = pruning.left_behind([*known, *self.live.leftovers], staying)
        return {id: old.get(id) for id in gone if id not in expiring}

    @cached_property
    def handover(self) -> Handover:
        staying = [*self.applied, *(each for c in self.control_planes for each in c.after.config.objects)]
        return find_handover(self.leaving, staying, self.apps, self.live.kept)

    @cached_property
    def removed(self) -> list[ObjectId]:
        """What is pruned or orphaned."""
        saved = set(self.handover.ids)
        return [id for id in self.leaving if id not in saved]

    @cached_property
    def immutable(self) -> list[tuple[MaskedChange, FieldPath]]:
        """The fields for which the server will refuse an update. It refuses none of a missing object."""
        return [
            (each, path)
            for each in self.objects
            if each.change.before and each.change.after and () not in self.live.drifted.get(each.id, ())
            for path in immutable_changes(each.change.before.body, each.change.after.body)
        ]

    @property
    def blocking_jobs(self) -> list[ObjectId]:
        """A Job's template is immutable, and a sync that replaces whole objects changes every Job's."""
        jobs = [each.id for each in self.applied if each.id.is_job]
        known = self.live.blocking_jobs
        if not self.prunes and (known is None or any(c.needs_sync or c.stamp for c in self.control_planes)):
            return jobs  # a node that gets new manifests also creates the missing Jobs at once
        return [each.id for each, _ in self.immutable if each.id.is_job] if known is None else list(known)

    @cached_property
    def replaced_secrets(self) -> list[ObjectId]:
        """Those that exist, and that their chart generates again on each render."""
        if self.live.replaced_secrets is not None:
            return list(self.live.replaced_secrets)
        new = {each.id for each in self.objects if not each.change.before}
        return [e.id for e in self.applied if e.id not in new and self.masker.is_generated_secret(e.id)]

    @cached_property
    def stale_workloads(self) -> dict[ObjectId, list[ObjectId]]:
        changed: dict[ObjectId, list[FieldPath]] = {id: [("data",)] for id in self.replaced_secrets}
        for each in self.objects:
            if each.change.after:
                changed.setdefault(each.id, []).extend(changed_paths(each.change))
        ids = {each.id for each in self.applied}
        for id in ids & self.live.drifted.keys():
            changed.setdefault(id, []).extend(self.live.drifted[id])
        due = ids.intersection(self.live.restarts_due)
        return {id: [] for id in sorted(due)} | stale_workloads(self.applied, changed, self.masker)
