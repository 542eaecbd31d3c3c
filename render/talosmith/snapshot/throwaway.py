"""Fake keys and certificates. They are not secret: anyone who knows the seed can derive them."""

import hashlib
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from talosmith.model import yaml
from talosmith.model.encoding import to_base64


def private_key(seed: bytes) -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return _key(seed).private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def certificate(seed: bytes) -> str:
    """A CA's certificate for `private_key(seed)`."""
    key = _key(seed)
    name = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, "talosmith stand-in")])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2049, 1, 1)
    )
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    signed = builder.sign(key, hashes.SHA256(), ecdsa_deterministic=True)
    return signed.public_bytes(serialization.Encoding.PEM).decode()


def bundle(seed: bytes) -> str:
    """What `talosctl gen secrets` gives, but the same each time and without its second of RSA."""

    def part(name: str) -> bytes:
        return hashlib.sha256(seed + name.encode()).digest()

    def token(name: str) -> str:
        return f"{part(name).hex()[:6]}.{part(name).hex()[6:22]}"

    def authority(name: str) -> dict[str, str]:
        return {
            "crt": to_base64(certificate(part(name)).encode()),
            "key": to_base64(private_key(part(name)).encode()),
        }

    certs = {name: authority(name) for name in ("etcd", "k8s", "k8saggregator", "os")}
    return yaml.dump(
        {
            "cluster": {"id": to_base64(part("id")), "secret": to_base64(part("secret"))},
            "secrets": {
                "bootstraptoken": token("bootstrap"),
                "secretboxencryptionsecret": to_base64(part("box")),
            },
            "trustdinfo": {"token": token("trustd")},
            "certs": certs | {"k8sserviceaccount": {"key": authority("accounts")["key"]}},
        }
    )


def _key(seed: bytes) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(int.from_bytes(hashlib.sha256(seed).digest()[:31]) + 1, ec.SECP256R1())
