"""Plain HTTP downloads."""

import os
import ssl
from collections.abc import Callable, Mapping
from typing import IO

from talosmith.model import progress
from talosmith.model.errors import DownloadError
from talosmith.programs import process, web

PROGRAM_BYTES = 512 << 20
_PROGRAM_SECONDS = 900.0


def download(url: str, what: str, token: str | None = None) -> bytes:
    """`token` is not sent on after a redirect to another host."""
    return _get(url, what, process.time_limit(), token=token)


def download_program(url: str, what: str, into: IO[bytes]) -> None:
    """A program may be larger and take longer, so it goes to a file and reports its progress."""
    with progress.task(f"downloading {what}", in_bytes=True) as task:

        def write(chunk: bytes) -> None:
            into.write(chunk)
            task.advance(len(chunk))

        def begin(headers: Mapping[str, str]) -> Callable[[bytes], None]:
            into.seek(0)
            into.truncate()
            length = headers.get("Content-Length", "")
            task.done, task.total = 0, int(length) if length.isdecimal() else None
            return write

        _get(url, what, max(_PROGRAM_SECONDS, process.time_limit()), most=PROGRAM_BYTES, sink=begin)


def _get(
    url: str,
    what: str,
    seconds: float,
    *,
    token: str | None = None,
    most: int | None = None,
    sink: web.Sink | None = None,
) -> bytes:
    fix = "check the address and the network, then try again"
    try:
        with web.client(_chosen_authorities(), token=token, redirects=True) as client:
            answer = web.send(client, "GET", url, seconds, repeatable=True, most=most, sink=sink)
        if 200 <= answer.status < 300:
            return answer.data
        cause = f"the server answered {answer.status}"
    except web.TimedOutError as error:
        cause, fix = str(error), f"check the address and the network; then {process.MORE_TIME}"
    except web.TooLargeError as error:
        cause, fix = str(error), "check that the address is the right one; if it is, use a smaller file"
    except web.WebError as error:
        cause = str(error)
    raise DownloadError(f"cannot download {what}: {cause}", fix=fix)


def _chosen_authorities() -> ssl.SSLContext | None:
    """None stands for the system's. On macOS those are in the keychain, which OpenSSL does not read."""
    is_chosen = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    return ssl.create_default_context() if is_chosen else None
