"""`credentials`: a talosconfig and a kubeconfig that expire soon, made without the cluster."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from talosmith.live.credentials import ADMIN, Authorities, kubernetes_group
from talosmith.model.findings import Finding, Severity
from talosmith.repo.repository import Repository
from talosmith.snapshot.assemble import read_bundle
from talosmith.snapshot.secrets import Decrypted
from talosmith.writing.private import require_own_folder, write_private

_LONG = timedelta(days=7)


@dataclass(frozen=True)
class Written:
    talosconfig: Path
    kubeconfig: Path
    expires: datetime
    notes: list[Finding]


def credentials(repository: Repository, folder: Path, lifetime: timedelta, role: str = ADMIN) -> Written:
    require_own_folder(folder, repository)
    cluster = repository.cluster
    authorities = Authorities.from_bundle(read_bundle(repository, Decrypted()))
    control_planes = cluster.control_planes
    endpoints = dict.fromkeys(each for node in control_planes for each in cluster.talos_endpoints(node))
    # One default node: with all of them, a bare `talosctl reboot` would take the cluster down.
    nodes = [cluster.address_of(node) for node in control_planes[:1]]
    expires = datetime.now(UTC) + lifetime
    files = {
        "talosconfig": authorities.talosconfig(
            cluster.name, lifetime, role, endpoints=list(endpoints), nodes=nodes
        ),
        "kubeconfig": authorities.kubeconfig(cluster, lifetime, role),
    }
    talosconfig, kubeconfig = write_private(folder, files, remove_stale=False)
    return Written(talosconfig, kubeconfig, expires, _notes(lifetime, role))


def _notes(lifetime: timedelta, role: str) -> list[Finding]:
    notes: list[tuple[Severity, str]] = []
    if lifetime > _LONG:
        notes.append(("warning", "only a new CA can revoke these certificates, so prefer a shorter --ttl"))
    if role != ADMIN:
        notes += [
            ("warning", f"os:{role} can read the inline manifests from a node, with the Secrets in them"),
            (
                "note",
                f"the kubeconfig has only the rights that RBAC gives the group {kubernetes_group(role)}",
            ),
        ]
    return [Finding(rule="", severity=severity, message=message) for severity, message in notes]
