"""What a sync removes, and what goes with it."""

from collections.abc import Iterable

from talosmith.model.objects import CRD, RBAC, KubeObject, ObjectId, Target
from talosmith.model.scopes import defined_kind
from talosmith.talos.config import MachineConfig, Setting

# What Talos adds by itself, from its k8stemplates package: those that a setting turns off, by manifest ID.
_OPTIONAL = {
    "05-flannel": [
        ObjectId("apps", "DaemonSet", "kube-system", "kube-flannel"),
        ObjectId("", "ConfigMap", "kube-system", "kube-flannel-cfg"),
        ObjectId("", "ServiceAccount", "kube-system", "flannel"),
        ObjectId(RBAC, "ClusterRole", "", "flannel"),
        ObjectId(RBAC, "ClusterRoleBinding", "", "flannel"),
    ],
    "10-kube-proxy": [
        ObjectId("apps", "DaemonSet", "kube-system", "kube-proxy"),
        ObjectId("", "ServiceAccount", "kube-system", "kube-proxy"),
        ObjectId(RBAC, "ClusterRoleBinding", "", "kube-proxy"),
    ],
    "11-core-dns": [
        ObjectId("apps", "Deployment", "kube-system", "coredns"),
        ObjectId("", "Service", "kube-system", "kube-dns"),
        ObjectId("", "ConfigMap", "kube-system", "coredns"),
        ObjectId("", "ServiceAccount", "kube-system", "coredns"),
        ObjectId(RBAC, "ClusterRole", "", "system:coredns"),
        ObjectId(RBAC, "ClusterRoleBinding", "", "system:coredns"),
    ],
    "13-talos-service-account-crd": [ObjectId("apiextensions.k8s.io", CRD, "", "serviceaccounts.talos.dev")],
}
_OTHERS = [
    Target(text)
    for text in """
    Secret/kube-system/bootstrap-token-*  ConfigMap/kube-system/kubeconfig-in-cluster
    ClusterRoleBinding/system-bootstrap-*  ClusterRole*/system:talos-nodes
    ConfigMap/kube-system/kube-proxy-config*
    """.split()
]


def switched_off(config: MachineConfig) -> tuple[str, ...]:
    """How the IDs of Talos's own manifests begin that a config does without."""
    services = (Setting.PROXY, Setting.CORE_DNS, Setting.TALOS_API_ACCESS)
    runs = [config.cni == "flannel", *map(config.runs, services)]
    return tuple(id for id, on in zip(_OPTIONAL, runs, strict=True) if not on)


def own_objects(config: MachineConfig) -> list[ObjectId]:
    """The objects of Talos's own that a config turns on."""
    return [id for manifest, ids in _OPTIONAL.items() if manifest not in switched_off(config) for id in ids]


def is_talos_own(id: ObjectId) -> bool:
    return any(id in ids for ids in _OPTIONAL.values()) or any(target.matches(id) for target in _OTHERS)


def left_behind(known: Iterable[ObjectId], staying: Iterable[ObjectId]) -> list[ObjectId]:
    """Where a kind's scope is not known, one side may give the object a namespace and the other none."""
    ids = set(staying)
    unscoped = {id._replace(namespace="") for id in ids}
    return [
        id
        for id in dict.fromkeys(known)
        if id not in ids and id not in unscoped and id._replace(namespace="") not in ids
    ]


def holds(holder: KubeObject, other: KubeObject) -> bool:
    """Whether deleting a Namespace or a CRD deletes the other object too."""
    if holder.id.is_namespace:
        return other.id.namespace == holder.id.name
    return defined_kind(holder) == other.id.group_kind
