"""Show what differs on the nodes, ask, then apply the config, sync the manifests and check for drift."""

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
    parser.add_argument("--dry-run", action="store_true", help="show the plan; exit 1 if there is work")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="TARGET",
        help="let this be pruned, renamed or replaced, though that cannot be undone; repeatable",
    )
    parser.add_argument(
        "--node", action="append", default=[], metavar="NAME", help="only this node; repeatable"
    )
    parser.add_argument(
        "--mode",
        choices=("no-reboot", "auto", "reboot", "staged", "try"),
        default="no-reboot",
        help="as for apply-config (default: no-reboot); try keeps the config if the node still answers",
    )
    parser.add_argument(
        "--try-for", metavar="TIME", help="when a node undoes an unconfirmed try (default: 1m)"
    )
    parser.add_argument(
        "--wait", default="10m", metavar="TIME", help="how long to wait for a node or a Job (default: 10m)"
    )
    parser.add_argument("--upgrade", action="store_true", help="also upgrade Talos, node by node")
    parser.add_argument(
        "--no-drain", action="store_true", help="with --upgrade: evict no Pods, as on a lone node"
    )
    parser.add_argument(
        "--bootstrap", action="store_true", help="install the machines of a new cluster, start etcd, and wait"
    )
    parser.add_argument("--recover-from", metavar="FILE", help="with --bootstrap: restore this etcd snapshot")
    parser.add_argument("--insecure", action="store_true", help="install the nodes that have no config yet")
    parser.add_argument(
        "--cert-fingerprint",
        action="append",
        default=[],
        metavar="TEXT",
        help="install only on a node whose console shows this; repeatable",
    )
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.apply import Options, apply
    from talosmith.model.objects import Target

    if args.try_for and args.mode != "try":
        raise TalosmithError("--try-for is for --mode=try", fix="add --mode=try")
    if args.recover_from and not args.bootstrap:
        raise TalosmithError("--recover-from is for starting etcd anew", fix="add --bootstrap")
    if args.no_drain and not args.upgrade:
        raise TalosmithError("--no-drain is for an upgrade", fix="add --upgrade")
    if args.bootstrap and args.node:
        raise TalosmithError("--bootstrap has to ask every control plane", fix="leave out --node")
    args.insecure |= args.bootstrap
    if args.upgrade and (args.insecure or args.mode == "staged"):
        raise TalosmithError(
            "--upgrade cannot go with a first install, or with --mode=staged", fix="run them in turn"
        )
    if args.cert_fingerprint and not args.insecure:
        raise TalosmithError("--cert-fingerprint is for a first install", fix="add --insecure")
    if args.insecure and args.mode != "no-reboot":
        raise TalosmithError(
            "a first install has no modes", fix="leave out --mode, and use it in a later run"
        )
    if args.format != "text" and not args.dry_run:
        raise TalosmithError("--format is for the plan of a dry run", fix="add --dry-run")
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
