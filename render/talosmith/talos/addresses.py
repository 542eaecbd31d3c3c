"""The address at which a node is reached, as far as its config tells."""

import contextlib
from collections.abc import Iterator
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface
from typing import Any
from urllib.parse import urlsplit

from talosmith.model.paths import items_at, lookup
from talosmith.talos.config import MachineConfig, Setting

_LINK_KINDS = ("LinkConfig", "BondConfig", "BridgeConfig", "VLANConfig")


def static_address(config: MachineConfig) -> str | None:
    """The endpoint's, or else one in its subnet, or else one with a default route.

    Any other may belong to a storage network or a tunnel.
    """
    links = _links(config)
    addresses = [address for link in links for address in _addresses(link)]
    found = []
    with contextlib.suppress(ValueError):  # the endpoint may be a name
        endpoint = ip_address(urlsplit(config.get(Setting.ENDPOINT, "")).hostname or "")
        found += [address for address in addresses if address.ip == endpoint]
        found += [address for address in addresses if endpoint in address.network]
    found += [address for link in links if _has_default_route(link) for address in _addresses(link)]
    return str(found[0].ip) if found else None


def own_addresses(config: MachineConfig) -> list[str]:
    """The static addresses that no other node may have. A shared IP is not among them."""
    links = [link for link in (*_links(config), *config.of_kind("WireguardConfig")) if not _is_local(link)]
    return list(dict.fromkeys(str(a.ip) for link in links for a in _addresses(link) if not a.ip.is_loopback))


def _links(config: MachineConfig) -> list[Any]:
    interfaces = items_at(config.main, "machine", "network", "interfaces")
    vlans = [vlan for interface in interfaces for vlan in items_at(interface, "vlans")]
    return [*interfaces, *vlans, *(link for kind in _LINK_KINDS for link in config.of_kind(kind))]


def _is_local(link: Any) -> bool:
    """Whether it leads to no other node, as the link of an anycast address does."""
    is_bridge = lookup(link, "kind") == "BridgeConfig" or lookup(link, "bridge") is not None
    if is_bridge and not (lookup(link, "links") or lookup(link, "bridge", "interfaces")):
        return True
    name = lookup(link, "interface") or lookup(link, "name")
    return bool(name == "lo" or lookup(link, "dummy") or lookup(link, "ignore"))


def _addresses(link: Any) -> Iterator[IPv4Interface | IPv6Interface]:
    for entry in (*items_at(link, "addresses"), lookup(link, "cidr")):
        with contextlib.suppress(ValueError):
            address = ip_interface(str(lookup(entry, "address", default=entry)))
            if not address.ip.is_link_local:
                yield address


def _has_default_route(link: Any) -> bool:
    routes = items_at(link, "routes")
    targets = (lookup(route, "network") or lookup(route, "destination") or "/0" for route in routes)
    return any(str(target).endswith("/0") for target in targets)
