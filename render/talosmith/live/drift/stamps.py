"""What was not rolled out, by the stamps in the cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from talosmith.live.drift.nodes import NodeComparison, compare_nodes, not_rolled_out, unreadable
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding
from talosmith.model.paths import to_pointer
from talosmith.programs.kubernetes import Api
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.stamps import PATCHES, Stamp, manifest_stamps
from talosmith.talos.stamps import CONFIG_MAP, CONFIG_MAP_ID


@dataclass
class StampComparison:
    nodes: NodeComparison = field(default_factory=NodeComparison)
    rolled_out: dict[str, bool] = field(default_factory=dict)
    """Whether the stamp is git's, by each component or manifest that was compared."""
    findings: list[Finding] = field(default_factory=list)
    """Beyond those of the nodes."""


def compare_stamps(snapshot: Snapshot, api: Api, names: Sequence[str] = ()) -> StampComparison:
    """Of the components in `names`, or else of all components and nodes."""
    wanted = manifest_stamps(snapshot.repository)
    if wanted is None:
        return StampComparison()
    result = StampComparison(NodeComparison() if names else compare_nodes(snapshot, api))
    # Where a control plane lacks git's config, a sync that is due for its patches has the same cause.
    explained = any(node.is_control_plane for node in result.nodes.unconfigured)
    try:
        live = api.read(CONFIG_MAP)
    except ClusterError as error:
        return replace(result, findings=[unreadable(CONFIG_MAP_ID, error)])
    if live is None:
        message = "it is missing: nothing was rolled out since `stamp: true`, or it was deleted by hand"
        missing = not_rolled_out(message, file=snapshot.repository.cluster_file.path, object=CONFIG_MAP_ID)
        return replace(result, findings=[] if explained else [missing])
    for name, finding in _compare(wanted, live.get("data") or {}):
        if (name in names or not names) and not (finding and name == PATCHES and explained):
            result.rolled_out[name] = finding is None
            if finding:
                result.findings.append(finding)
    return result


def _compare(wanted: Mapping[str, Stamp], live: Mapping[str, str]) -> Iterator[tuple[str, Finding | None]]:
    for key in {**wanted, **live}:
        stamp = wanted.get(key)
        name = stamp.name if stamp else key
        if stamp and stamp.digest == live.get(key):
            yield name, None
            continue
        if key == PATCHES:
            message = "a patch has changed the nodes' manifests, and the sync was not run"
        elif stamp:
            message = f"{name} {'has changed' if key in live else 'is new'} in git, and was not rolled out"
        else:
            message = (
                f"{name} has left git, and that was not rolled out; Talos 1.12 never deletes its objects"
            )
        place = to_pointer(("data", key))
        yield (
            name,
            not_rolled_out(message, file=stamp.file if stamp else None, object=CONFIG_MAP_ID, path=place),
        )
