"""A mock of GitHub's API on loopback, with the requests that concern one pull request's comments."""

import json
from urllib.parse import parse_qs, urlsplit

REPOSITORY = "example/cluster"
TOKEN = "marker-github-token"
BOT = "github-actions[bot]"
NUMBER = 7
_COMMENTS = f"/repos/{REPOSITORY}/issues/{NUMBER}/comments"


class GitHub:
    def __init__(self, web):
        self.url, self._routes = web.url, web.routes
        self.head = "a" * 40
        """The pull request's newest commit."""
        self.comments = []
        self.may_write = True
        self.faults = {}
        """By the name of a request: answers that replace the next real ones, as `(status, headers)`."""
        self.loses_answers = False
        """It stores a new comment, and then answers 502."""
        self.requests = []
        self._route("/graphql", POST=self._viewer)
        self._route(f"/repos/{REPOSITORY}/pulls/{NUMBER}", GET=self._pull)
        self._route(_COMMENTS, GET=self._list, POST=self._create)

    @property
    def ours(self):
        """The text of each comment by the job's token."""
        return [comment["body"] for comment in self.comments if comment["user"] == {"login": BOT}]

    def add(self, login, body):
        """A deleted account has no login."""
        id = 1000 + len(self.comments)
        url = f"{self.url}/{REPOSITORY}/pull/{NUMBER}#issuecomment-{id}"
        self.comments.append({"id": id, "user": login and {"login": login}, "body": body, "html_url": url})
        self._route(f"/repos/{REPOSITORY}/issues/comments/{id}", PATCH=self._edit)
        return self.comments[-1]

    def _route(self, path, **handlers):
        def answer(request):
            handler = handlers[request.command]
            self.requests.append(name := handler.__name__.lstrip("_"))
            body = json.loads(request.rfile.read(int(request.headers.get("Content-Length", 0))) or "{}")
            if request.headers["Authorization"] != f"Bearer {TOKEN}":
                status, value, headers = 401, {"message": "Bad credentials"}, {}
            elif self.faults.get(name):
                (status, headers), value = self.faults[name].pop(0), {}
            elif "body" in body and not self.may_write:
                status, value, headers = 403, {"message": "Resource not accessible by integration"}, {}
            elif len(body.get("body", "")) > 65_536:
                status, value, headers = 422, {"message": "Validation Failed"}, {}
            else:
                status, value, headers = handler(urlsplit(request.path), body)
            request._send(status, json.dumps(value).encode(), headers)

        self._routes[path] = answer

    def _viewer(self, url, body):
        return 200, {"data": {"viewer": {"login": BOT}}}, {}

    def _pull(self, url, body):
        return 200, {"head": {"sha": self.head}}, {}

    def _list(self, url, body):
        query = {name: int(value) for name, [value] in parse_qs(url.query).items()}
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        link = f'<{self.url}{_COMMENTS}?per_page={size}&page={page + 1}>; rel="next"'
        headers = {"Link": link} if page * size < len(self.comments) else {}
        return 200, self.comments[(page - 1) * size : page * size], headers

    def _create(self, url, body):
        comment = self.add(BOT, body["body"])
        return (502, {}, {}) if self.loses_answers else (201, comment, {})

    def _edit(self, url, body):
        # As on GitHub, a token that may write can edit anyone's comment.
        [comment] = (comment for comment in self.comments if url.path.endswith(f"/{comment['id']}"))
        comment["body"] = body["body"]
        return 200, comment, {}
