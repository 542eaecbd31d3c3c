"""The kubeconfig with which a kubelet asks for its certificate."""

import os
from pathlib import Path

from talosmith.model import yaml
from talosmith.model.encoding import to_base64
from talosmith.model.errors import InputError, TalosmithError
from talosmith.repo.files import read_text
from talosmith.repo.layout import CA_FILE
from talosmith.repo.repository import Repository


def bootstrap_kubeconfig(repository: Repository, token: str) -> str:
    name, user = repository.cluster.name, "kubelet-bootstrap"
    cluster = {
        "server": repository.cluster.endpoint,
        "certificate-authority-data": to_base64(_authority(repository)),
    }
    return yaml.dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
            "current-context": name,
        }
    )


def write_kubeconfig(text: str, path: Path) -> None:
    """Mode 0600, and never over a file or through a link."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
                stream.write(text)
        except BaseException:
            path.unlink()
            raise
    except FileExistsError:
        raise TalosmithError(
            f"{path} already exists, and is never overwritten", fix="remove it, or give another --out"
        ) from None
    except OSError as error:
        raise TalosmithError(
            f"cannot write {path}: {error.strerror}",
            fix="give --out a file in a folder that you can write to",
        ) from None


def _authority(repository: Repository) -> bytes:
    """The certificates in the CA file, and nothing else that may have been pasted there."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        found = x509.load_pem_x509_certificates(read_text(repository.root / CA_FILE, CA_FILE).encode())
        return b"".join(each.public_bytes(Encoding.PEM) for each in found)
    except (InputError, ValueError) as error:
        raise InputError(
            error.message if isinstance(error, InputError) else "it is not a PEM certificate",
            file=CA_FILE,
            fix="save the cluster's CA there: "
            "`kubectl get configmap kube-root-ca.crt -o 'jsonpath={.data.ca\\.crt}'` prints it",
        ) from None
