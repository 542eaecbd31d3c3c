"""What a kubelet outside Talos must be told, to behave like those inside."""

import ipaddress
import re

from talosmith.model.errors import InputError
from talosmith.model.paths import items_at
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.secrets import MASK
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.config import Setting

_KUBEPRISM_PORT = re.compile(r"^[^#\n]*\b7445\b", re.MULTILINE)


def need_kubeprism(repository: Repository) -> list[str]:
    return [
        file.path
        for each in repository.releases.values()
        for file in each.files
        if _KUBEPRISM_PORT.search(file.text)
    ]


def flags(repository: Repository, sources: Sources, name: str) -> list[str]:
    address, domain = _cluster_dns(repository, sources)
    return [
        f"--hostname-override={name}",
        "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf",
        "--kubeconfig=/etc/kubernetes/kubelet.conf",
        "--rotate-certificates",
        f"--cluster-dns={address}",
        f"--cluster-domain={domain}",
        # By default a kubelet's own API lets anyone run commands in its containers.
        "--client-ca-file=/etc/kubernetes/ca.crt",
        "--anonymous-auth=false",
        "--authentication-token-webhook",
        "--authorization-mode=Webhook",
        "--read-only-port=0",
    ]


def _cluster_dns(repository: Repository, sources: Sources) -> tuple[str, str]:
    """The DNS addresses and domain that a Talos node's kubelet gets. An encrypted setting reads as MASK."""
    snapshot = Snapshot(repository, sources)
    config, scrub = snapshot.state(repository.cluster.control_planes[0]).config, snapshot.secrets.scrub
    servers, subnets = (items_at(config.get(key)) for key in (Setting.CLUSTER_DNS, Setting.SERVICE_SUBNETS))
    addresses = [scrub(str(server)) for server in servers]
    addresses = addresses or [_tenth_address(scrub(str(subnet))) for subnet in subnets or ["10.96.0.0/12"]]
    return ",".join(addresses), scrub(str(config.get(Setting.DNS_DOMAIN, "cluster.local")))


def _tenth_address(subnet: str) -> str:
    try:
        return MASK if MASK in subnet else str(ipaddress.ip_network(subnet, strict=False)[10])
    except (ValueError, IndexError):
        raise InputError(
            f"the service subnet {subnet!r} is not a network",
            fix="correct serviceSubnets in the Talos patches",
        ) from None
