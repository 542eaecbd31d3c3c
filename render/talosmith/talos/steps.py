"""The steps of a roll-out, each with the commands that carry it out."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from talosmith.model.argo import gets_a_mark
from talosmith.model.cluster import Cluster, Node
from talosmith.model.objects import CRD, Body, KubeObject, ObjectId, identify
from talosmith.model.paths import FieldPath
from talosmith.model.versions import Version
from talosmith.talos import inventory
from talosmith.talos.handover import Receiver
from talosmith.talos.patches import documents_setting

OUTPUT = "out"
BEFORE_UPGRADE = "talosmith/before-upgrade"
"""The annotation of a Node whose upgrade has begun. It holds `cordoned` or `schedulable`."""
Command = list[str]


def reach(cluster: Cluster, node: Node) -> list[str]:
    return ["--nodes", cluster.address_of(node), "--endpoints", ",".join(cluster.talos_endpoints(node))]


def reach_insecurely(cluster: Cluster, node: Node) -> list[str]:
    """Nothing relays to a node without a config, so `access` can only stand for a lone node."""
    alone = len(cluster.nodes) == 1
    return ["--nodes", cluster.talos_endpoints(node)[0] if alone else cluster.address_of(node)]


def apply_config(cluster: Cluster, node: Node, file: str, mode: str) -> Command:
    flags = [] if mode == "auto" else [f"--mode={mode}"]
    return ["talosctl", "apply-config", *flags, "--file", file, *reach(cluster, node)]


def install(cluster: Cluster, node: Node, file: str) -> Command:
    return ["talosctl", "apply-config", "--insecure", "--file", file, *reach_insecurely(cluster, node)]


def reboot(cluster: Cluster, node: Node) -> Command:
    return ["talosctl", "reboot", *reach(cluster, node)]


@dataclass(frozen=True)
class Step(ABC):
    node: Node
    """For a step that concerns the whole cluster, the control plane that it goes through."""

    @property
    @abstractmethod
    def title(self) -> str:
        """Steps with one title are printed as one, with their nodes in place of `{nodes}`."""

    def commands(self, cluster: Cluster) -> list[Command]:
        return []


def drain(name: str) -> Command:
    return [
        "kubectl",
        "drain",
        name,
        "--ignore-daemonsets",
        "--delete-emptydir-data",
        "--force",
        "--timeout=10m",
    ]


def forget_upgrade(name: str) -> Command:
    return ["kubectl", "annotate", "node", name, f"{BEFORE_UPGRADE}-"]


@dataclass(frozen=True)
class Backup(Step):
    file: str
    title = "Take an etcd snapshot, and verify it"

    def commands(self, cluster: Cluster) -> list[Command]:
        return [["talosmith", "backup", self.file]]


class EtcdGate(Step):
    title = (
        "Continue only if etcd is healthy: the same members, one leader, no learner, no error and no alarm"
    )

    def commands(self, cluster: Cluster) -> list[Command]:
        asked = [(what, node) for node in cluster.control_planes for what in ("members", "status")]
        return [
            *(["talosctl", "etcd", what, *reach(cluster, node)] for what, node in asked),
            ["talosctl", "etcd", "alarm", "list", *reach(cluster, self.node)],
        ]


@dataclass(frozen=True)
class FinishUpgrade(Step):
    name: str
    """Of its Node."""
    uncordons: bool = True
    """Not where someone had cordoned it before."""
    resumes: bool = True
    """Whether an earlier run has annotated its Node."""

    @property
    def title(self) -> str:
        return "Finish the upgrade of {nodes}, which an earlier run began"

    def commands(self, cluster: Cluster) -> list[Command]:
        return [
            ["talosctl", "version", *reach(cluster, self.node)],
            ["talosctl", "get", "extensions", *reach(cluster, self.node)],
            ["kubectl", "wait", "--timeout=10m", "--for=condition=Ready", f"node/{self.name}"],
            *([["kubectl", "uncordon", self.name]] if self.uncordons else []),
            *([forget_upgrade(self.name)] if self.resumes else []),
        ]


@dataclass(frozen=True, kw_only=True)
class UpgradeTalos(FinishUpgrade):
    image: str
    drains: bool = True
    flags: Sequence[str] = ()
    outage: bool = False
    """Whether etcd lacks a majority while the node is down."""

    @property
    def title(self) -> str:
        effect = "an outage, since etcd has fewer than three members" if self.outage else "one node at a time"
        return f"Upgrade Talos on {{nodes}} (reboots: {effect}), and check that the new version is ready"

    def upgrade(self, cluster: Cluster) -> Command:
        return ["talosctl", "upgrade", "--image", self.image, *reach(cluster, self.node), *self.flags]

    def commands(self, cluster: Cluster) -> list[Command]:
        return [
            drain(self.name) if self.drains else ["kubectl", "cordon", self.name],
            self.upgrade(cluster),
            *super().commands(cluster),
        ]


UPGRADING = (Backup, EtcdGate, FinishUpgrade)
"""The steps that only `apply --upgrade` carries out."""


@dataclass(frozen=True)
class Remove(Step):
    """A graceful reset also takes a control plane out of etcd. User volumes stay on the disk."""

    resets: bool = True
    """Not where its address may lead to another machine."""

    @property
    def title(self) -> str:
        if not self.resets:
            return (
                "Take {nodes} out of the cluster by hand, as in docs/runbooks.md: "
                "the plan has no reset command, since the address may now belong to a machine that stays"
            )
        return (
            "Save what you need from {nodes}, then take each out of the cluster (wipes it and powers it off)"
        )

    def commands(self, cluster: Cluster) -> list[Command]:
        if not self.resets:
            return []
        wipe = "--system-labels-to-wipe=STATE,EPHEMERAL"
        return [
            drain(self.node.name),
            ["talosctl", "reset", wipe, *reach(cluster, self.node)],
            ["kubectl", "delete", "node", self.node.name],
        ]


class Reset(Step):
    title = "Save what you need from {nodes}, then drain and reset each into maintenance mode"


@dataclass(frozen=True)
class SendConfig(Step):
    held: Mapping[FieldPath, str] = field(default_factory=dict)
    """The Kubernetes images to send in place of the render's. `apply-config` would swap all at once."""

    @property
    def _file(self) -> str:
        return f"{OUTPUT}/{self.node.name}.yaml"

    @property
    def _holding(self) -> list[str]:
        patches = documents_setting(self.held)
        return [word for patch in patches for word in ("--config-patch", json.dumps(patch))]


