"""Short-lived credentials, signed in memory by the CAs in the secrets bundle."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from talosmith.model import certificates, yaml
from talosmith.model.certificates import Identity
from talosmith.model.cluster import Cluster
from talosmith.model.encoding import to_base64
from talosmith.model.errors import InputError
from talosmith.model.paths import lookup
from talosmith.repo.layout import BUNDLE_FILE

ADMIN = "admin"


@dataclass(frozen=True)
class Authorities:
    talos: Identity
    kubernetes: Identity

    @classmethod
    def from_bundle(cls, bundle: str) -> "Authorities":
        """`bundle` is what `read_bundle` gives."""
        certs = lookup(yaml.load(bundle, BUNDLE_FILE), "certs")
        return cls(_authority(certs, "os"), _authority(certs, "k8s"))

    def talosconfig(
        self,
        name: str,
        lifetime: timedelta,
        role: str = ADMIN,
        *,
        endpoints: Sequence[str] = (),
        nodes: Sequence[str] = (),
    ) -> str:
        client = certificates.issue(self.talos, f"talosmith:{role}", lifetime, groups=[f"os:{role}"])
        context = {
            "endpoints": list(endpoints),
            "nodes": list(nodes),
            "ca": to_base64(self.talos.certificate),
            "crt": to_base64(client.certificate),
            "key": to_base64(client.key),
        }
        return yaml.dump({"context": name, "contexts": {name: context}})

    def kubernetes_client(self, lifetime: timedelta, role: str = ADMIN) -> Identity:
        groups = [kubernetes_group(role)]
        return certificates.issue(self.kubernetes, f"talosmith:{role}", lifetime, groups=groups)

    def kubeconfig(self, cluster: Cluster, lifetime: timedelta, role: str = ADMIN) -> str:
        client, user = self.kubernetes_client(lifetime, role), f"{role}@{cluster.name}"
        server = {
            "server": cluster.kubernetes_url,
            "certificate-authority-data": to_base64(self.kubernetes.certificate),
        }
        login = {
            "client-certificate-data": to_base64(client.certificate),
            "client-key-data": to_base64(client.key),
        }
        return yaml.dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": cluster.name, "cluster": server}],
                "users": [{"name": user, "user": login}],
                "contexts": [{"name": user, "context": {"cluster": cluster.name, "user": user}}],
                "current-context": user,
            }
        )


def kubernetes_group(role: str) -> str:
    """Only an admin's has rights without a binding."""
    return "system:masters" if role == ADMIN else f"talosmith:{role}"


def _authority(certs: Any, name: str) -> Identity:
    try:
        found = Identity(*(base64.b64decode(lookup(certs, name, part)).decode() for part in ("crt", "key")))
        certificates.issue(found, "trial", timedelta(0))
    except (ValueError, TypeError):
        raise InputError(
            f"certs.{name} in the secrets bundle is not a certificate with its key",
            file=BUNDLE_FILE,
            fix="restore it from git",
        ) from None
    return found
