"""Which files and secrets of the two sides differ. With the age key, a new ciphertext alone does not."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.cluster import Node
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.paths import FieldPath, same
from talosmith.programs import age
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.branches import all_inputs, branches_on
from talosmith.snapshot.inputs import open_input
from talosmith.snapshot.secrets import Decrypted
from talosmith.snapshot.snapshot import Snapshot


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


def secrets_used(
    side: Snapshot | None, files: Iterable[SourceFile], node: Node | None = None
) -> list[EncryptedValue]:
    """Those in some files, and the variables that the templates among them read."""
    found = []
    for file in files:
        found += secrets_of(file)
        with contextlib.suppress(TalosmithError):  # rendering it reports that
            if side and file.is_template:
                found += open_input(file, side.repository, None, side.secrets, node).secrets
    return list(dict.fromkeys(found))


def unseen_edits(base: Snapshot, head: Snapshot) -> Iterator[Finding]:
    """Changed templates that branch on a secret. Stand-ins may take another branch than the real value."""
    repository = head.repository
    earlier = {file.name: file for file in base.repository.layout.files}
    earlier |= {file.path: file for file in base.repository.layout.files}
    nodes = {node.name: node for node in base.repository.cluster.nodes}
    uses: list[tuple[SourceFile, Node | None]] = [
        *((file, node) for node in repository.cluster.nodes for file in repository.patches_for(node)),
        *((file, None) for release in repository.releases.values() for file in release.files),
    ]
    for file, node in uses:
        old = earlier.get(file.path) or earlier.get(file.name)
        was = node and nodes.get(node.name, node)
        with contextlib.suppress(TalosmithError):  # rendering it reports that
            if not (file.is_template and repository.secret_files([file])):
                continue
            tested = branches_on(open_input(file, repository, None, head.secrets, node))
            if tested and not (
                old and all_inputs(base.repository, old, was) == all_inputs(repository, file, node)
            ):
                yield Finding(
                    rule="secret-changed",
                    severity="warning",
                    message="this template or its input changes, and it branches on the encrypted variable "
                    f"{tested[0]}, so the branch that its real value selects may not have been compared",
                    file=file.path,
                    fix="branch on a plain variable; `talosmith apply --dry-run` compares with the age key",
                )


def new_ciphertexts(old: Sequence[EncryptedValue], new: Sequence[EncryptedValue]) -> list[EncryptedValue]:
    """The secrets that both sides hold, in files of one name, but not as the same ciphertext."""

    def place(secret: EncryptedValue) -> tuple[str, FieldPath]:
        return SourceFile(secret.file, "").stem, secret.path

    kept, places = {each.ciphertext for each in old}, set(map(place, old))
    return [each for each in new if place(each) in places and each.ciphertext not in kept]


def with_new_ciphertexts(base: Repository, head: Repository) -> dict[str, str]:
    """The base's files that the key opens, each with the head's ciphertext wherever the secret is equal."""
    texts, key = {}, Decrypted()
    old_files = {file.path: file for file in base.layout.files}
    for new in head.layout.files:
        old = old_files.get(new.path)
        changed = new_ciphertexts(secrets_of(old), secrets_of(new))
        if not (old and changed and _opens_unasked(old) and _opens_unasked(new)):
            continue
        try:
            before, after = key.open(old).secrets, key.open(new).secrets
        except TalosmithError:  # without the key it stays "changed or re-encrypted"
            continue
        twins = {(secret.document, secret.path, repr(value)): secret for secret, value in after.items()}
        equal = {
            secret.ciphertext: twins.get((secret.document, secret.path, repr(value)), secret).ciphertext
            for secret, value in before.items()
        }
        texts[new.path] = encrypted.with_ciphertexts(old.text, equal)
    return texts


def _opens_unasked(file: SourceFile) -> bool:
    documents = yaml.load_documents(file.text, file.path, yaml.Reader.SOPS)
    return encrypted.is_age_only(documents) and not age.may_prompt(file.text)


def _content(file: SourceFile) -> list[Any]:
    reader = yaml.Reader.SOPS if file.is_sops else yaml.Reader.KUBERNETES
    documents = yaml.load_documents(file.text, file.path, reader)
    return [encrypted.content(each) if file.is_sops else each.value for each in documents]
