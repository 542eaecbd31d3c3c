"""Sending one node its config, and verifying that the node uses it."""

import contextlib
import time
from datetime import timedelta
from functools import partial

from talosmith.commands.apply.session import AGAIN, Session
from talosmith.live.nodes import kubelet_version, list_nodes, names_of
from talosmith.model import progress, yaml
from talosmith.model.cluster import Node
from talosmith.model.errors import ClusterError, ProgramError, RejectedError, TalosmithError
from talosmith.model.paths import lookup, same, with_value
from talosmith.model.workloads import has_condition
from talosmith.programs import talosctl
from talosmith.programs.talos_node import NodeClient
from talosmith.talos.config import STAMP, MachineConfig
from talosmith.talos.nodes import NodeState
from talosmith.talos.patches import documents_setting
from talosmith.talos.plan import Plan
from talosmith.talos.steps import Configure, Install, SendConfig

_SETTLING = 1 / 6
"""Of a try's time. A change to the network takes a moment to cut a node off."""


def config_to_send(state: NodeState, step: SendConfig) -> MachineConfig:
    """With the Kubernetes images that the step holds back."""
    wanted = state.config
    if not step.held:
        return wanted
    expected = wanted.tree
    for path, reference in step.held.items():
        expected = with_value(expected, path, reference)
    with contextlib.suppress(RejectedError):  # its message may quote the config
        text = talosctl.patch_config(
            wanted.text, yaml.dump_all(documents_setting(step.held)), talos=state.talos.series
        )
        result = MachineConfig.parse(text, step.node.name)
        if same(result.tree, expected) and result.inline_texts == wanted.inline_texts:
            return result
    raise ProgramError(
        f"talosctl could not set just the Kubernetes images in the config of {step.node.name}",
        fix="try the talosctl that `talosmith tools install` installs, and report this",
    )


def install(session: Session, node: Node, config: MachineConfig, *, cluster_is_up: bool) -> None:
    client, fix = session.talos(node), "look at its console; then run the same command again"
    with progress.task(f"sending the config to {node.name}"):
        client.install(config.text, session.options.fingerprints)
    if not node.is_control_plane and not cluster_is_up:
        # Its certificate comes from the cluster's endpoint, which may not be there before the bootstrap.
        session.operator.say(f"{node.name}: installing; it answers once the cluster is up")
        return
    _await_running(session, client, config, fix)
    session.wait(node.name, lambda: None if client.is_installed() else "it is still installing", fix)
    session.operator.say(f"{node.name}: installed")


def configure(session: Session, step: Configure, running: MachineConfig, config: MachineConfig) -> None:
    client, name, options = session.talos(step.node), step.node.name, session.options
    if not running.equals(client.configs().running):
        raise ClusterError(
            f"the config of {name} has changed since it was compared",
            fix="make sure that nobody else is rolling out; " + AGAIN,
        )
    if step.tries_first and options.mode == "try":
        _try(session, client, config)
    was_up = options.may_reboot and not client.is_booting()
    with progress.task(f"sending the config to {name}"):
        client.apply(config.text, step.mode)

    def obstacle() -> str | None:
        configs = client.configs()
        if step.mode != "staged" and not config.equals(configs.running):
            return "it still runs the old config"
        if configs.saved and not config.equals(configs.saved):
            return "it has not saved the new config"
        return _still_booting(client) if was_up else None

    fix = f"no further node was changed; look at its console, then {AGAIN}"
    session.wait(name, obstacle, fix)
    if step.reboots_afterwards and options.may_reboot:
        _reboot(session, client, fix)
        session.wait(name, obstacle, fix)
    due = "; not in effect until it reboots" if step.reboots_afterwards and not options.may_reboot else ""
    session.operator.say(
        f"{name}: {'staged for its next boot' if step.mode == 'staged' else f'configured{due}'}"
    )


def await_earlier_reboot(session: Session, plan: Plan) -> None:
    """A run that stopped may have left a node booting. It has git's config, so it has no turn now."""
    turns = [step.node for step in plan.steps if isinstance(step, Configure | Install)]
    if not (turns and session.options.may_reboot):
        return
    fix = f"nothing was changed; to continue anyway, pass --node {turns[0].name}"
    for node in (change.node for change in plan.changes.nodes):
        if node not in turns and (node.is_control_plane or not turns[0].is_control_plane):
            session.wait(node.name, partial(_still_booting, session.talos(node)), fix)


def await_stamps(session: Session, plan: Plan) -> None:
    """Talos takes a moment to copy a stamp to its Node. If it never does, the drift check says so."""
    due = {plan.changes.of(s.node).after.config.stamp for s in plan.steps if isinstance(s, SendConfig)} - {
        None
    }

    def obstacle() -> str | None:
        with session.kubernetes() as api:
            shown = {lookup(node, "metadata", "annotations", STAMP) for node in list_nodes(api)}
        return "a Node has an old stamp" if due - shown else None

    if due:
        with contextlib.suppress(ClusterError):
            session.wait("the Nodes' stamps", obstacle, "", min(session.options.wait, timedelta(minutes=1)))


def move_kubelet(session: Session, node: Node, config: MachineConfig) -> None:
    """The control plane has moved by now, so the render differs from the node in its kubelet alone."""
    wanted, names = f"v{session.repository.kubernetes}", {node.name, session.cluster.address_of(node)}
    with progress.task(f"sending the config to {node.name}"):
        session.talos(node).apply(config.text, "no-reboot")

    def obstacle() -> str | None:
        with session.kubernetes() as api:
            for live in list_nodes(api):
                moved = kubelet_version(live) == wanted
                if names & names_of(live) and has_condition(live, "Ready") and moved:
                    return None
        return f"no Node of its name or address is ready at {wanted}"

    session.wait(f"the kubelet of {node.name}", obstacle, f"see `talosctl logs kubelet`; then {AGAIN}")
    session.operator.say(f"{node.name}: kubelet at {wanted}")


def _reboot(session: Session, client: NodeClient, fix: str) -> None:
    """A node goes on answering for a moment. One that has booted lists no saved config."""
    listed = bool(client.configs().saved)
    with progress.task(f"rebooting {client.node.name}"):
        client.reboot()

    def obstacle() -> str | None:
        configs = client.configs()
        return None if (not configs.saved if listed else configs.as_booted) else "it has not rebooted"

    session.wait(client.node.name, obstacle, fix)


def _still_booting(client: NodeClient) -> str | None:
    """The API answers before etcd is back, and the next node's reboot could cost the quorum."""
    return "it is still booting" if client.is_booting() else None


def _try(session: Session, client: NodeClient, config: MachineConfig) -> None:
    name, window = client.node.name, session.options.try_for
    undone = f"{name} goes back to its old config {window.total_seconds():.0f} s after it got the new one"
    with progress.task(f"trying the config on {name}"):
        client.apply(config.text, "try", undo_after=window)
        time.sleep(window.total_seconds() * _SETTLING)
    _await_running(session, client, config, f"{undone}; correct the change, then run apply again", window / 2)
    if session.options.yes:
        return
    if not session.operator.confirm(f"{name} answers with the new config. Keep it?"):
        raise TalosmithError(f"not kept: {undone}")
    if not config.equals(client.configs().running):
        raise ClusterError(
            f"{name} went back to its old config before the answer came",
            fix="run apply again, with a longer --try-for",
        )


def _await_running(
    session: Session, client: NodeClient, config: MachineConfig, fix: str, limit: timedelta | None = None
) -> None:
    def obstacle() -> str | None:
        return None if config.equals(client.configs().running) else "it runs a different config"

    session.wait(client.node.name, obstacle, fix, limit)
