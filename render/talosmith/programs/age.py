"""Creating an age key, and finding out whether the user's own key would prompt for input."""

import contextlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from talosmith.model.errors import ProgramError
from talosmith.programs import platforms, process

# An encrypted key file, in either form, and a plugin's key, which may want a PIN or a touch.
_LOCKED = re.compile(rb"\A(age-encryption|-----BEGIN AGE)|^AGE-PLUGIN-", re.MULTILINE)


@dataclass(frozen=True)
class AgeKey:
    recipient: str
    secret: str = field(repr=False)

    @property
    def file_text(self) -> str:
        """As it is written in a key file."""
        return f"# public key: {self.recipient}\n{self.secret}\n"


def generate() -> AgeKey:
    result = process.run("age-keygen", [])
    match = re.search(r"public key: (age1\w+)\s+(AGE-SECRET-KEY-\S+)", result.stdout)
    if not match:
        raise ProgramError(
            f"age-keygen made no key (exit code {result.code})", fix="run `talosmith tools install`"
        )
    return AgeKey(match[1], match[2])


def usual_key_file() -> Path:
    """Where sops looks for an age key without being told."""
    usual = "Library/Application Support" if platforms.current().is_macos else ".config"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / usual, "sops/age/keys.txt")


def may_prompt(encrypted: str) -> bool:
    """Whether sops may ask something to open this text. It has no option that forbids it to.

    The places are those of https://github.com/getsops/sops/blob/v3.13.1/age/keysource.go.
    """
    variable, home = os.environ.get, os.environ.get("HOME", "")
    files = (variable("SOPS_AGE_KEY_FILE", ""), str(usual_key_file()))
    if any(map(_LOCKED.search, (os.fsencode(variable("SOPS_AGE_KEY", "")), *map(_read, files)))):
        return True
    if not has_terminal():  # all the rest can only ask there
        return False
    if variable("SOPS_AGE_KEY_CMD") or variable("SOPS_AGE_SSH_PRIVATE_KEY_CMD"):
        return True
    ssh = (variable("SOPS_AGE_SSH_PRIVATE_KEY_FILE", ""), f"{home}/.ssh/id_ed25519", f"{home}/.ssh/id_rsa")
    return any(_is_locked_recipient(file, encrypted) for file in ssh)


def has_terminal() -> bool:
    """Prompts go to the controlling terminal, wherever stdin and stderr lead."""
    with contextlib.suppress(OSError):
        os.close(os.open("/dev/tty", os.O_RDWR))
        return True
    return False


def _is_locked_recipient(file: str, encrypted: str) -> bool:
    public = _read(f"{file}.pub").decode(errors="replace").split()[1:2]
    # Without the .pub file, any SSH recipient may be this key.
    if not re.search(re.escape(public[0]) if public else r"recipient: \W*ssh-", encrypted):
        return False

    from cryptography.hazmat.primitives.serialization import load_ssh_private_key

    key = _read(file)
    try:
        load_ssh_private_key(key, None)
    except TypeError:  # it wants a password
        return True
    except ValueError:  # the older PEM form, or no key
        return b"ENCRYPTED" in key
    return False


def _read(file: str) -> bytes:
    with contextlib.suppress(OSError):
        if Path(file).is_file():  # a pipe can be read only once, and that is for sops
            return Path(file).read_bytes()
    return b""
