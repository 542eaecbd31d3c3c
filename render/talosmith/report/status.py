"""The screen that `status` shows, and its JSON."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from talosmith.model.findings import count
from talosmith.model.status import ComponentStatus, NodeStatus, Pinned, Status, WorkloadStatus
from talosmith.report.style import BOLD, PLAIN, RED, YELLOW, Style
from talosmith.report.text import printable, table

_UNKNOWN = "unknown"
_ATTENTION = re.compile(
    r"(?<= )(?:(?P<bad>not ready|missing)|not in git|cordoned|unknown|\(pinned: \S+\))(?![^\s,])"
)


def as_text(status: Status, style: Style = PLAIN) -> str:
    shown = [each for each in status.components if each.version or each.workloads != ()]
    workloads = [each for component in shown for each in component.workloads or ()]
    blocks = [style.paint(printable(f"{status.cluster} at {status.server}"), BOLD)]
    if troubles := [_trouble(each) for each in workloads if each.state in ("missing", "not-ready")]:
        blocks.append(style.paint(printable("\n".join(troubles)), RED))
    nodes = [*map(_node_row, status.nodes)]
    blocks.append(_table(("node", "role", "address", "state", "talos", "kubelet"), nodes, style))
    if rows := [row for each in shown for row in _component_rows(each)]:
        blocks.append(_table(("component", "version", "ready", "images"), rows, style))
    if plain := [each.name for each in status.components if each not in shown]:
        blocks.append(printable(f"{count(len(plain), 'component')} with no workload: {', '.join(plain)}"))
    return "\n\n".join(blocks)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], style: Style) -> str:
    first, _, rest = table(header, rows).partition("\n")
    rest = _ATTENTION.sub(lambda match: style.paint(match[0], RED if match["bad"] else YELLOW), rest)
    return f"{style.paint(first, BOLD)}\n{rest}".rstrip()


def as_json(status: Status) -> str:
    components = [
        {
            "name": each.name,
            "version": each.version,
            "workloads": None if each.workloads is None else [*map(_workload_json, each.workloads)],
        }
        for each in status.components
    ]
    document = {
        "version": 1,
        "cluster": status.cluster,
        "nodes": [asdict(each) for each in status.nodes],
        "components": components,
        "complete": status.exit_code != 2,
    }
    return json.dumps(document, indent=2)


def _workload_json(each: WorkloadStatus) -> dict[str, Any]:
    fields = {key: value for key, value in asdict(each).items() if key != "id"}
    return {"kind": each.id.kind, "namespace": each.id.namespace, "name": each.id.name, **fields}


def _node_row(node: NodeStatus) -> tuple[str, ...]:
    absent = "-" if node.state == "missing" else _UNKNOWN
    state = node.state.replace("-", " ") + ", cordoned" * node.cordoned
    talos = _against_pin(node.talos) or (f"none ({node.os})" if node.os else absent)
    return node.name, node.role, node.address or absent, state, talos, _against_pin(node.kubelet) or absent


def _component_rows(component: ComponentStatus) -> list[tuple[str, ...]]:
    workloads = component.workloads or ()
    states = [each.state for each in workloads]
    images = [*dict.fromkeys(_against_pin(image) for each in workloads for image in each.images)]
    ready = f"{states.count('ready')}/{len(states)}" if states else "-"
    if component.workloads is None or set(states) == {_UNKNOWN}:
        ready, images = _UNKNOWN, [_UNKNOWN]
    elif _UNKNOWN in states:
        ready += f", {states.count(_UNKNOWN)} {_UNKNOWN}"
    first, *rest = images or ["-"]
    return [(component.name, component.version or "-", ready, first), *(("", "", "", each) for each in rest)]


def _against_pin(value: Pinned) -> str:
    live, pinned = value.live or "", value.pinned or ""
    # Digests would fill the screen, so they show only where nothing else differs.
    if not value.differs or live.partition("@")[0] != pinned.partition("@")[0]:
        live, pinned = live.partition("@")[0], pinned.partition("@")[0]
    if not value.differs:
        return live
    name, _, tag = pinned.rpartition(":")
    return f"{live} (pinned: {tag if live.rpartition(':')[0] == name else pinned})"


def _trouble(each: WorkloadStatus) -> str:
    if each.state == "missing":
        return f"{each.id}: missing"
    rolling = ", roll-out not finished" * ((each.ready or 0) >= (each.desired or 0))
    return f"{each.id}: {each.ready} of {each.desired} Pods ready{rolling}"
