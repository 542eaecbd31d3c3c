"""What the control planes say of etcd, and whether it may be started, or a member rebooted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

Row = Mapping[str, str]
DATA_FOLDER = "/var/lib/etcd"
_NO_LEADER = "0" * 16


@dataclass(frozen=True)
class View:
    """One member's, as rows of `talosctl etcd members`, `status` and `alarm list`."""

    members: list[Row]
    status: Row
    alarms: list[Row]


class State(Enum):
    STARTING = auto()
    """The node has not yet come as far as etcd."""
    EMPTY = auto()
    """It waits for a bootstrap, or for a cluster to join."""
    RUNNING = auto()
    STUCK = auto()
    """It has data, or may have, and lists no members."""
    FAILED = auto()
    """It shows no data, and Talos has given up on it, as after half an hour with no cluster to join."""


def state_of(service: str | None, *, lists_members: bool, has_files: bool) -> State:
    """`service` is as in `talosctl service`. A member is also `Preparing` for a moment as it boots."""
    if lists_members:
        return State.RUNNING
    if service == "Failed" and not has_files:
        return State.FAILED
    if has_files or service not in (None, "Initialized", "Starting", "Waiting", "Preparing"):
        return State.STUCK
    return State.EMPTY if service == "Preparing" else State.STARTING


def fault(views: Mapping[str, View]) -> str | None:
    """Why no member may reboot now. `views` are those of all control planes, by node name."""
    names = {view.status["MEMBER"]: name for name, view in views.items()}
    for name, view in views.items():
        members = {member["ID"]: member for member in view.members}
        if errors := view.status.get("ERRORS"):
            return f"etcd on {name} reports errors: {errors}"
        for alarm in view.alarms:
            return f"etcd has the alarm {alarm['ALARM']} on {names.get(alarm['MEMBER'], alarm['MEMBER'])}"
        if view.status.get("LEADER", _NO_LEADER) == _NO_LEADER:
            return f"etcd on {name} has no leader"
        for id, member in members.items():
            if member["LEARNER"] == "true":
                return f"the etcd member {member['HOSTNAME']} is still a learner"
            if id not in names:
                return f"the etcd member {member['HOSTNAME']} ({id}) is not a control plane in cluster.yaml"
        for id in names.keys() - members.keys():
            return f"etcd on {name} does not list {names[id]} as a member"
    if len({view.status["LEADER"] for view in views.values()}) > 1:
        return "the etcd members follow different leaders"
    return None


def survives_a_reboot(members: int) -> bool:
    """Whether the others are still a majority."""
    return members > 2


def rows(table: str) -> list[Row]:
    """Of a table that talosctl prints. Cells may hold spaces or be empty, so the header's columns tell."""
    header, *lines = table.strip("\n").split("\n")
    columns = [(match[0], match.start()) for match in re.finditer(r"\S+( \S+)*", header)]
    ends = [*(start for _, start in columns[1:]), None]
    return [
        {name: line[start:end].strip() for (name, start), end in zip(columns, ends, strict=True)}
        for line in lines
    ]
