"""What a kubelet outside Talos must be told, to behave like those inside."""

import ipaddress
import re

from talosmith.model.errors import InputError
from talosmith.model.paths import lookup
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.patches import node_patches
from talosmith.snapshot.secrets import MASK, StandIns

_KUBEPRISM_PORT = re.compile(r"^[^#\n]*\b7445\b", re.MULTILINE)


def need_kubeprism(repository: Repository) -> list[str]:
    return [each.file.path for each in repository.releases.values() if _KUBEPRISM_PORT.search(each.file.text)]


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
    stand_ins = StandIns(repository.cluster.stand_ins)
    node = repository.cluster.control_planes[0]
    subnets, servers, domain = ["10.96.0.0/12"], [], "cluster.local"
    for patch in node_patches(repository, sources, stand_ins, node):
        value = patch.document.value
        kind = value.get("kind")
        network = value if kind == "KubeNetworkConfig" else lookup(value, "cluster", "network")
        kubelet = value if kind == "KubeletConfig" else lookup(value, "machine", "kubelet")
        if isinstance(found := lookup(network, "serviceSubnets"), list):
            subnets = found or subnets
        if isinstance(found := lookup(kubelet, "clusterDNS"), list):
            servers += found
        domain = lookup(network, "dnsDomain", default=domain)
    addresses = [stand_ins.scrub(str(each)) for each in servers]
    addresses = addresses or [_tenth_address(stand_ins.scrub(str(each))) for each in subnets]
    return ",".join(addresses), stand_ins.scrub(str(domain))


def _tenth_address(subnet: str) -> str:
    try:
        return MASK if MASK in subnet else str(ipaddress.ip_network(subnet, strict=False)[10])
    except (ValueError, IndexError):
        raise InputError(
            f"the service subnet {subnet!r} is not a network",
            fix="correct serviceSubnets in the Talos patches",
        ) from None
