"""Reaching an API server directly, with a token or a client certificate. TLS is always verified."""

import contextlib
import os
import re
import ssl
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from talosmith.model.errors import ClusterError
from talosmith.programs.kubernetes import Api

if TYPE_CHECKING:
    from talosmith.model.certificates import Identity


def connect(server: str, ca: str, *, token: str | None = None, identity: "Identity | None" = None) -> Api:
    """`ca` is PEM text, and the only authority that is trusted."""
    try:
        url = urlsplit(server)
        host, _ = url.hostname, url.port  # reading the port checks it
    except ValueError:
        host = None
    if not host or url.scheme != "https" or "@" in url.netloc:
        raise ClusterError(
            "the server's address is not of the form https://HOST:PORT",
            fix="give an https:// address, since credentials are sent only over TLS",
        )
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise ClusterError(
            "the token is empty, or more than one word", fix="give only the token, with no prefix"
        )
    return Api(server, _context(ca, identity), token=token)


def _context(ca: str, identity: "Identity | None") -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(cadata=ca.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError):
        raise ClusterError(
            "the CA is not a PEM certificate", fix="give the cluster's apiserver-ca.crt"
        ) from None
    if identity:
        with _pipe(identity.certificate) as certificate, _pipe(identity.key) as key:
            context.load_cert_chain(certificate, key)
    return context


@contextlib.contextmanager
def _pipe(text: str) -> Iterator[str]:
    """OpenSSL takes a key only from a path. A few kilobytes fit in a pipe."""
    reader, writer = os.pipe()
    try:
        with open(writer, "w") as stream:  # noqa: PTH123
            stream.write(text)
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
