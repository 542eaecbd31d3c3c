"""`networkInterfaces` as the documents of Talos 1.12, after talhelper's pkg/talos/networkconfig.go."""

import ipaddress
import itertools
from collections.abc import Iterator
from typing import Any

from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model.paths import items_at, lookup
from talosmith.talos.patches import typed_document

_SELECTORS = {
    "hardwareAddr": "mac(link.hardware_addr)",
    "permanentAddr": "mac(link.permanent_addr)",
    "busPath": "link.bus_path",
    "driver": "link.driver",
    "pciID": "link.pciid",
}
_ALIASES = {"bond": "bond", "bridge": "br", "wireguard": "wg"}
_BOND = {
    **{
        key: key
        for key in "miimon updelay downdelay useCarrier xmitHashPolicy arpInterval arpValidate".split()
    },
    **{
        key: key for key in "arpAllTargets lacpRate failOverMac adSelect adActorSysPrio adUserPortKey".split()
    },
    **{key: key for key in "primaryReselect minLinks lpInterval packetsPerSlave numPeerNotif".split()},
    "allSlavesActive": "allSlavesActive",
    "mode": "bondMode",
    "arpIPTarget": "arpIpTargets",
    "resendIgmp": "resendIGMP",
    "tlbDynamicLb": "tlbLogicalLb",
    "peerNotifyDelay": "peerNotifDelay",
}
_LINK = ("addresses", "routes", "mtu", "dhcp", "dhcpOptions", "vip")
_DEVICE = (*_LINK, "interface", "deviceSelector", "vlans", *_ALIASES)
_ROUTE = ("network", "gateway", "source", "metric", "mtu")
_PEER = ("publicKey", "endpoint", "persistentKeepaliveInterval", "allowedIPs")
_PATH = ("networkInterfaces",)

Document = dict[str, Any]


