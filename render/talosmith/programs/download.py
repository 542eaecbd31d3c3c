"""Plain HTTP downloads."""

import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Mapping

from talosmith.model.errors import DownloadError
from talosmith.programs import process

MAX_DOWNLOAD_BYTES = 64 << 20


def download(url: str, what: str, secret_headers: Mapping[str, str] | None = None) -> bytes:
    """`secret_headers` are not sent on after a redirect."""
    limit = process.time_limit()
    deadline = time.monotonic() + limit
    data = bytearray()
    try:
        if not url.startswith(("https://", "http://")):
            raise ValueError
        request = urllib.request.Request(url, headers={"User-Agent": "talosmith"})
        for name, value in (secret_headers or {}).items():
            request.add_unredirected_header(name, value)
        with urllib.request.urlopen(request, timeout=limit) as response:
            while chunk := response.read1(1 << 20):
                data += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(data) > MAX_DOWNLOAD_BYTES:
                    raise OSError(f"it is larger than {MAX_DOWNLOAD_BYTES >> 20} MiB")
            if response.length:
                raise http.client.IncompleteRead(b"")
        return bytes(data)
    except urllib.error.HTTPError as error:
        error.close()
        cause = f"the server answered {error.code}"
    except TimeoutError:
        cause = f"no whole answer within {limit:g} s"
    except OSError as error:
        cause = str(getattr(error, "reason", error))
    except (ValueError, http.client.InvalidURL):
        cause = "its address is not valid"
    except http.client.HTTPException:
        cause = "the answer was cut short"
    raise DownloadError(
        f"cannot download {what}: {cause}", fix="check the address and the network, then try again"
    )
