"""Plain HTTP downloads."""

import ssl

from talosmith.model.errors import DownloadError
from talosmith.programs import process, web

_PROGRAM_BYTES = 512 << 20
_PROGRAM_SECONDS = 900.0


def download(url: str, what: str, token: str | None = None, *, program: bool = False) -> bytes:
    """`token` is not sent on after a redirect to another host. A `program` may be larger, and take longer."""
    seconds, most = (_PROGRAM_SECONDS, _PROGRAM_BYTES) if program else (0, None)
    try:
        with web.client(ssl.create_default_context(), token=token, redirects=True) as client:
            answer = web.send(
                client, "GET", url, max(seconds, process.time_limit()), repeatable=True, most=most
            )
        if 200 <= answer.status < 300:
            return answer.data
        cause = f"the server answered {answer.status}"
    except web.WebError as error:
        cause = str(error)
    raise DownloadError(
        f"cannot download {what}: {cause}", fix="check the address and the network, then try again"
    )
