"""What `talosctl gen config` writes before any patch, except the values from the secrets bundle.

The old shape is that of v1.12 and v1.13, and stands in for earlier ones.
"""

from typing import Any

from talosmith.model.paths import FieldPath
from talosmith.talos import conversions
from talosmith.talos.config import FLANNEL_KIND
from talosmith.talos.conversions import Values

_POD_SECURITY = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1alpha1",
    "kind": "PodSecurityConfiguration",
    "defaults": {
        "enforce": "baseline",
        "audit": "restricted",
        "warn": "restricted",
        **{f"{mode}-version": "latest" for mode in ("enforce", "audit", "warn")},
    },
    "exemptions": {"namespaces": ["kube-system"], "runtimeClasses": [], "usernames": []},
}
_AUDIT_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}


def old_shape(control_plane: bool) -> Values:
    values: dict[str, Any] = {
        "machine.install": {"disk": "/dev/sda", "wipe": False, "grubUseUKICmdline": True},
        "machine.kubelet": {"defaultRuntimeSeccompProfileEnabled": True, "disableManifestsDirectory": True},
        "machine.features.diskQuotaSupport": True,
        "machine.features.kubePrism": {"enabled": True, "port": 7445},
        "machine.features.hostDNS": {"enabled": True, "forwardKubeDNSToHost": True},
        "cluster.network.dnsDomain": "cluster.local",
        "cluster.network.podSubnets": ["10.244.0.0/16"],
        "cluster.network.serviceSubnets": ["10.96.0.0/12"],
        "cluster.discovery.enabled": True,
        "cluster.discovery.registries": {"kubernetes": {"disabled": True}, "service": {}},
    }
    if control_plane:
        values |= {
            "machine.nodeLabels": {"node.kubernetes.io/exclude-from-external-load-balancers": ""},
            "cluster.apiServer.admissionControl": [{"name": "PodSecurity", "configuration": _POD_SECURITY}],
            "cluster.apiServer.auditPolicy": _AUDIT_POLICY,
        }
    return {tuple(path.split(".")): value for path, value in values.items()}


def implied(control_plane: bool) -> Values:
    """What typed documents spell out, and the old shape means without saying so."""
    values: dict[FieldPath, Any] = {
        (conversions.DISCOVERY, "endpoint"): "https://discovery.talos.dev/",
        ("KubeNodeConfig",): {},
        ("VolumeConfig/EPHEMERAL",): {},
    }
    if control_plane:
        values |= {
            ("KubeNodeConfig", "labels", conversions.CONTROL_PLANE): "",
            conversions.TAINT: "NoSchedule",
            ("KubeAuthorizerConfig/node", "type"): "Node",
            ("KubeAuthorizerConfig/rbac", "type"): "RBAC",
            ("KubeCoreDNSConfig", "enabled"): True,
            (FLANNEL_KIND, "backendType"): "vxlan",
            (FLANNEL_KIND, "backendPort"): 4789,
        }
    return values


def new_in_typed_shape(control_plane: bool) -> Values:
    """What changes on a node whose `configVersion` is raised to v1.14."""
    values: dict[FieldPath, Any] = {
        ("VolumeConfig/EPHEMERAL", "mount", "secure"): True,
        ("FilesystemTrimConfig", "interval"): "168h0m0s",
        ("SecurityProfileConfig", "workloadIsolation"): True,
    }
    return values | (conversions.authentication({"jwt": []}) if control_plane else {})


def from_the_bundle(control_plane: bool) -> Values:
    """The typed documents that hold keys, without them."""
    kinds = ["DiscoveryIdentityConfig", "KubeAPIServerCAConfig"]
    if control_plane:
        kinds += ["KubeAggregatorCAConfig", "KubeEtcdEncryptionConfig", "KubeServiceAccountConfig"]
    return {(kind,): {} for kind in kinds}
