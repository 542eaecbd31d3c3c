"""What every step of a roll-out has at hand."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from talosmith.live.credentials import Authorities
from talosmith.model.cluster import Node
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.model.findings import Finding, Report
from talosmith.model.objects import ObjectId, Target
from talosmith.programs import https
from talosmith.programs.kubernetes import Api
from talosmith.programs.talos_node import NodeClient
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.dangers import allow_flags

AGAIN = "run apply again: it goes on from here"


@dataclass(frozen=True, kw_only=True)
class Options:
    nodes: tuple[str, ...] = ()
    """None means all."""
    mode: str = "no-reboot"
    dry_run: bool = False
    yes: bool = False
    allow: tuple[Target, ...] = ()
    insecure: bool = False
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
    def progress(self, line: str) -> None: ...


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

    def talos(self, node: Node) -> NodeClient:
        return NodeClient(
            self.cluster, node, lambda lifetime: self._authorities.talosconfig(self.cluster.name, lifetime)
        )

    def kubernetes(self) -> Api:
        """For one step, with a certificate of its own: a question may stand unanswered for hours."""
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
                fix=f"if you mean it, add {allow_flags(ids)}",
            )

    def wait(
        self, what: str, obstacle: Callable[[], str | None], fix: str, limit: timedelta | None = None
    ) -> None:
        """Until `obstacle` names nothing. A node or a server that does not answer is one too."""
        seconds = (limit or self.options.wait).total_seconds()
        deadline, pause = time.monotonic() + seconds, 0.1
        self.operator.progress(f"waiting for {what}")
        while True:
            try:
                found = obstacle()
            except ClusterError as error:
                found = error.message
            if not found:
                return
            if time.monotonic() >= deadline:
                raise ClusterError(f"gave up waiting for {what} after {seconds:.0f} s: {found}", fix=fix)
            time.sleep(pause := min(pause * 1.5, 5.0))
