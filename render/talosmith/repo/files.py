"""Reading a user's file, however their editor saved it."""

import codecs
import re
from dataclasses import dataclass, field
from pathlib import Path

from talosmith.model.errors import InputError

MAX_FILE_BYTES = 16 << 20

_NAME = re.compile(r"(?P<stem>.+?)(?P<sops>\.sops)?\.ya?ml(?P<template>\.j2)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class SourceFile:
    path: str
    """From the repository's root."""
    text: str = field(repr=False)
    """As on disk, but with LF line ends, a final newline and no BOM."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        """The name without `.sops`, `.yaml` and `.j2`."""
        return self._part("stem") or self.name

    @property
    def is_sops(self) -> bool:
        """Whether its name says that it is encrypted."""
        return bool(self._part("sops"))

    @property
    def is_template(self) -> bool:
        return bool(self._part("template"))

    def _part(self, group: str) -> str | None:
        match = _NAME.fullmatch(self.name)
        return match[group] if match else None


def is_yaml(name: str) -> bool:
    """Whether a name is that of a YAML file or of a template for one."""
    return bool(_NAME.fullmatch(name))


def read_file(root: Path, path: str) -> SourceFile:
    return SourceFile(path, read_text(root / path, path))


def read_text(location: Path, label: str) -> str:
    """`label` is what errors call the file."""
    try:
        with location.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read it: {error.strerror}", file=label, fix="check its name and permissions"
        ) from None
    return decode(data, label)


def decode(data: bytes, label: str) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(
            f"it is larger than {MAX_FILE_BYTES >> 20} MiB",
            file=label,
            fix="move big manifests to externalManifests",
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
        raise InputError(
            "it is saved as UTF-16, which helm, sops and Renovate misread", file=label, fix="save it as UTF-8"
        )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("it is not UTF-8 text", file=label, line=line, fix="save it as UTF-8") from None
    # sops moves comments between the documents of a CRLF file.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") or not text else text + "\n"
