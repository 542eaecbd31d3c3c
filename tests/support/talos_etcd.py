"""etcd as the Talos mock's control planes show it. Its data is in the real etcd behind the API server."""

import base64
import json
import tempfile
import urllib.request
import zlib
from pathlib import Path

from support.cluster import wait_for
from support.commands import program
from talosmith.programs import catalog, process, sandbox


class Etcd:
    def __init__(self, cluster, nodes, *, started):
        self.cluster, self.nodes = cluster, nodes
        self.members = [node.name for node in nodes if started and node.is_control_plane]
        self.bootstraps = []
        """The name of each node that took one."""
        self.errors, self.alarms, self.learners, self.silent = {}, {}, set(), set()
        """By member. A silent one has its data, and does not answer."""
        self.unreadable, self.failed = set(), set()
        """The nodes that cannot list etcd's folder, and those that have given up waiting for a cluster."""
        self.early = 0
        """How many bootstraps are still refused, since the time is not in sync."""
        self.damage = lambda snapshot: snapshot
        self.uploaded = None
        for node in nodes:
            node.etcd = self

    @staticmethod
    def id_of(name):
        return zlib.crc32(name.encode()) << 24

    def bootstrap(self, node, *, recover):
        self.bootstraps.append(node.name)
        if recover:
            self._restore(self.uploaded)
        self.members.append(node.name)

    def snapshot(self):
        with tempfile.TemporaryDirectory() as folder:
            _etcdctl(f"--endpoints={self.cluster.server.etcd_url}", "snapshot", "save", f"{folder}/db")
            return self.damage(Path(folder, "db").read_bytes())

    def _restore(self, snapshot):
        """Into a second etcd, from which the ConfigMaps are copied: the API server is shared by tests."""
        client, peer = (f"http://127.0.0.1:{port}" for port in sandbox.free_ports(2))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "db").write_bytes(snapshot)
            _etcdctl("snapshot", "restore", f"{folder}/db", f"--data-dir={folder}/data")
            flags = [
                f"--listen-client-urls={client}",
                f"--advertise-client-urls={client}",
                f"--listen-peer-urls={peer}",
            ]
            with process.serve("etcd", [f"--data-dir={folder}/data", *flags]) as etcd:
                wait_for(lambda: "ready to serve client requests" in etcd.stderr)
                start = b"/registry/configmaps/default/"
                found = _call(client, "range", key=_base64(start), range_end=_base64(start + b"\xff"))
        for entry in found["kvs"]:
            _call(self.cluster.server.etcd_url, "put", key=entry["key"], value=entry["value"])


def _etcdctl(*arguments):
    program(catalog.require("etcd").resolve().with_name("etcdctl"), *arguments)


def _call(url, verb, **request):
    with urllib.request.urlopen(f"{url}/v3/kv/{verb}", json.dumps(request).encode()) as answer:
        return json.load(answer)


def _base64(data):
    return base64.b64encode(data).decode()
