"""A repository with its cluster: Talos stand-ins in front of a real API server."""

import contextlib
import os
from datetime import timedelta

from support.commands import TALOSMITH, keyboard
from support.talos_api import TalosApi
from support.talos_etcd import Etcd
from support.talos_node import TalosNode
from talosmith.commands.render import render
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository

ADDRESSES = {"cp1": "192.0.2.11", "cp2": "192.0.2.12", "w1": "192.0.2.21"}
NOWHERE = "https://127.0.0.1:9"
MARK = "/api/v1/namespaces/kube-system/configmaps/talosmith-sync-pending"
CLAIM = """\
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: default}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""
JOB = """\
    apiVersion: batch/v1
    kind: Job
    metadata: {name: setup, namespace: default}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: 'example.com/setup:v1'}]
"""


class Site:
    def __init__(self, repo, cluster, authorities, stack: contextlib.ExitStack):
        self.repo, self.cluster, self.authorities, self._stack = repo, cluster, authorities, stack

    def start(self, *names, installed=True, authority=None, groups=None, **options):
        """Nodes that run what the repository renders now. The default is cp1 alone."""
        names = names or ("cp1",)
        roles = {name: "controlplane" if name.startswith("cp") else "worker" for name in names}
        # Only `access` leads anywhere, so a call that does not heed it fails.
        nodes = {n: {"name": n, "role": roles[n], "address": ADDRESSES[n]} for n in names}
        for name, own in (groups or {}).items():
            nodes[name]["groups"] = own
        self.repo.configure(endpoint=NOWHERE, nodes=list(nodes.values()))
        repository = Repository.open(self.repo.root)
        files = render(repository, Sources(offline=True)).files if installed else {}
        self.nodes = {
            name: TalosNode(name, ADDRESSES[name], files.get(f"{name}.yaml"), cluster=self.cluster, **options)
            for name in names
        }
        kubeconfig = self.authorities.kubeconfig(repository.cluster, timedelta(hours=1))
        self.talos = self._stack.enter_context(
            TalosApi(authority or self.authorities.talos, list(self.nodes.values()), kubeconfig)
        )
        self.access(self.cluster.url)
        return self.nodes[names[0]]

    def machines(self, *names, installed=True):
        """As `start`, with etcd, and with each node listening at an address of its own on loopback."""
        network = f"127.{os.getpid() >> 8 & 255 or 1}.{os.getpid() & 255}"
        addresses = {name: f"{network}.{number}" for number, name in enumerate(names, 11)}
        nodes = [
            {"name": name, "role": "controlplane" if name.startswith("cp") else "worker", "address": address}
            for name, address in addresses.items()
        ]
        self.repo.configure(endpoint=NOWHERE, nodes=nodes, access={"kubernetes": self.cluster.url})
        repository = Repository.open(self.repo.root)
        files = render(repository, Sources(offline=True)).files if installed else {}
        self.nodes = {
            name: TalosNode(
                name,
                address,
                files.get(f"{name}.yaml"),
                cluster=self.cluster if installed else None,
                talos=f"v{repository.talos}",
            )
            for name, address in addresses.items()
        }
        self.etcd = Etcd(self.cluster, list(self.nodes.values()), started=installed)
        kubeconfig = self.authorities.kubeconfig(repository.cluster, timedelta(hours=1))
        self.apis = {}
        for name, node in self.nodes.items():
            in_order = sorted(self.nodes.values(), key=lambda other, node=node: other is not node)
            api = TalosApi(self.authorities.talos, in_order, kubeconfig, f"{node.address}:50000")
            self.apis[name] = self._stack.enter_context(api)
        return list(self.nodes.values())

    def wipe(self, *names):
        for name in names:
            self.nodes[name].wipe()
            self.apis[name].restart()
        for name in () if self.etcd.members else names:  # a real API server would be gone with its etcd
            self.cluster.api.request("DELETE", f"/api/v1/nodes/{name}")

    def access(self, kubernetes):
        self.repo.configure(access={"talos": self.talos.address, "kubernetes": kubernetes})

    def apply(self, *flags):
        return self.repo.run("apply", *flags)

    def command(self, *flags):
        return [*TALOSMITH, "-C", str(self.repo.root), "--offline", "apply", *flags]

    def at_a_terminal(self, answer, *flags):
        """`answer` gets each question, and gives the reply."""
        with keyboard(answer):
            return self.apply(*flags)

    def live(self, kind, name, api_version="v1", namespace="default"):
        metadata = {"name": name, "namespace": namespace}
        return self.cluster.api.read({"apiVersion": api_version, "kind": kind, "metadata": metadata})

    def finish_job(self, name, namespace="default"):
        conditions = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
        times = dict.fromkeys(("startTime", "completionTime"), "2026-01-01T00:00:00Z")
        response = self.cluster.api.request(
            "PATCH",
            f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}/status",
            {"status": {"conditions": conditions, "succeeded": 1, **times}},
            content_type="application/merge-patch+json",
        )
        assert response.ok, response.message

    def finish_jobs_on_apply(self, node):
        """The Jobs in kube-system finish as soon as the node has created them."""

        def finish(mode):
            node.resources("Manifests")
            for job in self.cluster.api.get("/apis/batch/v1/namespaces/kube-system/jobs")["items"]:
                self.finish_job(job["metadata"]["name"], "kube-system")

        node.on_apply = finish

    @property
    def untouched(self):
        return not any(node.applied for node in self.nodes.values()) and not self.cluster.api.get(MARK)

    @property
    def synced(self):
        """Only `upgrade-k8s` asks for a kubeconfig."""
        return any(method == "Kubeconfig" for _, method in self.talos.calls)


def settings(value, name="settings"):
    metadata = f"{{name: {name}, namespace: default}}"
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\ndata: {{level: {value}}}\n"
