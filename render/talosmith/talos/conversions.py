"""Converting old fields whose value has another form in a typed document. `typed.py` maps the fields.

Each function gives the typed fields by their path in a config's `tree`, or None if there are none.
They follow the accessors in pkg/machinery/config/types/v1alpha1 of Talos.
"""

import json
import re
from typing import Any

from talosmith.model.paths import FieldPath, items_at, lookup
from talosmith.model.quantities import thousandths
from talosmith.talos.config import EXTERNAL_KIND, FLANNEL_KIND, pem_text
from talosmith.talos.derive import DELETE

Values = dict[FieldPath, Any]

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
TAINT = ("KubeNodeConfig", "taints", CONTROL_PLANE)
DISCOVERY = "DiscoveryServiceConfig/default"
DISK = ("UnattendedInstallConfig", "provisioning", "diskSelector", "match")
AUTHENTICATION = ("KubeAuthenticationConfig", "configuration")
HEALTH_CHECKS = {
    "enabled": True,
    "conditions": [{"path": f"/{name}"} for name in ("livez", "readyz", "healthz")],
}
"""The requests that need no login. The API server's own probes are among them."""
OIDC_ARGUMENTS = [
    f"oidc-{name}"
    for name in "issuer-url client-id username-claim username-prefix groups-claim groups-prefix".split()
]

_DISK_PATTERNS = {name: name for name in ("uuid", "wwid", "model", "serial", "modalias")} | {
    "busPath": "bus_path"
}
_DISK_TYPES = {
    "nvme": 'disk.transport == "nvme"',
    "sd": 'disk.transport == "mmc"',
    "hdd": "disk.rotational",
    "ssd": "!disk.rotational",
}


def scheduling(allowed: Any) -> Values:
    return {TAINT: DELETE} if allowed else {}


def hostname(name: Any) -> Values:
    return {("HostnameConfig", "hostname"): name, ("HostnameConfig", "auto"): "off"}


def nameservers(addresses: Any) -> Values:
    return {("ResolverConfig", "nameservers"): [{"address": address} for address in items_at(addresses)]}


def kube_prism(prism: Any) -> Values:
    if lookup(prism, "enabled") is False:
        return {("KubePrismConfig",): DELETE}
    return {("KubePrismConfig", "port"): lookup(prism, "port", default=7445)}


def talos_api_access(access: Any) -> Values:
    keys = ("allowedRoles", "allowedKubernetesNamespaces") if lookup(access, "enabled") else ()
    return {("KubeTalosAPIAccessConfig", key): access[key] for key in keys if key in access}


def cni(network: Any) -> Values:
    if lookup(network, "name", default="flannel") == "flannel":
        options = lookup(network, "flannel")
        return (
            {(FLANNEL_KIND, key): value for key, value in options.items()}
            if isinstance(options, dict)
            else {}
        )
    urls = enumerate(items_at(network, "urls"), 1)
    return {
        (FLANNEL_KIND,): DELETE,
        **{(f"{EXTERNAL_KIND}/custom-cni{f'-{n}' if n > 1 else ''}", "url"): url for n, url in urls},
    }


def discovery(settings: Any) -> Values | None:
    if lookup(settings, "enabled") is False:
        return {(DISCOVERY,): DELETE}
    if lookup(settings, "registries", "kubernetes", "disabled") is False:
        return None
    if lookup(settings, "registries", "service", "disabled"):
        return {(DISCOVERY,): DELETE}
    endpoint = lookup(settings, "registries", "service", "endpoint")
    return {(DISCOVERY, "endpoint"): endpoint} if endpoint else {}


def named(kind: str, items: Any) -> Values:
    """A document for each item of a list."""
    return {
        (f"{kind}/{item.get('name')}",): {key: value for key, value in item.items() if key != "name"}
        for item in items_at(items)
        if isinstance(item, dict)
    }


def authorizers(items: Any) -> Values | None:
    """Node and RBAC are there already, and come first."""
    only_webhooks = all(lookup(item, "type") == "Webhook" for item in items_at(items))
    return named("KubeAuthorizerConfig", items) if only_webhooks else None


def authority(kind: str, pair: Any) -> Values:
    certificate, key = pem_text(lookup(pair, "crt")), pem_text(lookup(pair, "key"))
    if key:
        return {(kind, "issuingCA"): {"cert": certificate, "key": key}}
    return {(kind, "acceptedCAs"): [certificate]}


def secretbox(key: Any) -> Values:
    provider = {"secretbox": {"keys": [{"name": "key2", "secret": key}]}}
    resources = [{"providers": [provider], "resources": ["secrets"]}]
    return {("KubeEtcdEncryptionConfig", "config"): {"resources": resources}}


def install_disk(path: Any) -> Values:
    return {DISK: f"disk.dev_path == {json.dumps(path)}"}


def install_selector(selector: Any) -> Values | None:
    if not isinstance(selector, dict) or selector.keys() - {"size", "type", *_DISK_PATTERNS}:
        return None
    tests = [
        f"glob({json.dumps(str(selector[key]))}, disk.{field})"
        for key, field in _DISK_PATTERNS.items()
        if selector.get(key)
    ]
    size = _disk_size(str(selector["size"])) if selector.get("size") else ""
    kind = _DISK_TYPES.get(str(selector["type"])) if selector.get("type") else ""
    if size is None or kind is None:
        return None
    tests = [size, *tests, 'disk.transport != ""', kind, "!disk.readonly", "!disk.cdrom"]
    return {DISK: " && ".join(filter(None, tests))}


def authentication(configuration: dict[str, Any]) -> Values:
    """Talos adds the apiVersion and the kind, and a patch replaces the whole."""
    own = {key: value for key, value in configuration.items() if key not in ("apiVersion", "kind")}
    return {AUTHENTICATION: {"anonymous": HEALTH_CHECKS} | own}


def oidc(arguments: dict[str, Any]) -> Values:
    """With kube-apiserver's defaults for the arguments that are not given."""
    url, client, claim, prefix, groups, groups_prefix = (arguments.get(name) for name in OIDC_ARGUMENTS)
    prefix = "" if prefix == "-" else prefix or ("" if claim == "email" else f"{url}#")
    mappings = {"username": {"claim": claim or "sub", "prefix": prefix}}
    if groups:
        mappings["groups"] = {"claim": groups, "prefix": groups_prefix or ""}
    return authentication(
        {"jwt": [{"issuer": {"url": url, "audiences": [client]}, "claimMappings": mappings}]}
    )


def _disk_size(condition: str) -> str | None:
    match = re.fullmatch(r"\s*([<>]=?|==)?\s*([\d.]+)\s*([KMGTPE]?)(I?)B?\s*", condition.upper())
    unit = match and (f"{match[3]}i" if match[4] else match[3].replace("K", "k"))
    size = thousandths(f"{match[2]}{unit}") if match else None
    return f"disk.size {match[1] or '=='} {size // 1000}u" if match and size is not None else None
