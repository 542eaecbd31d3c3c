"""The entries of `nodes` for the running configs, and which entry each config belongs to."""

import re
from collections.abc import Sequence
from typing import Any

from talosmith.commands.adopt.adoption import Adoption
from talosmith.commands.adopt.running import Running
from talosmith.model.cluster import Node
from talosmith.model.errors import InputError
from talosmith.repo.files import SourceFile, is_yaml
from talosmith.repo.layout import BOOTSTRAP, CLUSTER_FILES, file_names

_NODE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,198}[a-z0-9])?")
_HOST = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*|[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,7}")


def skip_other_nodes(adoption: Adoption, configs: Sequence[Running]) -> None:
    """A config says nothing about another node's role, and a wrong guess would hand out the root keys."""
    assert adoption.cluster is not None
    own_files = {f"talos-node-{running.hostname}" for running in configs if _has_name(running)}
    for name in filter(is_yaml, file_names(adoption.root)):
        stem = SourceFile(name, "").stem
        if stem.startswith("talos-node-") and stem not in own_files:
            adoption.cluster.setdefault("skip", []).append(name)
            fix = "add that node to `nodes` in cluster.yaml, and take the file out of `skip`"
            adoption.note(
                "skipped", "warning", "it is for another node, so it is skipped", fix, f"{BOOTSTRAP}/{name}"
            )


def describe_nodes(adoption: Adoption, configs: Sequence[Running], hidden: set[str]) -> None:
    """cluster.yaml is not encrypted, so it gets no `hidden` value, which the user's patches encrypt."""
    assert adoption.cluster is not None
    stems = {SourceFile(name, "").stem for name in file_names(adoption.root)}
    named = [
        running
        for running in configs
        if _has_name(running)
        and (running.hostname not in hidden or f"talos-node-{running.hostname}" in stems)
    ]
    taken = {running.hostname for running in named}
    entries = []
    for running in configs:
        name = running.hostname if running in named else _name_by_role(running, configs, taken)
        taken.add(name)
        entry: dict[str, Any] = {"name": name, "role": running.role}
        if running.address and _HOST.fullmatch(running.address) and running.address not in hidden:
            entry["address"] = running.address
        entries.append(entry if running in named else entry | {"hostname": False})
    adoption.cluster["nodes"] = entries if named or len(entries) > 1 or "address" in entries[0] else []


def warn_of_missing_addresses(adoption: Adoption) -> None:
    entries = (adoption.cluster or {}).get("nodes", [])
    lost = [entry["name"] for entry in entries if "address" not in entry and "hostname" in entry]
    if lost and len(entries) > 1:
        message = f"no config gives the hostname or the address of {', '.join(lost)}"
        adoption.note("derived", "warning", message, "give each an `address` in cluster.yaml")


def match_nodes(nodes: Sequence[Node], configs: Sequence[Running]) -> dict[Running, Node]:
    """Each config's node: by its hostname, else by its address, else the next that nothing tells apart."""
    tests = (
        lambda running, node: node.name == running.hostname,
        lambda running, node: running.address and node.address == running.address,
        lambda running, node: len(configs) == 1 or not (node.hostname or (node.address and running.address)),
    )
    found: dict[Running, Node] = {}
    for fits in tests:
        for running in configs:
            free = (node for node in nodes if node.role == running.role and node not in found.values())
            if running not in found and (node := next((n for n in free if fits(running, n)), None)):
                found[running] = node
    for running in configs:
        if running not in found:
            raise InputError(
                f"no {running.role} under `nodes` has the hostname or the address of {running.label}",
                file=CLUSTER_FILES[0],
                fix="add the node there, or leave its config out",
            )
    return {running: found[running] for running in configs}


def _has_name(running: Running) -> bool:
    return bool(_NODE_NAME.fullmatch(running.hostname))


def _name_by_role(running: Running, configs: Sequence[Running], taken: set[str]) -> str:
    names = [f"{running.role}-{number}" for number in range(1, len(configs) + 1)]
    if sum(other.role == running.role for other in configs) == 1:
        names.insert(0, running.role)
    return next(name for name in names if name not in taken)
