"""Fake values that replace secrets when there is no age key.

A stand-in comes from its ciphertext, so it changes when the secret does. Each has a second variant
that differs from the first, for finding out what a secret flows into.
"""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from talosmith.model.cluster import StandInRule
from talosmith.model.encoding import to_base64
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.paths import lookup
from talosmith.repo.roles import is_talos_patch

_PEM_LENGTH = 100
_PADDED = {24: 16, 44: 32, 88: 64}  # base64 of these lengths is most likely a key of so many bytes

# By the name of the field, or of the list that holds it. The first match counts.
_BY_NAME = (
    (r"\.docker(configjson|cfg)", "dockerconfigjson"),
    (r".*\.json", "json"),
    (r"(.*\.)?crt|certificates?", "certificate"),
    (r"tls\.key|ca\.key", "private-key"),
    (r".*(url|uri|dsn)s?|issuer", "url"),
    (r".*e?mail(address)?", "email"),
    (r".*(cidr|subnet)s?|allowedips", "cidr"),
    (r"(.*[-_.])?ips?|(loadbalancer|cluster|external|host)ips?|gateway|nameservers", "ip"),
    (r"(.*[-_.])?(host(name)?|domain|fqdn)s?|k8sservicehost|certsans|dnsnames", "hostname"),
)
_BY_NAME_IF_LONG = ((r"ca|.*cert|cabundle", "certificate"), (r"key|.*privatekey", "private-key"))
# A path starts with the document's kind, where it has one.
_BY_PATH_IN_TALOS = (
    (r"(.*/)?(private|public|preshared)key", "wireguard-key"),
    (r"(.*/)?peers/endpoint|eventsinkconfig/endpoint", "host-port"),
    (r"(.*/)?(nameservers/address|routes/source)|.*vipconfig/name", "ip"),
    (r"(.*/)?(address(es)?|network|destination|except)", "cidr"),
    (r".*interval", "duration"),
    (r"machine/logging/destinations/endpoint|kmsglogconfig/url", "tcp-url"),
    (r"siderolinkconfig/apiurl", "origin"),
    (r"(.*/)?endpoints?", "url"),
    (r"(.*/)?(hardwareaddr|permanentaddr)", "mac"),
    (r"(machine|cluster)/token", "token"),
    (r"(.*/)?(tls/)?(ca|cert)", "certificate"),
    (r"(.*/)?(ca|aggregatorca|serviceaccount|clientidentity)/key", "private-key"),
)


def stand_in(
    secret: EncryptedValue,
    document: Any,
    variant: int,
    rules: Sequence[StandInRule],
    siblings: Sequence[EncryptedValue],
) -> Any:
    """`document` is the one that holds the secret, and `siblings` are all the secrets in its mapping."""
    digest = _digest(secret.ciphertext, variant)
    rule = next((rule for rule in rules if _covers(rule, secret)), None)
    if rule and rule.format is None:
        return _altered(rule.value) if variant else rule.value
    if not rule and secret.type not in ("str", "bytes"):
        return _not_text(secret.type, int.from_bytes(_digest(secret.ciphertext, 0)[:4]), variant)
    form = rule.format if rule and rule.format else _form(secret, document)
    if form.startswith(("certificate", "private-key")):
        # A key must fit the certificate beside it.
        text = _pem(form, _digest("".join(each.ciphertext for each in siblings), variant))
    else:
        text = (
            _base64_like(digest, secret.length) if form == "base64" else _FORMS[form](digest.hex(), variant)
        )
    encoded = form.endswith("-base64") or (form != "base64" and _is_secret_data(secret, document))
    return to_base64(text.encode()) if encoded else text


def _covers(rule: StandInRule, secret: EncryptedValue) -> bool:
    """A rule for a list or a mapping holds for each secret in it."""
    above = tuple(map(str, secret.path[: len(rule.path)]))
    return f"/{secret.file}".endswith(f"/{rule.file}") and rule.path == above


def _digest(ciphertext: str, variant: int) -> bytes:
    return hashlib.sha256(f"{variant}:{ciphertext}".encode()).digest()


def _not_text(type: str, number: int, variant: int) -> Any:
    if type == "bool":
        return (number + variant) % 2 == 0
    if type == "time":
        return f"{2000 + number % 20 + variant}-01-01T00:00:00Z"
    whole = 1024 + number % 30000 + variant  # also good as a port
    return whole + 0.5 if type == "float" else whole


