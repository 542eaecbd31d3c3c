"""Giving one node its config, and seeing that it took."""

import time
from datetime import timedelta
from functools import partial

from talosmith.commands.apply.config import Config
from talosmith.commands.apply.plan import NodePlan, Plan
from talosmith.commands.apply.session import AGAIN, Session
from talosmith.model.errors import ClusterError, TalosmithError
from talosmith.programs.talos_node import NodeClient

_MAY_REBOOT = ("auto", "reboot")
_SETTLING = 1 / 6
"""Of a try's time. A change to the network takes a moment to cut a node off."""


def install(session: Session, plan: NodePlan, *, cluster_is_up: bool) -> None:
    client, name = session.talos(plan.node), plan.node.name
    session.operator.progress(f"sending the config to {name}")
    client.install(plan.sent.text, session.options.fingerprints)
    if not plan.node.is_control_plane and not cluster_is_up:
        # Its certificate comes from the cluster's endpoint, which may not be there before the bootstrap.
        session.operator.say(f"{name}: installing; it answers once the cluster is up")
        return
    _await_running(session, client, plan.sent, "look at its console; then run apply --insecure again")
    session.operator.say(f"{name}: installed")


def configure(session: Session, plan: NodePlan) -> None:
    client, name, mode = session.talos(plan.node), plan.node.name, plan.mode(session.options.mode)
    session.operator.progress(f"sending the config to {name}")
    if plan.state.running and not plan.state.running.equals(client.configs().running):
        raise ClusterError(
            f"the config of {name} has changed since it was compared",
            fix="see that nobody else is at work; " + AGAIN,
        )
    if mode == "try":
        _try(session, client, plan.sent)
        mode = "no-reboot"
    was_up = mode in _MAY_REBOOT and not client.is_booting()
    client.apply(plan.sent.text, mode)

    def obstacle() -> str | None:
        configs = client.configs()
        if mode != "staged" and not plan.sent.equals(configs.running):
            return "it still runs the old config"
        if configs.saved and not plan.sent.equals(configs.saved):
            return "it has not saved the new config"
        return _still_booting(client) if was_up else None

    session.wait(name, obstacle, f"no later node was touched; look at its console, then {AGAIN}")
    session.operator.say(f"{name}: {'staged for its next boot' if mode == 'staged' else 'configured'}")


def await_earlier_reboot(session: Session, plan: Plan) -> None:
    """A run that stopped may have left a node booting. It has git's config, so it has no turn now."""
    reboots = (each for each in plan.turns if each.mode(session.options.mode) in _MAY_REBOOT)
    if not (turn := next(reboots, None)):
        return
    fix = f"nothing was changed; to go on all the same, pass --node {turn.node.name}"
    for each in plan.nodes:
        if not each.has_work and (each.node.is_control_plane or not turn.node.is_control_plane):
            session.wait(each.node.name, partial(_still_booting, session.talos(each.node)), fix)


def _still_booting(client: NodeClient) -> str | None:
    """The API answers before etcd is back, and the next node's reboot could cost the quorum."""
    return "it is still booting" if client.is_booting() else None


def _try(session: Session, client: NodeClient, config: Config) -> None:
    name, window = client.node.name, session.options.try_for
    undone = f"{name} goes back to its old config {window.total_seconds():.0f} s after it got the new one"
    client.apply(config.text, "try", undo_after=window)
    session.operator.progress(f"trying the config on {name}")
    time.sleep(window.total_seconds() * _SETTLING)
    _await_running(session, client, config, f"{undone}; mend the change, then run apply again", window / 2)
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
    session: Session, client: NodeClient, config: Config, fix: str, limit: timedelta | None = None
) -> None:
    def obstacle() -> str | None:
        return None if config.equals(client.configs().running) else "it runs another config"

    session.wait(client.node.name, obstacle, fix, limit)
