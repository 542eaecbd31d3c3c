"""Checks that need the age key. They are optional, so they never prompt for it."""

import base64
import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from talosmith.model.encrypted import EncryptedValue, is_age_only
from talosmith.model.errors import InputError, ProgramError
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import lookup
from talosmith.programs import age, process
from talosmith.repo.layout import BUNDLE_FILE, CA_FILE
from talosmith.rules.files import File
from talosmith.snapshot.secrets import Decrypted

_AGE_KEY = re.compile(r"AGE-SECRET-KEY-1[0-9A-Z]{58}")
_NOTICE = timedelta(days=30)

ClearValues = Mapping[str, Mapping[EncryptedValue, Any]]
"""By file."""


@dataclass
class Opened:
    findings: list[Finding] = field(default_factory=list)
    cluster_keys: set[str] = field(default_factory=set)
    """The recipients of the age keys in bootstrap/."""
    ca: bytes | None = None
    """The certificate of the bundle's Kubernetes CA."""
    clear: dict[str, Mapping[EncryptedValue, Any]] = field(default_factory=dict, repr=False)
    """The values that the key opens, but for the bundle's."""


def open_with_key(files: Sequence[File]) -> Opened:
    opened = Opened()

    def read(file: File) -> None:
        try:
            clear = Decrypted().open(file.source)
        except process.ResourceError as error:
            error.file = file.path
            opened.findings.append(Finding.from_error("incomplete", error))
            return
        except ProgramError:  # there is no age key, or no sops
            return
        except InputError as error:
            # A render stops at it. The operator that opens a SopsSecret does not verify the MAC.
            severity: Severity = "error" if file.in_bootstrap else "warning"
            opened.findings.append(Finding.from_error("sops-config", error, severity))
            return
        if file.path == BUNDLE_FILE:
            opened.ca = _decoded(lookup(clear.documents[0].value, "certs", "k8s", "crt"))
        else:
            opened.clear[file.path] = clear.secrets
        for value in clear.secrets.values() if file.in_bootstrap else ():
            for key in _AGE_KEY.findall(f"{value} {_decoded(value).decode(errors='replace')}"):
                with contextlib.suppress(ProgramError):
                    opened.cluster_keys.update(process.run("age-keygen", ["-y"], stdin=key).stdout.split())

    own = [file for file in files if file.source.is_sops and is_age_only(file.documents)]
    process.parallel(read, [file for file in own if not age.may_prompt(file.source.text)])
    return opened


def stale_ca(files: Sequence[File], bundle_ca: bytes | None) -> Iterator[Finding]:
    file = next((each for each in files if each.path == CA_FILE), None)
    if file is None:
        return

    from cryptography import x509

    def finding(severity: Severity, message: str) -> Finding:
        fix = (
            f'run `sops decrypt --extract \'["certs"]["k8s"]["crt"]\' {BUNDLE_FILE} | base64 -d > {CA_FILE}`'
        )
        return Finding(rule="stale-ca", severity=severity, message=message, file=CA_FILE, line=1, fix=fix)

    try:
        certificates = x509.load_pem_x509_certificates(file.source.text.encode())
    except ValueError:
        yield finding("error", "it is not a PEM certificate")
        return
    end, now = max(each.not_valid_after_utc for each in certificates), datetime.now(UTC)
    if end < now:
        yield finding("error", f"the certificate expired on {end:%Y-%m-%d}")
    elif end < now + _NOTICE:
        yield finding("warning", f"the certificate expires on {end:%Y-%m-%d}; see `talosctl rotate-ca`")
    with contextlib.suppress(ValueError):
        if bundle_ca and x509.load_pem_x509_certificate(bundle_ca) not in certificates:
            yield finding("error", "it is not the CA in the secrets bundle, so CI cannot verify the cluster")


def _decoded(value: object) -> bytes:
    with contextlib.suppress(ValueError):
        return base64.b64decode(str(value))
    return b""
