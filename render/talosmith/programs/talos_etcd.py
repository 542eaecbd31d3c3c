"""talosctl's commands for etcd, on one control plane."""

import contextlib
import re
import shlex
from pathlib import Path

from talosmith.model import progress
from talosmith.programs import process
from talosmith.programs.talos_errors import Cause, NodeError, explain
from talosmith.programs.talos_node import NodeClient
from talosmith.talos import etcd, steps

_TRANSFER_SECONDS = 1800.0  # a database may hold gigabytes


class EtcdClient(NodeClient):
    def state(self) -> tuple[etcd.State, str]:
        """With the last thing that its etcd service said."""
        service = next((row for row in self._table("service") if row["SERVICE"] == "etcd"), {})
        name, lists_members, has_files = service.get("STATE"), False, False
        if name == "Running":  # a node waits for ever for the answer of an etcd that does not run
            with contextlib.suppress(NodeError):
                lists_members = bool(self._table("etcd", "members"))
        elif name in ("Preparing", "Failed"):  # earlier, the folder may not be mounted
            has_files = self._has_files()
        state = etcd.state_of(name, lists_members=lists_members, has_files=has_files)
        return state, service.get("LAST EVENT", "")

    def view(self) -> etcd.View:
        asked = (("etcd", "members"), ("etcd", "status"), ("etcd", "alarm", "list"))
        members, status, alarms = process.parallel(lambda words: self._table(*words), asked)
        if not (members and status):
            raise NodeError(Cause.OTHER, f"etcd on {self._name} does not answer", "see `talosctl logs etcd`")
        return etcd.View(members, status[0], alarms)

    def snapshot(self, path: Path) -> None:
        """talosctl also walks the database. It writes `path`.part first, and leaves a damaged file behind."""
        words = ["etcd", "snapshot", str(path.absolute()), *self._reach]
        with progress.task(f"taking a snapshot of etcd on {self.node.name}", in_bytes=True) as task:
            task.measure = lambda: _size(Path(f"{path}.part"))
            # Where etcd does not run, this soon times out. Without a quorum, it may still give a snapshot.
            self._ask(["etcd", "status", *self._reach])
            result = self._run(words, max(_TRANSFER_SECONDS, process.time_limit()))
        if result.code or "snapshot info:" not in result.stdout:
            by_hand = shlex.join(["talosctl", "etcd", "snapshot", "FILE", *self._reach])
            raise explain(result.stderr, f"cannot take a snapshot of etcd on {self._name}", by_hand)

    def bootstrap(self, step: steps.Bootstrap) -> None:
        (command,) = step.commands(self._cluster)
        result = self._run(command[1:], max(_TRANSFER_SECONDS, process.time_limit()))
        if result.code:
            raise explain(result.stderr, f"{self._name} did not start etcd", shlex.join(command))

    def _has_files(self) -> bool:
        """Any other failure is raised, since it may hide data."""
        words = ["list", etcd.DATA_FOLDER, *self._reach]
        result = self._ask(words)
        if result.code and not re.search("code = Unimplemented|no such file or directory", result.stderr):
            raise explain(result.stderr, f"cannot read {self._name}", shlex.join(["talosctl", *words]))
        return "member" in result.stdout.split()

    def _table(self, *words: str) -> list[etcd.Row]:
        return etcd.rows(self._read([*words, *self._reach]))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:  # it does not exist yet, or has been renamed
        return 0
