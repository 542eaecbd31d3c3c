"""Which files and secrets of the two sides differ. With the key at hand, a new ciphertext alone does not."""

from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.paths import same
from talosmith.programs import age
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.secrets import Decrypted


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


def with_new_ciphertexts(base: Repository, head: Repository) -> dict[str, str]:
    """The base's files that the key opens, each with the head's ciphertext wherever the secret is equal."""
    texts, key = {}, Decrypted()
    old_files = {file.path: file for file in base.layout.files}
    for new in head.layout.files:
        old = old_files.get(new.path)
        if not (old and new_ciphertexts(old, new) and _opens_unasked(old) and _opens_unasked(new)):
            continue
        try:
            before, after = key.open(old).secrets, key.open(new).secrets
        except TalosmithError:  # without the key it stays "changed or re-encrypted"
            continue
        twins = {(secret.document, secret.path, repr(value)): secret for secret, value in after.items()}
        texts[new.path] = old.text
        for secret, value in before.items():
            twin = twins.get((secret.document, secret.path, repr(value)), secret)
            texts[new.path] = texts[new.path].replace(secret.ciphertext, twin.ciphertext)
    return texts


def _opens_unasked(file: SourceFile) -> bool:
    documents = yaml.load_documents(file.text, file.path, yaml.Reader.SOPS)
    return encrypted.is_age_only(documents) and not age.may_prompt(file.text)


def _content(file: SourceFile) -> list[Any]:
    reader = yaml.Reader.SOPS if file.is_sops else yaml.Reader.KUBERNETES
    documents = yaml.load_documents(file.text, file.path, reader)
    return [encrypted.content(each) if file.is_sops else each.value for each in documents]
