"""Reaching an API server: proxies, retries, limits, and answers that are not the server's."""

import base64
import json
import socket
import sys
import threading
import time
from datetime import timedelta

import pytest

from support.commands import program
from support.proxies import Proxy
from support.servers import WebServer
from talosmith.model import certificates
from talosmith.model.errors import ClusterError, DownloadError
from talosmith.programs import https, process
from talosmith.programs import web as web_client
from talosmith.programs.download import download
from talosmith.programs.kubernetes import Api, ForbiddenError, NoAnswerError

VERSION = b'{"gitVersion": "v1.34.3"}'
MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "default"}}
PATH = "/api/v1/namespaces/default/configmaps/a"
INVENTORY = "/api/v1/namespaces/kube-system/configmaps/talos-bootstrap-manifests-inventory"
CORE = {"groupVersion": "v1", "resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": True}]}
REMOTE = "192.0.2.7"
"""Never dialled: see `remote`."""


def answer(status, body=b"", **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request: request._send(status, data, headers)


FOREIGN = {
    "a page that says 404": answer(404, b"<html>Not Found</html>", Audit_Id="1"),
    "a Go proxy's 404": answer(404, b"404 page not found\n"),
    "a gateway's 404": answer(404, {"message": "no route"}),
    "another object's 404": answer(404, {"kind": "Status", "details": {"name": "b"}}),
    "a firewall's 403": answer(403, b"<html>Blocked</html>"),
    "a login page": answer(200, b"<html>Log in</html>"),
    "a redirect": answer(302, Location="/version"),
    "nothing": answer(200),
    "an empty object": answer(200, {}),
    "a list": answer(200, []),
    "a status": answer(200, {"kind": "Status", "apiVersion": "v1"}),
    "odd shapes": answer(200, {"paths": 1, "resources": 1, "metadata": 1}),
    "another name": answer(200, MAP | {"metadata": {"name": "b", "namespace": "default"}}),
    "another namespace": answer(200, MAP | {"metadata": {"name": "a", "namespace": "other"}}),
    "another version": answer(200, MAP | {"apiVersion": "v2"}),
    "another group's resources": answer(200, CORE | {"groupVersion": "batch/v1"}),
    "another group's schemas": answer(200, {"paths": {"/apis/batch/v1/": {}}}),
}


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A CA's file, and a server's."""
    authority = certificates.authority("test", timedelta(hours=1))
    identity = certificates.issue(authority, "server", timedelta(hours=1), addresses=["127.0.0.1", REMOTE])
    folder = tmp_path_factory.mktemp("tls")
    (folder / "ca").write_text(authority.certificate)
    (folder / "server").write_text(identity.certificate + identity.key)
    return folder / "ca", folder / "server"


@pytest.fixture
def server(tls):
    with WebServer([tls[1]]) as server:
        server.routes = {"/version": VERSION, "/api/v1": answer(200, CORE)}
        server.port = int(server.host.partition(":")[2])
        yield server


@pytest.fixture
def remote(server, tls, monkeypatch):
    """Asks `server` for its version under another machine's address. All connections stay on loopback."""
    connect = socket.create_connection
    monkeypatch.setattr(
        socket, "create_connection", lambda to, *a, **k: connect(("127.0.0.1", to[1]), *a, **k)
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[0]))
    for name in ("http_proxy", "https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)

    def version(host=REMOTE):
        with https.connect(f"https://{host}:{server.port}", tls[0].read_text(), token="marker-token") as api:
            return str(api.version())

    return version


@pytest.fixture
def waits(monkeypatch):
    """The seconds that retries would have slept."""
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    return waits


def test_a_connection_that_the_server_closed_while_idle_is_opened_again(web):
    hung_up = threading.Event()

    def answer_and_hang_up(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        request.connection.shutdown(socket.SHUT_RDWR)
        hung_up.set()

    web.routes["/"] = answer_and_hang_up
    with Api(web.url) as api:
        assert api.request("GET", "/").ok
        hung_up.wait()

        assert api.request("GET", "/").ok
    with api:
        assert api.request("GET", "/").ok


def test_threads_share_a_few_connections_and_each_gets_its_own_answer(web):
    ports = set()

    def echo(request):
        ports.add(request.client_address[1])
        request.protocol_version, request.close_connection = "HTTP/1.1", False
        request.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return request.path.partition("?")[2].encode()

    web.routes["/"] = echo
    with Api(web.url) as api:
        assert process.parallel(lambda n: api.request("GET", f"/?{n}").body, range(200)) == list(range(200))
    assert len(ports) < 100


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy_is_used_with_its_login_which_no_error_shows(remote, server, tls, monkeypatch, scheme):
    with Proxy(server.port, "me:marker@pass", [tls[1]] if scheme == "https" else None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:marker%40pass@{proxy.host}")
        assert remote() == "1.34.3"
        assert download(f"https://{REMOTE}:{server.port}/version", "it") == VERSION
        assert proxy.tunnels == 2
        with pytest.raises(ClusterError, match="cannot be trusted"):
            remote("other.test")

        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:marker-wrong@{proxy.host}")
        with pytest.raises(ClusterError, match=r"the proxy .* refused") as refused:
            remote()
    assert "marker" not in str(refused.value)
    assert base64.b64encode(b"me:marker-wrong").decode() not in str(refused.value)


def test_an_https_proxy_is_verified_too(remote, server, tls, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with Proxy(server.port, "me:pass", [tls[1]]) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"https://me:pass@{proxy.host}")
        with pytest.raises(ClusterError, match=r"(?s)cannot be trusted.*SSL_CERT_FILE"):
            remote()


def test_what_goes_round_the_proxy(remote, server, monkeypatch):
    with Proxy(server.port, "me:pass") as proxy:

        def is_direct(host=REMOTE, **variables):
            with monkeypatch.context() as patch:
                for name, value in {"HTTPS_PROXY": f"me:pass@{proxy.host}", **variables}.items():
                    patch.setenv(name, value)
                before = proxy.tunnels
                remote(host)
                return proxy.tunnels == before

        for exempt in (
            "192.0.2.0/24",
            "a.test, 192.0.0.0/8,fd00::/8",
            REMOTE,
            f"{REMOTE}:{server.port}",
            "*",
        ):
            assert is_direct(NO_PROXY=exempt), exempt
        for other in ("", "192.0.3.0/24", f"{REMOTE}:1", ".test"):
            assert not is_direct(NO_PROXY=other), other
        assert is_direct("127.0.0.1")
        assert is_direct(HTTPS_PROXY="", ALL_PROXY=f"http://me:pass@{proxy.host}")


@pytest.mark.parametrize("address", ["ftp://me:marker@127.0.0.1:9", "http://me:marker/x@127.0.0.1:9"])
def test_a_proxy_address_that_is_not_valid_is_not_quoted(remote, monkeypatch, address):
    monkeypatch.setenv("HTTPS_PROXY", address)
    with pytest.raises(ClusterError, match="HTTPS_PROXY") as refused:
        remote()
    assert "marker" not in str(refused.value)


def test_retry_after_is_followed_as_long_as_time_allows(web, waits):
    busy = answer(429, Retry_After=8)
    answers = iter([busy, busy, busy, answer(503, Retry_After=3), answer(200, VERSION)] * 2)
    web.routes["/version"] = lambda request: next(answers)(request)
    with Api(web.url) as api:
        assert api.get("/version")
        assert download(f"{web.url}/version", "it") == VERSION
        assert waits == [8, 8, 8, 3] * 2

        web.routes["/version"] = answer(429, Retry_After=3600)
        with pytest.raises(NoAnswerError, match="asks for another 3600 s"):
            api.get("/version")
    assert len(waits) == 8


def test_a_write_is_sent_again_only_if_the_server_turned_it_away(web, waits):
    answers = iter([answer(429, Retry_After=1), answer(500), answer(200, {}), FOREIGN["a Go proxy's 404"]])
    web.routes[PATH] = lambda request: next(answers)(request)
    handler = web._server.RequestHandlerClass
    web._server.RequestHandlerClass = type("Handler", (handler,), {"do_DELETE": handler.do_GET})
    with Api(web.url) as api:
        assert (api.request("DELETE", PATH).status, waits) == (500, [1])
        for _ in range(2):
            with pytest.raises(ClusterError, match="not a Kubernetes API server's"):
                api.request("DELETE", PATH)


def test_an_answer_that_is_too_large_names_the_limit(web, monkeypatch):
    monkeypatch.setattr(web_client, "MOST_BYTES", 1 << 20)
    web.routes["/version"] = bytes((1 << 20) + 1)
    with Api(web.url) as api, pytest.raises(ClusterError, match="limit of 1 MiB"):
        api.version()
    with pytest.raises(DownloadError, match="limit of 1 MiB"):
        download(f"{web.url}/version", "it")


def test_a_token_does_not_follow_a_redirect_to_another_server(web):
    with WebServer() as other:
        other.routes["/"] = lambda request: str(request.headers["Authorization"]).encode()
        web.routes["/"] = answer(302, Location=other.url)
        assert download(web.url, "it", "marker-token") == b"None"


def test_an_answer_that_is_not_the_servers_is_an_error_on_every_path(web):
    paths = [PATH, PATH.rpartition("/")[0], "/api/v1/nodes/a", "/version", "/api", "/api/v1", "/apis"]
    paths += ["/apis/apps", "/apis/apps/v1", "/openapi/v3/apis/apps/v1"]
    believed = []
    with Api(web.url) as api:
        for name, route in FOREIGN.items():
            for path in paths:
                web.routes[path] = route
                try:
                    believed.append((name, path, api.get(path)))
                except ForbiddenError:
                    believed.append((name, path))
                except ClusterError:
                    continue
    assert believed == []


def test_a_real_servers_answers_are_believed(cluster):
    found = ["/api", "/apis", "/apis/apps", "/apis/apps/v1", "/openapi/v3", "/openapi/v3/apis/batch/v1"]
    found += ["/api/v1/nodes?limit=1", "/api/v1/namespaces/default", "/api/v1/namespaces/default/status"]
    found += ["/apis/rbac.authorization.k8s.io/v1/clusterroles/system:node"]
    absent = ["/api/v2", "/apis/none.test", "/apis/none.test/v1", "/apis/apps/v9", "/apis/apps/v1/nothings/a"]
    absent += [
        "/apis/none.test/v1/things/a",
        "/openapi/v3/apis/none.test/v1",
        PATH.replace("default", "none"),
    ]

    assert [path for path in found + absent if cluster.api.get(path) is None] == absent


@pytest.mark.parametrize("through", ["token", "kubectl"])
def test_drift_calls_a_proxys_answer_unreadable_and_never_missing(repo, server, tls, through):
    def body(name):
        return MAP | {"metadata": {"name": name, "namespace": "default"}}

    bodies = [body(f"n{index}") for index in range(len(FOREIGN))]
    bodies += [body("absent"), body("a") | {"apiVersion": "apps/v1", "kind": "Deployment"}]
    repo.write("bootstrap/maps.yaml", "\n---\n".join(map(json.dumps, bodies)))
    server.routes |= {f"{PATH[:-1]}n{index}": route for index, route in enumerate(FOREIGN.values())}
    server.routes[f"{PATH[:-1]}absent"] = answer(404, {"kind": "Status", "details": {"name": "absent"}})
    server.routes[INVENTORY] = answer(404, {"kind": "Status"})
    server.routes["/apis/apps/v1"] = FOREIGN["a page that says 404"]
    kubeconfig = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server.url, "certificate-authority": str(tls[0])}}],
        "users": [{"name": "a", "user": {"token": "a"}}],
    }
    access = {
        "token": ["--server", server.url, "--ca", tls[0], "--token-file", repo.write("token", "a")],
        "kubectl": ["--kubeconfig", repo.write("kubeconfig", json.dumps(kubeconfig))],
    }

    outcome = repo.run("drift", "--format=json", *access[through]).expect(2)

    assert [finding["object"]["name"] for finding in outcome.of("missing")] == ["absent"]
    assert len(outcome.of("unreadable")) == len(FOREIGN) + 1


def test_the_libraries_load_only_when_they_are_used():
    modules = "talosmith.api, talosmith.programs.https, talosmith.programs.download, talosmith.rules.run"
    loaded = program(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)").split()
    assert not {"httpx2", "tenacity", "re2", "wcmatch", "json5"}.intersection(loaded)
