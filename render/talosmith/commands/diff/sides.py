"""The two repositories, and which of their files say different things."""

from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.paths import same
from talosmith.repo.files import SourceFile
from talosmith.snapshot.renderer import Renderer


@dataclass
class Sides:
    base: Renderer | None
    """None if the base holds no cluster."""
    head: Renderer
    revision: str
    failures: list[Finding] = field(default_factory=list)
    """What could not be compared."""

    def fail(self, side: Renderer | None, error: TalosmithError) -> None:
        finding = Finding.from_error("not-compared", error)
        if side is self.base:
            finding = replace(finding, message=f"at {self.revision}: {error.message}", line=None)
        if finding not in self.failures:
            self.failures.append(finding)


def says_the_same(old: SourceFile | None, new: SourceFile | None) -> bool:
    """Comments, layout and sops's own block say nothing."""
    if old is None or new is None or old == new:
        return old == new
    if old.is_template or new.is_template or old.is_sops != new.is_sops:
        return False
    try:
        return same(_content(old), _content(new))
    except InputError:
        return False  # rendering it gives the better message


def secrets_of(file: SourceFile | None) -> list[EncryptedValue]:
    if file is None or not file.is_sops:
        return []
    try:
        return encrypted.encrypted_values(
            yaml.load_documents(file.text, file.path, yaml.Reader.SOPS), file.path
        )
    except InputError:
        return []


def new_ciphertexts(old: SourceFile | None, new: SourceFile | None) -> list[EncryptedValue]:
    """The secrets that both files hold, but not as the same ciphertext."""
    before = secrets_of(old)
    kept, paths = {each.ciphertext for each in before}, {each.path for each in before}
    return [each for each in secrets_of(new) if each.path in paths and each.ciphertext not in kept]


def secret_finding(secret: EncryptedValue) -> Finding:
    message = f"{secret} in {secret.file}: changed or re-encrypted"
    return Finding(rule="secret-changed", severity="note", message=message, file=secret.file)


def _content(file: SourceFile) -> list[Any]:
    reader = yaml.Reader.SOPS if file.is_sops else yaml.Reader.KUBERNETES
    documents = yaml.load_documents(file.text, file.path, reader)
    return [encrypted.content(each) if file.is_sops else each.value for each in documents]
