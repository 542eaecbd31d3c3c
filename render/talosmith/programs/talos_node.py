"""talosctl's commands that reach a node. Credentials and configs go through pipes; its output stays here."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from talosmith.compare import rollout
from talosmith.model.cluster import Cluster, Node
from talosmith.model.errors import ProgramError
from talosmith.model.objects import Body, ObjectId
from talosmith.model.paths import lookup
from talosmith.model.versions import Version
from talosmith.programs import catalog, process
from talosmith.programs.process import Piped
from talosmith.programs.talos_errors import Cause, NodeError, explain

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
    def __init__(self, cluster: Cluster, node: Node, talosconfig: Callable[[timedelta], str]) -> None:
        """`talosconfig` makes an admin's, valid for so long. Each call gets its own."""
        self.node = node
        self._cluster = cluster
        self._talosconfig = talosconfig
        self._reach = rollout.reach(cluster, node)
        self._name = f"{node.name} ({cluster.address_of(node)})"
        # Nothing relays to a node without a config, so `access` can only stand for a lone node.
        self._direct = (
            cluster.talos_endpoints(node)[0] if len(cluster.nodes) == 1 else cluster.address_of(node)
        )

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

    def manifests(self) -> dict[str, list[Body]]:
        """What `upgrade-k8s` would sync now, by Talos's ID for each manifest."""
        return {each["metadata"]["id"]: each["spec"] or [] for each in self._get("manifests")}

    def hostname(self) -> str:
        return str(lookup(self._get_if_offered("hostname"), 0, "spec", "hostname", default=""))

    def schematic(self) -> str | None:
        """The Image Factory records it as an extension."""
        extensions = (lookup(each, "spec", "metadata") for each in self._get("extensions"))
        return next(
            (str(each["version"]) for each in extensions if lookup(each, "name") == "schematic"), None
        )

    def is_booting(self) -> bool:
        """Whether it says that some service, such as etcd, has not come up."""
        stage = lookup(self._get_if_offered("machinestatus"), 0, "spec", "stage", default="running")
        return bool(stage != "running")

    def in_maintenance(self) -> bool:
        """Only a node without a config answers a client without a certificate."""
        try:
            self._read(["get", "machinestatus", "--insecure", "--nodes", self._direct], signed=False)
        except NodeError as error:
            return error.cause is Cause.NO_SUCH_RESOURCE
        return True

    def apply(self, config: str, mode: str, *, undo_after: timedelta | None = None) -> None:
        """Never with `--dry-run`: even that cancels the undoing of someone's `try`."""
        words = rollout.apply_config(self._cluster, self.node, "/dev/stdin", mode)
        if undo_after:
            words.append(f"--timeout={undo_after.total_seconds():.0f}s")
        self._send(words, config, signed=True)

    def install(self, config: str, fingerprints: Sequence[str]) -> None:
        words = ["apply-config", "--insecure", "--file", "/dev/stdin", "--nodes", self._direct]
        self._send([*words, *(f"--cert-fingerprint={each}" for each in fingerprints)], config, signed=False)

    def upgrade_kubernetes(self, to: Version, flags: Sequence[str], objects: Iterable[ObjectId]) -> None:
        """`objects` are those that it syncs."""
        words = [*rollout.upgrade_k8s(self._cluster, self.node, to), *flags]
        # Its own waits all end, after five minutes a Pod or a workload; this only stops a hang.
        seconds = max(process.time_limit(), 1800.0 + 900 * len(self._cluster.nodes))
        result = self._run([*words, "--with-docs=false", "--with-examples=false"], seconds)
        if result.code:
            raise explain(result.stderr, "upgrade-k8s failed", rollout.command(words), objects)

    def _send(self, words: Sequence[str], config: str, *, signed: bool) -> None:
        result = self._run(words, process.time_limit(), config, signed=signed)
        if result.code:
            by_hand = f"talosmith render - --node {self.node.name} | {rollout.command([*words, '--dry-run'])}"
            raise explain(result.stderr, f"{self._name} did not take the config", by_hand)

    def _get(self, resource: str) -> list[Any]:
        return list(_json_stream(self._read(["get", resource, "--output=json", *self._reach])))

    def _get_if_offered(self, resource: str) -> list[Any]:
        try:
            return self._get(resource)
        except NodeError as error:
            if error.cause is Cause.NO_SUCH_RESOURCE:
                return []
            raise

    def _read(self, words: Sequence[str], *, signed: bool = True) -> str:
        what, seconds = f"cannot read {self._name}", min(process.time_limit(), _READ_SECONDS)
        catalog.require("talosctl")
        try:
            result = self._run(words, seconds, signed=signed)
        except ProgramError as error:
            raise NodeError(Cause.UNREACHABLE, f"{what}: {error.message}", error.fix or "") from None
        if result.code:
            raise explain(result.stderr, what, rollout.command(words))
        return result.stdout

    def _run(
        self, words: Sequence[str], seconds: float, stdin: str = "", *, signed: bool = True
    ) -> process.Result:
        lifetime = timedelta(seconds=seconds) + _MARGIN
        login = [Piped(self._talosconfig(lifetime), "--talosconfig=")] if signed else []
        return process.run("talosctl", [*words, *login], stdin=stdin, env=_ENVIRONMENT, timeout=seconds)


def _json_stream(text: str) -> Iterator[Any]:
    """talosctl prints one JSON object after another."""
    decoder, rest = json.JSONDecoder(), text.lstrip()
    while rest:
        try:
            value, end = decoder.raw_decode(rest)
        except ValueError:
            raise ProgramError(
                "talosctl printed something that is not JSON",
                fix="use the talosctl that `talosmith tools install` gets",
            ) from None
        yield value
        rest = rest[end:].lstrip()
