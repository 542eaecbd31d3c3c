"""talosctl's commands that reach a node. Credentials and configs go through pipes; its output stays here."""

import contextlib
import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from talosmith.model import progress
from talosmith.model.cluster import Cluster, Node
from talosmith.model.errors import ProgramError
from talosmith.model.objects import Body, ObjectId
from talosmith.model.paths import items_at, lookup
from talosmith.model.versions import Minor, Version
from talosmith.programs import catalog, named_pipe, process, talosctl
from talosmith.programs.process import Piped
from talosmith.programs.talos_errors import Cause, NodeError, explain
from talosmith.talos import steps
from talosmith.talos.images import schematic_of
from talosmith.talos.printing import is_unprintable
from talosmith.talos.served import Served

_READ_SECONDS = 45.0  # talosctl gives up on a silent address after 20, and `get` dials twice
_MARGIN = timedelta(minutes=10)
# No setting of the user's may send a call elsewhere, or sign it as someone else.
_ENVIRONMENT = dict.fromkeys(("TALOSCONFIG", "SIDEROV1_KEYS_DIR", "SIDERO_SERVICE_ACCOUNT_KEY", "KUBECONFIG"))


@dataclass(frozen=True)
class Configs:
    running: str = field(repr=False)
    saved: str | None = field(repr=False)
    """What the node boots with next. A node lists none until one is sent."""
    as_booted: bool
    """Whether the running one has not changed since the node booted."""


