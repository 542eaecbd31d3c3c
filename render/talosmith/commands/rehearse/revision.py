"""A complete snapshot, with its objects in the order in which Talos applies them."""

from typing import Any

from talosmith.model.errors import LockError, StandInError
from talosmith.model.paths import leaves
from talosmith.repo.layout import LOCK_FILE
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.config import USER_PREFIX
from talosmith.talos.manifests import inline_manifests, pooled


class Revision:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.repository = snapshot, snapshot.repository
        applied = snapshot.applied()
        snapshot.require("component", "patch", "download")
        manifests = {}
        for manifest in (*snapshot.external(), *snapshot.in_patches):
            refuse_stand_ins(snapshot, manifest.url or manifest.text, str(manifest))
            manifests[manifest.id] = manifest.read(snapshot.sources).objects
        manifests |= {
            USER_PREFIX + m.name: m.objects for m in inline_manifests(snapshot.rendering().components)
        }
        self.objects = pooled(manifests)
        """Talos's, as their manifests spell them."""
        self.applied = [each.object for each in applied]
        """The same, with their namespaces settled."""
        ours = {each.object.id for each in applied if not each.manifest}
        self.downloaded = {
            each.written.id: each.manifest.name
            for each in applied
            if each.manifest and each.is_downloaded and each.object.id not in ours
        }
        """The name of the external manifest that each of these objects comes from."""
        self.apps = snapshot.apps
        for finding in self.apps.findings:
            if finding.file == LOCK_FILE:  # `check.ignore` can accept an unread app, but not this
                raise LockError(finding.message, file=finding.file, line=finding.line, fix=finding.fix)
        self.deployed = [each.object for each in snapshot.applied_by_apps()]


def refuse_stand_ins(snapshot: Snapshot, value: Any, what: str) -> None:
    """Unless cluster.yaml gives them their value."""
    cluster, needed = snapshot.repository.cluster, [leaf for _, leaf in leaves(value)]
    for patch in (patch for node in cluster.control_planes for patch in snapshot.patches(node)):
        for key, stand_in in patch.input.secrets.items():
            ruled = any(rule.value == stand_in for rule in cluster.stand_ins)
            if isinstance(stand_in, str) and stand_in in needed and not ruled:
                raise StandInError(
                    f"{key} is encrypted, and a rehearsal needs it for {what}",
                    file=key.file,
                    fix="give it a `value` under `standIns` in cluster.yaml",
                )
