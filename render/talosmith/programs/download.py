"""Plain HTTP downloads."""

import ssl

from talosmith.model.errors import DownloadError
from talosmith.programs import process, web


def download(url: str, what: str, token: str | None = None) -> bytes:
    """`token` is not sent on after a redirect to another host."""
    try:
        with web.client(ssl.create_default_context(), token=token, redirects=True) as client:
            answer = web.send(client, "GET", url, process.time_limit(), repeatable=True)
        if 200 <= answer.status < 300:
            return answer.data
        cause = f"the server answered {answer.status}"
    except web.WebError as error:
        cause = str(error)
    raise DownloadError(
        f"cannot download {what}: {cause}", fix="check the address and the network, then try again"
    )
