"""A pull request's comments, through GitHub's API."""

import contextlib
import itertools
import json
import os
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from talosmith.model.errors import TalosmithError
from talosmith.model.paths import lookup
from talosmith.programs import actions, process, web

if TYPE_CHECKING:
    from httpx2 import Client

_HEADERS = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
_AGAIN = "run the job again; the report is in the step summary"


class GitHubError(TalosmithError):
    """GitHub could not be reached, or refused."""


class NotAllowedError(GitHubError):
    """The token is valid, but lacks a permission."""


@dataclass(frozen=True)
class Comment:
    id: int
    body: str
    url: str


class PullRequest:
    def __init__(self, client: "Client", number: int) -> None:
        self._client, self._number = client, number
        self._repository = f"{_address('GITHUB_API_URL')}/repos/{os.environ['GITHUB_REPOSITORY']}"

    def head(self) -> str:
        """Its newest commit."""
        return _text(self._ask("GET", f"{self._repository}/pulls/{self._number}"), "head", "sha")

    def own_comments(self) -> list[Comment]:
        """Those by the token's user or app."""
        # REST's /user is closed to a job's token.
        viewer = self._ask("POST", _address("GITHUB_GRAPHQL_URL"), {"query": "query { viewer { login } }"})
        login = _text(viewer, "data", "viewer", "login")
        return [
            Comment(int(item["id"]), item.get("body") or "", _text(item, "html_url"))
            for item in self._comments()
            if lookup(item, "user", "login") == login
        ]

    def add_comment(self, body: str) -> str:
        """Returns its URL. It is not tried again, since that could add two."""
        url = f"{self._repository}/issues/{self._number}/comments"
        return _text(_json(self._send("POST", url, {"body": body}, repeatable=False)), "html_url")

    def edit_comment(self, comment: Comment, body: str) -> str:
        """Returns its URL."""
        self._ask("PATCH", f"{self._repository}/issues/comments/{comment.id}", {"body": body})
        return comment.url

    def _comments(self) -> Iterator[Any]:
        # By number and not by the URL in `Link`, so that no answer decides where the token goes.
        for page in itertools.count(1):
            url = f"{self._repository}/issues/{self._number}/comments?per_page=100&page={page}"
            answer = self._send("GET", url)
            if not isinstance(items := _json(answer), list):
                raise GitHubError("GitHub's answer is not a list of comments", fix=_AGAIN)
            yield from items
            if not items or 'rel="next"' not in answer.headers.get("Link", ""):
                return

    def _ask(self, method: str, url: str, body: object = None) -> Any:
        return _json(self._send(method, url, body))

    def _send(self, method: str, url: str, body: object = None, *, repeatable: bool = True) -> web.Answer:
        text = None if body is None else json.dumps(body)
        seconds = process.time_limit()
        answer = web.send(
            self._client, method, url, seconds, headers=_HEADERS, body=text, repeatable=repeatable
        )
        if 200 <= answer.status < 300:
            return answer
        if answer.status == 401:
            raise GitHubError("GitHub does not accept the token", fix="check the input `token`")
        if _is_rate_limit(answer):
            raise GitHubError("the token has reached GitHub's rate limit", fix=_AGAIN)
        if answer.status == 403:
            raise NotAllowedError("the token is not allowed to comment on this pull request")
        raise GitHubError(f"cannot update the comment: GitHub answered {answer.status}", fix=_AGAIN)


@contextlib.contextmanager
def connect(token: str, number: int) -> Iterator[PullRequest]:
    """No redirect is followed."""
    try:
        with web.client(ssl.create_default_context(), token=token) as client:
            yield PullRequest(client, number)
    except web.WebError as error:
        raise GitHubError(f"cannot reach GitHub: {error}", fix=_AGAIN) from None


def _address(variable: str) -> str:
    if not actions.is_safe_for_tokens(url := os.environ[variable]):
        raise GitHubError(f"{variable} is not an https:// address", fix="do not set it yourself")
    return url


def _is_rate_limit(answer: web.Answer) -> bool:
    """GitHub answers 403 for that too, and not always with a header that says so."""
    spent = answer.headers.get("X-RateLimit-Remaining") == "0" or "Retry-After" in answer.headers
    return answer.status in (403, 429) and (spent or b"rate limit" in answer.data)


def _json(answer: web.Answer) -> Any:
    try:
        return json.loads(answer.data)
    except ValueError:
        raise GitHubError("GitHub's answer is not JSON", fix=_AGAIN) from None


def _text(value: Any, *path: str) -> str:
    if not isinstance(found := lookup(value, *path), str):
        raise GitHubError(f"GitHub's answer has no {'.'.join(path)}", fix=_AGAIN)
    return found
