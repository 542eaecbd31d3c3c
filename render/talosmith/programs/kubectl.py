"""Reaching an API server through the user's kubeconfig.

kubectl does all that a kubeconfig can ask for, such as exec plugins and proxies, and relays GET
requests from a socket that only this user can open. So no credential passes through talosmith.
"""

import contextlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from talosmith.model.errors import ClusterError
from talosmith.model.paths import lookup
from talosmith.model.urls import without_login
from talosmith.programs import process
from talosmith.programs.kubernetes import Api
from talosmith.programs.watcher import temporary_folder

_LONGEST_SOCKET_FOLDER = 65


@contextlib.contextmanager
def connect(kubeconfig: Path | None, context: str | None) -> Iterator[Api]:
    if kubeconfig and not kubeconfig.exists():  # kubectl would take it for an empty one
        raise ClusterError("--kubeconfig names no file", fix="check the path")
    flags = [f"--kubeconfig={kubeconfig}"] * bool(kubeconfig) + [f"--context={context}"] * bool(context)
    server, has_plugin = _read_context(flags)
    may_prompt = has_plugin and os.isatty(2)
    parent = None if len(tempfile.gettempdir()) < _LONGEST_SOCKET_FOLDER else "/tmp"
    with temporary_folder(parent) as folder:
        path = f"{folder}/api"
        arguments = [
            "proxy",
            *flags,
            f"--unix-socket={path}",
            "--append-server-path",
            "--reject-methods=^[^G]",
        ]
        with process.serve("kubectl", arguments, interactive=may_prompt) as relay:
            deadline = time.monotonic() + (limit := process.time_limit())
            while "Starting to serve" not in relay.stdout:
                if time.monotonic() > deadline:
                    raise ClusterError(
                        f"`kubectl proxy` did not start within the time limit of {limit:g} s",
                        fix=process.MORE_TIME,
                    )
                if not relay.running:
                    raise ClusterError(
                        f"kubectl cannot use the kubeconfig: {_cause(relay)}", fix="try `kubectl version`"
                    )
                time.sleep(0.005)
            with Api(server, socket=path, diagnose=lambda: _cause(relay), may_prompt=may_prompt) as api:
                yield api


def _read_context(flags: list[str]) -> tuple[str, bool]:
    """The server's address, and whether an exec plugin gives the credentials."""
    result = process.run("kubectl", ["config", "view", "--minify", "--output=json", *flags])
    config = json.loads(result.stdout) if result.code == 0 else None
    cluster = lookup(config, "clusters", 0, "cluster")
    if not lookup(cluster, "server"):
        # A kubeconfig that does not parse is quoted, and it holds credentials.
        cause = "it is not valid" if "error loading config file" in result.stderr else result.complaint
        raise ClusterError(
            f"the kubeconfig names no cluster: {cause}",
            fix="pass --kubeconfig and --context, or --server with --token-file or --github-oidc",
        )
    server = without_login(cluster["server"])
    if cluster.get("insecure-skip-tls-verify") or not server.startswith("https://"):
        raise ClusterError(
            f"the kubeconfig reaches {server} without verifying TLS",
            fix="give it an https:// address and the cluster's CA, and remove insecure-skip-tls-verify",
        )
    return server, bool(lookup(config, "users", 0, "user", "exec"))


def _cause(relay: process.Service) -> str | None:
    time.sleep(0.05)  # its log line trails its answer
    causes = re.findall(r"(?:Error while proxying request:|^error:) (.*)", relay.stderr, re.MULTILINE)
    return causes[-1][:500] if causes else None
