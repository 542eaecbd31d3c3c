"""A loopback web server: plain files, a Helm repository and an OCI registry."""

import base64
import hashlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from talosmith.model import yaml

_OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


class WebServer:
    def __init__(self, tls_files=None):
        self.routes = {}
        """By path: bytes, a status, `(bytes, headers)`, or a function of the request."""
        self.requests = []
        self.login = None
        """`user:password`, if one is needed."""
        self.closing = threading.Event()
        self._entries = {}
        self._tags = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self._server.handle_error = lambda *_: None
        if tls_files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls_files)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls_files else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add_chart(self, name, version, data):
        file = f"{name}-{version}.tgz"
        self.routes[f"/{file}"] = data
        entry = {"apiVersion": "v2", "name": name, "version": version, "urls": [file]}
        self._entries.setdefault(name, []).append(entry)
        self.routes["/index.yaml"] = yaml.dump({"apiVersion": "v1", "entries": self._entries}).encode()

    def add_oci_chart(self, name, version, data):
        """At oci://HOST/charts/NAME."""
        base, tag = f"/v2/charts/{name}", version.replace("+", "_")

        def blob(media_type, content):
            self.routes[f"{base}/blobs/{_digest(content)}"] = content
            return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}

        config = json.dumps({"apiVersion": "v2", "name": name, "version": version}).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": _OCI_MANIFEST,
            "config": blob("application/vnd.cncf.helm.config.v1+json", config),
            "layers": [blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", data)],
        }
        text = json.dumps(manifest).encode()
        for reference in (tag, _digest(text)):
            headers = {"Content-Type": _OCI_MANIFEST, "Docker-Content-Digest": _digest(text)}
            self.routes[f"{base}/manifests/{reference}"] = (text, headers)
        self._tags.setdefault(name, []).append(tag)
        self.routes[f"{base}/tags/list"] = json.dumps(
            {"name": f"charts/{name}", "tags": self._tags[name]}
        ).encode()
        self.routes["/v2/"] = b"{}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner = self.server.owner
        owner.requests.append(self.path)
        wanted = owner.login and f"Basic {base64.b64encode(owner.login.encode()).decode()}"
        if wanted and self.headers.get("Authorization") != wanted:
            return self._send(401, b"", {"WWW-Authenticate": 'Basic realm="test"'})
        answer = owner.routes.get(self.path.partition("?")[0], 404)
        answer = answer(self) if callable(answer) else answer
        if isinstance(answer, int):
            return self._send(answer, b"", {})
        return answer is not None and self._send(
            200, *(answer if isinstance(answer, tuple) else (answer, {}))
        )

    do_HEAD = do_PATCH = do_POST = do_GET

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
