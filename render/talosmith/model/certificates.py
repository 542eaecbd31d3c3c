"""X.509 certificates, made in memory."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.x509.oid import ExtendedKeyUsageOID

_CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class Identity:
    """Both in PEM."""

    certificate: str
    key: str = field(repr=False)


def authority(name: str, lifetime: timedelta) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _name(name, ())
    builder = _builder(subject, subject, key, lifetime).add_extension(
        x509.BasicConstraints(True, None), critical=True
    )
    return _identity(builder.sign(key, hashes.SHA256()), key)


def issue(
    issuer: Identity,
    name: str,
    lifetime: timedelta,
    *,
    groups: Sequence[str] = (),
    addresses: Sequence[str] = (),
) -> Identity:
    """A client's certificate, or with IP `addresses` a server's. To Talos, `groups` are roles."""
    # Talos labels a PKCS #8 key with its algorithm.
    signer: Any = serialization.load_pem_private_key(issuer.key.replace("ED25519 ", "").encode(), None)
    key = ec.generate_private_key(ec.SECP256R1())
    parent = x509.load_pem_x509_certificate(issuer.certificate.encode()).subject
    use = ExtendedKeyUsageOID.SERVER_AUTH if addresses else ExtendedKeyUsageOID.CLIENT_AUTH
    builder = _builder(parent, _name(name, groups), key, lifetime)
    builder = builder.add_extension(x509.ExtendedKeyUsage([use]), critical=False)
    builder = builder.add_extension(x509.KeyUsage(True, *[False] * 8), critical=True)
    if addresses:
        names = [x509.IPAddress(ipaddress.ip_address(each)) for each in addresses]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    digest = None if isinstance(signer, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return _identity(builder.sign(signer, digest), key)


def _name(name: str, groups: Sequence[str]) -> x509.Name:
    organisations = [x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, each) for each in groups]
    return x509.Name([*organisations, x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _builder(
    issuer: x509.Name, subject: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    serial = x509.random_serial_number()
    return x509.CertificateBuilder(
        issuer, subject, key.public_key(), serial, now - _CLOCK_SKEW, now + lifetime
    )


def _identity(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> Identity:
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    text = key.private_bytes(pem, form, serialization.NoEncryption())
    return Identity(certificate.public_bytes(pem).decode(), text.decode())
