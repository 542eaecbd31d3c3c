"""A machine config or a patch, and where each setting lives in the two config shapes."""

import base64
import contextlib
import re
from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from typing import Any

from talosmith.compare.marks import Fields
from talosmith.model import yaml
from talosmith.model.errors import ClusterError, InputError
from talosmith.model.objects import KubeObject, read_objects
from talosmith.model.paths import ABSENT, FieldPath, find, items_at, leaves, lookup, same, with_value, without
from talosmith.model.versions import Version
from talosmith.talos import versions
from talosmith.talos.images import Image

INLINE_KIND = "KubeInlineManifestConfig"
EXTERNAL_KIND = "KubeExternalManifestConfig"
FLANNEL_KIND = "KubeFlannelCNIConfig"
USER_PREFIX = "99-"
"""Of the IDs that Talos gives to inline and external manifests."""
STAMP = "talosmith/config"
"""The Node annotation with the digest of what its config was made from."""

_SECRET_NAME = re.compile(
    r"(private|preshared)?key|.*(secret|token|passphrase|password)|crt|auth", re.IGNORECASE
)
_SECRET_HOLDERS = {
    "extraManifestHeaders",
    "headers",
    "env",
    "environment",
    "variables",
    "issuingCA",
    "acceptedCAs",
}


class Setting(Enum):
    """Its paths in a config's `tree`: in a typed document, and in the main one."""

    ROLE = "machine.type"
    CLUSTER_NAME = "KubeClusterConfig.clusterName cluster.clusterName"
    CLUSTER_ID = "DiscoveryIdentityConfig.clusterID cluster.id"
    ENDPOINT = "KubeClusterConfig.endpoint cluster.controlPlane.endpoint"
    HOSTNAME = "HostnameConfig.hostname machine.network.hostname"
    REGISTER_WITH_FQDN = "KubeNodeConfig.registerWithFQDN machine.kubelet.registerWithFQDN"
    NODE_ANNOTATIONS = "KubeNodeConfig.annotations machine.nodeAnnotations"
    INSTALLER = "UnattendedInstallConfig.installer.image machine.install.image"
    INSTALL_DISK = "UnattendedInstallConfig.provisioning machine.install.disk machine.install.diskSelector"
    TALOS_CA = "machine.ca.crt"
    KUBERNETES_CA = "KubeAPIServerCAConfig.issuingCA.cert cluster.ca.crt"
    ETCD_CA = "cluster.etcd.ca.crt"
    API_SERVER_ARGUMENTS = "KubeAPIServerConfig.extraArgs cluster.apiServer.extraArgs"
    SERVICE_SUBNETS = "KubeNetworkConfig.serviceSubnets cluster.network.serviceSubnets"
    DNS_DOMAIN = "KubeNetworkConfig.dnsDomain cluster.network.dnsDomain"
    CLUSTER_DNS = "KubeletConfig.clusterDNS machine.kubelet.clusterDNS"
    KUBE_PRISM = "KubePrismConfig machine.features.kubePrism"
    HOST_DNS = "ResolverConfig.hostDNS machine.features.hostDNS"
    TALOS_API_ACCESS = "KubeTalosAPIAccessConfig machine.features.kubernetesTalosAPIAccess"
    PROXY = "KubeProxyConfig cluster.proxy"
    CORE_DNS = "KubeCoreDNSConfig cluster.coreDNS"
    API_SERVER_IMAGE = "KubeAPIServerConfig.image cluster.apiServer.image"
    CONTROLLER_MANAGER_IMAGE = "KubeControllerManagerConfig.image cluster.controllerManager.image"
    SCHEDULER_IMAGE = "KubeSchedulerConfig.image cluster.scheduler.image"
    PROXY_IMAGE = "KubeProxyConfig.image cluster.proxy.image"
    KUBELET_IMAGE = "KubeletConfig.image machine.kubelet.image"

    @property
    def paths(self) -> list[FieldPath]:
        return [tuple(path.split(".")) for path in self.value.split()]


KUBERNETES_IMAGES = {
    "apiserver": (Setting.API_SERVER_IMAGE, "registry.k8s.io/kube-apiserver"),
    "controller-manager": (Setting.CONTROLLER_MANAGER_IMAGE, "registry.k8s.io/kube-controller-manager"),
    "scheduler": (Setting.SCHEDULER_IMAGE, "registry.k8s.io/kube-scheduler"),
    "proxy": (Setting.PROXY_IMAGE, "registry.k8s.io/kube-proxy"),
    "kubelet": (Setting.KUBELET_IMAGE, "ghcr.io/siderolabs/kubelet"),
}
"""Each one's setting and usual repository, by its name in the flags of `upgrade-k8s`."""
_AUTHORITIES = {"Talos": Setting.TALOS_CA, "Kubernetes": Setting.KUBERNETES_CA, "etcd": Setting.ETCD_CA}


