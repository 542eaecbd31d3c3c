"""`join`: a bootstrap token, with which a kubelet outside Talos gets its certificate."""

import base64
import ipaddress
import os
import re
import secrets
import string
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from talosmith.model import yaml
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.objects import Body
from talosmith.model.paths import lookup
from talosmith.pipeline.patches import node_patches
from talosmith.pipeline.secrets import MASK, StandIns
from talosmith.programs.sources import Sources
from talosmith.repo.files import read_text
from talosmith.repo.layout import CA_FILE
from talosmith.repo.repository import Repository

_NAME = re.compile(r"(?=.{1,63}\Z)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
_RBAC = "rbac.authorization.k8s.io"
_APPROVAL = "system:certificates.k8s.io:certificatesigningrequests"
_KUBEPRISM_PORT = re.compile(r"^[^#\n]*\b7445\b", re.MULTILINE)


@dataclass(frozen=True)
class Invitation:
    name: str
    token_id: str
    """The token's public half."""
    expires: str
    auto_approve: bool
    manifests: str = field(repr=False)
    kubeconfig: str = field(repr=False)
    kubelet_flags: list[str]
    need_kubeprism: list[str]
    """The files of components that reach the API server through a proxy that only Talos nodes have."""


def invite(
    repository: Repository, sources: Sources, name: str, ttl: timedelta, *, auto_approve: bool = False
) -> Invitation:
    _check_name(name, repository)
    authority = _authority(repository)
    token_id, secret = _random(6), _random(16)
    expires = (datetime.now(UTC) + ttl).strftime("%Y-%m-%dT%H:%M:%SZ")
    # With the token's ID in it, no binding that an earlier `join` left behind applies to this token.
    group = f"system:bootstrappers:{name.replace('.', '-')}:{token_id}"
    token = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": f"bootstrap-token-{token_id}", "namespace": "kube-system"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": f"Lets {name} join. Made by talosmith.",
            "token-id": token_id,
            "token-secret": secret,
            "expiration": expires,
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": group,
        },
    }
    objects = [token, _binding(f"{name}:request", "system:node-bootstrapper", "Group", group)]
    if auto_approve:
        objects += [
            _binding(f"{name}:approve", f"{_APPROVAL}:nodeclient", "Group", group),
            _binding(f"{name}:renew", f"{_APPROVAL}:selfnodeclient", "User", f"system:node:{name}"),
        ]
    return Invitation(
        name,
        token_id,
        expires,
        auto_approve,
        yaml.dump_all(objects),
        _kubeconfig(repository, authority, f"{token_id}.{secret}"),
        _kubelet_flags(repository, sources, name),
        [each.file.path for each in repository.releases.values() if _KUBEPRISM_PORT.search(each.file.text)],
    )


def write_kubeconfig(invitation: Invitation, path: Path) -> None:
    """Mode 0600, and never over a file or through a link."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
                stream.write(invitation.kubeconfig)
        except BaseException:
            path.unlink()
            raise
    except FileExistsError:
        raise TalosmithError(
            f"{path} is already there, and nothing is overwritten", fix="remove it, or give another --out"
        ) from None
    except OSError as error:
        raise TalosmithError(
            f"cannot write {path}: {error.strerror}",
            fix="give --out a file in a folder that you can write to",
        ) from None


def _check_name(name: str, repository: Repository) -> None:
    if not _NAME.fullmatch(name):
        raise TalosmithError(
            f"{name!r} is not a node's name", fix="use at most 63 lower-case letters, digits, `-` and `.`"
        )
    for index, node in enumerate(repository.cluster.nodes):
        if node.hostname and node.name == name:
            raise repository.cluster_file.error(
                ("nodes", index),
                f"{name} is a Talos node, and a second kubelet of that name would take its place",
                "choose another name",
            )


def _authority(repository: Repository) -> bytes:
    """The certificates in the CA file, and nothing else that may have been pasted there."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        found = x509.load_pem_x509_certificates(read_text(repository.root / CA_FILE, CA_FILE).encode())
        return b"".join(each.public_bytes(Encoding.PEM) for each in found)
    except (InputError, ValueError) as error:
        raise InputError(
            error.message if isinstance(error, InputError) else "it is not a PEM certificate",
            file=CA_FILE,
            fix="save the cluster's CA there: "
            "`kubectl get configmap kube-root-ca.crt -o 'jsonpath={.data.ca\\.crt}'` prints it",
        ) from None


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))


def _binding(name: str, role: str, kind: str, subject: str) -> Body:
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": f"talosmith:join:{name}"},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": _RBAC, "kind": kind, "name": subject}],
    }


def _kubeconfig(repository: Repository, authority: bytes, token: str) -> str:
    name, user = repository.cluster.name, "kubelet-bootstrap"
    cluster = {
        "server": repository.cluster.endpoint,
        "certificate-authority-data": base64.b64encode(authority).decode(),
    }
    return yaml.dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
            "current-context": name,
        }
    )


def _kubelet_flags(repository: Repository, sources: Sources, name: str) -> list[str]:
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
    node = next(each for each in repository.cluster.nodes if each.is_control_plane)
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
