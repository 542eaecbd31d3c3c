"""Finding what was not rolled out, by comparing git with the stamps in the cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from talosmith.live.drift.nodes import NodeComparison, compare_nodes, not_rolled_out, unreadable
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding
from talosmith.model.paths import to_pointer
from talosmith.programs.kubernetes import Api
from talosmith.snapshot.snapshot import Applied, Snapshot
from talosmith.snapshot.stamps import PATCHES, Stamp, key_of, manifest_stamps
from talosmith.snapshot.strays import unread_strays
from talosmith.talos.stamps import CONFIG_MAP, CONFIG_MAP_ID


@dataclass
class StampComparison:
    nodes: NodeComparison = field(default_factory=NodeComparison)
    current: dict[str, bool] = field(default_factory=dict)
    """Whether the stamp is git's, by each key of the ConfigMap that was compared."""
    behind: list[str] = field(default_factory=list)
    """The components and manifests whose stamp is not."""
    findings: list[Finding] = field(default_factory=list)
    """Beyond those of the nodes."""

    def rolled_out(self, applied: Applied) -> bool | None:
        """What the stamp of the object's component or manifest says; None if none was compared."""
        if not (manifest := applied.manifest):
            return self.current.get(key_of(applied.component.name))
        return self.current.get(PATCHES if manifest.in_patch else key_of(manifest.name, external=True))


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
    for key, name, finding in _compare(wanted, live.get("data") or {}):
        if (name in names or not names) and not (finding and name == PATCHES and explained):
            result.current[key] = finding is None
            if finding:
                result.behind.append(name)
                result.findings.append(finding if key in wanted else _unless_misnamed(snapshot, key, finding))
    return result


def _unless_misnamed(snapshot: Snapshot, key: str, finding: Finding) -> Finding:
    """For a component that seems to have been removed from git. Rolling that out would remove it."""
    for stray in unread_strays(snapshot.repository):
        if key == key_of(stray.chart or stray.path.rpartition("/")[2].partition(".")[0]):
            message = (
                f"the cluster has {key}, and the render lacks it, "
                "since talosmith does not recognise this file name"
            )
            return replace(finding, message=message, file=stray.path, fix=stray.fix)
    return finding


def _compare(
    wanted: Mapping[str, Stamp], live: Mapping[str, str]
) -> Iterator[tuple[str, str, Finding | None]]:
    for key in {**wanted, **live}:
        stamp = wanted.get(key)
        name = stamp.name if stamp else key
        if stamp and stamp.digest == live.get(key):
            yield key, name, None
            continue
        if key == PATCHES:
            message = "a patch has changed the nodes' manifests, and the sync was not run"
        elif stamp:
            message = f"{name} {'has changed' if key in live else 'is new'} in git, and was not rolled out"
        else:
            message = (
                f"{name} was removed from git, and that was not rolled out; "
                "Talos 1.12 never deletes its objects"
            )
        file, place = stamp.file if stamp else None, to_pointer(("data", key))
        yield key, name, not_rolled_out(message, file=file, object=CONFIG_MAP_ID, path=place)
