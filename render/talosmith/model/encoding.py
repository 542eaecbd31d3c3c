"""Base64 as Kubernetes and Talos hold it: as text."""

import base64


def to_base64(data: str | bytes) -> str:
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()
