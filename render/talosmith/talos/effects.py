"""What a changed field of a config's `tree` needs in order to take effect, such as a reboot."""

import re
from collections.abc import Iterable

from talosmith.model.paths import FieldPath
from talosmith.talos.config import EXTERNAL_KIND, INLINE_KIND, Setting, kind_of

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
    (*Setting.INSTALL_DISK.paths[0], "diskSelector"),
    *Setting.INSTALL_DISK.paths[1:],
)
# Every node takes these at once, and reads them only as it boots.
_READ_AT_BOOT = (("cluster", "etcd"), ("SecurityProfileConfig",))
# Talos makes kube-proxy, CoreDNS, Flannel and the like from these, and then only ever creates them.
_GIVE_MANIFESTS = (
    *(("cluster", key) for key in "controlPlane externalCloudProvider network token".split()),
    *(("cluster", key) for key in ("extraManifests", "inlineManifests")),
    *((kind,) for kind in (INLINE_KIND, EXTERNAL_KIND, "KubeFlannelCNIConfig", "KubeNetworkConfig")),
    *Setting.ENDPOINT.paths,
    *Setting.CORE_DNS.paths,
    *Setting.KUBE_PRISM.paths,
    *Setting.PROXY.paths,
    *Setting.TALOS_API_ACCESS.paths,
)


def is_refused_without_reboot(path: FieldPath) -> bool:
    """By a Talos that reboots for a config."""
    if path[0] != "machine" or len(path) < 2:
        return False
    if path[1] == "features":
        return not _FEATURES_AT_ONCE.intersection(path[2:3])
    return path[1] not in _AT_ONCE


def needs_reboot(path: FieldPath) -> bool:
    return is_refused_without_reboot(path) or _touches(path, _READ_AT_BOOT)


def gives_manifests(path: FieldPath) -> bool:
    return _touches(path, _GIVE_MANIFESTS)


def is_network(path: FieldPath) -> bool:
    return path[:2] == ("machine", "network") or bool(_NETWORK.fullmatch(kind_of(path)))


def is_disk_layout(path: FieldPath, *, added: bool) -> bool:
    """A new volume of the user's is made at once if there is room. One that exists stays as it is."""
    if path[1:2] in (("mount",), ("scrub",), ("trim",)):
        return False
    if kind_of(path) in ("RawVolumeConfig", "SwapVolumeConfig", "UserVolumeConfig"):
        return not added
    return kind_of(path) == "VolumeConfig" or _touches(path, _DISKS)


def _touches(path: FieldPath, settings: Iterable[FieldPath]) -> bool:
    """Whether `path` is at, below or above one of them."""
    steps = (kind_of(path), *path[1:])
    return any(steps[: len(setting)] == setting[: len(steps)] for setting in settings)