class Install(SendConfig):
    title = "Install {nodes}, if in maintenance mode (erases the disk and reboots)"

    def commands(self, cluster: Cluster) -> list[Command]:
        return [[*install(cluster, self.node, self._file), *self._holding]]


@dataclass(frozen=True)
class Configure(SendConfig):
    mode: str = "no-reboot"
    """Of `apply-config`."""
    tries_first: bool = False
    reboots: bool = False
    """Whether the config is in force only after a reboot."""

    @property
    def reboots_afterwards(self) -> bool:
        """Whether that reboot takes a command of its own."""
        return self.reboots and self.mode in ("no-reboot", "staged")

    @property
    def title(self) -> str:
        verb = "Try the config on" if self.tries_first else "Apply the config to"
        effects = ["reboots; wait for each to return" if self.reboots else "no reboot"]
        if self.reboots_afterwards:
            effects = ["not in effect until the reboot; one node at a time"]
        if self.tries_first:
            effects.append("reverted after a minute, so keep it only if the node still answers")
        holding = ", with the Kubernetes images at their live version" if self.held else ""
        return f"{verb} {{nodes}}{holding} ({'; '.join(effects)})"

    def commands(self, cluster: Cluster) -> list[Command]:
        modes = ["try", self.mode] if self.tries_first else [self.mode]
        commands = [[*apply_config(cluster, self.node, self._file, mode), *self._holding] for mode in modes]
        return [*commands, reboot(cluster, self.node)] if self.reboots_afterwards else commands


class MoveKubelet(SendConfig):
    title = "Upgrade the kubelet of {nodes}, since `upgrade-k8s` fails on a Node without Talos"

    def commands(self, cluster: Cluster) -> list[Command]:
        return [apply_config(cluster, self.node, self._file, "no-reboot")]


class ConfirmNoEtcd(Step):
    title = (
        "Continue only if every control plane shows etcd as Preparing: "
        "starting etcd twice would create a second cluster"
    )

    def commands(self, cluster: Cluster) -> list[Command]:
        return [["talosctl", "service", "etcd", *reach(cluster, node)] for node in cluster.control_planes]


@dataclass(frozen=True)
class Bootstrap(Step):
    snapshot: str | None = None
    """The file to restore."""

    @property
    def title(self) -> str:
        return "Start etcd from the snapshot" if self.snapshot else "For a new cluster only, start etcd"

    def commands(self, cluster: Cluster) -> list[Command]:
        flags = [f"--recover-from={self.snapshot}"] if self.snapshot else []
        return [["talosctl", "bootstrap", *reach(cluster, self.node), *flags]]


class AwaitManifests(Step):
    title = "Wait until `talosctl get manifests` shows git's manifests on {nodes}"


@dataclass(frozen=True)
class ObjectStep(Step):
    id: ObjectId

    def _kubectl(self, *verb: str) -> Command:
        return ["kubectl", "--namespace", self.id.namespace, *verb, f"{self.id.kind.lower()}/{self.id.name}"]


