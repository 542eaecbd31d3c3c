"""sops. Its stderr can quote a secret or a key, so it is never passed on."""

import contextlib
import os
import re
import termios
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from talosmith.model import progress
from talosmith.model.errors import InputError, ProgramError, TalosmithError
from talosmith.programs import age, process
from talosmith.programs.watcher import temporary_folder

_YAML = ("--input-type", "yaml", "--output-type", "yaml")
_CAUSES: dict[int, tuple[type[TalosmithError], str, str]] = {
    128: (
        ProgramError,
        "none of your keys can decrypt this file",
        "point SOPS_AGE_KEY_FILE at the cluster's age key; `render --keyless` needs no age key",
    ),
    51: (
        InputError,
        "the file was edited outside sops, so its MAC no longer matches",
        "undo the edit and use `sops edit`; to edit plain values by hand, "
        "encrypt the file again with `mac_only_encrypted: true` in .sops.yaml",
    ),
    25: (
        InputError,
        "a value does not decrypt: it is in plain text under a key that `encrypted_regex` covers, "
        "or it was moved",
        "undo the edit and use `sops edit`",
    ),
    1: (
        InputError,
        "sops finds no usable `sops:` block in the first document",
        "restore the file from git, and add documents with `sops edit`",
    ),
}

_prompt = threading.Lock()
_refusal: tuple[float, ProgramError] | None = None
"""When the last prompt failed, and why. The files that wait their turn then fail without another."""


def decrypt(text: str, file: str) -> str:
    result = _decrypt_asking(text, file) if age.may_prompt(text) else _decrypt(text)
    _refuse_locked(result, file)
    if result.code == 0:
        return result.stdout
    unknown = (ProgramError, f"sops failed with exit code {result.code}", f"`sops decrypt {file}` shows why")
    kind, cause, fix = _CAUSES.get(result.code, unknown)
    raise kind(f"cannot decrypt: {cause}", file=file, fix=fix)


def _decrypt(text: str, **variables: str) -> process.Result:
    # The file names its own keys. A malformed .sops.yaml would only make sops fail.
    arguments = ["--config", os.devnull, "decrypt", *_YAML, "/dev/stdin"]
    return process.run("sops", arguments, stdin=text, env=variables)


def _decrypt_asking(text: str, file: str) -> process.Result:
    global _refusal
    with _prompt:
        if _refusal and time.monotonic() < _refusal[0] + 5:
            raise _refusal[1]
        try:
            with progress.paused(), _terminal():
                result = _decrypt(text)
                # sops takes its stdin, our pipe, for the terminal on which gpg-agent is to ask.
                if _says(result, "gpg-agent passphrase request errored"):
                    result = _decrypt(text, GPG_AGENT_INFO="")
            process.refuse_killed("sops", result)
            _refuse_locked(result, file)
        except ProgramError as error:
            _refusal = time.monotonic(), error
            raise
        return result


@contextlib.contextmanager
def _terminal() -> Iterator[None]:
    """Echo comes back even if sops is interrupted."""
    if not age.has_terminal():
        yield
        return
    with Path("/dev/tty").open("wb", buffering=0) as terminal:
        settings = termios.tcgetattr(terminal)
        try:
            yield
        finally:
            if termios.tcgetattr(terminal) != settings:  # setting them would stop a background job
                termios.tcsetattr(terminal, termios.TCSANOW, settings)


def _refuse_locked(result: process.Result, file: str) -> None:
    if _says(result, "incorrect passphrase", "password incorrect", "passphrase can't be empty"):
        raise ProgramError("cannot decrypt: the passphrase is wrong", file=file, fix="try again")
    if _says(result, "could not read passphrase"):
        cause = "none was given" if age.has_terminal() else "there is no terminal to ask for it"
        raise ProgramError(
            f"cannot decrypt: your age key has a passphrase, and {cause}",
            file=file,
            fix="run this on a terminal, or put the unlocked key in SOPS_AGE_KEY; "
            "`render --keyless` needs no key",
        )


def _says(result: process.Result, *phrases: str) -> bool:
    """Why sops found no key. It wraps its lines, and starts each with a bar."""
    text = re.sub(r"[\s|]+", " ", result.stderr)
    return result.code == 128 and any(phrase in text for phrase in phrases)


def encrypt_by(text: str, file: str, config: str) -> str:
    """Encrypt by the rule for `file` in `config`, the text of a .sops.yaml that need not be on disk."""
    with temporary_folder() as folder:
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
