"""The workloads that keep their old settings: their config changes, and their Pod template does not."""

from collections.abc import Iterable, Mapping, Sequence

from talosmith.compare.mask import Masker
from talosmith.compare.normalise import normalise
from talosmith.compare.objects import ObjectChange
from talosmith.compare.without_defaults import without_defaults
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import FieldPath, lookup, same
from talosmith.model.references import Reference, in_pod

_RESTARTABLE = {("apps", "DaemonSet"), ("apps", "Deployment"), ("apps", "StatefulSet")}
_TEMPLATE = ("spec", "template")
# Cilium's agent names a few keys of it in its Pod, and reads all the others through the API.
_READ_WHOLE = ("cilium-config",)


def stale_workloads(
    objects: Iterable[KubeObject], changed: Mapping[ObjectId, Sequence[FieldPath]], masker: Masker
) -> dict[ObjectId, list[ObjectId]]:
    """Each with the ConfigMaps and Secrets that it has to read again. In `changed`, `()` is a new object."""
    stale = {}
    keys = {id: _changed_keys(paths) for id, paths in changed.items()}
    for workload in objects:
        id = workload.id
        if id.group_kind not in _RESTARTABLE or _in_template(changed.get(id, ())):
            continue
        used = {
            source: None
            for reference in in_pod(workload)
            for source in [ObjectId("", reference.kind, reference.namespace, reference.name)]
            if reference.needed and _reads(reference, keys.get(source, set()))
        }
        if used and not _is_reloaded(workload) and not _in_template(masker.marks(id).unstable.paths):
            stale[id] = list(used)
    return stale


def changed_paths(change: ObjectChange) -> list[FieldPath]:
    """For `stale_workloads`. A Pod template that is only spelt otherwise restarts nothing."""
    if not (change.before and change.after):
        return [()]
    if (change.id.group, change.id.kind) in _RESTARTABLE:
        old, new = (without_defaults(normalise(side.body)) for side in (change.before, change.after))
        if same(lookup(old, *_TEMPLATE), lookup(new, *_TEMPLATE)):
            return []
    return [field.path for field in change.changes]


def _in_template(paths: Iterable[FieldPath]) -> bool:
    return any(path[:2] == _TEMPLATE[: len(path)] for path in paths)


def _changed_keys(paths: Iterable[FieldPath]) -> set[FieldPath]:
    """Of a ConfigMap or a Secret. `()` stands for all of them."""
    return {path[1:2] for path in paths if not path or path[0] in ("data", "binaryData")}


def _reads(reference: Reference, keys: set[FieldPath]) -> bool:
    if not reference.keys or reference.name in _READ_WHOLE:
        return bool(keys)
    return () in keys or any((key,) in keys for key in reference.keys)


def _is_reloaded(workload: KubeObject) -> bool:
    return workload.annotation("reloader.stakater.com/auto") == "true"
