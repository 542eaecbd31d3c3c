"""The options of `add`, and the questions that it may ask the user."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from talosmith.commands.add.secrets import parse_key
from talosmith.model.errors import TalosmithError
from talosmith.repo.roles import RELEASE_NAME

_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


class User(Protocol):
    def secrets(self, questions: Sequence[str]) -> list[str]:
        """One answer each. It is asked once at most."""

    def agrees(self, question: str) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    name: str
    repository: str | None = None
    chart: str | None = None
    version: str | None = None
    namespace: str | None = None
    layer: str | None = None
    secrets: Sequence[str] = ()


def check_request(request: Request) -> None:
    if not RELEASE_NAME.fullmatch(request.name):
        raise TalosmithError(
            f"{request.name!r} cannot be the name of a release",
            fix="use at most 53 lower-case letters, digits and `-`; --chart gives the chart's own name",
        )
    if request.namespace is not None and not _NAMESPACE.fullmatch(request.namespace):
        raise TalosmithError(
            f"{request.namespace!r} cannot be the name of a namespace",
            fix="use at most 63 lower-case letters, digits and `-`",
        )
    if re.search(r"[^!-~]|[?#]", request.repository or ""):  # not quoted: a query may be a credential
        raise TalosmithError("--repo is not a plain address", fix="leave out any space, `?` or `#`")
    paths = [parse_key(each) for each in request.secrets]
    if any(a[: len(b)] == b for i, a in enumerate(paths) for j, b in enumerate(paths) if i != j):
        raise TalosmithError(
            "one --secret is the same as another, or is nested below it", fix="name each value once"
        )