class DeleteJob(ObjectStep):
    title = "Delete {objects}, once finished: a sync cannot update a Job, but will create and run it again"

    def commands(self, cluster: Cluster) -> list[Command]:
        return [self._kubectl("delete", "--ignore-not-found")]


class Restart(ObjectStep):
    title = "Restart {objects}, so that the new config is read"

    def commands(self, cluster: Cluster) -> list[Command]:
        return [self._kubectl("rollout", "restart")]


@dataclass(frozen=True)
class GiveToArgo(ObjectStep):
    """An Application that Talos inlines, and that would otherwise come only with the sync."""

    body: Body = field(repr=False)
    title = "Apply {objects} before the sync, so that Argo CD can take over"

    def commands(self, cluster: Cluster) -> list[Command]:
        apply = (
            f"kubectl apply --server-side --force-conflicts --field-manager={inventory.MANAGER} --filename -"
        )
        return [["sh", "-c", f'printf %s "$0" | {apply}', json.dumps(self.body)]]


@dataclass(frozen=True)
class AwaitArgo(Step):
    app: Receiver
    objects: Sequence[KubeObject] = field(repr=False)

    @property
    def title(self) -> str:
        how = "Merge this change" if self.app.syncs_by_itself else "Merge this change, sync the app"
        return f"{how}, and do not continue until Argo CD tracks the objects of {self.app.name}"

    def commands(self, cluster: Cluster) -> list[Command]:
        conditions: dict[tuple[str, str], list[str]] = {}
        if self.app.application:
            id = identify(self.app.application)
            crds = [each.id.name for each in self.objects if each.id.kind == CRD]
            listed = [f'.status.resources[?(@.name=="{name}")]' for name in crds[:1]]
            for condition in (
                "create",
                *(f"jsonpath={{{p}.status}}=Synced" for p in (*listed, ".status.sync")),
            ):
                conditions[id.namespace, condition] = [f"applications.{id.group}/{id.name}"]
        mark = "".join("." + str(step).replace(".", r"\.") for step in self.app.tracking.mark)
        for id in (each.id for each in self.objects if gets_a_mark(each)):
            resource = f"{id.kind}.{id.group}".rstrip(".").lower()
            conditions.setdefault((id.namespace, f"jsonpath={{{mark}}}"), []).append(f"{resource}/{id.name}")
        return [
            [
                "kubectl",
                "--namespace",
                namespace or "default",
                "wait",
                "--timeout=10m",
                f"--for={what}",
                *names,
            ]
            for (namespace, what), names in conditions.items()
        ]


@dataclass(frozen=True)
class Release(Step):
    """Only once no control plane serves them, since each lists what it finds."""

    ids: Sequence[ObjectId]
    title = "Remove the handed-over objects from Talos's inventory, so that the sync does not delete them"

    def commands(self, cluster: Cluster) -> list[Command]:
        id, patch = identify(inventory.INVENTORY), json.dumps(inventory.forgetting(self.ids))
        words = ["patch", f"configmap/{id.name}", "--type=merge", "--patch", patch]
        return [["kubectl", "--namespace", id.namespace, *words]]


@dataclass(frozen=True)
class Sync(Step):
    """For the whole cluster, from the manifests that `node` holds."""

    to: Version
    """Always given: the default is whichever version talosctl was built with."""
    reason: str = ""
    upgrades: bool = False
    kubelets: bool = False
    mirrors: Mapping[str, str] = field(default_factory=dict)
    """Without these repositories, `upgrade-k8s` moves the images back to the public registries."""

    @property
    def title(self) -> str:
        if self.upgrades:
            return f"Upgrade to Kubernetes {self.to} and sync the manifests, since {self.reason} (no reboot)"
        return f"Sync the manifests, since {self.reason} (Kubernetes stays at {self.to}, no reboot)"

    def commands(self, cluster: Cluster) -> list[Command]:
        words = ["talosctl", "upgrade-k8s", "--to", str(self.to), *reach(cluster, self.node)]
        # At the same version nothing is pulled or restarted, and a worker that is down need not matter.
        if not self.upgrades:
            words.append("--pre-pull-images=false")
        if not self.kubelets:
            words.append("--upgrade-kubelet=false")
        words += (f"--{name}-image={repository}" for name, repository in self.mirrors.items())
        if cluster.kubernetes_access:
            # talosctl takes no path, and would make a missing port 6443.
            host = cluster.kubernetes_access.removeprefix("https://").partition("/")[0]
            words += ["--endpoint", f"https://{host}{'' if ':' in host.rpartition(']')[2] else ':443'}"]
        return [words]
