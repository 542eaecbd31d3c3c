"""The options of the commands that read a cluster."""

import argparse
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from talosmith.programs.kubernetes import Api
    from talosmith.repo.repository import Repository


def add_access(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reaching the cluster", "Use a kubeconfig, or connect to the API server directly with a token."
    )
    group.add_argument(
        "--kubeconfig",
        metavar="FILE",
        type=Path,
        help="the kubeconfig to use (default: the one that kubectl uses)",
    )
    group.add_argument(
        "--context", metavar="NAME", help="the kubeconfig's context (default: the current one)"
    )
    group.add_argument(
        "--server",
        metavar="URL",
        help="with a token, the API server's address (default: the one in cluster.yaml)",
    )
    group.add_argument(
        "--ca",
        metavar="FILE",
        type=Path,
        help="with a token, the cluster's CA certificate (default: bootstrap/apiserver-ca.crt)",
    )
    group.add_argument(
        "--token-file", metavar="FILE", help="read a bearer token from FILE, or from stdin if FILE is -"
    )
    group.add_argument(
        "--github-oidc",
        metavar="AUDIENCE",
        help="use the GitHub Actions job's identity token, issued for AUDIENCE",
    )


def connect(args: argparse.Namespace, repository: "Repository") -> AbstractContextManager["Api"]:
    from talosmith.live import connect
    from talosmith.model.access import Access
    from talosmith.repo.files import read_text

    token = None
    if args.token_file is not None:
        # Errors do not name the file, in case the token itself was given.
        token = read_text(
            Path("/dev/stdin" if args.token_file == "-" else args.token_file), "--token-file"
        ).strip()
    access = Access(
        kubeconfig=args.kubeconfig,
        context=args.context,
        server=args.server,
        ca=args.ca,
        token=token,
        github_oidc=args.github_oidc,
    )
    return connect.connect(access, repository)
