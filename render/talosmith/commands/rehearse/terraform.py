"""Terraform's part, between Talos's and Argo CD's. Only its Namespaces are known well enough to be sent."""

from talosmith.commands.rehearse.server import Server
from talosmith.model.paths import lookup
from talosmith.snapshot.terraform import UNKNOWN, Terraform, is_known

_ENFORCE = "pod-security.kubernetes.io/enforce"


def create_namespaces(server: Server, terraform: Terraform) -> None:
    for namespace in terraform.namespaces:
        written = lookup(namespace.body, "metadata", "labels", default={})
        level = lookup(written, _ENFORCE) or (None if is_known(*written) else UNKNOWN)
        # Under a level that is not known, no Pod is sure to be rejected.
        labels = {_ENFORCE: level if is_known(level) else "privileged"} if level else {}
        body = {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": namespace.id.name, "labels": labels},
        }
        server.write(namespace.changed(body), "create")
