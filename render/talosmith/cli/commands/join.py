"""Let a machine that does not run Talos join the cluster as a node.

It creates a token for kubelet TLS bootstrapping. It prints the token's
manifests for you to apply, writes the kubelet's bootstrap kubeconfig, and
lists the steps to take on the machine.

It needs no age key, and does not contact the cluster.

examples:
  talosmith join edge1 --out edge1.conf | kubectl apply -f -
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from talosmith.cli import console, options
from talosmith.model.durations import parse_duration
from talosmith.model.errors import TalosmithError

if TYPE_CHECKING:
    from talosmith.commands.join import Invitation


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the new node's name")
    parser.add_argument(
        "--out",
        metavar="FILE",
        required=True,
        help="where to write the bootstrap kubeconfig; it holds the token, so keep it out of git",
    )
    parser.add_argument(
        "--ttl", metavar="TIME", default="24h", help="how long the token is valid (default: 24h)"
    )
    parser.add_argument(
        "--auto-approve",
        action="store_true",
        help="approve the node's certificate and its renewals automatically",
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.commands import join

    if args.out == "-":
        raise TalosmithError(
            "--out cannot be stdout, since the manifests are printed there", fix="give --out a file"
        )
    ttl = parse_duration(args.ttl, "--ttl")
    invitation = join.invite(
        options.repository(args), options.sources(args), args.name, ttl, auto_approve=args.auto_approve
    )
    join.write_kubeconfig(invitation.kubeconfig, Path(args.out))
    sys.stdout.write(invitation.manifests)
    console.say(_steps(invitation, args.out))
    return 0


def _steps(invitation: "Invitation", out: str) -> str:
    name, id = invitation.name, invitation.token_id
    flags = "".join(f"\n     {flag}" for flag in invitation.kubelet_flags)
    approval = f"""Approve the request whose requestor is system:bootstrap:{id}:
     kubectl get csr
     kubectl certificate approve CSR"""
    if invitation.auto_approve:
        approval = "The request is approved for you. So is any other with this token, under any node's name."
    text = f"""\
Wrote {out}. Its token works until {invitation.expires}; keep it out of git.
1. Apply the manifests from stdout with `kubectl apply -f -`.
2. On {name}, save {out} as /etc/kubernetes/bootstrap-kubelet.conf
   and bootstrap/apiserver-ca.crt as /etc/kubernetes/ca.crt.
3. Start its kubelet with:{flags}
4. {approval}
5. Once {name} has joined, revoke the token:
     kubectl --namespace kube-system delete secret bootstrap-token-{id}"""
    if invitation.need_kubeprism:
        text += (
            f"\n{', '.join(invitation.need_kubeprism)} uses KubePrism's port, and {name} has no KubePrism:"
            "\nforward its localhost:7445 to the cluster's endpoint, or those Pods will not start there."
        )
    return text
