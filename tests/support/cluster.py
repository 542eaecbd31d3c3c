"""A real API server on loopback, and ways to load and edit it."""

import base64
import contextlib
import itertools
import json
import threading
import time

from support.commands import program
from talosmith.model import yaml
from talosmith.model.objects import identify
from talosmith.programs import process, sandbox

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "userGroups": ["system:masters"]}, {"level": "Metadata"}],
}
_FIRST = ("Namespace", "CustomResourceDefinition")
_POD_COUNTS = {
    "deployments": "replicas readyReplicas availableReplicas updatedReplicas",
    "daemonsets": "desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberAvailable "
    "numberReady",
}
_numbers = itertools.count()


class Cluster:
    def __init__(self, server):
        self.server = server
        self.url = server.url
        self.api = server.api
        self.ca_file = server.folder / "ca.crt"
        self.kubeconfig = self.kubeconfig_for({"token": server.token})
        """An admin's."""

    def kubeconfig_for(self, user, **cluster):
        ca = {"certificate-authority-data": base64.b64encode(self.ca_file.read_bytes()).decode()}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": self.url, **(cluster or ca)}}],
            "users": [{"name": "test", "user": user}],
        }
        return self.file(yaml.dump(config))

    def file(self, text):
        path = self.server.folder / f"file-{next(_numbers)}"
        path.write_text(text)
        return path

    def kubectl(self, *arguments, stdin=""):
        return program("kubectl", f"--kubeconfig={self.kubeconfig}", *arguments, stdin=stdin)

    def load(self, bodies, verb="create", manager="talos"):
        """`verb` is create (Talos 1.12 at boot), replace (its upgrade-k8s) or apply (Talos 1.13)."""
        for body in sorted(bodies, key=lambda each: (*_FIRST, each["kind"]).index(each["kind"])):
            response = self.write(body, verb, manager)
            assert response.ok, response.message

    def write(self, body, verb, manager):
        id, query = identify(body), f"?fieldManager={manager}"
        resource = self.api.resource(body["apiVersion"], id.kind) or wait_for(
            lambda: self.api.resource(body["apiVersion"], id.kind, refresh=True)
        )
        path = resource.path(id.namespace, id.name)
        if verb == "apply":
            patch = "application/apply-patch+yaml"
            return self.api.request("PATCH", f"{path}{query}&force=true", body, content_type=patch)
        while live := verb == "replace" and self.api.get(path):
            metadata = body["metadata"] | {"resourceVersion": live["metadata"]["resourceVersion"]}
            response = self.api.request("PUT", path + query, body | {"metadata": metadata})
            if response.status != 409:  # a controller was quicker
                return response
        return self.api.request("POST", resource.path(id.namespace) + query, body)

    def account(self):
        """A new identity with no permissions: its user name and its token."""
        name = f"account-{next(_numbers)}"
        self.load(
            [
                {
                    "apiVersion": "v1",
                    "kind": "ServiceAccount",
                    "metadata": {"name": name, "namespace": "default"},
                }
            ]
        )
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        response = self.api.request(
            "POST", f"/api/v1/namespaces/default/serviceaccounts/{name}/token", request
        )
        return f"system:serviceaccount:default:{name}", response.body["status"]["token"]

    def audit(self, user):
        """What the server logged of a user who is no admin."""
        events = map(json.loads, (self.server.folder / "audit.log").read_text().splitlines())
        return [event for event in events if event["user"].get("username") == user]


@contextlib.contextmanager
def running_cluster(arguments=(), files=None, *, controllers=False, authority=None):
    """The first two are those of `sandbox.api_server`."""
    arguments = ["--audit-policy-file={folder}/audit.yaml", "--audit-log-path={folder}/audit.log", *arguments]
    files = {"audit.yaml": yaml.dump(_AUDIT_POLICY), **(files or {})}
    with sandbox.api_server(arguments, files, authority) as server, contextlib.ExitStack() as stack:
        cluster = Cluster(server)
        if controllers:
            stack.enter_context(_controller_manager(cluster))
            wait_for(lambda: cluster.api.get("/api/v1/namespaces/default/serviceaccounts/default"))
        yield cluster


def _controller_manager(cluster):
    arguments = [
        f"--kubeconfig={cluster.kubeconfig}",
        f"--root-ca-file={cluster.ca_file}",
        f"--service-account-private-key-file={cluster.server.folder}/server.key",
        f"--cluster-signing-cert-file={cluster.ca_file}",
        f"--cluster-signing-key-file={cluster.file(cluster.server.authority.key)}",
        f"--flex-volume-plugin-dir={cluster.server.folder}/plugins",
        "--controllers=*,bootstrapsigner,tokencleaner",
        "--horizontal-pod-autoscaler-sync-period=1s",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]
    return process.serve("kube-controller-manager", arguments)


@contextlib.contextmanager
def workloads_roll_out(cluster, *, ready_in=None):
    """In place of their controllers, whose Pods would never run here.

    With `ready_in`, only that namespace is watched, and its workloads report their Pods as ready too.
    """
    done, scope = threading.Event(), f"namespaces/{ready_in}/" if ready_in else ""

    def observe():
        while not done.wait(0.2):
            for kind, counts in _POD_COUNTS.items():
                for item in cluster.api.get(f"/apis/apps/v1/{scope}{kind}")["items"]:
                    namespace, name, generation = map(
                        item["metadata"].get, ("namespace", "name", "generation")
                    )
                    if item["status"].get("observedGeneration") != generation:
                        path = f"/apis/apps/v1/namespaces/{namespace}/{kind}/{name}/status"
                        pods = dict.fromkeys(
                            counts.split() if ready_in else (), item["spec"].get("replicas", 1)
                        )
                        status = {"status": pods | {"observedGeneration": generation}}
                        cluster.api.request(
                            "PATCH", path, status, content_type="application/merge-patch+json"
                        )

    thread = threading.Thread(target=observe)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def wait_for(condition, seconds=90):
    """The first true value of `condition()`. The limit only ends a test that hangs."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
