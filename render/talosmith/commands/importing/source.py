"""The other tool's files. They are only ever read, and decrypted in memory."""

import os
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.errors import InputError, ProgramError, TalosmithError
from talosmith.model.paths import FieldPath, lookup
from talosmith.model.versions import Minor, spell
from talosmith.programs import sops, talosctl
from talosmith.repo.files import MAX_FILE_BYTES, decode, read_text


@dataclass(frozen=True)
class SourceText:
    label: str
    """What messages call it: its path from the working folder."""
    text: str = field(repr=False)
    """In plain text."""
    secrets: tuple[tuple[int, FieldPath], ...] = ()
    """The document and path of each value that was encrypted."""
    has_secret_comments: bool = False
    sops: Any = field(default=None, repr=False)
    """Its `sops:` block, if it was encrypted."""


@dataclass
class Source:
    """What the command line names."""

    file: Path
    """talconfig.yaml or topf.yaml."""
    secret_file: str | None = None
    """The bundle, in place of the one that the tool would find. `-` is stdin."""
    env_files: tuple[Path, ...] = ()
    name: str | None = None
    endpoint: str | None = None
    """These two are for cluster.yaml, which is in plain text, where the source has them encrypted."""
    opened: dict[Path, SourceText] = field(default_factory=dict, repr=False)

    @property
    def folder(self) -> Path:
        return self.file.parent

    def read(self, path: Path) -> SourceText:
        """Both tools tell a SOPS file by its content, not by its name."""
        if path not in self.opened:
            label = os.path.normpath(path)
            self.opened[path] = _opened(read_text(path, label), label)
        return self.opened[path]

    def read_exactly(self, path: Path) -> SourceText:
        """Without the last line break that `read` adds, since that would lengthen a block of text."""
        file = self.read(path)
        is_open = file.sops is None and not path.read_bytes().endswith((b"\n", b"\r"))
        return replace(file, text=file.text.removesuffix("\n")) if is_open else file

    def given_bundle(self) -> SourceText | None:
        if self.secret_file not in ("-", "/dev/stdin"):
            return self.read(Path(self.secret_file)) if self.secret_file else None
        label = "the secrets bundle"
        return _opened(decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), label), label)


def with_last_line_break(text: str, label: str) -> str:
    """YAML that means the same. talosmith reads each file as if it ended with a line break."""
    if not text or text.endswith("\n"):
        return text
    wanted = yaml.load_all(text, label, yaml.Reader.STRICT)
    headers = [match.start() for match in re.finditer(r"(?m)(?<= [|>])\+?(?=\d?[ \t]*(#.*)?$)", text)]
    stripped = (f"{text[:at]}-{text[at:].removeprefix('+')}\n" for at in reversed(headers))
    for candidate in (text + "\n", *stripped):
        if yaml.load_all(candidate, label, yaml.Reader.STRICT) == wanted:
            return candidate
    return yaml.dump_all(wanted)


def no_bundle(cause: str, file: str) -> TalosmithError:
    return TalosmithError(
        f"{cause}, and a new secrets bundle would make this a different cluster",
        file=file,
        fix="name the bundle with `--secret-file FILE`, or pipe it to `--secret-file -`; "
        "`talosctl gen secrets --from-controlplane-config CONFIG -o -` recovers it from a node's config",
    )


def require_talosctl(config_version: Minor, file: str) -> None:
    """An import is rendered before it is written, and there is no cluster.yaml yet to lower the shape in."""
    try:
        talosctl.require(config_version)
    except ProgramError as error:
        minor, error.file = spell(config_version), file
        error.fix = (
            f"run `talosmith tools install talosctl --talos {minor}`, "
            f"or put talosctl {minor} or newer first on PATH"
        )
        raise


def _opened(text: str, label: str) -> SourceText:
    if encrypted.MARK not in text:
        return SourceText(label, text)
    documents = yaml.load_documents(text, label, yaml.Reader.SOPS)
    if not encrypted.is_encrypted(documents):
        raise InputError(
            "it holds ciphertext, but is not a SOPS file in YAML or JSON",
            file=label,
            fix="encrypt it again with `sops encrypt --input-type yaml --output-type yaml`",
        )
    return SourceText(
        label,
        sops.decrypt(text, label),
        tuple((value.document, value.path) for value in encrypted.encrypted_values(documents, label)),
        ",type:comment]" in text,
        lookup(documents[0].value, "sops"),
    )