class NodeClient:
    def __init__(
        self, cluster: Cluster, node: Node, talosconfig: Callable[[timedelta], str], pin: Minor
    ) -> None:
        """`talosconfig` makes one for each call, valid for so long. `pin` picks the talosctl."""
        self._program = talosctl.program(pin)
        self.node = node
        self._cluster = cluster
        self._talosconfig = talosconfig
        self._reach = steps.reach(cluster, node)
        self._name = f"{node.name} ({cluster.address_of(node)})"

    def version(self) -> Version | None:
        text = self._read(["version", "--json", *self._reach])
        return Version.parse(str(lookup(next(_json_stream(text), None), "version", "tag")))

    def configs(self) -> Configs:
        found = {each["metadata"]["id"]: each for each in self._get("machineconfig")}
        running = lookup(found, "v1alpha1", "spec")
        if not isinstance(running, str):
            raise NodeError(Cause.OTHER, f"{self._name} shows no machine config", "wait until it has booted")
        as_booted = str(lookup(found, "v1alpha1", "metadata", "version")) == "1"
        return Configs(running, lookup(found, "persistent", "spec"), as_booted)

    def manifests(self) -> Served:
        """What `upgrade-k8s` would sync now."""
        found, complete = self._printed_manifests()
        for id in () if complete else self._manifest_ids():
            if id not in found:
                found[id] = self._printed_manifests(id)[0].get(id)
        return found

    def hostname(self) -> str:
        return str(lookup(self._get_if_offered("hostname"), 0, "spec", "hostname", default=""))

    def schematic(self) -> str | None:
        extensions = [lookup(each, "spec", "metadata") for each in self._get_if_offered("extensions")]
        return schematic_of({lookup(found, "name"): str(lookup(found, "version")) for found in extensions})

    def is_booting(self) -> bool:
        """Whether it says that some service, such as etcd, has not come up."""
        return self._stage() != "running"

    def unmet(self, *, ready: bool = True) -> str | None:
        """What it still waits for, in Talos's words. Only a node that is `ready` needs a CNI."""
        spec = lookup(self._get_if_offered("machinestatus"), 0, "spec", default={})
        stage = spec.get("stage", "running")
        if stage == "running" and (not ready or lookup(spec, "status", "ready", default=True)):
            return None
        reasons = [
            str(each.get("reason") or each.get("name"))
            for each in items_at(spec, "status", "unmetConditions")
        ]
        return ": ".join(
            filter(None, (f"it is {'not ready' if stage == 'running' else stage}", "; ".join(reasons)))
        )

    def is_installed(self) -> bool:
        """From Talos 1.13, a node answers signed calls before it has even begun to install."""
        if phase := lookup(self._get_if_offered("unattendedinstallstatus"), 0, "spec", "phase"):
            return bool(phase == "installed")
        services = {service["metadata"]["id"] for service in self._get_if_offered("services")}
        # The stage is also `booting` for a moment before the install. etcd is listed only once it runs.
        started = not services or ("trustd" if self.node.is_control_plane else "kubelet") in services
        return self._stage() in ("booting", "running") and started

    def in_maintenance(self) -> bool:
        """Only a node without a config answers a client without a certificate."""
        try:
            address = steps.reach_insecurely(self._cluster, self.node)
            self._read(["get", "machinestatus", "--insecure", *address], signed=False)
        except NodeError as error:
            return error.cause is Cause.NO_SUCH_RESOURCE
        return True

    def apply(self, config: str, mode: str, *, undo_after: timedelta | None = None) -> None:
        """Never with `--dry-run`: even that cancels the undoing of someone's `try`."""
        command = steps.apply_config(self._cluster, self.node, "/dev/stdin", mode)
        if undo_after:
            command.append(f"--timeout={undo_after.total_seconds():.0f}s")
        self._send(command, config, signed=True)

    def install(self, config: str, fingerprints: Sequence[str]) -> None:
        flags = [f"--cert-fingerprint={fingerprint}" for fingerprint in fingerprints]
        self._send([*steps.install(self._cluster, self.node, "/dev/stdin"), *flags], config, signed=False)

    def reboot(self) -> None:
        """It does not wait: talosctl would wait for a Ready Node, which may need the sync that follows."""
        command = steps.reboot(self._cluster, self.node)
        result = self._run([*command[1:], "--wait=false"], process.time_limit())
        if result.code:
            raise explain(result.stderr, f"{self._name} did not reboot", shlex.join(command))

    def upgrade(self, step: steps.UpgradeTalos, limit: timedelta) -> None:
        """Its success proves nothing: it sees neither the version nor whether it was interrupted."""
        command, seconds = step.upgrade(self._cluster), limit.total_seconds()
        result = self._run([*command[1:], f"--timeout={seconds:.0f}s"], seconds + process.time_limit())
        if result.code:
            raise explain(result.stderr, f"the upgrade of {self._name} failed", "talosctl dmesg")

    def sync(self, step: steps.Sync, objects: Iterable[ObjectId]) -> None:
        """`objects` are those that an error may name."""
        (command,) = step.commands(self._cluster)
        # Its own waits all end, after five minutes a Pod or a workload; this only stops a hang.
        seconds = max(process.time_limit(), 1800.0 + 900 * len(self._cluster.nodes))
        with progress.task("running upgrade-k8s, which waits for the workloads", limit=seconds):
            result = self._run([*command[1:], "--with-docs=false", "--with-examples=false"], seconds)
        if result.code:
            raise explain(result.stderr, "upgrade-k8s failed", "the `upgrade-k8s` of the plan", objects)

    def _send(self, command: Sequence[str], config: str, *, signed: bool) -> None:
        result = self._run(command[1:], process.time_limit(), config, signed=signed)
        if result.code:
            by_hand = f"talosmith render - --node {self.node.name} | {shlex.join([*command, '--dry-run'])}"
            raise explain(result.stderr, f"{self._name} did not accept the config", by_hand)

    def _get(self, resource: str) -> list[Any]:
        return list(_json_stream(self._read(["get", resource, "--output=json", *self._reach])))

    def _get_if_offered(self, resource: str) -> list[Any]:
        try:
            return self._get(resource)
        except NodeError as error:
            if error.cause is Cause.NO_SUCH_RESOURCE:
                return []
            raise

    def _stage(self) -> str:
        return str(lookup(self._get_if_offered("machinestatus"), 0, "spec", "stage", default="running"))

    def _printed_manifests(self, *id: str) -> tuple[dict[str, list[Body] | None], bool]:
        """Those before the first that talosctl cannot print, and whether they are all."""
        words = ["get", "manifests", *id, "--output=json", *self._reach]
        result = self._ask(words)
        if result.code and not is_unprintable(result.stderr):
            raise explain(result.stderr, f"cannot read {self._name}", shlex.join(["talosctl", *words]))
        return {
            item["metadata"]["id"]: item["spec"] or [] for item in _json_stream(result.stdout)
        }, not result.code

    def _manifest_ids(self) -> list[str]:
        """Only the shell completion lists IDs without printing what they hold."""
        lines = self._ask(["__complete", "get", "manifests", *self._reach], last=[""]).stdout.splitlines()
        if lines[-1:] != [":4"]:  # how a completion that worked ends
            raise NodeError(Cause.OTHER, f"cannot list the manifests of {self._name}", "run apply again")
        return lines[:-1]

    def _read(self, words: Sequence[str], *, signed: bool = True) -> str:
        result = self._ask(words, signed=signed)
        if result.code:
            raise explain(result.stderr, f"cannot read {self._name}", shlex.join(["talosctl", *words]))
        return result.stdout

    def _ask(self, words: Sequence[str], *, signed: bool = True, last: Sequence[str] = ()) -> process.Result:
        catalog.require(self._program)
        try:
            return self._run(words, process.time_limit(_READ_SECONDS), signed=signed, last=last)
        except ProgramError as error:
            message = f"cannot read {self._name}: {error.message}"
            raise NodeError(Cause.UNREACHABLE, message, error.fix or "") from None

    def _run(
        self,
        words: Sequence[str],
        seconds: float,
        stdin: str = "",
        *,
        signed: bool = True,
        last: Sequence[str] = (),
    ) -> process.Result:
        lifetime = timedelta(seconds=seconds) + _MARGIN
        with contextlib.ExitStack() as stack:
            login: list[str | Piped] = []
            if signed and words[0] == "upgrade":  # talosctl 1.13 opens the file again for each of its steps
                path = stack.enter_context(named_pipe.serving(self._talosconfig(lifetime)))
                login = [f"--talosconfig={path}"]
            elif signed:
                login = [Piped(self._talosconfig(lifetime), "--talosconfig=")]
            return process.run(
                self._program, [*words, *login, *last], stdin=stdin, env=_ENVIRONMENT, timeout=seconds
            )


def _json_stream(text: str) -> Iterator[Any]:
    """talosctl prints one JSON object after another."""
    decoder, rest = json.JSONDecoder(), text.lstrip()
    while rest:
        try:
            value, end = decoder.raw_decode(rest)
        except ValueError:
            raise ProgramError(
                "talosctl printed something that is not JSON",
                fix="use the talosctl that `talosmith tools install` installs",
            ) from None
        yield value
        rest = rest[end:].lstrip()
