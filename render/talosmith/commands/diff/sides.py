"""The two snapshots that are compared."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding
from talosmith.snapshot.snapshot import Snapshot


@dataclass
class Sides:
    base: Snapshot | None
    """None if the base holds no cluster."""
    head: Snapshot
    revision: str
    opened: Collection[str]
    """The files whose secrets were compared with the key."""
    moved_from: str | None = None
    """The cluster's bootstrap/ at the base, from git's root, if that was elsewhere."""
    failures: set[Finding] = field(default_factory=set)
    """What could not be compared."""

    @property
    def both(self) -> list[Snapshot]:
        return [self.base, self.head] if self.base else [self.head]

    def fail(self, side: Snapshot, error: TalosmithError) -> None:
        finding = Finding.from_error("not-compared", error)
        if side is self.base:
            finding = replace(finding, message=f"at {self.revision}: {error.message}", line=None)
        self.failures.add(finding)

    def verb(self, *secrets: EncryptedValue) -> str:
        """What became of secrets that have a new ciphertext."""
        return (
            "changed" if all(secret.file in self.opened for secret in secrets) else "changed or re-encrypted"
        )

    def secret_finding(self, secret: EncryptedValue) -> Finding:
        message = f"{secret} in {secret.file}: {self.verb(secret)}"
        return Finding(rule="secret-changed", severity="note", message=message, file=secret.file)