class Interfaces:
    def __init__(self, config: Talconfig, entry: Entry) -> None:
        self._config, self._entry = config, entry
        self._devices: list[Document] = entry.get("networkInterfaces", [])
        self._taken = {self._real(device.get("interface")) for device in self._devices}

    def documents(self) -> Iterator[Document]:
        for device in self._devices:
            self._known(device, _DEVICE)
            name = device.get("interface") or self._alias(device)
            yield from self._selected(name, device.get("deviceSelector"))
            link = self._link(device)
            if device.get("bond") is not None:
                yield from self._bond(name, device["bond"], link)
            if device.get("bridge") is not None:
                yield self._bridge(name, device["bridge"], link)
            if device.get("wireguard") is not None:
                yield self._wireguard(name, device["wireguard"], link)
            if link and all(device.get(key) is None for key in _ALIASES):
                yield typed_document("LinkConfig", name=name, **link)
            yield from self._dhcp_and_vip(name, device)
            for vlan in items_at(device, "vlans"):
                self._known(vlan, (*_LINK, "vlanId"), "vlans")
                if number := lookup(vlan, "vlanId"):
                    own = f"{name}.{number}"
                    yield typed_document(
                        "VLANConfig", name=own, vlanID=number, parent=name, **self._link(vlan)
                    )
                    yield from self._dhcp_and_vip(own, vlan)

    def _real(self, value: Any) -> Any:
        return self._config.real(value, self._entry)

    def _known(self, holder: Any, keys: Any, *path: str) -> None:
        if not isinstance(holder, dict):
            raise self._config.error(f"{'.'.join((*_PATH, *path))} must hold mappings", "correct it")
        self._config.ignore([key for key, value in holder.items() if value], keys, (*_PATH, *path))

    def _alias(self, device: Document) -> str:
        if device.get("deviceSelector") is None:
            raise self._config.error(
                f"an interface of nodes[{self._entry.index}] has neither `interface` nor `deviceSelector`",
                "give it one of them",
            )
        prefix = next((_ALIASES[key] for key in _ALIASES if device.get(key) is not None), "ethSel")
        name = next(name for n in itertools.count() if (name := f"{prefix}{n}") not in self._taken)
        self._taken.add(name)
        return name

    def _selected(self, name: str, selector: Any) -> Iterator[Document]:
        if selector is None:
            return
        self._known(selector, (*_SELECTORS, "physical"), "deviceSelector")
        tests = [
            f'glob("{selector[key]}", {field})' for key, field in _SELECTORS.items() if selector.get(key)
        ]
        if selector.get("physical") is not None:
            tests.append(f"link.type {'==' if self._config.is_true(selector['physical']) else '!='} 1")
        if tests:
            yield typed_document("LinkAliasConfig", name=name, selector={"match": " && ".join(tests)})

    def _link(self, link: Document) -> Document:
        addresses = [{"address": self._with_length(address)} for address in items_at(link, "addresses")]
        routes = [self._route(route) for route in items_at(link, "routes")]
        return _present({"mtu": link.get("mtu"), "addresses": addresses, "routes": routes})

    def _with_length(self, address: Any) -> Any:
        real = str(self._real(address))
        return address if "/" in real else f"{address}/{128 if ':' in real else 32}"

    def _route(self, route: Document) -> Document:
        self._known(route, _ROUTE, "routes")
        is_default = self._real(route.get("network")) in ("0.0.0.0/0", "::/0")
        rest = {key: route.get(key) for key in _ROUTE[1:]}
        return _present({"destination": None if is_default else route.get("network"), **rest})

    def _dhcp_and_vip(self, name: str, link: Document) -> Iterator[Document]:
        options = link.get("dhcpOptions") or {}
        self._known(options, ("routeMetric", "ipv4", "ipv6"), "dhcpOptions")
        for family, usual in (("4", True), ("6", False)):
            wanted = lookup(options, f"ipv{family}", default=usual)
            if self._config.is_true(link.get("dhcp")) and self._config.is_true(wanted):
                metric = _present({"routeMetric": options.get("routeMetric")})
                yield typed_document(f"DHCPv{family}Config", name=name, **metric)
        self._known(link.get("vip") or {}, ("ip",), "vip")
        if address := lookup(link, "vip", "ip"):
            yield typed_document("Layer2VIPConfig", name=address, link=name)

    def _bond(self, name: str, bond: Document, link: Document) -> Iterator[Document]:
        self._known(bond, (*_BOND, "interfaces", "deviceSelectors"), "bond")
        members = {f"{name}-m{index}": item for index, item in enumerate(items_at(bond, "deviceSelectors"))}
        for member, selector in members.items():
            yield from self._selected(member, selector)
        options = _present({_BOND[key]: value for key, value in bond.items() if key in _BOND})
        if bond.get("useCarrier") is False:
            options["useCarrier"] = False
        links = [*items_at(bond, "interfaces"), *members]
        yield typed_document("BondConfig", name=name, links=links, **options, **link)

    def _bridge(self, name: str, bridge: Document, link: Document) -> Document:
        self._known(bridge, ("interfaces", "stp", "vlan"), "bridge")
        stp, filters = lookup(bridge, "stp", "enabled"), lookup(bridge, "vlan", "vlanFiltering")
        fields = {
            "links": bridge.get("interfaces"),
            "stp": stp is not None and {"enabled": stp},
            "vlan": self._config.is_true(filters) and {"filtering": True},
        }
        return typed_document("BridgeConfig", name=name, **_present(fields), **link)

    def _wireguard(self, name: str, wireguard: Document, link: Document) -> Document:
        keys = ("privateKey", "listenPort", "firewallMark")
        self._known(wireguard, (*keys, "peers"), "wireguard")
        fields = {key: wireguard.get(key) for key in keys}
        fields["peers"] = [self._peer(peer) for peer in items_at(wireguard, "peers")]
        return typed_document("WireguardConfig", name=name, **_present(fields), **link)

    def _peer(self, peer: Document) -> Document:
        """talhelper drops an endpoint that is a host name, and an allowed address without a length."""
        self._known(peer, _PEER, "wireguard", "peers")
        fields = {key: peer.get(key) for key in _PEER}
        fields["allowedIPs"] = [ip for ip in items_at(peer, "allowedIPs") if "/" in str(self._real(ip))]
        if fields["allowedIPs"] != items_at(peer, "allowedIPs"):
            self._known({"allowedIPs without a prefix length": True}, (), "wireguard", "peers")
        if fields["endpoint"] and not _is_address(str(self._real(fields["endpoint"]))):
            self._known({"endpoint with a host name": fields.pop("endpoint")}, (), "wireguard", "peers")
        return _present(fields)


def _is_address(endpoint: str) -> bool:
    try:
        return bool(ipaddress.ip_address(endpoint.rpartition(":")[0].strip("[]")))
    except ValueError:
        return False


def _present(fields: Document) -> Document:
    return {key: value for key, value in fields.items() if value}
