"""The Kubernetes API over HTTP. A process for each object, as with kubectl, would be too slow."""

import contextlib
import http.client
import json
import queue
import select
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, identify
from talosmith.model.paths import lookup
from talosmith.model.versions import Version
from talosmith.programs import process

_TRIES = 3
_MOST_SECONDS = 30.0
_MOST_BYTES = 64 << 20

Connect = Callable[[float], http.client.HTTPConnection]


@dataclass(frozen=True)
class Response:
    status: int
    body: Any = field(repr=False)
    """The parsed JSON; None if there was none."""
    warnings: tuple[str, ...] = ()
    retry_after: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        """The server's reason. After a write it may quote what was written."""
        return str(lookup(self.body, "message", default=http.client.responses.get(self.status, "")))[:2000]


@dataclass(frozen=True)
class Resource:
    """How a server serves a kind."""

    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = ("namespaces", namespace or "default") if self.namespaced else ()
        return group_path(self.api_version) + _steps(*scope, self.plural, *([name] if name else []))


class Api:
    """Safe to share between threads."""

    def __init__(
        self,
        connect: Connect,
        address: str,
        *,
        prefix: str = "",
        headers: Mapping[str, str] | None = None,
        diagnose: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`diagnose` tells why something between us and the server failed."""
        self.address = address
        self._connect = connect
        self._prefix = prefix
        self._headers = {"Accept": "application/json", "User-Agent": "talosmith", **(headers or {})}
        self._diagnose = diagnose
        self._idle: queue.SimpleQueue[http.client.HTTPConnection] = queue.SimpleQueue()
        self._groups: dict[str, list[Any]] = {}

    def __enter__(self) -> "Api":
        return self

    def __exit__(self, *error: object) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def get(self, path: str, *, seconds: float | None = None) -> Any:
        """What is at `path`, or None if the server says that nothing is. Passing faults are tried again."""
        for attempt in range(1, _TRIES + 1):
            try:
                response = self.request("GET", path, seconds=seconds)
            except _PassingError:
                if attempt == _TRIES:
                    raise
                time.sleep(0.1 * attempt)
                continue
            if (response.status != 429 and response.status < 500) or attempt == _TRIES:
                break
            time.sleep(
                min(int(response.retry_after), 2) if response.retry_after.isdecimal() else 0.1 * attempt
            )
        if response.ok and isinstance(response.body, dict):
            return response.body
        if response.status == 404:
            return None
        raise self._refusal(response)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = "application/json",
        seconds: float | None = None,
    ) -> Response:
        """One request, whatever its status."""
        limit = seconds or min(process.time_limit(), _MOST_SECONDS)
        connection = self._connection(limit)
        headers = self._headers if body is None else {**self._headers, "Content-Type": content_type}
        try:
            connection.timeout = limit
            if connection.sock:
                connection.sock.settimeout(limit)
            connection.request(
                method, self._prefix + path, None if body is None else json.dumps(body), headers
            )
            response = _read(connection.getresponse(), time.monotonic() + limit)
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise self._unreachable(error, limit) from None
        self._idle.put(connection)
        return response

    def version(self) -> Version | None:
        """Also the first contact, which may have to wait for a login."""
        found = self.get("/version", seconds=process.time_limit())
        if not lookup(found, "gitVersion"):
            raise ClusterError(f"{self.address} is not a Kubernetes API server", fix="check the address")
        return Version.parse(str(found["gitVersion"]))

    def resource(self, api_version: str, kind: str, *, refresh: bool = False) -> Resource | None:
        """None if the server does not serve the kind. `refresh` is for after a CRD was created."""
        if refresh or api_version not in self._groups:
            self._groups[api_version] = lookup(self.get(group_path(api_version)), "resources", default=[])
        for each in self._groups[api_version]:
            if each.get("kind") == kind and "/" not in each["name"]:
                return Resource(api_version, each["name"], bool(each.get("namespaced")))
        return None

    def read(self, body: Body) -> Body | None:
        """The live object with the identity of `body`, if there is one."""
        id = identify(body)
        resource = self.resource(body["apiVersion"], id.kind)
        found: Body | None = self.get(resource.path(id.namespace, id.name)) if resource else None
        if found and not (
            found.get("kind") == id.kind and lookup(found, "metadata", "name") and found.get("apiVersion")
        ):
            raise ClusterError(f"{self.address} answered with something else than a {id.kind}")
        return found

    def _connection(self, seconds: float) -> http.client.HTTPConnection:
        try:
            connection = self._idle.get_nowait()
        except queue.Empty:
            return self._connect(seconds)
        # An idle connection has something to read only if the server has hung up. It reopens by itself.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection

    def _refusal(self, response: Response) -> ClusterError:
        if response.status == 401:
            return ClusterError(
                f"{self.address} does not accept these credentials (401)",
                fix="log in again; for a token, check its issuer, audience and claims",
            )
        if response.status == 403:
            return ForbiddenError(f"forbidden (403): {response.message}")
        if response.body is None and (cause := self._diagnose()):
            return ClusterError(
                f"cannot reach {self.address}: {cause}", fix="check the kubeconfig and the network"
            )
        cause = f"{response.status} {response.message}" if not response.ok else "something that is not JSON"
        return ClusterError(f"{self.address} answered {cause}", fix="try again later")

    def _unreachable(self, error: Exception, limit: float) -> ClusterError:
        if isinstance(error, ssl.SSLCertVerificationError):
            return ClusterError(
                f"the certificate of {self.address} cannot be trusted: {error.verify_message}",
                fix="check that the CA is this cluster's, and that the certificate names this address",
            )
        fix = "check the address and the network"
        if isinstance(error, TimeoutError):
            return NoAnswerError(f"{self.address} did not answer within {limit:g} s", fix=fix)
        cause = self._diagnose() or getattr(error, "strerror", None) or "the connection broke"
        return _PassingError(f"cannot reach {self.address}: {cause}", fix=fix)


class ForbiddenError(ClusterError):
    """The identity may not do this."""


class NoAnswerError(ClusterError):
    """The time ran out."""


class _PassingError(ClusterError):
    pass


def group_path(api_version: str) -> str:
    return ("/apis" if "/" in api_version else "/api") + _steps(*api_version.split("/", 1))


def _steps(*names: str) -> str:
    """A name is one step of a path, whatever is in it."""
    if {".", ".."}.intersection(names) or any("/" in name for name in names):
        raise ClusterError(f"no API server accepts a name in {'/'.join(names)!r}", fix="rename the object")
    return "".join("/" + quote(name, safe=":") for name in names)


def _read(answer: http.client.HTTPResponse, deadline: float) -> Response:
    data = bytearray()
    while chunk := answer.read1(1 << 20):
        data += chunk
        if time.monotonic() > deadline or len(data) > _MOST_BYTES:
            raise TimeoutError
    if answer.length:
        raise http.client.IncompleteRead(b"")
    answer.close()
    body = None
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(data)
    warnings = [
        each.partition('"')[2][:-1].replace('\\"', '"') for each in answer.headers.get_all("Warning", [])
    ]
    return Response(answer.status, body, tuple(warnings), answer.headers.get("Retry-After", ""))
