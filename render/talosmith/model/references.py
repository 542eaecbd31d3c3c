"""Where objects name a Secret or a ConfigMap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath, items_at, leaves, lookup
from talosmith.model.workloads import pod_path

# In a Pod, by the key that holds the reference: its kind, and the field with the name.
_IN_POD = {
    ("secretKeyRef", "name"): "Secret",
    ("secretRef", "name"): "Secret",
    ("secret", "secretName"): "Secret",
    ("secret", "name"): "Secret",
    ("configMapKeyRef", "name"): "ConfigMap",
    ("configMapRef", "name"): "ConfigMap",
    ("configMap", "name"): "ConfigMap",
}


@dataclass(frozen=True)
class Reference:
    kind: str
    namespace: str
    name: str
    path: FieldPath
    keys: tuple[str, ...] = ()
    needed: bool = True
    """False where things go on without it, as with a public image or a default certificate."""
    optional: bool = False


def references(each: KubeObject, issuer_namespace: str) -> Iterator[Reference]:
    """`issuer_namespace` is where cert-manager looks for a ClusterIssuer's Secrets."""
    id, body = each.id, each.body
    if pod_path(body) is not None:
        yield from (reference for reference in in_pod(each) if not reference.optional)
    elif id.group_kind == ("networking.k8s.io", "Ingress"):
        for index, tls in enumerate(items_at(body, "spec", "tls")):
            if name := lookup(tls, "secretName"):
                yield Reference("Secret", id.namespace, str(name), ("spec", "tls", index, "secretName"))
    elif id.group_kind == ("gateway.networking.k8s.io", "Gateway"):
        for path, name, holder in _names(body, ("spec",)):
            if (
                len(path) > 3
                and path[-3] in ("certificateRefs", "caCertificateRefs")
                and not holder.get("group")
            ):
                namespace = holder.get("namespace") or id.namespace
                yield Reference(str(holder.get("kind") or "Secret"), str(namespace), name, path)
    elif id.group == "cert-manager.io" and id.kind in ("Issuer", "ClusterIssuer"):
        for path, name, holder in _names(body, ("spec",)):
            # cert-manager makes the account's key itself.
            read = str(path[-2]).lower().endswith("secretref") and path[-2] != "privateKeySecretRef"
            if (read or path[-1] == "secretName") and "config" not in path:
                yield Reference("Secret", id.namespace or issuer_namespace, name, path, _keys(holder))


def in_pod(workload: KubeObject) -> Iterator[Reference]:
    namespace = workload.id.namespace
    for path, name, holder in _names(workload.body, (*(pod_path(workload.body) or ()), "spec")):
        if path[-3] == "imagePullSecrets":
            yield Reference("Secret", namespace, name, path, needed=False)
        elif kind := _IN_POD.get((str(path[-2]), str(path[-1]))):
            yield Reference(kind, namespace, name, path, _keys(holder), optional=bool(holder.get("optional")))


def _names(body: Any, below: FieldPath) -> Iterator[tuple[FieldPath, str, dict[str, Any]]]:
    for path, value in leaves(lookup(body, *below), below):
        if len(path) > 2 and path[-1] in ("name", "secretName") and value and isinstance(value, str):
            yield path, value, lookup(body, *path[:-1])


def _keys(holder: Any) -> tuple[str, ...]:
    return tuple(str(key) for each in (holder, *items_at(holder, "items")) if (key := lookup(each, "key")))
