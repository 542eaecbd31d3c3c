"""HTTP, for the API server and for downloads. The libraries load slowly, so each is imported when used."""

import os
import re
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from talosmith.programs.workers import in_worker

if TYPE_CHECKING:
    from httpx2 import Client, Headers
    from tenacity import RetryCallState

MOST_BYTES = 64 << 20
_TRIES = 3
_INVITED_TRIES = 11  # as client-go, when each answer has a Retry-After
# As Go has it, and so kubectl and helm: no ALL_PROXY, and no proxy for this machine.
_NO_PROXY = dict.fromkeys(("all://", "all://localhost", "all://127.0.0.0/8", "all://[::1]"))

Sink = Callable[["Headers"], Callable[[bytes], object]]
"""Takes a successful answer's body in place of `Answer.data`. Each try asks it anew for a way to write."""


class WebError(Exception):
    """Why no whole answer came. A library's own text can quote a login or a token; this never does."""


class BrokenError(WebError):
    """Another try may work."""


class TimedOutError(WebError):
    pass


class TooLargeError(WebError):
    pass


class UntrustedError(WebError):
    pass


@dataclass(frozen=True, repr=False)
class Answer:
    status: int
    headers: "Headers"
    data: bytes

    @property
    def retry_after(self) -> int | None:
        """The seconds for which a busy server asks us to wait."""
        seconds = self.headers.get("Retry-After", "")
        return int(seconds) if self.is_busy and re.fullmatch(r"[0-9]{1,9}", seconds) else None

    @property
    def is_busy(self) -> bool:
        return self.status == 429 or self.status >= 500


def client(
    context: ssl.SSLContext | None,
    *,
    token: str | None = None,
    socket: str | None = None,
    redirects: bool = False,
) -> "Client":
    """Keeps connections open, and is safe to share between threads. `token` stays with its host."""
    import httpx2

    try:
        return httpx2.Client(
            verify=context or True,
            headers={"User-Agent": "talosmith"} | ({"Authorization": f"Bearer {token}"} if token else {}),
            transport=httpx2.HTTPTransport(uds=socket) if socket else None,
            follow_redirects=redirects,
            mounts=_NO_PROXY,
            # Without these variables httpx2 would take macOS's proxy, but not its exceptions.
            trust_env=any(os.environ[name] for name in os.environ if re.fullmatch("(?i)https?_proxy", name)),
        )
    except (ValueError, httpx2.InvalidURL):
        raise WebError(
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an http://, https:// or socks5:// address"
        ) from None


def send(
    client: "Client",
    method: str,
    url: str,
    seconds: float,
    *,
    headers: Mapping[str, str] | None = None,
    body: str | None = None,
    repeatable: bool = False,
    most: int | None = None,
    sink: Sink | None = None,
) -> Answer:
    """Passing faults are tried again if the request is `repeatable`; a 429 with Retry-After always is."""
    import tenacity

    def invitation(state: "RetryCallState") -> int | None:
        return state.outcome.result().retry_after if state.outcome and not state.outcome.failed else None

    def is_passing(answer: Answer) -> bool:
        return answer.is_busy if repeatable else answer.status == 429 and answer.retry_after is not None

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(is_passing)
        | tenacity.retry_if_exception(lambda error: repeatable and isinstance(error, BrokenError)),
        wait=lambda state: invitation(state) or 0.1 * state.attempt_number,
        stop=lambda state: (
            state.attempt_number >= (_TRIES if invitation(state) is None else _INVITED_TRIES)
            or tenacity.stop_before_delay(seconds)(state)
        ),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    request = (client, method, url, seconds, headers, body, most or MOST_BYTES, sink)
    return in_worker(lambda: retrying(_send_once, *request))


def _send_once(
    client: "Client",
    method: str,
    url: str,
    seconds: float,
    headers: Mapping[str, str] | None,
    body: str | None,
    most: int,
    sink: Sink | None,
) -> Answer:
    import httpx2
    from socksio import SOCKSError

    deadline, data, response = time.monotonic() + seconds, bytearray(), None
    try:
        with client.stream(method, url, headers=headers, content=body, timeout=seconds) as response:
            write, size = sink(response.headers) if sink and response.is_success else data.extend, 0
            for chunk in response.iter_bytes():
                write(chunk)
                size += len(chunk)
                if time.monotonic() > deadline:
                    raise TimeoutError
                if size > most:
                    raise TooLargeError(f"the response is larger than the limit of {most >> 20} MiB")
        return Answer(response.status_code, response.headers, bytes(data))
    except (httpx2.TimeoutException, TimeoutError):
        raise TimedOutError(f"no complete response came within the time limit of {seconds:g} s") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, UnicodeError):
        raise WebError("its address is not valid") from None
    except httpx2.TooManyRedirects:
        raise WebError(f"it redirects more than {client.max_redirects} times") from None
    except (httpx2.ProxyError, SOCKSError) as error:
        # What follows an HTTP status is the proxy's own text. The SOCKS messages are fixed.
        cause = re.sub(r"^(\d+) .*", r"\1", str(error)).rstrip(".")
        raise WebError(f"the proxy in HTTPS_PROXY or HTTP_PROXY refused ({cause})") from None
    except httpx2.HTTPError as error:
        raise (BrokenError("the answer was cut short") if response else _system_cause(error)) from None


def _system_cause(error: BaseException | None) -> WebError:
    while error and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        return UntrustedError(f"a certificate cannot be trusted: {error.verify_message}")
    return BrokenError(getattr(error, "strerror", None) or "the connection broke")
