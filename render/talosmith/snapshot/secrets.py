"""Reading a user's file: decrypted with the age key, or with stand-ins for its secrets."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.cluster import StandInRule
from talosmith.model.encoding import to_base64
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import InputError
from talosmith.model.findings import Finding
from talosmith.model.paths import FieldPath, find, leaves, to_dotted
from talosmith.programs import sops
from talosmith.repo.files import SourceFile
from talosmith.snapshot.stand_ins import stand_in

MASK = "<secret>"
_SHORTEST = 4
"""A shorter secret would be found in any text."""


@dataclass(frozen=True, repr=False)
class OpenDocument(yaml.Document):
    """`value` and `clear_text` may hold secrets. `text` is that on disk, or what a template gave."""

    clear_text: str
    secrets: Mapping[FieldPath, EncryptedValue] = field(default_factory=dict)
    """The fields that come from an encrypted value."""


@dataclass(frozen=True)
class OpenFile:
    documents: list[OpenDocument] = field(repr=False)
    secrets: Mapping[EncryptedValue, Any] = field(repr=False)
    """Each encrypted value, and what took its place."""


class Secrets(ABC):
    """A way of opening files. It opens each one once."""

    keyless: bool

    def __init__(self) -> None:
        self._opened: dict[SourceFile, OpenFile] = {}
        self._others: dict[tuple[StandInRule, ...], list[Secrets]] = {}
        self._spellings: dict[str, dict[int, set[str]]] = {}
        """Of the secrets opened so far, by their first characters and their length."""

    def open(self, file: SourceFile, reader: yaml.Reader = yaml.Reader.KUBERNETES) -> OpenFile:
        """`reader` is that of the program for which a plain file is meant."""
        if file not in self._opened:
            opened = self._open_encrypted(file) if file.is_sops else _open_plain(file, reader)
            _refuse_ciphertext(opened, file)
            self._learn(str(value) for value in opened.secrets.values() if not isinstance(value, bool))
            self._opened[file] = opened
        return self._opened[file]

    def others(self, rules: Sequence[StandInRule]) -> list["Secrets"]:
        """Ways that give each secret another value. A real boolean equals one of its two stand-ins."""
        return self._others.setdefault(tuple(rules), [StandIns(rules, variant) for variant in (0, 1)])

    def scrub(self, text: str) -> str:
        """`text` without the secrets opened so far. A second line of defence: it knows two spellings."""
        found = {
            text[start : start + length]
            for start in range(len(text) if self._spellings else 0)
            for length, spellings in list(self._spellings.get(text[start : start + _SHORTEST], {}).items())
            if text[start : start + length] in spellings
        }
        for spelling in sorted(found, key=lambda spelling: (-len(spelling), spelling)):
            text = text.replace(spelling, MASK)
        return text

    def scrubbed(self, finding: Finding) -> Finding:
        detail = finding.detail and self.scrub(finding.detail)
        return replace(finding, message=self.scrub(finding.message), detail=detail)

    def _learn(self, values: Iterable[str]) -> None:
        for value in values:
            for spelling in (value, to_base64(value)) if len(value) >= _SHORTEST else ():
                by_length = self._spellings.setdefault(spelling[:_SHORTEST], {})
                by_length.setdefault(len(spelling), set()).add(spelling)

    def _open_encrypted(self, file: SourceFile) -> OpenFile:
        on_disk = yaml.load_documents(file.text, file.path, yaml.Reader.SOPS)
        if not encrypted.is_encrypted(on_disk):
            raise InputError(
                "its name says that it is encrypted, but it is not",
                file=file.path,
                fix=f"run `sops encrypt --in-place {file.path}`, or take `.sops` out of its name",
            )
        secrets = encrypted.encrypted_values(on_disk, file.path)
        clear = self._reveal(file, on_disk, secrets)
        # sops may add or drop an empty document at the end.
        clear += [(None, "")] * (len(on_disk) - len(clear))
        places = on_disk + on_disk[-1:] * (len(clear) - len(on_disk))
        by_path: list[dict[FieldPath, EncryptedValue]] = [{} for _ in places]
        for secret in secrets:
            by_path[secret.document][secret.path] = secret
        documents = [
            OpenDocument(value, place.text, place.start, text, by_path[index])
            for index, ((value, text), place) in enumerate(zip(clear, places, strict=True))
        ]
        return OpenFile(
            documents, {each: find(documents[each.document].value, each.path) for each in secrets}
        )

    @abstractmethod
    def _reveal(
        self, file: SourceFile, on_disk: list[yaml.Document], secrets: list[EncryptedValue]
    ) -> list[tuple[Any, str]]:
        """Each document's value and text."""


class Decrypted(Secrets):
    keyless = False

    def _reveal(
        self, file: SourceFile, on_disk: list[yaml.Document], secrets: list[EncryptedValue]
    ) -> list[tuple[Any, str]]:
        return [
            (each.value, each.text)
            for each in yaml.load_documents(sops.decrypt(file.text, file.path), file.path)
        ]


class StandIns(Secrets):
    keyless = True

    def __init__(
        self,
        rules: Sequence[StandInRule],
        variant: int = 0,
        known: Mapping[EncryptedValue, Any] | None = None,
    ) -> None:
        """In `variant` 1, every secret differs from variant 0. `known` values are used as they are."""
        super().__init__()
        self.rules = rules
        self._variant = variant
        self._known = known or {}

    def others(self, rules: Sequence[StandInRule]) -> list[Secrets]:
        return self._others.setdefault(tuple(rules), [StandIns(rules, 1 - self._variant)])

    def _reveal(
        self, file: SourceFile, on_disk: list[yaml.Document], secrets: list[EncryptedValue]
    ) -> list[tuple[Any, str]]:
        values = [copy.deepcopy(encrypted.content(each)) for each in on_disk]
        siblings: dict[FieldPath, list[EncryptedValue]] = {}
        for secret in secrets:
            siblings.setdefault((secret.document, *secret.path[:-1]), []).append(secret)
        for secret in secrets:
            *above, key = path = (secret.document, *secret.path)
            value = stand_in(secret, values[secret.document], self._variant, self.rules, siblings[path[:-1]])
            find(values, above)[key] = self._known.get(secret, value)
        return [(value, yaml.dump(value) if value else "") for value in values]


def _open_plain(file: SourceFile, reader: yaml.Reader) -> OpenFile:
    documents = yaml.load_documents(file.text, file.path, reader)
    return OpenFile([OpenDocument(each.value, each.text, each.start, each.text) for each in documents], {})


def _refuse_ciphertext(opened: OpenFile, file: SourceFile) -> None:
    for document in opened.documents:
        if encrypted.MARK not in document.clear_text:
            continue
        for path, value in leaves(document.value):
            if isinstance(value, str) and encrypted.MARK in value:
                raise InputError(
                    f"{to_dotted(path)} is still encrypted, and would reach the cluster as ciphertext",
                    file=file.path,
                    line=document.line_of(path),
                    fix="ciphertext cannot be copied from another file: enter the value with `sops edit`"
                    if file.is_sops
                    else f"name the file {file.stem}.sops.yaml, so that it is decrypted",
                )