class MachineConfig:
    def __init__(self, documents: Sequence[Any], text: str = "") -> None:
        self.documents = [document for document in documents if isinstance(document, dict) and document]
        self.text = text

    @classmethod
    def parse(cls, text: str, node: str) -> "MachineConfig":
        try:
            return cls(yaml.load_all(text, node, yaml.Reader.STRICT), text)
        except InputError:
            pass  # its message may quote the config
        raise ClusterError(
            f"the config of {node} is not YAML", fix="look at it with `talosctl get machineconfig`"
        )

    @property
    def main(self) -> dict[str, Any]:
        """The v1alpha1 document, which has no kind."""
        return next((document for document in self.documents if "kind" not in document), {})

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        return [document for document in self.documents if document.get("kind") == kind]

    @cached_property
    def tree(self) -> dict[str, Any]:
        """One mapping: the main document's keys, and `Kind` or `Kind/name` for each other document.

        Manifests are left out, since they are compared as objects and URLs. So is the stamp.
        """
        tree = dict(self.main)
        for path in (("cluster", "inlineManifests"), ("cluster", "extraManifests")):
            tree = tree if find(tree, path) is ABSENT else without(tree, path)
        for document in self.documents:
            if document.get("kind") not in (None, INLINE_KIND, EXTERNAL_KIND):
                own = {
                    key: item for key, item in document.items() if key not in ("apiVersion", "kind", "name")
                }
                tree[tree_key(document)] = own
        for holder in Setting.NODE_ANNOTATIONS.paths:
            if lookup(tree, *holder, STAMP):
                tree = without(tree, (*holder, STAMP) if len(lookup(tree, *holder)) > 1 else holder)
        return tree

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The documents with only what `tree` holds, the main one first."""
        trees = (
            (document, MachineConfig([document]).tree) for document in self.documents if "kind" in document
        )
        typed = [
            {key: document[key] for key in ("apiVersion", "kind", "name") if key in document} | own
            for document, tree in trees
            for own in tree.values()
        ]
        return [MachineConfig([self.main]).tree, *typed]

    @property
    def stamp(self) -> str | None:
        holders = {**self.main, **{str(document.get("kind")): document for document in self.documents}}
        return next(filter(None, (lookup(holders, *p, STAMP) for p in Setting.NODE_ANNOTATIONS.paths)), None)

    def path_of(self, setting: Setting) -> FieldPath | None:
        return next((path for path in setting.paths if lookup(self.tree, *path) not in (None, "")), None)

    def get(self, setting: Setting, default: Any = None) -> Any:
        path = self.path_of(setting)
        return lookup(self.tree, *path) if path else default

    def image(self, setting: Setting) -> Image | None:
        path = self.path_of(setting)
        return Image(str(self.get(setting)), path) if path else None

    @property
    def installer(self) -> Image | None:
        return self.image(Setting.INSTALLER)

    @cached_property
    def kubernetes_images(self) -> dict[str, Image]:
        found = {name: self.image(setting) for name, (setting, _) in KUBERNETES_IMAGES.items()}
        return {name: image for name, image in found.items() if image}

    @property
    def cni(self) -> str:
        """`flannel`, `custom` or `none`."""
        if FLANNEL_KIND in self.tree:
            return "flannel"
        usual = "none" if "KubeNetworkConfig" in self.tree else "flannel"
        return str(lookup(self.main, "cluster", "network", "cni", "name", default=usual))

    def runs(self, service: Setting) -> bool:
        """For PROXY, CORE_DNS, KUBE_PRISM and TALOS_API_ACCESS."""
        typed, older = service.paths
        if typed[0] in self.tree:
            return lookup(self.tree, *typed, "enabled") is not False
        if older[0] == "cluster":
            return not lookup(self.tree, *older, "disabled")
        return bool(lookup(self.tree, *older, "enabled"))

    def admission_plugins(self, name: str) -> list[Any]:
        older = items_at(self.main, "cluster", "apiServer", "admissionControl")
        return [p for p in (*self.of_kind("KubeAdmissionControlConfig"), *older) if lookup(p, "name") == name]

    @property
    def authorizers(self) -> list[Any]:
        older = items_at(self.main, "cluster", "apiServer", "authorizationConfig")
        return [*self.of_kind("KubeAuthorizerConfig"), *older]

    @property
    def forwards_dns_to_host(self) -> bool:
        """Whether CoreDNS asks the node's own resolver."""
        forms = (lookup(self.tree, *path) for path in Setting.HOST_DNS.paths)
        return next((bool(lookup(f, "forwardKubeDNSToHost")) for f in forms if lookup(f, "enabled")), False)

    @property
    def secret_fields(self) -> Fields:
        """What the bundle gives, and credentials by their names. Probing finds the rest."""
        return secret_fields(self.tree)

    @property
    def inline_texts(self) -> dict[str, str]:
        """Each inline manifest's text, by name. As on a node, the older form wins."""
        typed = {str(entry.get("name")): entry.get("manifest") or "" for entry in self.of_kind(INLINE_KIND)}
        older = self._entries("inlineManifests")
        return typed | {str(lookup(entry, "name")): lookup(entry, "contents", default="") for entry in older}

    @cached_property
    def inline(self) -> dict[str, list[KubeObject] | None]:
        """Each inline manifest's objects as they are written, by name. None for one that cannot be read."""
        found: dict[str, list[KubeObject] | None] = {}
        for name, text in self.inline_texts.items():
            try:
                found[name] = inline_objects(text, name)
            except InputError:
                found[name] = None
        return found

    @property
    def objects(self) -> list[KubeObject]:
        return [each for objects in self.inline.values() for each in objects or ()]

    @property
    def external_urls(self) -> list[str]:
        """Not the CNI's or the cloud provider's, which are settings."""
        typed = [str(entry.get("url")) for entry in self.of_kind(EXTERNAL_KIND)]
        return [*map(str, self._entries("extraManifests")), *typed]

    @property
    def urls_with_headers(self) -> list[str]:
        """Those that a node downloads with headers, such as a login."""
        older = (
            self._entries("extraManifests") if lookup(self.main, "cluster", "extraManifestHeaders") else []
        )
        return [
            *older,
            *(
                entry["url"]
                for entry in self.of_kind(EXTERNAL_KIND)
                if entry.get("url") and entry.get("headers")
            ),
        ]

    def downloads(self, talos: Version) -> dict[str, str]:
        """The URL of each manifest that such a node downloads, by its ID there."""
        lists = (
            ("05-" if versions.sorts_the_cni_first(talos) else USER_PREFIX, ("network", "cni", "urls")),
            ("30-", ("externalCloudProvider", "manifests")),
            (USER_PREFIX, ("extraManifests",)),
        )
        older = {f"{prefix}{url}": str(url) for prefix, path in lists for url in self._entries(*path)}
        return older | {
            f"{USER_PREFIX}{e.get('name')}": str(e.get("url")) for e in self.of_kind(EXTERNAL_KIND)
        }

    def changed(self, path: FieldPath, value: Any) -> "MachineConfig":
        """A copy with another value for a field that `tree` has, or without it if the value is ABSENT."""

        def edited(document: dict[str, Any]) -> Any:
            is_typed = "kind" in document
            inside = path[1:] if is_typed else path
            if (is_typed and tree_key(document) != path[0]) or find(document, inside) is ABSENT:
                return document
            return without(document, inside) if value is ABSENT else with_value(document, inside, value)

        return MachineConfig(list(map(edited, self.documents)))

    def equals(self, text: str | None) -> bool:
        """As parsed documents: Talos adds comments whenever it rewrites a config."""
        return text is not None and (
            text == self.text or same(self.documents, self.parse(text, "a node").documents)
        )

    def other_authority(self, other: "MachineConfig") -> str | None:
        """The name of a CA that both configs have, and in which they differ."""
        for name, setting in _AUTHORITIES.items():
            ours, theirs = ("".join(pem_text(config.get(setting)).split()) for config in (self, other))
            if ours and theirs and ours != theirs:
                return name
        return None

    def _entries(self, *path: str) -> list[Any]:
        return [entry for document in self.documents for entry in items_at(document, "cluster", *path)]


def tree_key(document: dict[str, Any]) -> str:
    """Where a typed document stands in a `tree`."""
    return f"{document['kind']}/{document['name']}" if "name" in document else str(document["kind"])


def kind_of(path: FieldPath) -> str:
    """The kind of the typed document in which a path of a `tree` lies, or else its first key."""
    return str(path[0]).partition("/")[0]


def inline_objects(text: object, file: str) -> list[KubeObject]:
    return read_objects(yaml.load_documents(str(text).removesuffix("\n") + "\n", file), file, generated=True)


def secret_fields(tree: dict[str, Any]) -> Fields:
    identity = Setting.CLUSTER_ID.paths
    return Fields(
        frozenset(
            path
            for path, _ in leaves(tree)
            if path in identity
            or (path and _SECRET_NAME.fullmatch(str(path[-1])))
            or _SECRET_HOLDERS.intersection(path)
        )
    )


def pem_text(value: object) -> str:
    """The main document holds it in base64, and a typed one as it is."""
    text = str(value or "")
    if "-----" not in text:
        with contextlib.suppress(ValueError):
            text = base64.b64decode(text).decode()
    return text
