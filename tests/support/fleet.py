"""Two clusters on one base, in one git repository."""

import copy
import json
import shutil

from support import charts
from support.commands import program, talosmith
from support.workspace import talos_pins

SECRET = "hunter2-Zq8xW3"
NODES = [
    {"name": "cp1"},
    {"name": "w1", "role": "worker"},
    {"name": "gpu1", "role": "worker", "groups": ["gpu"]},
]


def sysctl(name, value):
    return f"machine:\n  sysctls:\n    {name}: '{value}'\n"


class Fleet:
    """`repo` is the top. `prod` and `staging` are workspaces of their own."""

    def __init__(self, repo):
        self.repo = repo
        bundle = repo.read("bootstrap/talos-secrets.sops.yaml")
        shutil.rmtree(repo.root / "bootstrap")
        repo.vendor_chart("web")
        repo.write("base/talos.yaml", talos_pins() + sysctl("vm.swappiness", 10))
        repo.write("base/talos-group-gpu.yaml", sysctl("net.core.bpf_jit_harden", 1))
        repo.write("base/cluster.yaml", "vars: {domain: example.com}\ncharts:\n  web: {namespace: default}\n")
        repo.write("base/web-values.yaml", charts.pin("web") + "replicas: 1\ncolour: red\n")
        self.prod, self.staging = (self._cluster(name, bundle) for name in ("prod", "staging"))
        self.prod.configure(nodes=NODES)
        self.prod.write("bootstrap/web-values.yaml", "replicas: 3\n")
        repo.commit()

    def _cluster(self, name, bundle):
        cluster = copy.copy(self.repo)
        cluster.root = self.repo.root / "clusters" / name
        cluster.write(
            "bootstrap/cluster.yaml",
            f"base: ../../../base\nname: {name}\nendpoint: https://192.0.2.10:6443\n",
        )
        cluster.write("bootstrap/talos-secrets.sops.yaml", bundle)
        return cluster

    def all(self, command, *flags):
        return talosmith("-C", self.repo.root, "--offline", command, "--all", "--format", "json", *flags)


def set_variable(repo, path, name, value):
    """As `sops edit` does: the other values keep their ciphertext."""
    program("sops", "set", "--value-stdin", path, f'["{name}"]', stdin=json.dumps(value), cwd=repo.root)
