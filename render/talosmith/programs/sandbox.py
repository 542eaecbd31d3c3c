"""A temporary API server: real etcd and kube-apiserver on loopback, gone when the block ends."""

import contextlib
import json
import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from talosmith.model import certificates, progress
from talosmith.model.certificates import Identity
from talosmith.model.encoding import to_base64
from talosmith.model.errors import ClusterError, ProgramError
from talosmith.programs import catalog, https, process
from talosmith.programs.kubernetes import Api
from talosmith.programs.watcher import temporary_folder

PROGRAMS = ("etcd", "kube-apiserver")
_LOOPBACK = "127.0.0.1"
_LIFETIME = timedelta(days=1)


@dataclass(frozen=True)
class Sandbox:
    url: str
    etcd_url: str
    authority: Identity
    """Signs the server's certificate, and is trusted for clients'."""
    token: str = field(repr=False)
    """An admin's."""
    folder: Path
    api: Api
    """With that token."""
    services: Mapping[str, process.Service] = field(repr=False, default_factory=dict)

    def wait(self) -> None:
        """Until the server is ready."""
        with progress.task("starting the temporary API server"):
            _await_ready(self.api, self.services)


@contextlib.contextmanager
def api_server(
    arguments: Sequence[str] = (), files: Mapping[str, str] | None = None, authority: Identity | None = None
) -> Iterator[Sandbox]:
    """`files` are written to the server's folder, for which `{folder}` stands in `arguments`.

    etcd keeps its data there too. It is encrypted, under a key that exists only in memory.
    """
    with starting(arguments, files, authority) as sandbox:
        sandbox.wait()
        yield sandbox


@contextlib.contextmanager
def starting(
    arguments: Sequence[str] = (), files: Mapping[str, str] | None = None, authority: Identity | None = None
) -> Iterator[Sandbox]:
    """`api_server`, for a caller that has other work to do before it calls `wait`."""
    for name in PROGRAMS:
        catalog.require(name)
    authority = authority or certificates.authority("talosmith sandbox", _LIFETIME)
    serving = certificates.issue(authority, "kube-apiserver", _LIFETIME, addresses=[_LOOPBACK])
    token = os.urandom(16).hex()
    own = {
        "ca.crt": authority.certificate,
        "server.crt": serving.certificate,
        "server.key": serving.key,
        "tokens.csv": f"{token},admin,admin,system:masters\n",
    }
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(temporary_folder()))
        for name, text in {**own, **(files or {})}.items():
            (folder / name).write_text(text, encoding="utf-8")
        client, peer, port = free_ports(3)
        # The user's own settings must not point these at something real.
        env: dict[str, str | None] = {name: None for name in os.environ if name.startswith(("ETCD", "KUBE"))}
        env["GOGC"] = "200"  # big CRDs make much garbage, and load sooner if it is collected less often
        etcd = stack.enter_context(process.serve("etcd", _etcd_arguments(folder, client, peer), env=env))
        words = [*_server_arguments(client, port), *arguments]
        words = [word.replace("{folder}", str(folder)) for word in words]
        server = stack.enter_context(process.serve("kube-apiserver", [*words, _encryption()], env=env))
        url = f"https://{_LOOPBACK}:{port}"
        api = stack.enter_context(https.connect(url, authority.certificate, token=token))
        yield Sandbox(
            url,
            f"http://{_LOOPBACK}:{client}",
            authority,
            token,
            folder,
            api,
            {"etcd": etcd, "kube-apiserver": server},
        )


def free_ports(number: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((_LOOPBACK, 0))) for _ in range(number)]
        return [listener.getsockname()[1] for listener in listeners]


def _etcd_arguments(folder: Path, client: int, peer: int) -> list[str]:
    return [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls=http://{_LOOPBACK}:{client}",
        f"--advertise-client-urls=http://{_LOOPBACK}:{client}",
        f"--listen-peer-urls=http://{_LOOPBACK}:{peer}",
        f"--initial-advertise-peer-urls=http://{_LOOPBACK}:{peer}",
        f"--initial-cluster=default=http://{_LOOPBACK}:{peer}",
        # A lone member need not wait long before it elects itself. Shorter ticks only burn time.
        "--heartbeat-interval=50",
        "--election-timeout=250",
        "--unsafe-no-fsync",  # the data is thrown away
    ]


def _server_arguments(etcd: int, port: int) -> list[str]:
    return [
        f"--etcd-servers=http://{_LOOPBACK}:{etcd}",
        f"--bind-address={_LOOPBACK}",
        f"--advertise-address={_LOOPBACK}",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        # Webhooks and APIServices resolve to endpoints, of which there are none, so no ClusterIP is dialled.
        "--enable-aggregator-routing",
        "--allow-privileged",
        "--authorization-mode=Node,RBAC",
        "--anonymous-auth=false",
        "--enable-bootstrap-token-auth",
        "--service-cluster-ip-range=10.96.0.0/12",
        "--cert-dir={folder}",
        "--client-ca-file={folder}/ca.crt",
        "--tls-cert-file={folder}/server.crt",
        "--tls-private-key-file={folder}/server.key",
        "--token-auth-file={folder}/tokens.csv",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file={folder}/server.key",
        "--service-account-signing-key-file={folder}/server.key",
    ]


def _encryption() -> process.Piped:
    key = {"name": "throwaway", "secret": to_base64(os.urandom(32))}
    config = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["*.*"], "providers": [{"secretbox": {"keys": [key]}}]}],
    }
    return process.Piped(json.dumps(config), "--encryption-provider-config=")


def _await_ready(api: Api, services: Mapping[str, process.Service]) -> None:
    deadline = time.monotonic() + (limit := process.time_limit())
    while time.monotonic() < deadline:
        for name, service in services.items():
            if not service.running:
                last = service.stderr.strip().rpartition("\n")[2][:500]
                raise ProgramError(
                    f"{name} stopped: {last}", fix="`talosmith tools` shows which one was used"
                )
        with contextlib.suppress(ClusterError):
            if api.request("GET", "/readyz").ok and api.get("/api/v1/namespaces/default"):
                return
        time.sleep(0.05)
    raise process.ResourceError(
        f"the temporary API server was not ready within the time limit of {limit:g} s", fix=process.MORE_TIME
    )
