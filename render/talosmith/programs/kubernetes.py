"""The Kubernetes API over HTTP. A process for each object, as with kubectl, would be too slow."""

import contextlib
import http.client
import json
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from talosmith.model import progress
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, ObjectId, identify, reference
from talosmith.model.paths import items_at, lookup
from talosmith.model.versions import Version
from talosmith.programs import process, web

_USUAL_SECONDS = 30.0
_IN_BETWEEN = "check the address, and any proxy or load balancer in front of the server"
_INDEXES = {"/api": "APIVersions", "/apis": "APIGroupList"}
# The version, the namespace if there is one, and the rest.
_GROUP_PATH = re.compile(
    r"/(?:api/([^/]+)|apis/([^/]+/[^/]+))(?:/namespaces/([^/]+)(?=/(?!status$)))?(?:/(.+))?"
)


@dataclass(frozen=True)
class Response:
    status: int
    body: Any = field(repr=False)
    """The parsed JSON; None if there was none."""
    warnings: tuple[str, ...] = ()

    @classmethod
    def refusal(cls, status: int, message: str) -> "Response":
        """As the server would word it, for a request that is not sent."""
        return cls(status, {"apiVersion": "v1", "kind": "Status", "code": status, "message": message})

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        """The server's reason. After a write it may quote what was written."""
        reason = lookup(self.body, "message") if _is_status(self.body) else None
        return str(reason or http.client.responses.get(self.status, ""))[:2000]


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
    """Safe to share between threads. An answer that is not the API server's own is a `ClusterError`."""

    def __init__(
        self,
        address: str,
        context: ssl.SSLContext | None = None,
        *,
        token: str | None = None,
        socket: str | None = None,
        diagnose: Callable[[], str | None] = lambda: None,
        may_prompt: bool = False,
    ) -> None:
        """`socket` leads to a relay for `address`, and `diagnose` tells why that failed.

        With `may_prompt`, the relay can ask for a login on the terminal during any request.
        """
        self._requesting = progress.paused if may_prompt else contextlib.nullcontext
        self.address = address
        self._base = "http://localhost" if socket else address.rstrip("/")
        self._diagnose = diagnose
        self._groups: dict[str, list[Any]] = {}
        self._new_client = partial(web.client, context, token=token, socket=socket)
        try:
            self._client = self._new_client()
        except web.WebError as error:
            raise ClusterError(str(error), fix="correct or unset it") from None

    def __enter__(self) -> "Api":
        return self

    def __exit__(self, *error: object) -> None:
        """Closes the connections. A later request opens new ones."""
        used, self._client = self._client, self._new_client()
        used.close()

    def get(self, path: str, *, seconds: float | None = None) -> Any:
        """What is at `path`, or None if the server says that nothing is. Passing faults are tried again."""
        answer = self._send("GET", path, seconds, repeatable=True)
        if answer.retry_after is not None:
            raise NoAnswerError(
                f"{self.address} is busy ({answer.status}), and asks for another {answer.retry_after} s",
                fix="try again later",
            )
        response = self._response(answer, path)
        if response.status == 404:
            name = lookup(response.body, "details", "name")
            if name and name not in unquote(path.partition("?")[0]).split("/"):
                raise self._foreign(response, path)
            return None
        if not response.ok:
            raise self._refusal(response)
        if not _is_at(path.partition("?")[0], response.body):
            raise self._foreign(response, path)
        return response.body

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
        text = None if body is None else json.dumps(body)
        response = self._response(self._send(method, path, seconds, text, content_type), path)
        if method != "GET" and response.ok and not lookup(response.body, "kind"):
            raise self._foreign(response, path)
        return response

    def version(self) -> Version | None:
        """Also the first contact, which may have to wait for a login."""
        found = self.get("/version", seconds=process.time_limit())
        if not found:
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
        if found and found.get("kind") != id.kind:
            raise ClusterError(
                f"{self.address} answered with something other than a {id.kind}", fix=_IN_BETWEEN
            )
        return found

    def find(self, id: ObjectId) -> Body | None:
        """As `read`, in the API version that the server prefers."""
        if not id.group:
            return self.read(reference("v1", id))
        # Not every kind of a group is served in its preferred version, which comes first.
        versions = (
            lookup(entry, "groupVersion") for entry in items_at(self.get(f"/apis/{id.group}"), "versions")
        )
        version = next((version for version in versions if self.resource(version, id.kind)), None)
        return self.read(reference(version, id)) if version else None

    def _send(
        self,
        method: str,
        path: str,
        seconds: float | None,
        body: str | None = None,
        content_type: str = "",
        *,
        repeatable: bool = False,
    ) -> web.Answer:
        limit = seconds or process.time_limit(_USUAL_SECONDS)
        headers = {"Accept": "application/json"} | ({"Content-Type": content_type} if body else {})
        url, fix = self._base + path, "check the address, the network and HTTPS_PROXY"
        try:
            with self._requesting():
                return web.send(
                    self._client, method, url, limit, headers=headers, body=body, repeatable=repeatable
                )
        except web.TimedOutError:
            raise NoAnswerError(
                f"{self.address} sent no complete response within the time limit of {limit:g} s",
                fix=f"{fix}; for a slow server, set {process.TIMEOUT_VARIABLE} to a larger number of seconds",
            ) from None
        except web.TooLargeError as error:
            raise ClusterError(
                f"cannot read {path.partition('?')[0]} from {self.address}: {error}",
                fix=f"if that is a list, delete the objects that are no longer needed; or else {_IN_BETWEEN}",
            ) from None
        except web.UntrustedError as error:
            raise ClusterError(
                f"cannot reach {self.address}: {error}",
                fix="check that the CA is this cluster's, and that the certificate names this address; "
                "for an https:// proxy, set SSL_CERT_FILE to its CA",
            ) from None
        except web.BrokenError as error:
            raise ClusterError(f"cannot reach {self.address}: {self._diagnose() or error}", fix=fix) from None
        except web.WebError as error:
            raise ClusterError(f"cannot read from {self.address}: {error}", fix=fix) from None

    def _response(self, answer: web.Answer, path: str) -> Response:
        body = None
        try:
            with contextlib.suppress(ValueError):
                body = json.loads(answer.data)
        except RecursionError:
            raise ClusterError(
                f"the response from {self.address} is nested deeper than Python's limit for JSON",
                fix=f"flatten the object in the cluster, or else {_IN_BETWEEN}",
            ) from None
        warnings = [
            text.partition('"')[2][:-1].replace('\\"', '"') for text in answer.headers.get_list("Warning")
        ]
        response = Response(answer.status, body, tuple(warnings))
        # Callers draw conclusions from these two.
        if answer.status in (403, 404) and not (_is_status(body) or _is_unserved(answer)):
            raise self._foreign(response, path)
        return response

    def _foreign(self, response: Response, path: str) -> ClusterError:
        return ClusterError(
            f"the answer ({response.status}) from {self.address} is not a Kubernetes API server's "
            f"answer for {path.partition('?')[0]}",
            fix=_IN_BETWEEN,
        )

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
        return ClusterError(
            f"{self.address} answered {response.status} {response.message}", fix="try again later"
        )


