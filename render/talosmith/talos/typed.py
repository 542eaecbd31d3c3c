"""Where each field of the old config shape goes in the typed documents of Talos 1.14.

From each document's V1Alpha1ConflictValidate in pkg/machinery/config/types of Talos v1.14.0-rc.1.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import FieldPath, items_at, lookup, to_dotted
from talosmith.talos import conversions, encryption
from talosmith.talos.config import KUBERNETES_IMAGES, Setting, kind_of, pem_text
from talosmith.talos.conversions import Values
from talosmith.talos.derive import DELETE

ASK_CHECK = "`talosmith check` gives the typed document to write in place of each old field"


def _path(dotted: str) -> FieldPath:
    return tuple(dotted.split("."))


def _each(old: str, kind: str, keys: str) -> dict[str, str]:
    return {f"{old}.{key}": f"{kind}.{key}" for key in keys.split()}


_SECTIONS = {
    "machine.install": "UnattendedInstallConfig",
    "machine.kubelet": "KubeletConfig",
    "machine.nodeLabels": "KubeNodeConfig",
    "machine.nodeAnnotations": "KubeNodeConfig",
    "machine.nodeTaints": "KubeNodeConfig",
    "machine.controlPlane.controllerManager": "KubeControllerManagerConfig",
    "machine.controlPlane.scheduler": "KubeSchedulerConfig",
    "machine.network.hostname": "HostnameConfig",
    "machine.network.nameservers": "ResolverConfig",
    "machine.network.searchDomains": "ResolverConfig",
    "machine.network.disableSearchDomain": "ResolverConfig",
    "machine.features.hostDNS": "ResolverConfig.hostDNS",
    "machine.features.kubePrism": "KubePrismConfig",
    "machine.features.kubernetesTalosAPIAccess": "KubeTalosAPIAccessConfig",
    "cluster.id": "DiscoveryIdentityConfig",
    "cluster.secret": "DiscoveryIdentityConfig",
    "cluster.discovery": conversions.DISCOVERY,
    "cluster.clusterName": "KubeClusterConfig",
    "cluster.controlPlane.endpoint": "KubeClusterConfig",
    "cluster.controlPlane.localAPIServerPort": "KubeAPIServerConfig",
    "cluster.network": "KubeNetworkConfig",
    "cluster.apiServer": "KubeAPIServerConfig",
    "cluster.controllerManager": "KubeControllerManagerConfig",
    "cluster.scheduler": "KubeSchedulerConfig",
    "cluster.proxy": "KubeProxyConfig",
    "cluster.coreDNS": "KubeCoreDNSConfig",
    "cluster.allowSchedulingOnControlPlanes": "KubeNodeConfig",
    "cluster.allowSchedulingOnMasters": "KubeNodeConfig",
    "cluster.ca": "KubeAPIServerCAConfig",
    "cluster.aggregatorCA": "KubeAggregatorCAConfig",
    "cluster.serviceAccount": "KubeServiceAccountConfig",
    "cluster.aescbcEncryptionSecret": "KubeEtcdEncryptionConfig",
    "cluster.secretboxEncryptionSecret": "KubeEtcdEncryptionConfig",
    **dict.fromkeys(("machine.sysctls", "machine.sysfs", "machine.kernel", "machine.udev"), ""),
}
SECTIONS = {_path(old): _path(new) if new else None for old, new in _SECTIONS.items()}
"""Each old section, and what cannot be combined with it. None where Talos takes both."""

_SAME_SETTINGS = (
    *(Setting.CLUSTER_NAME, Setting.CLUSTER_ID, Setting.ENDPOINT, Setting.INSTALLER, Setting.HOST_DNS),
    *(Setting.REGISTER_WITH_FQDN, Setting.NODE_ANNOTATIONS, Setting.API_SERVER_ARGUMENTS),
    *(Setting.SERVICE_SUBNETS, Setting.DNS_DOMAIN, Setting.CLUSTER_DNS),
    *(setting for setting, _ in KUBERNETES_IMAGES.values()),
)
_SAME_FIELDS = {
    "machine.install.wipe": "UnattendedInstallConfig.provisioning.wipe",
    "machine.kubelet.extraConfig": "KubeletConfig.config",
    "machine.kubelet.credentialProviderConfig": "KubeCredentialProviderConfig.configuration",
    **_each("machine.kubelet", "KubeletConfig", "extraArgs defaultRuntimeSeccompProfileEnabled"),
    **_each("machine.kubelet", "KubeNodeConfig", "nodeIP skipNodeRegistration"),
    "machine.nodeLabels": "KubeNodeConfig.labels",
    "machine.nodeTaints": "KubeNodeConfig.taints",
    "machine.network.searchDomains": "ResolverConfig.searchDomains.domains",
    "machine.network.disableSearchDomain": "ResolverConfig.searchDomains.disableDefault",
    "machine.sysctls": "SysctlConfig.params",
    "machine.sysfs": "SysfsConfig.params",
    "machine.udev.rules": "UdevRulesConfig.rules",
    "cluster.secret": "DiscoveryIdentityConfig.clusterSecret",
    "cluster.controlPlane.localAPIServerPort": "KubeAPIServerConfig.apiPort",
    "cluster.network.podSubnets": "KubeNetworkConfig.podSubnets",
    "cluster.apiServer.certSANs": "KubeAPIServerConfig.certExtraSANs",
    "cluster.apiServer.auditPolicy": "KubeAuditPolicyConfig.configuration",
    **_each("cluster.apiServer", "KubeAPIServerConfig", "env resources"),
    **_each("cluster.controllerManager", "KubeControllerManagerConfig", "extraArgs env resources"),
    **_each("cluster.scheduler", "KubeSchedulerConfig", "extraArgs env resources config"),
    **_each("cluster.proxy", "KubeProxyConfig", "extraArgs mode"),
    "cluster.coreDNS.image": "KubeCoreDNSConfig.image",
}
_SAME = {setting.paths[1]: setting.paths[0] for setting in _SAME_SETTINGS} | {
    _path(old): _path(new) for old, new in _SAME_FIELDS.items()
}
"""The fields that keep their value."""


def _switch(kind: str) -> Callable[[Any], Values]:
    return lambda disabled: {(kind, "enabled"): not disabled}


def _always(value: Any) -> Callable[[Any], Values | None]:
    """For a field that typed documents lack, since they always have this value."""
    return lambda given: {} if given == value else None


_CONVERTED: dict[str, Callable[[Any], Values | None]] = {
    "machine.install.disk": conversions.install_disk,
    "machine.install.diskSelector": conversions.install_selector,
    "machine.install.grubUseUKICmdline": _always(True),
    "machine.install.bootloader": lambda ignored: {},
    "machine.kubelet.disableManifestsDirectory": _always(True),
    "machine.controlPlane.controllerManager.disabled": _switch("KubeControllerManagerConfig"),
    "machine.controlPlane.scheduler.disabled": _switch("KubeSchedulerConfig"),
    "machine.network.hostname": conversions.hostname,
    "machine.network.nameservers": conversions.nameservers,
    "machine.features.kubePrism": conversions.kube_prism,
    "machine.features.kubernetesTalosAPIAccess": conversions.talos_api_access,
    "machine.kernel.modules": partial(conversions.named, "KernelModuleConfig"),
    "cluster.discovery": conversions.discovery,
    "cluster.network.cni": conversions.cni,
    "cluster.apiServer.admissionControl": partial(conversions.named, "KubeAdmissionControlConfig"),
    "cluster.apiServer.authorizationConfig": conversions.authorizers,
    "cluster.apiServer.disablePodSecurityPolicy": _always(True),
    "cluster.proxy.disabled": _switch("KubeProxyConfig"),
    "cluster.coreDNS.disabled": _switch("KubeCoreDNSConfig"),
    "cluster.allowSchedulingOnControlPlanes": conversions.scheduling,
    "cluster.allowSchedulingOnMasters": conversions.scheduling,
    "cluster.ca": partial(conversions.authority, "KubeAPIServerCAConfig"),
    "cluster.aggregatorCA": partial(conversions.authority, "KubeAggregatorCAConfig"),
    "cluster.serviceAccount.key": lambda key: {
        ("KubeServiceAccountConfig", "issuer", "privateKey"): pem_text(key)
    },
    "cluster.secretboxEncryptionSecret": conversions.secretbox,
}
_DELETED: dict[str, Values] = {
    "cluster.apiServer.admissionControl": {("KubeAdmissionControlConfig/PodSecurity",): DELETE}
}
"""What stands for `$patch: delete`, where a default has to go."""

_ARGUMENTS = Setting.API_SERVER_ARGUMENTS.paths[1]
_REFUSED_ARGUMENTS = {
    ("anonymous-auth", "authentication-config", "oidc-"): "write it under `configuration` in a "
    "KubeAuthenticationConfig, with `anonymous` on for /livez, /readyz and /healthz",
    ("authorization-config", "authorization-mode", "authorization-webhook-"): "write a "
    "KubeAuthorizerConfig for each authorizer",
}
_WAYS_OUT = {
    "machine.install.extraKernelArgs": "put them into talos-schematic.yaml",
    "machine.install.extensions": "put them into talos-schematic.yaml",
    "machine.install.diskSelector": "write it in CEL, as `provisioning.diskSelector.match`",
    "machine.kubelet.extraMounts": "keep the data in a UserVolumeConfig, which the kubelet sees in /var/mnt",
    "cluster.apiServer.authorizationConfig": "write a KubeAuthorizerConfig for each, in order; "
    "`node` and `rbac` are there already, and come first",
    "cluster.aescbcEncryptionSecret": encryption.WITH_TYPED_DOCUMENTS,
}


@dataclass(frozen=True)
class Move:
    """One old field, or a few that become one."""

    section: FieldPath
    name: FieldPath
    """The field, without the keys of a mapping such as `nodeLabels`."""
    sources: tuple[FieldPath, ...]
    values: Values | None = field(repr=False)
    """By their paths in the typed shape, with DELETE for what must go. None if it has no place there."""
    keeps_value: bool = False
    way_out: str = "remove it"
    """If it has no place."""


def moves(tree: dict[str, Any]) -> list[Move]:
    """For all that a patch or a config sets in the old sections."""
    joint = [*_logins(tree), *_both_disks(tree)]
    taken = {source for move in joint for source in move.sources}
    found = (
        move
        for section in SECTIONS
        for move in _moves(section, section, lookup(tree, *section))
        if move.sources[0] not in taken
    )
    return [*found, *joint]


def _moves(section: FieldPath, path: FieldPath, value: Any) -> Iterator[Move]:
    dotted = to_dotted(path)
    if value is None:
        return
    if value in (DELETE, {}):
        yield Move(section, path, (path,), _DELETED.get(dotted, {}) if value else {})
    elif path in _SAME:
        for inside, leaf in _settings((), value):
            yield _kept(section, path, inside, leaf)
    elif isinstance(value, dict) and dotted not in _CONVERTED:
        for key, item in value.items():
            yield from _moves(section, (*path, key), item)
    else:
        values = _CONVERTED[dotted](value) if dotted in _CONVERTED else {} if value == [] else None
        yield Move(section, path, (path,), values, way_out=_WAYS_OUT.get(dotted, Move.way_out))


def _settings(path: FieldPath, value: Any) -> Iterator[tuple[FieldPath, Any]]:
    """Lists stay whole."""
    if isinstance(value, dict) and value and value != DELETE:
        for key, item in value.items():
            yield from _settings((*path, key), item)
    else:
        yield path, value


def _kept(section: FieldPath, path: FieldPath, inside: FieldPath, value: Any) -> Move:
    source = (*path, *inside)
    for prefixes, way_out in _REFUSED_ARGUMENTS.items():
        if path == _ARGUMENTS and inside and str(inside[0]).startswith(prefixes):
            return Move(section, source, (source,), None, way_out=way_out)
    return Move(section, path, (source,), {(*_SAME[path], *inside): value}, keeps_value=True)


def _logins(tree: dict[str, Any]) -> Iterator[Move]:
    """Token logins: by the `oidc-` arguments, or by a file that a volume brings to the API server."""
    section, arguments = _ARGUMENTS[:-1], lookup(tree, *_ARGUMENTS)
    if lookup(arguments, "oidc-issuer-url") and lookup(arguments, "oidc-client-id"):
        sources = tuple((*_ARGUMENTS, name) for name in conversions.OIDC_ARGUMENTS if name in arguments)
        yield Move(section, (*_ARGUMENTS, "oidc-*"), sources, conversions.oidc(arguments))
    argument, volumes = (*_ARGUMENTS, "authentication-config"), (*section, "extraVolumes")
    for number, volume in enumerate(items_at(tree, *volumes)):
        mounted = str(lookup(tree, *argument)).removeprefix(str(lookup(volume, "mountPath")))
        for index, file in enumerate(items_at(tree, "machine", "files")):
            is_meant = lookup(file, "path") == f"{lookup(volume, 'hostPath')}{mounted}"
            if is_meant and (configuration := _mapping(lookup(file, "content"))):
                mount = volumes if len(items_at(tree, *volumes)) == 1 else (*volumes, number)
                sources = (argument, mount, ("machine", "files", index))
                yield Move(section, argument, sources, conversions.authentication(configuration))


def _both_disks(tree: dict[str, Any]) -> Iterator[Move]:
    """The selector wins."""
    _, disk, selector = Setting.INSTALL_DISK.paths
    if lookup(tree, *disk) and lookup(tree, *selector) not in (None, {}, DELETE):
        values = conversions.install_selector(lookup(tree, *selector))
        yield Move(disk[:-1], selector, (selector, disk), values, way_out=_WAYS_OUT[to_dotted(selector)])


def _mapping(text: Any) -> dict[str, Any] | None:
    with contextlib.suppress(InputError):
        if isinstance(value := yaml.load(str(text), ""), dict):
            return value
    return None


def conflicts(tree: dict[str, Any]) -> dict[FieldPath, str]:
    """The old sections for which Talos refuses a whole config, each with the kind that replaces it."""
    return {
        section: kind_of(rival)
        for section, rival in SECTIONS.items()
        if rival and lookup(tree, *rival) is not None and lookup(tree, *section) is not None
        # Unlike the other switches, this one counts only when it is on.
        if section[-1] != "disableSearchDomain" or lookup(tree, *section)
    }


def typed_values(tree: dict[str, Any]) -> Values:
    """All of its old sections that has a place in the typed shape."""
    return {path: value for move in moves(tree) for path, value in (move.values or {}).items()}
