"""What it takes for a changed field of a `config_tree` to come into force."""

import re

from talosmith.model.paths import FieldPath

# From CanApplyImmediate in Talos 1.12 and 1.13. Documents with a kind and `cluster` never need a reboot.
_AT_ONCE = frozenset(
    "acceptedCAs ca certSANs controlPlane install kernel kubelet logging network nodeAnnotations nodeLabels "
    "nodeTaints pods registries seccompProfiles sysctls sysfs time".split()
)
_FEATURES_AT_ONCE = frozenset(
    "hostDNS imageCache kubePrism kubernetesTalosAPIAccess nodeAddressSortAlgorithm".split()
)
_NETWORK = re.compile(
    r"(BGPInstance|BlackholeRoute|Bond|Bridge|DHCPv[46]|DummyLink|Ethernet|HCloudVIP|KubeSpan\w*|Layer2VIP|"
    r"Link|LinkAlias|NetworkDefaultAction|NetworkRule|Resolver|RoutingRule|StaticHost|Veth|VLAN|VRF|"
    r"Wireguard)Config"
)
_DISKS = (
    ("machine", "disks"),
    ("machine", "systemDiskEncryption"),
    ("machine", "install", "disk"),
    ("machine", "install", "diskSelector"),
    ("UnattendedInstallConfig", "provisioning"),
)
INSTALLER = (("machine", "install", "image"), ("UnattendedInstallConfig", "installer", "image"))

_CONTROL_PLANE = {
    "apiServer": "kube-apiserver",
    "controllerManager": "kube-controller-manager",
    "scheduler": "kube-scheduler",
    "proxy": "kube-proxy",
}
DEFAULT_IMAGES: dict[FieldPath, str] = {
    ("machine", "kubelet", "image"): "ghcr.io/siderolabs/kubelet",
    **{("cluster", key, "image"): f"registry.k8s.io/{name}" for key, name in _CONTROL_PLANE.items()},
}
TYPED_DEFAULT_IMAGES: dict[FieldPath, str] = {
    (f"{kind}Config", "image"): image
    for kind, image in zip(
        ("Kubelet", "KubeAPIServer", "KubeControllerManager", "KubeScheduler", "KubeProxy"),
        DEFAULT_IMAGES.values(),
        strict=True,
    )
}
KUBERNETES_IMAGES = (*DEFAULT_IMAGES, *TYPED_DEFAULT_IMAGES)
"""The fields that `upgrade-k8s` rewrites."""


def needs_reboot(path: FieldPath) -> bool:
    if path[0] != "machine" or len(path) < 2:
        return False
    if path[1] == "features":
        return not _FEATURES_AT_ONCE.intersection(path[2:3])
    return path[1] not in _AT_ONCE


def is_network(path: FieldPath) -> bool:
    return path[:2] == ("machine", "network") or bool(_NETWORK.fullmatch(_kind(path)))


def is_disk_layout(path: FieldPath, *, added: bool) -> bool:
    """A new volume of the user's is made at once if there is room. One that exists stays as it is."""
    if _kind(path) in ("RawVolumeConfig", "SwapVolumeConfig", "UserVolumeConfig"):
        return not added and path[1:2] != ("mount",)
    return _kind(path) == "VolumeConfig" or any(path[: len(each)] == each for each in _DISKS)


def _kind(path: FieldPath) -> str:
    return str(path[0]).partition("/")[0]
