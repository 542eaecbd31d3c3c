"""Roll the working tree out to the nodes and the cluster.

It shows the plan and asks you to confirm it. It then applies each node's
machine config, syncs the manifests and checks for drift.

It needs the age key, and access to the Talos API and the Kubernetes API.
It needs no talosconfig and no kubeconfig.

examples:
  talosmith apply --dry-run      # show the plan, and change nothing
  talosmith apply                # roll out an ordinary change
  talosmith apply --bootstrap    # install a new cluster
  talosmith apply --upgrade      # also upgrade Talos to the pinned version

exit codes:
  0  The roll-out is done, the config was staged, or a first install is
     waiting for its bootstrap.
  1  The repository has errors, a dry run found work to do, drift remains,
     or a manifest sync is still due.
  2  The roll-out was refused, declined or interrupted, or it failed, or the
     drift check was incomplete.
"""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model.durations import parse_duration
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Report, Section


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the plan, and change nothing")
    parser.add_argument(
        "--yes", action="store_true", help="do not ask for confirmation; this does not imply --allow"
    )
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="TARGET",
        help="allow a change that cannot be undone, such as pruning, to the objects that match Kind, "
        "Kind/name or Kind/namespace/name; may be repeated",
    )
    parser.add_argument(
        "--node",
        action="append",
        default=[],
        metavar="NAME",
        help="roll out to this node only; may be repeated",
    )
    parser.add_argument(
        "--mode",
        choices=("no-reboot", "auto", "reboot", "staged", "try"),
        default="no-reboot",
        help="how a node applies its config, as for `talosctl apply-config` (default: no-reboot); "
        "try keeps the config only if the node still answers",
    )
    parser.add_argument(
        "--try-for",
        metavar="TIME",
        help="with --mode=try, how long until a node reverts a config that is not confirmed (default: 1m)",
    )
    parser.add_argument(
        "--wait",
        default="10m",
        metavar="TIME",
        help="how long to wait for a node, a Job or Argo CD (default: 10m)",
    )
    parser.add_argument("--upgrade", action="store_true", help="also upgrade Talos, one node at a time")
    parser.add_argument(
        "--no-drain",
        action="store_true",
        help="with --upgrade, do not evict a node's Pods first, as in a cluster of one node",
    )
    parser.add_argument(
        "--bootstrap",
        action="store_true",
        help="install the nodes of a new cluster, start etcd, and wait until the cluster is ready",
    )
    parser.add_argument(
        "--recover-from", metavar="FILE", help="with --bootstrap, restore etcd from this snapshot"
    )
    parser.add_argument(
        "--insecure",
        action="store_true",
        help="install Talos on the nodes that have no config yet, which erases their install disk",
    )
    parser.add_argument(
        "--cert-fingerprint",
        action="append",
        default=[],
        metavar="TEXT",
        help="install only on a node whose console shows this certificate fingerprint; may be repeated",
    )
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.apply import Options, apply
    from talosmith.model.objects import Target

    if args.try_for and args.mode != "try":
        raise TalosmithError("--try-for works only with --mode=try", fix="add --mode=try")
    if args.recover_from and not args.bootstrap:
        raise TalosmithError("--recover-from works only with --bootstrap", fix="add --bootstrap")
    if args.no_drain and not args.upgrade:
        raise TalosmithError("--no-drain works only with --upgrade", fix="add --upgrade")
    if args.bootstrap and args.node:
        raise TalosmithError(
            "--bootstrap has to check every control plane for etcd data", fix="leave out --node"
        )
    args.insecure |= args.bootstrap
    if args.upgrade and (args.insecure or args.mode == "staged"):
        raise TalosmithError(
            "--upgrade cannot be combined with a first install or with --mode=staged",
            fix="run them one after the other",
        )
    if args.cert_fingerprint and not args.insecure:
        raise TalosmithError("--cert-fingerprint works only for a first install", fix="add --insecure")
    if args.insecure and args.mode != "no-reboot":
        raise TalosmithError(
            "--mode does not apply to a first install", fix="leave out --mode, and use it in a later run"
        )
    if args.format != "text" and not args.dry_run:
        raise TalosmithError("--format works only with --dry-run", fix="add --dry-run")
    chosen = Options(
        nodes=tuple(args.node),
        mode=args.mode,
        dry_run=args.dry_run,
        yes=args.yes,
        allow=tuple(map(Target, args.allow)),
        insecure=args.insecure,
        bootstrap=args.bootstrap,
        recover_from=args.recover_from and Path(args.recover_from),
        upgrade=args.upgrade,
        drain=not args.no_drain,
        fingerprints=tuple(args.cert_fingerprint),
        wait=parse_duration(args.wait, "--wait"),
        try_for=parse_duration(args.try_for or "1m", "--try-for"),
    )
    terminal = _Terminal(holds_back=args.format != "text")
    report = apply(Path(args.start), options.sources(args), chosen, terminal)
    return options.show(replace(report, sections=(*terminal.held, *report.sections)), args)


class _Terminal:
    def __init__(self, *, holds_back: bool) -> None:
        """`holds_back` keeps the plan for the closing report, since a program expects one document."""
        self._holds_back = holds_back
        self.held: list[Section] = []

    @property
    def present(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    def confirm(self, question: str) -> bool:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
        return console.ask(f"{question} [y/N]").strip().lower() in ("y", "yes")

    def show(self, report: Report) -> None:
        if self._holds_back:
            self.held += report.sections
            return
        console.show(report)

    def notes(self, findings: Iterable[Finding]) -> None:
        console.notes(findings)

    def say(self, line: str) -> None:
        console.say(line)
