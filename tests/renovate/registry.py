"""A loopback stand-in for the three sources that Renovate asks: chart index, image tags, GitHub releases."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RELEASED = "2020-01-01T00:00:00Z"


@contextmanager
def serve(versions: Mapping[str, Sequence[str]], archives: Path | None = None) -> Iterator[str]:
    """Offer these versions, by the last part of a dependency's name, and yield the server's URL.

    `archives` holds the packaged charts, for a test that goes on to pull one.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path == "/index.yaml":
                entries = {
                    name: [_chart(name, version) for version in offered] for name, offered in versions.items()
                }
                self.answer(200, {"apiVersion": "v1", "entries": entries})
            elif archives and self.path.endswith(".tgz"):
                self.answer(200, (archives / Path(self.path).name).read_bytes())
            elif tags := re.match(r"/v2/mirror/([^/]+)/tags/list", self.path):
                self.answer(200, {"tags": list(versions.get(tags[1], ()))})
            else:
                self.answer(200 if self.path == "/v2/" else 404, {})

        def do_POST(self) -> None:
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            nodes = [_release(version) for version in versions.get(query["variables"]["name"], ())]
            page = {"pageInfo": {"hasNextPage": False}, "nodes": nodes}
            self.answer(200, {"data": {"repository": {"isRepoPrivate": True, "payload": page}}})

        def answer(self, status: int, body: object) -> None:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _chart(name: str, version: str) -> dict[str, object]:
    return {"name": name, "version": version, "created": RELEASED, "urls": [f"{name}-{version}.tgz"]}


def _release(version: str) -> dict[str, object]:
    return {
        "version": version,
        "releaseTimestamp": RELEASED,
        "isDraft": False,
        "isPrerelease": "-" in version,
        "url": f"https://example.com/{version}",
        "id": None,
        "name": None,
        "description": None,
    }
