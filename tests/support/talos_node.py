"""A Talos node as its API shows it, modelled on Talos 1.12's source. It runs nothing.

It keeps a running and a saved config, serves manifests, and keeps its Node and its static Pods in a real
API server up to date, as a kubelet would.
"""

import difflib
import json
import threading
from collections import Counter

from support.protobuf import as_struct, encode
from talosmith.model import machine_config, yaml
from talosmith.model.paths import lookup

MODES = ("reboot", "auto", "no-reboot", "staged", "try")
_PODS = {
    "kube-apiserver": "apiServer",
    "kube-controller-manager": "controllerManager",
    "kube-scheduler": "scheduler",
}
_STRICT = yaml.Reader.STRICT


class RefusedError(Exception):
    pass


class TalosNode:
    def __init__(self, name, address, config=None, *, cluster=None, talos="v1.12.6"):
        """Without a `config` it is in maintenance mode. `cluster` is a `support.cluster.Cluster`."""
        self.name, self.address, self.cluster, self.talos = name, address, cluster, talos
        self.schematic = None
        self.down = False
        self.offers = None
        """The names of the resources that `talosctl get` finds on it. None means all."""
        self.refusal = None
        """What it answers to any new config."""
        self.slow_reads = 0
        """How often it still lists the old manifests, once it has a new config."""
        self.booting_reads = 0
        """How often it says that it is still booting, after a reboot."""
        self.downloads = {}
        """The text of each external manifest that it can get, by URL."""
        self.on_apply = lambda mode: None
        self.applied = []
        """The mode and the text of each config that it took."""
        self.manifests = {}
        self.running = self.documents = self.saved = self._on_disk = self._undo = None
        self._images, self._versions, self._booting = {}, Counter(), 0
        if config:
            self.boot(config)

    @property
    def is_booting(self):
        return self._booting > 0

    def boot(self, config=None):
        self._on_disk = config or self._on_disk
        self.saved, self._versions["config"], self._booting = None, 0, self.booting_reads
        self._activate(self._on_disk)
        self._load_manifests()

    def apply(self, config, mode, undo_after):
        if mode != "try":
            self.cancel_undo()
        if self.refusal:
            raise RefusedError(self.refusal)
        if self.running is None and mode in ("no-reboot", "staged"):
            raise RefusedError(f"apply configuration --mode='{mode}' is not supported in maintenance mode")
        new = yaml.load_all(config, self.name, _STRICT)
        needs_reboot = self.running is None or _at_boot(new) != _at_boot(self.documents)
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
            self.boot()
        elif mode != "staged":
            self._activate(config)
        self.on_apply(mode)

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
                self._booting -= 1
                stage = "maintenance" if not self.running else "booting" if self._booting >= 0 else "running"
                return {"machine": (1, b"", {"stage": stage})}
            case "HostnameStatuses":
                return {"hostname": (1, b"", {"hostname": self.name})}
            case "ExtensionStatuses" if self.schematic:
                return {"0": (1, b"", {"metadata": {"name": "schematic", "version": self.schematic}})}
            case "Services":
                return {"kubelet": (self._versions["kubelet"], encode((1, True), (2, True)), {})}
        id, field = {
            "KubeletSpecs": ("kubelet", 1),
            "APIServerConfigs": ("kube-apiserver", 1),
            "ControllerManagerConfigs": ("kube-controller-manager", 2),
            "SchedulerConfigs": ("kube-scheduler", 2),
        }.get(kind, (None, 0))
        return {id: (self._versions[id], encode((field, self._images[id])), {})} if id in self._images else {}

    def _activate(self, config):
        self.documents = yaml.load_all(config, self.name, _STRICT)
        self.running = config
        self._versions["config"] += 1
        main = self.documents[0]
        images = {"kubelet": lookup(main, "machine", "kubelet", "image")}
        if main["machine"]["type"] == "controlplane":
            images |= {pod: lookup(main, "cluster", key, "image") for pod, key in _PODS.items()}
        for name, image in images.items():
            if image != self._images.get(name):
                self._images[name] = image
                self._versions[name] += 1
                if self.cluster:
                    self._register(len(images) > 1) if name == "kubelet" else self._mirror(name)

    def _load_manifests(self):
        """As on a node, old manifests stay for as long as one download fails."""
        urls = machine_config.external_urls(self.documents)
        texts = machine_config.inline_texts(self.documents)
        texts |= {url: self.downloads[url] for url in urls if url in self.downloads}
        kept = {} if self.downloads.keys() >= set(urls) else self.manifests
        manifests = kept | {
            f"99-{name}": [each for each in yaml.load_all(text, name) if each] for name, text in texts.items()
        }
        if manifests != self.manifests and self.cluster:
            for body in (body for id in sorted(manifests) for body in manifests[id]):
                if self.cluster.api.resource(body["apiVersion"], body["kind"], refresh=True):
                    self.cluster.write(body, "create", "talos")  # a node creates, and never updates
        self.manifests = manifests

    def _register(self, control_plane):
        labels = {"node-role.kubernetes.io/control-plane": ""} if control_plane else {}
        info = {
            "kubeletVersion": self._images["kubelet"].rpartition(":")[2],
            "osImage": f"Talos ({self.talos})",
        }
        status = {"addresses": [{"type": "InternalIP", "address": self.address}], "nodeInfo": info}
        self._publish(
            "/api/v1/nodes", {"kind": "Node", "metadata": {"name": self.name, "labels": labels}}, status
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


def _at_boot(documents):
    """Some of what a node reads only when it boots."""
    return json.dumps([lookup(documents[0], "machine", key) for key in ("files", "env", "type")])
