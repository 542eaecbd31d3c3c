"""The fields that the API server refuses to change in an object that exists."""

from typing import Any

from talosmith.compare.fields import Change, changes
from talosmith.compare.normalise import normalise
from talosmith.model.objects import CRD, Body, identify
from talosmith.model.paths import ABSENT, FieldPath, parse_pointer
from talosmith.model.scopes import is_built_in

_IMMUTABLE = {
    "CSIDriver": "/spec/attachRequired /spec/volumeLifecycleModes",
    "ClusterRoleBinding": "/roleRef",
    CRD: "/spec/scope /spec/names/kind",
    "DaemonSet": "/spec/selector",
    "Deployment": "/spec/selector",
    "IngressClass": "/spec/controller",
    "Job": "/spec/template /spec/selector /spec/completionMode /spec/podFailurePolicy",
    "PersistentVolumeClaim": "/spec/accessModes /spec/selector /spec/storageClassName /spec/volumeMode",
    "PriorityClass": "/value /preemptionPolicy",
    "ReplicaSet": "/spec/selector",
    "RoleBinding": "/roleRef",
    "RuntimeClass": "/handler",
    "Secret": "/type",
    "Service": "/spec/clusterIP",
    "StatefulSet": "/spec/selector /spec/serviceName /spec/volumeClaimTemplates /spec/podManagementPolicy",
    "StorageClass": "/provisioner /parameters /reclaimPolicy /volumeBindingMode",
}


# Writing out what the server fills in anyway changes nothing.
_DEFAULTS: dict[str, Any] = {
    "attachRequired": True,
    "clusterIP": "",
    "completionMode": "NonIndexed",
    "podManagementPolicy": "OrderedReady",
    "preemptionPolicy": "PreemptLowerPriority",
    "reclaimPolicy": "Delete",
    "type": "Opaque",
    "volumeBindingMode": "Immediate",
    "volumeMode": "Filesystem",
}


def _is_default(change: Change) -> bool:
    default = _DEFAULTS.get(str(change.path[-1]), ABSENT)
    return all(value is ABSENT or value == default for value in (change.before, change.after))


def immutable_changes(before: Body, after: Body) -> list[FieldPath]:
    """The fields for which the server will refuse this update. No path holds a key of the user's."""
    if not is_built_in(identify(before)):
        return []
    pointers = _IMMUTABLE.get(before["kind"], "").split()
    if before.get("immutable") is True:
        pointers += ["/data", "/binaryData", "/immutable"]
    found = [
        change.path for change in changes(normalise(before), normalise(after)) if not _is_default(change)
    ]
    return [path for path in map(parse_pointer, pointers) if any(each[: len(path)] == path for each in found)]