class ForbiddenError(ClusterError):
    """The identity may not do this."""


class NoAnswerError(ClusterError):
    """The time ran out."""


def group_path(api_version: str) -> str:
    return ("/apis" if "/" in api_version else "/api") + _steps(*api_version.split("/", 1))


def _steps(*names: str) -> str:
    """A name is one step of a path, whatever is in it."""
    if {".", ".."}.intersection(names) or any("/" in name for name in names):
        raise ClusterError(f"no API server accepts a name in {'/'.join(names)!r}", fix="rename the object")
    return "".join("/" + quote(name, safe=":") for name in names)


def _is_status(body: Any) -> bool:
    return bool(lookup(body, "kind") == "Status")


def _is_unserved(answer: web.Answer) -> bool:
    """For a group it lacks, the server sends Go's plain 404. Some proxies do too, with no Audit-Id."""
    is_plain = answer.status == 404 and answer.data.strip() in (b"", b"404 page not found")
    return is_plain and "Audit-Id" in answer.headers


def _is_at(path: str, body: Any) -> bool:
    """Whether `body` is what an API server keeps at `path`."""
    if path.startswith("/openapi/"):
        group, paths = path.removeprefix("/openapi/v3"), lookup(body, "paths")
        return isinstance(paths, dict) and any(served.startswith(group) for served in paths)
    if path == "/version":
        return bool(lookup(body, "gitVersion"))
    if not (match := _GROUP_PATH.fullmatch(unquote(path))):
        return bool(
            lookup(body, "kind") == _INDEXES.get(path, "APIGroup")
            and lookup(body, "name", default="") == path[len("/apis/") :]
        )
    api_version, namespace, steps = match[1] or match[2], match[3], (match[4] or "").split("/")
    if not match[4]:
        resources = lookup(body, "resources")
        return (
            lookup(body, "groupVersion") == api_version
            and isinstance(resources, list)
            and all(lookup(resource, "name") for resource in resources)
        )
    if len(steps) == 1:
        return lookup(body, "apiVersion") == api_version and "items" in body
    # A subresource, such as scale, has an apiVersion of its own.
    return bool(
        (len(steps) > 2 or lookup(body, "apiVersion") == api_version)
        and lookup(body, "metadata", "name") == steps[1]
        and lookup(body, "metadata", "namespace") == namespace
    )
