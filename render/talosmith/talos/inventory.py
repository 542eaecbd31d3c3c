"""The ConfigMap in which Talos 1.13 and later lists what it has applied, and so what it may prune."""

from talosmith.model.objects import RBAC, Body, ObjectId, Target
from talosmith.model.paths import lookup

INVENTORY: Body = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"namespace": "kube-system", "name": "talos-bootstrap-manifests-inventory"},
}
OWNER = "config.k8s.io/owning-inventory"
"""The annotation that names it, on each of those objects."""

# What Talos adds by itself, from its k8stemplates package.
_BUILT_IN = [
    Target(each)
    for each in """
    Secret/kube-system/bootstrap-token-*  ConfigMap/kube-system/kubeconfig-in-cluster
    ClusterRoleBinding/system-bootstrap-*  ClusterRole*/system:talos-nodes
    ClusterRole*/system:coredns  */kube-system/coredns  Service/kube-system/kube-dns
    ClusterRole*/flannel  ServiceAccount/kube-system/flannel  ConfigMap/kube-system/kube-flannel-cfg
    DaemonSet/kube-system/kube-flannel  ClusterRoleBinding/kube-proxy  */kube-system/kube-proxy
    ConfigMap/kube-system/kube-proxy-config*  CustomResourceDefinition/serviceaccounts.talos.dev
    """.split()
]


def listed(inventory: Body) -> list[ObjectId]:
    """Each key is `<namespace>_<name>_<group>_<kind>`, with `__` for a colon."""
    ids = []
    for key in lookup(inventory, "data", default={}):
        namespace, _, rest = key.partition("_")
        if len(parts := rest.rsplit("_", 2)) == 3:
            name, group, kind = parts
            ids.append(ObjectId(group, kind, namespace, name.replace("__", ":") if group == RBAC else name))
    return ids


def is_talos_own(id: ObjectId) -> bool:
    return any(target.matches(id) for target in _BUILT_IN)
