"""What every step of a roll-out needs."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from talosmith.live.credentials import Authorities
from talosmith.model import progress
from talosmith.model.cluster import Node
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, Report
from talosmith.model.objects import ObjectId, Target
from talosmith.model.versions import Version
from talosmith.programs import https, process, talosctl
from talosmith.programs.kubernetes import Api
from talosmith.programs.talos_etcd import EtcdClient
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.dangers import allow_flags

AGAIN = "run apply again: it continues from here"


@dataclass(frozen=True, kw_only=True)
class Options:
    nodes: tuple[str, ...] = ()
    """None means all."""
    mode: str = "no-reboot"
    dry_run: bool = False
    yes: bool = False
    allow: tuple[Target, ...] = ()
    insecure: bool = False
    bootstrap: bool = False
    recover_from: Path | None = None
    upgrade: bool = False
    drain: bool = True
    fingerprints: tuple[str, ...] = ()
    wait: timedelta = timedelta(minutes=10)
    try_for: timedelta = timedelta(minutes=1)

    @property
    def may_reboot(self) -> bool:
        return self.mode in ("auto", "reboot")

    def allows(self, id: ObjectId) -> bool:
        return any(target.matches(id) for target in self.allow)


class Operator(Protocol):
    """The person at the terminal."""

    @property
    def present(self) -> bool: ...
    def confirm(self, question: str) -> bool: ...
    def show(self, report: Report) -> None: ...
    def notes(self, findings: Iterable[Finding]) -> None: ...
    def say(self, line: str) -> None: ...


class Session:
    def __init__(
        self, snapshot: Snapshot, authorities: Authorities, options: Options, operator: Operator
    ) -> None:
        self.snapshot = snapshot
        self.repository = snapshot.repository
        self.cluster = snapshot.repository.cluster
        self.options = options
        self.operator = operator
        self._authorities = authorities

    def talos(self, node: Node) -> EtcdClient:
        login = partial(self._authorities.talosconfig, self.cluster.name)
        return EtcdClient(self.cluster, node, login, self.repository.talos.series)

    @cached_property
    def talosctl(self) -> Version | None:
        return process.version_of(talosctl.program(self.repository.talos.series))

    def kubernetes(self) -> Api:
        """For one step, with a certificate of its own: a question may go unanswered for hours."""
        identity = self._authorities.kubernetes_client(self.options.wait + timedelta(minutes=30))
        ca = self._authorities.kubernetes.certificate
        return https.connect(self.cluster.kubernetes_url, ca, identity=identity)

    def refuse_losses(self, losses: Iterable[ObjectId], state: str) -> None:
        """Unless each has its --allow. `state` says how far the roll-out has come."""
        if ids := [
            self.snapshot.masker.shown(id) for id in dict.fromkeys(losses) if not self.options.allows(id)
        ]:
            raise TalosmithError(
                f"this cannot be undone for {', '.join(map(str, ids))}; {state}",
                fix=f"if you intend this, add {allow_flags(ids)}",
            )

    def wait(
        self, what: str, obstacle: Callable[[], str | None], fix: str, limit: timedelta | None = None
    ) -> None:
        """Wait until `obstacle` names nothing. A node or a server that does not answer is an obstacle too.

        A `limit` replaces --wait. The error then names --try-for, the only such limit that can fail a run.
        """
        with self._waiting(what, limit) as task:
            _poll(task, lambda: self._reason(obstacle), fix, "--try-for" if limit else "--wait")

    def wait_for_each(
        self, what: str, nodes: Sequence[Node], obstacle: Callable[[Node], str | None], fix: str
    ) -> None:
        """As `wait`. It says what each node is waiting for, whenever that changes."""
        waiting = dict.fromkeys((node.name for node in nodes), "")

        def obstacles() -> str:
            asked = [node for node in nodes if node.name in waiting]
            reasons = process.parallel(lambda node: self._reason(partial(obstacle, node)), asked)
            for node, reason in zip(asked, reasons, strict=True):
                if not reason:
                    del waiting[node.name]
                    task.advance()
                elif reason != waiting[node.name]:
                    waiting[node.name] = reason
                    self.operator.say(f"{node.name}: waiting, since {reason}")
            return "; ".join(f"{name}: {reason}" for name, reason in waiting.items())

        with self._waiting(what, None) as task:
            task.total = len(nodes)
            _poll(task, obstacles, fix)

    def _waiting(self, what: str, limit: timedelta | None) -> AbstractContextManager[progress.Task]:
        label = f"waiting for {self.snapshot.secrets.scrub(what)}"
        return progress.task(label, limit=(limit or self.options.wait).total_seconds())

    def _reason(self, obstacle: Callable[[], str | None]) -> str:
        try:
            found = obstacle()
        except ClusterError as error:
            found = error.message
        return self.snapshot.secrets.scrub(found) if found else ""


def _poll(task: progress.Task, reason: Callable[[], str], fix: str, flag: str = "--wait") -> None:
    pause, seconds = 0.1, task.limit or 0
    while found := reason():
        if time.monotonic() >= task.started + seconds:
            message = f"gave up {task.label} after {seconds:.0f} s ({flag} sets the limit): {found}"
            raise ClusterError(message, fix=fix)
        task.detail = found
        time.sleep(pause := min(pause * 1.5, 5.0))
