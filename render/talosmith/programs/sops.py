"""sops. Its stderr can quote a secret or a key, so only its exit code is ever passed on."""

import os
import tempfile
from pathlib import Path

from talosmith.model.errors import InputError, ProgramError, TalosmithError
from talosmith.programs import process

_YAML = ("--input-type", "yaml", "--output-type", "yaml")
_CAUSES: dict[int, tuple[type[TalosmithError], str, str]] = {
    128: (
        ProgramError,
        "none of your keys opens this file",
        "point SOPS_AGE_KEY_FILE at the cluster's age key; `render --keyless` needs no key",
    ),
    51: (
        InputError,
        "the file was edited outside sops, so its MAC no longer matches",
        "undo the edit and use `sops edit`; to edit plain values by hand, "
        "encrypt the file afresh with `mac_only_encrypted: true` in .sops.yaml",
    ),
    25: (
        InputError,
        "a value does not decrypt: it is in clear under a key that `encrypted_regex` covers, or it was moved",
        "undo the edit and use `sops edit`",
    ),
    1: (
        InputError,
        "sops finds no usable `sops:` block in the first document",
        "restore the file from git, and add documents with `sops edit`",
    ),
}


def decrypt(text: str, file: str) -> str:
    # The file names its own keys. A malformed .sops.yaml would only get in the way.
    result = process.run("sops", ["--config", os.devnull, "decrypt", *_YAML, "/dev/stdin"], stdin=text)
    if result.code == 0:
        return result.stdout
    unknown = (ProgramError, f"sops failed with exit code {result.code}", f"`sops decrypt {file}` tells why")
    kind, cause, fix = _CAUSES.get(result.code, unknown)
    raise kind(f"cannot decrypt: {cause}", file=file, fix=fix)


def encrypt_by(text: str, file: str, config: str) -> str:
    """Encrypt by the rule for `file` in `config`, the text of a .sops.yaml that need not be on disk."""
    with tempfile.TemporaryDirectory(prefix="talosmith-") as folder:
        Path(folder, ".sops.yaml").write_text(config, "utf-8")  # sops reads it twice, so no pipe will do
        return encrypt(text, file, Path(folder))


def encrypt(text: str, file: str, root: Path) -> str:
    """Encrypt by the rule that `root`/.sops.yaml has for `file`, a path below `root`."""
    arguments = ["--config", ".sops.yaml", "encrypt", *_YAML, "--filename-override", file, "/dev/stdin"]
    result = process.run("sops", arguments, stdin=text, cwd=root)
    if result.code == 0:
        return result.stdout
    if "no matching creation rules" in result.stderr:
        raise InputError(
            f"no creation rule matches {file}", file=".sops.yaml", fix="add one with your age recipient"
        )
    raise ProgramError(
        f"sops could not encrypt it (exit code {result.code})",
        file=file,
        fix="check that .sops.yaml is valid and that its rule for this file names valid recipients",
    )
