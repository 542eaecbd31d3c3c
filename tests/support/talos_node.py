"""A Talos node as its API shows it, modelled on the source of Talos 1.12 to 1.14. It runs nothing.

It keeps a running and a saved config, serves manifests, and keeps its Node and its static Pods in a real
API server up to date, as a kubelet would.
"""

import difflib
import threading
from collections import Counter

from support import talos_rules
from support.protobuf import as_struct, encode
from talosmith.model import yaml
from talosmith.model.paths import lookup

MODES = ("reboot", "auto", "no-reboot", "staged", "try")
_PODS = {
    "kube-apiserver": ("apiServer", "KubeAPIServerConfig"),
    "kube-controller-manager": ("controllerManager", "KubeControllerManagerConfig"),
    "kube-scheduler": ("scheduler", "KubeSchedulerConfig"),
}
_STRICT = yaml.Reader.STRICT


class RefusedError(Exception):
    def __init__(self, message, code="INVALID_ARGUMENT"):
        super().__init__(message)
        self.code = code


class TalosNode:
    def __init__(self, name, address, config=None, *, cluster=None, talos="v1.12.6", downloads=()):
        """Without a `config` it is in maintenance mode. `cluster` is a `support.cluster.Cluster`."""
        self.name, self.address, self.cluster, self.talos = name, address, cluster, talos
        self.etcd = None
        """A `support.talos_etcd.Etcd`. Without one, the cluster is simply up."""
        self.upgrades = []
        """The image of each that it took, and whether it was forced."""
        self.reverts = False
        """Whether a new Talos fails to boot, so that the old one comes back."""
        self.ready = True
        self.was_reset = False
        self.schematic = None
        self.extensions = []
        """The names of its system extensions."""
        self.down = False
        self.offers = None
        """The names of the resources that `talosctl get` finds on it. None means all."""
        self.refusal = None
        """What it answers to any new config."""
        self.slow_reads = 0
        """How often it still lists the old manifests, once it has a new config."""
        self.booting_reads = 0
        """How often it says that it is still booting, after a reboot."""
        self.reboot_delay = 0
        """How many reads it still answers, at the stage `rebooting`, before it goes down."""
        self.installing_reads = 0
        """For how many more reads a first install goes on. Before Talos 1.13 nobody can see that."""
        self.booted = None
        """The config that it last booted with."""
        self.boots = 0
        """How often it has booted with a config."""
        self.downloads = dict(downloads)
        """The text of each external manifest that it can get, by URL."""
        self.on_apply = lambda mode: None
        self.applied = []
        """The mode and the text of each config that it took."""
        self.manifests = {}
        self._joining = threading.Lock()
        self.running = self.documents = self.saved = self._on_disk = self._undo = None
        self._images, self._versions, self._booting = {}, Counter(), 0
        self._installing, self._rebooting, self._texts, self._published = False, None, {}, {}
        if config:
            self.boot(config)

    @property
    def minor(self):
        return int(self.talos.split(".")[1])

    @property
    def is_booting(self):
        return self._booting > 0

    @property
    def is_control_plane(self):
        return bool(self.running) and self._main["machine"]["type"] != "worker"

    @property
    def stage(self):
        if self._rebooting is not None:
            return "rebooting"
        if not self.running:
            return "maintenance"
        if self._installing:  # an unattended install is no sequence, so the stage does not show it
            return "booting" if self._typed("UnattendedInstallConfig") else "installing"
        return "booting" if self.is_booting or self.awaits_etcd else "running"

    @property
    def awaits_etcd(self):
        return bool(self.etcd and self.is_control_plane and self.name not in self.etcd.members)

    @property
    def answers(self):
        """A worker's certificate comes from the cluster's endpoint, which is not there before etcd is."""
        return not self.down and not (
            self.etcd and self.running and not (self.is_control_plane or self.etcd.members)
        )

    @property
    def services(self):
        """The state of each. etcd waits for as long as the node is booting."""
        states = {"apid": "Running", "machined": "Running"}
        if self.booted:
            states |= {"cri": "Running", "kubelet": "Running"}
        if self.booted and self.is_control_plane:
            states |= {
                "trustd": "Running",
                "etcd": "Preparing" if self.is_booting or self.awaits_etcd else "Running",
            }
            if self.etcd and self.name in self.etcd.failed:
                states["etcd"] = "Failed"
        return states

    def boot(self, config=None):
        self.cancel_undo()
        self.booted = self._on_disk = config or self._on_disk
        self.saved, self._versions["config"], self._booting = None, 0, self.booting_reads
        self._installing, self._rebooting, self._texts, self.manifests = False, None, None, {}
        self._activate(self._on_disk)
        self._load_manifests()
        self.boots += 1

    def reboot(self):
        if self.reboot_delay:
            self._rebooting = self.reboot_delay
        else:
            self.boot()

    def upgrade(self, image, *, force):
        if self.minor < 13 and self.is_control_plane and len(self.etcd.members) == 2 and not force:
            raise RefusedError(
                "error validating etcd for upgrade: etcd member count(2) is insufficient", "UNKNOWN"
            )
        self.upgrades.append((image, force))
        if not self.reverts:
            repository, _, self.talos = image.rpartition(":")
            self.schematic = repository.rpartition("/")[2] if "factory" in repository else None
        self._images.pop("kubelet")  # so that it registers anew
        self.reboot()

    def wipe(self):
        """Back to maintenance mode."""
        self.running = self.documents = self.saved = self._on_disk = self.booted = self.cluster = None
        if self.name in self.etcd.members:
            self.etcd.members.remove(self.name)

    def _join(self):
        if self.awaits_etcd:
            self.etcd.members.append(self.name)
        if not self.cluster:
            self.cluster, self._images, self._texts, self._published = self.etcd.cluster, {}, None, None
            self._versions["config"] -= 1  # it is the same one
            self._activate(self.running)
            self._load_manifests()

    def before_read(self):
        """Time passes in reads, so that no test depends on a clock."""
        if self.etcd and self.etcd.members and self.booted:
            with self._joining:
                self._join()
        if self._installing and self._rebooting is None:
            if self.installing_reads:
                self.installing_reads -= 1
            else:
                self._rebooting = max(self.reboot_delay, 1)
        if self._rebooting == 0:
            self.boot()
        elif self._rebooting:
            self._rebooting -= 1

    def apply(self, config, mode, undo_after):
        if mode != "try":
            self.cancel_undo()
        if self.refusal:
            raise RefusedError(self.refusal)
        if self.running is None:
            self._install(config, mode)
        else:
            self._reconfigure(config, mode, undo_after)
        self.on_apply(mode)

    def _install(self, config, mode):
        if self.minor < 13 and mode in ("no-reboot", "staged"):
            raise RefusedError(f"apply configuration --mode='{mode}' is not supported in maintenance mode")
        self.applied.append((mode, config))
        self.saved = self._on_disk = config
        if self.minor < 13:
            self.boot()
        elif mode != "staged":
            self._installing = True
            self._activate(config)

    def _reconfigure(self, config, mode, undo_after):
        if self.minor >= 14 and mode == "reboot":
            message = "the REBOOT mode is not supported, please use AUTO or NO_REBOOT modes instead"
            raise RefusedError(message, "UNIMPLEMENTED")
        new = talos_rules.read_at_boot(yaml.load_all(config, self.name, _STRICT))
        needs_reboot = self.minor < 14 and new != talos_rules.read_at_boot(self.documents)
        if needs_reboot and mode in ("no-reboot", "try"):
            diff = difflib.unified_diff(self.running.splitlines(), config.splitlines(), lineterm="", n=999)
            raise RefusedError(
                "this config change can't be applied in immediate mode\ndiff:\n" + "\n".join(diff)
            )
        self.applied.append((mode, config))
        if mode == "try":
            self.cancel_undo()
            self._undo = threading.Timer(undo_after, self._activate, [self.running])
            self._undo.start()
        else:
            self.saved = self._on_disk = config
        if mode == "reboot" or (mode == "auto" and needs_reboot):
            self.reboot()
        elif mode != "staged":
            self._activate(config)

    def cancel_undo(self):
        if self._undo:
            self._undo.cancel()

    def resources(self, kind):
        """By ID: the version, the spec as protobuf, and the spec as a value."""
        match kind:
            case "MachineConfigs":
                texts = {"persistent": self.saved, "v1alpha1": self.running}
                return {id: (self._versions["config"], encode((1, t)), t) for id, t in texts.items() if t}
            case "Manifests":
                if self.slow_reads and self.applied:
                    self.slow_reads -= 1
                else:
                    self._load_manifests()
                return {
                    id: (1, encode(*((1, encode((1, as_struct(each)))) for each in bodies)), bodies)
                    for id, bodies in sorted(self.manifests.items())
                }
            case "MachineStatuses":
                stage = self.stage
                self._booting -= 1
                unmet = [{"name": "services", "reason": 'service "etcd" not healthy'}] * self.awaits_etcd
                unmet += [{"name": "nodeReady", "reason": f'node "{self.name}" is not ready'}] * (
                    not self.ready
                )
                status = {"ready": stage == "running" and self.ready, "unmetConditions": unmet}
                return {"machine": (1, b"", {"stage": stage, "status": status})}
            case "HostnameStatuses":
                legacy = lookup(self._main, "machine", "network", "hostname")
                name = self._typed("HostnameConfig").get("hostname") or legacy or self.name
                host, _, domain = name.partition(".")
                return {"hostname": (1, b"", {"hostname": host, "domainname": domain})}
            case "ExtensionStatuses":
                found = [{"name": name, "version": "v1.0.0"} for name in self.extensions]
                if self.schematic:
                    found.append({"name": "schematic", "version": self.schematic})
                return {str(id): (1, b"", {"metadata": metadata}) for id, metadata in enumerate(found)}
            case "UnattendedInstallStatuses" if self._typed("UnattendedInstallConfig"):
                unfinished = "installing" if self._rebooting is None else "waiting-for-reboot"
                return {
                    "unattended-install": (1, b"", {"phase": unfinished if self._installing else "installed"})
                }
            case "Services":  # only one that runs has a resource
                proto, spec = (
                    encode((1, True), (2, True)),
                    {"running": True, "healthy": True, "unknown": False},
                )
                running = sorted(id for id, state in self.services.items() if state == "Running")
                return {id: (self._versions[id] or 1, proto, spec) for id in running}
        id, field = {
            "KubeletSpecs": ("kubelet", 1),
            "APIServerConfigs": ("kube-apiserver", 1),
            "ControllerManagerConfigs": ("kube-controller-manager", 2),
            "SchedulerConfigs": ("kube-scheduler", 2),
        }.get(kind, (None, 0))
        return {id: (self._versions[id], encode((field, self._images[id])), {})} if id in self._images else {}

    @property
    def _main(self):
        return talos_rules.main_document(self.documents) if self.documents else {}

    def _typed(self, kind):
        return next(iter(talos_rules.of_kind(self.documents or (), kind)), {})

    def _image(self, section, key, kind):
        return self._typed(kind).get("image") or lookup(self._main, section, key, "image")

    def _activate(self, config):
        self.documents = yaml.load_all(config, self.name, _STRICT)
        self.running = config
        self._versions["config"] += 1
        if self._installing:
            return
        images = {"kubelet": self._image("machine", "kubelet", "KubeletConfig")}
        if self.is_control_plane:
            images |= {pod: self._image("cluster", *places) for pod, places in _PODS.items()}
        for name, image in images.items():
            if image != self._images.get(name):
                self._images[name] = image
                self._versions[name] += 1
                if self.cluster:
                    self._register() if name == "kubelet" else self._mirror(name)
        if self.cluster and self._annotations != self._published:
            self._register()

    @property
    def _annotations(self):
        own = self._typed("KubeNodeConfig").get("annotations") or self._main["machine"].get("nodeAnnotations")
        return (own or {}) | ({"extensions.talos.dev/schematic": self.schematic} if self.schematic else {})

    def _load_manifests(self):
        """As on a node, old manifests stay for as long as one download fails."""
        if not self.is_control_plane:
            return
        urls, inline = talos_rules.manifest_sources(self.documents, self.minor)
        texts = {id: self.downloads[url] for id, url in urls.items() if url in self.downloads} | inline
        if not texts.keys() >= urls.keys():
            texts = (self._texts or {}) | texts
        if texts == self._texts or self._installing:
            return
        self._texts = texts
        self.manifests = {id: talos_rules.objects_in(texts[id]) for id in sorted(texts)}
        if self.cluster:
            bodies = [body for manifest in self.manifests.values() for body in manifest]
            talos_rules.create_missing(self.cluster, bodies, self.minor)

    def _register(self):
        labels = {"node-role.kubernetes.io/control-plane": ""} if self.is_control_plane else {}
        self._published = self._annotations
        info = {
            "kubeletVersion": self._images["kubelet"].rpartition(":")[2],
            "osImage": f"Talos ({self.talos})",
        }
        status = {"addresses": [{"type": "InternalIP", "address": self.address}], "nodeInfo": info}
        self._publish(
            "/api/v1/nodes",
            {
                "kind": "Node",
                "metadata": {"name": self.name, "labels": labels, "annotations": self._published},
            },
            status,
        )

    def _mirror(self, name):
        notes = {"kubernetes.io/config.mirror": "1", "talos.dev/config-version": str(self._versions[name])}
        pod = {
            "kind": "Pod",
            "metadata": {"name": f"{name}-{self.name}", "labels": {"k8s-app": name}, "annotations": notes},
            "spec": {"nodeName": self.name, "containers": [{"name": name, "image": self._images[name]}]},
        }
        status = {"hostIP": self.address, "hostIPs": [{"ip": self.address}]}
        self._publish("/api/v1/namespaces/kube-system/pods", pod, status)

    def _publish(self, collection, body, status):
        self.cluster.load([{"apiVersion": "v1", **body, "metadata": _placed(body)}], "apply", "kubelet")
        response = self.cluster.api.request(
            "PATCH",
            f"{collection}/{body['metadata']['name']}/status",
            {"status": status | {"conditions": [{"type": "Ready", "status": "True"}]}},
            content_type="application/merge-patch+json",
        )
        assert response.ok, response.message


def _placed(body):
    return body["metadata"] | ({"namespace": "kube-system"} if body["kind"] == "Pod" else {})
