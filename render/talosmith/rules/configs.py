"""Each node's config for the rules: talosctl's, or else an estimate from the patches."""

import re
from dataclasses import dataclass, field

from talosmith.model.cluster import Node
from talosmith.model.errors import InputError, ProgramError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.programs import process
from talosmith.rules.old_fields import old_fields
from talosmith.snapshot.assemble import Assembler, NodeConfig, unvalidated
from talosmith.snapshot.snapshot import Snapshot

_WITHOUT_TALOSCTL = (
    "so the patches were checked on top of Talos's usual defaults, but not for unknown keys, "
    "wrong values or the size of the config"
)


@dataclass
class Configs:
    made: list[NodeConfig] = field(default_factory=list)
    old_fields: dict[object, Finding] = field(default_factory=dict)
    errors: dict[str, TalosmithError] = field(default_factory=dict)
    """Both hold each cause once, though a shared patch fails for each of its nodes."""


def node_configs(snapshot: Snapshot) -> Configs:
    configs, assembler = Configs(), None
    try:
        assembler = snapshot.assembler
    except ProgramError as error:
        error.message += f", {_WITHOUT_TALOSCTL}"
        configs.errors[""] = error

    def of_node(node: Node) -> Configs:
        own = Configs()
        try:
            _add(own, snapshot, assembler, node)
        except TalosmithError as error:
            own.errors[re.sub(rf" (for|of) {re.escape(node.name)}:", "", str(error))] = error
        return own

    for own in process.parallel(of_node, snapshot.repository.cluster.nodes):
        configs.made += own.made
        for place, finding in own.old_fields.items():
            configs.old_fields.setdefault(place, finding)
        for cause, failure in own.errors.items():
            configs.errors.setdefault(cause, failure)
    return configs


def _add(configs: Configs, snapshot: Snapshot, assembler: Assembler | None, node: Node) -> None:
    """A talosctl that is new enough has the last word on old fields, but cannot say what to write."""

    def has_old_fields() -> bool:
        found = list(old_fields(snapshot, node))
        for finding in found:
            configs.old_fields.setdefault((finding.file, finding.line, finding.path), finding)
        return bool(found)

    if assembler is None:
        is_refused, config = has_old_fields(), snapshot.state(node).config
        made = unvalidated(
            snapshot.repository, node, config, snapshot.patches(node), snapshot.manifests_patch
        )
        configs.made += [] if is_refused else [made]
        return
    try:
        configs.made.append(assembler.config(node, snapshot.manifests_patch))
    except InputError:
        if not has_old_fields():
            raise