def _form(secret: EncryptedValue, document: Any) -> str:
    names = [step.lower() for step in secret.path if isinstance(step, str)] or [""]
    kind = str(lookup(document, "kind", default="")).lower()
    tables = (
        (
            _BY_PATH_IN_TALOS if is_talos_patch(secret.file) else (),
            "/".join([kind, *names]).removeprefix("/"),
        ),
        (_BY_NAME, names[-1]),
        (_BY_NAME_IF_LONG if secret.length >= _PEM_LENGTH else (), names[-1]),
    )
    form = next(
        (form for table, name in tables for pattern, form in table if re.fullmatch(pattern, name)), "base64"
    )
    # Charts' values and Talos's main document take PEM in base64; documents with a kind take it as it is.
    in_base64 = form in ("certificate", "private-key") and not lookup(document, "apiVersion")
    return f"{form}-base64" if in_base64 else form


def _is_secret_data(secret: EncryptedValue, document: Any) -> bool:
    return secret.path[0] == "binaryData" or (
        secret.path[0] == "data" and lookup(document, "kind") == "Secret"
    )


def _pem(form: str, seed: bytes) -> str:
    from talosmith.snapshot import throwaway

    return throwaway.certificate(seed) if form.startswith("certificate") else throwaway.private_key(seed)


def _base64_like(digest: bytes, length: int) -> str:
    """As long as the secret, where base64 allows. It decodes to text, and needs quotes nowhere."""
    size = _PADDED.get(length) or max(9, (length + 3) // 4 * 3)
    return to_base64(hashlib.shake_256(digest).hexdigest(size)[:size].encode())


def _ip(digits: str, variant: int) -> str:
    # 198.18.0.0/15 is set aside for tests.
    return f"198.{18 + variant}.{int(digits[:2], 16)}.{int(digits[2:4], 16) % 254 + 1}"


def _host(digits: str, _: int = 0) -> str:
    return f"s{digits[:12]}.example.com"


_FORMS: dict[str, Callable[[str, int], str]] = {
    "cidr": lambda digits, variant: f"{_ip(digits, variant)}/32",
    "dockerconfigjson": lambda digits, _: json.dumps(
        {"auths": {_host(digits): {"auth": to_base64(f"{digits[12:20]}:{digits[20:40]}".encode())}}}
    ),
    "duration": lambda digits, variant: f"{int(digits[:3], 16) * 2 + 1 + variant}s",
    "email": lambda digits, _: f"s{digits[12:24]}@{_host(digits)}",
    "hex": lambda digits, _: f"a{digits[1:]}",
    "host-port": lambda digits, variant: f"{_ip(digits, variant)}:{1024 + int(digits[4:7], 16)}",
    "hostname": _host,
    "ip": _ip,
    "json": lambda digits, _: json.dumps({"standIn": digits[:16]}),
    "mac": lambda digits, _: ":".join(["02", *re.findall("..", digits[:10])]),
    "origin": lambda digits, _: f"https://{_host(digits)}",
    "tcp-url": lambda digits, _: f"tcp://{_host(digits)}:514",
    "token": lambda digits, _: f"s{digits[:5]}.{digits[5:21]}",
    "url": lambda digits, _: f"https://{_host(digits)}/{digits[12:20]}",
    "uuid": lambda d, _: f"{d[:8]}-{d[8:12]}-4{d[12:15]}-8{d[15:18]}-{d[18:30]}",
    "wireguard-key": lambda digits, _: to_base64(digits[:32].encode()),
}

_NEXT = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "1211234567bcdefahijklmnopqrstuvwxyzgBCDEFAHIJKLMNOPQRSTUVWXYZG",
)


def _altered(value: Any) -> Any:
    """Another value of much the same shape. It keeps a URL's scheme, and a prefix such as `ghp_`."""
    if not isinstance(value, str):
        return not value if isinstance(value, bool) else value + 1
    prefix = re.match(r"[a-z+]+://|[A-Za-z]{1,8}[-_](?=\w)|", value)
    start = prefix.end() if prefix else 0
    altered = value[:start] + value[start:].translate(_NEXT)
    return altered if altered != value else f"{value}x"
