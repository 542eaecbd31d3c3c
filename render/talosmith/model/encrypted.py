"""What can be read from a SOPS file without its key."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from talosmith.model.paths import FieldPath, leaves, lookup, to_dotted
from talosmith.model.yaml import Document

MARK = "ENC[AES256_GCM,"
_VALUE = re.compile(r"ENC\[AES256_GCM,data:([^,]*),iv:[^,]*,tag:[^,]*,type:(\w+)\]")


@dataclass(frozen=True)
class EncryptedValue:
    file: str
    document: int
    path: FieldPath
    type: str
    """As sops names it: str, int, float, bool, bytes or time."""
    length: int
    """Of the clear value, in bytes. The cipher does not pad."""
    ciphertext: str = field(repr=False)

    def __str__(self) -> str:
        return to_dotted(self.path)


def is_encrypted(documents: Sequence[Document]) -> bool:
    """Whether sops wrote this file. An ordinary value may be called `sops` too."""
    return any(str(lookup(each.value, "sops", "mac")).startswith(MARK) for each in documents)


def content(document: Document) -> Any:
    """A document of an encrypted file, without what sops adds: its block, and comments turned list items."""
    value = document.value
    if isinstance(value, dict) and lookup(value, "sops", "mac"):
        value = {key: item for key, item in value.items() if key != "sops"}
    return _without_comments(value) if ",type:comment]" in document.text else value


def encrypted_values(documents: Sequence[Document], file: str) -> list[EncryptedValue]:
    """With paths into each document's `content`."""
    return [
        EncryptedValue(file, index, path, match[2], len(match[1].rstrip("=")) * 3 // 4, value)
        for index, document in enumerate(documents)
        for path, value in leaves(content(document))
        if isinstance(value, str) and (match := _VALUE.fullmatch(value))
    ]


def with_ciphertexts(text: str, others: Mapping[str, str]) -> str:
    """A file's text, with some ciphertexts replaced by others."""
    return _VALUE.sub(lambda match: others.get(match[0], match[0]), text)


def _without_comments(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_comments(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_comments(item) for item in value if not _is_comment(item)]
    return value


def _is_comment(item: Any) -> bool:
    return isinstance(item, str) and item.startswith(MARK) and item.endswith(",type:comment]")


def is_age_only(documents: Sequence[Document]) -> bool:
    """Whether trying to open it is harmless. Other kinds of key make sops call a service, or prompt."""
    block = lookup(documents[0].value, "sops") if is_encrypted(documents) else None
    others = ("kms", "gcp_kms", "azure_kv", "hckms", "hc_vault", "pgp", "key_groups")
    return bool(lookup(block, "age")) and not any(lookup(block, kind) for kind in others)
