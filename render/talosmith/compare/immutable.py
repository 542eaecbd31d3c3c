"""The fields that the API server refuses to change in an object that exists.

Talos 1.12 updates with a PUT, and later versions with a server-side apply. A field counts only if both are
refused. Nor does it count if the answer depends on what the cluster has filled in.
"""

from collections.abc import Callable
from typing import Any

from talosmith.compare import defaults
from talosmith.compare.normalise import normalise
from talosmith.compare.without_defaults import without_defaults
from talosmith.model.objects import CRD, Body, identify
from talosmith.model.paths import FieldPath, items_at, leaves, lookup, parse_pointer, same
from talosmith.model.quantities import thousandths
from talosmith.model.scopes import is_built_in


def _in_spec(fields: str) -> str:
    return " ".join(f"/spec/{field}" for field in fields.split())


_IMMUTABLE = {
    "CSIDriver": _in_spec("attachRequired volumeLifecycleModes"),
    "CSINode": "/spec/drivers",
    "CSIStorageCapacity": "/nodeTopology /storageClassName",
    "ClusterRoleBinding": "/roleRef",
    "ConfigMap": "/data /binaryData /immutable",
    "ControllerRevision": "/data",
    CRD: _in_spec("group scope names/kind names/plural versions"),
    "DaemonSet": "/spec/selector",
    "Deployment": "/spec/selector",
    "EndpointSlice": "/addressType",
    "Event": """/action /deprecatedCount /deprecatedFirstTimestamp /deprecatedLastTimestamp /deprecatedSource
        /eventTime /note /reason /regarding /related /reportingController /reportingInstance /type""",
    "IPAddress": "/spec/parentRef",
    "IngressClass": "/spec/controller",
    "Job": _in_spec(
        "template selector completionMode completions podFailurePolicy backoffLimitPerIndex managedBy "
        "successPolicy"
    ),
    "Node": _in_spec("externalID podCIDR podCIDRs providerID"),
    "PersistentVolume": _in_spec(
        """awsElasticBlockStore azureDisk azureFile cephfs cinder csi fc flexVolume flocker gcePersistentDisk
        glusterfs hostPath iscsi local nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos
        vsphereVolume nodeAffinity volumeAttributesClassName volumeMode"""
    ),
    "PersistentVolumeClaim": _in_spec(
        "accessModes dataSource dataSourceRef resources/limits resources/requests selector storageClassName "
        "volumeMode volumeName"
    ),
    "Pod": _in_spec(
        """activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy
        enableServiceLinks hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride
        imagePullSecrets
        initContainers nodeName nodeSelector os priorityClassName readinessGates resourceClaims resources
        restartPolicy runtimeClassName schedulerName schedulingGates securityContext serviceAccountName
        setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations
        topologySpreadConstraints volumes"""
    ),
    "PriorityClass": "/value /preemptionPolicy",
    "ReplicaSet": "/spec/selector",
    "ResourceClaim": "/spec",
    "ResourceClaimTemplate": "/spec",
    "ResourceQuota": "/spec/scopes",
    "ResourceSlice": _in_spec("driver nodeName pool/name"),
    "RoleBinding": "/roleRef",
    "RuntimeClass": "/handler",
    "Secret": "/type /data /immutable",
    "Service": _in_spec("clusterIP clusterIPs healthCheckNodePort ipFamilies loadBalancerClass"),
    "ServiceCIDR": "/spec/cidrs",
    "StatefulSet": _in_spec("selector serviceName volumeClaimTemplates podManagementPolicy"),
    "StorageClass": "/provisioner /parameters /reclaimPolicy /volumeBindingMode",
    "VolumeAttachment": "/spec",
    "VolumeAttributesClass": "/driverName /parameters",
}

# Mappings in which a null is stored as the empty text.
_TEXTS = (".annotations", ".labels", ".matchLabels", ".nodeSelector", ".parameters", ".volumeAttributes")
# Admission puts these back into a Pod that has no toleration for them.
_TOLERATED_BY_DEFAULT = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
# The server fills in each of two fields from the other.
_TWINS = {
    "Job": (("spec", "template", "spec"), "serviceAccount", "serviceAccountName"),
    "PersistentVolumeClaim": (("spec",), "dataSource", "dataSourceRef"),
    "Pod": (("spec",), "serviceAccount", "serviceAccountName"),
}


def immutable_changes(before: Body, after: Body) -> list[FieldPath]:
    """The fields for which the server will refuse this update. No path holds a key of the user's."""
    kind = before["kind"]
    if kind not in _IMMUTABLE or not is_built_in(identify(before)):
        return []
    old, new = _stored(before), _stored(_with_leftovers(before, after))
    accepts = _EXCEPTIONS.get(kind)
    return [
        path
        for path in map(parse_pointer, _IMMUTABLE[kind].split())
        if not same(lookup(old, *path), lookup(new, *path))
        and not (accepts and accepts(str(path[-1]), old, new))
    ]


def _with_leftovers(before: Body, after: Body) -> Body:
    """An apply removes only what it wrote itself, and leaves what the server made of that."""
    if before["kind"] == "Secret":
        stays = _omit(normalise(before).get("data"), *_at(before, "data"))
        return after | {"data": stays | _at(after, "data")} if stays else after
    if before["kind"] == "Job" and lookup(before, "spec", "completions") is None and "spec" in after:
        after = after | {"spec": {"completions": _completions(before)} | _at(after, "spec")}
    if before["kind"] not in _TWINS:
        return after
    path, first, second = _TWINS[before["kind"]]
    was = _at(before, *path)
    stays = {key: _with_twins(before, was)[key] for key in (first, second) if not was.get(key)}
    return _with(after, path, stays | _at(after, *path)) if _at(after, *path) else after


def _with_twins(body: Body, spec: dict[str, Any]) -> dict[str, Any]:
    _, first, second = _TWINS[body["kind"]]
    value = spec.get(second) or spec.get(first) or ("default" if body["kind"] == "Pod" else None)
    return spec | {first: spec.get(first) or value, second: value}


def _stored(body: Body) -> Body:
    """Two bodies that the server stores alike are equal after this."""
    if body["kind"] in _TWINS and (spec := _at(body, *_TWINS[body["kind"]][0])):
        body = _with(body, _TWINS[body["kind"]][0], _with_twins(body, spec))
    result = without_defaults(normalise(_keep_empty(body, "")))
    if binary := _at(result, "binaryData"):  # the server reads base64 across line breaks
        result["binaryData"] = {key: "".join(str(text).split()) for key, text in binary.items()}
    return _stored_job(result, body) if body["kind"] == "Job" else result


def _stored_job(job: Body, written: Body) -> Body:
    job = _with(job, ("spec", "completions"), _completions(written))
    path = ("spec", "template", "metadata", "labels")
    names = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), identify(written).name)
    job = _with(job, path, names | _at(job, *path))
    for key in ("enableServiceLinks", "preemptionPolicy"):  # only a Pod gets their defaults
        path = ("spec", "template", "spec", key)
        job = _with(job, path, lookup(written, *path))
    return job


def _completions(job: Body) -> Any:
    default = 1 if lookup(job, "spec", "parallelism") is None else None
    return lookup(job, "spec", "completions", default=default)


def _keep_empty(value: Any, path: str) -> Any:
    """Fill the empty values that the server tells from a missing field, so that they are not dropped."""
    if isinstance(value, list):
        return [_keep_empty(item, path) for item in value]
    if value is None:
        return "" if path.rpartition(".")[0].endswith(_TEXTS) else None
    is_kept = path.endswith(defaults.STORED_EMPTY)
    if not isinstance(value, dict):
        return repr(value) if is_kept and not value else value
    result = {key: _keep_empty(item, f"{path}.{key.replace('.', '')}") for key, item in value.items()}
    return result | {"": True} if is_kept else result


def _at(value: Any, *path: str) -> dict[str, Any]:
    found = lookup(value, *path)
    return found if isinstance(found, dict) else {}


def _with(mapping: Any, path: tuple[str, ...], value: Any) -> dict[str, Any]:
    """A copy with `value` at `path`, replacing any other type on that path."""
    return _at(mapping) | {path[0]: _with(_at(mapping, path[0]), path[1:], value) if path[1:] else value}


def _omit(mapping: Any, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in _at(mapping).items() if key not in keys}


def _values(field: str, old: Body, new: Body) -> tuple[Any, Any]:
    return lookup(old, "spec", field), lookup(new, "spec", field)


def _within(few: list[Any], many: list[Any]) -> bool:
    return all(item in many for item in few)


# Each of the following says whether the server may accept a change of `field` all the same.


def _unsealed(field: str, old: Body, new: Body) -> bool:
    return field != "type" and old.get("immutable") is not True


def _crd(field: str, old: Body, new: Body) -> bool:
    """The storage version is in status.storedVersions, and must stay."""
    stored = [lookup(item, "name") for item in items_at(old, "spec", "versions") if lookup(item, "storage")]
    names = [lookup(item, "name") for item in items_at(new, "spec", "versions")]
    return field == "versions" and _within(stored, names)


def _csi_node(field: str, old: Body, new: Body) -> bool:
    """Drivers may come and go. Kubernetes 1.35 lets their `allocatable` change."""
    return all(
        _omit(was, "allocatable") == _omit(now, "allocatable")
        for was in items_at(old, "spec", field)
        for now in items_at(new, "spec", field)
        if lookup(was, "name") == lookup(now, "name")
    )


def _job(field: str, old: Body, new: Body) -> bool:
    was, now = _values(field, old, new)
    if field == "completions":
        is_indexed = lookup(new, "spec", "completionMode") == "Indexed"
        return is_indexed and same(now, lookup(new, "spec", "parallelism", default=1))
    if field == "template" and lookup(old, "spec", "suspend") is True:
        return same(_unscheduled(_at(was, "spec")), _unscheduled(_at(now, "spec")))
    return False


def _unscheduled(pod: dict[str, Any]) -> dict[str, Any]:
    """What is fixed even in a suspended Job. Kubernetes 1.36 lets its resources change."""
    result = _omit(pod, "nodeSelector", "schedulingGates", "tolerations")
    result["affinity"] = _omit(pod.get("affinity"), "nodeAffinity", "")
    for key in ("containers", "initContainers"):
        result[key] = [_omit(container, "resources") for container in items_at(pod, key)]
    return result


def _pod(field: str, old: Body, new: Body) -> bool:
    was, now = _values(field, old, new)
    old_items, new_items = items_at(was), items_at(now)
    is_gated = bool(lookup(old, "spec", "schedulingGates"))
    match field:
        case "containers" | "initContainers":
            on_host = bool(lookup(old, "spec", "hostNetwork"))
            return len(old_items) == len(new_items) and all(
                _same_container(*pair, on_host) for pair in zip(old_items, new_items, strict=True)
            )
        case "activeDeadlineSeconds":
            return was is None or (isinstance(was, int) and isinstance(now, int) and now < was)
        case "tolerations":
            keys = [
                lookup(item, "key") for item in new_items if lookup(item, "effect") in (None, "NoExecute")
            ]
            restored = [key for key in _TOLERATED_BY_DEFAULT if key not in keys and None not in keys]
            needed = [item for item in old_items if lookup(item, "key") not in restored]
            sides = ([_omit(item, "tolerationSeconds") for item in items] for items in (needed, new_items))
            return _within(*sides)
        case "schedulingGates":
            return _within(new_items, old_items)
        case "nodeSelector":
            return is_gated and _at(was).items() <= _at(now).items()
        case "affinity":
            is_rest_same = _omit(was, "nodeAffinity", "") == _omit(now, "nodeAffinity", "")
            return is_gated and is_rest_same and lookup(now, "nodeAffinity") is not None
    # The scheduler or an admission plugin may have filled in the very same.
    return was is None and field in ("imagePullSecrets", "nodeName", "priorityClassName")


def _same_container(was: Any, now: Any, on_host: bool) -> bool:
    """The image may change. Requests default to limits, and on the host's network hostPort is filled in."""
    sides = []
    for container in (was, now):
        resources = _at(container, "resources")
        resources = resources | {"requests": _at(resources, "limits") | _at(resources, "requests")}
        ports = [_omit(port, "hostPort") if on_host else port for port in items_at(container, "ports")]
        sides.append(_omit(container, "image") | {"resources": resources, "ports": ports})
    if lookup(was, "image") != lookup(now, "image"):  # the default policy follows the image
        sides = [_omit(side, "imagePullPolicy") for side in sides]
    return same(*sides)


def _service(field: str, old: Body, new: Body) -> bool:
    was, now = _values(field, old, new)
    types = _values("type", old, new)
    if "ExternalName" in types:
        return True
    match field:
        case "loadBalancerClass":
            return types != ("LoadBalancer", "LoadBalancer")
        case "clusterIP" if now is None:  # it is kept, but only the type ClusterIP can be headless
            return was != "None" or types[1] is None
        case "clusterIP":
            return was is None and now != "None"
        case "clusterIPs":  # the first is clusterIP
            return _keeps_second(items_at(was), items_at(now), new)
        case "ipFamilies":
            if lookup(new, "spec", "clusterIP") == "None" and not lookup(new, "spec", "selector"):
                return True
            was, now = items_at(was) or _families(old), items_at(now)
            return not was or not now or (was[0] == now[0] and _keeps_second(was, now, new))
    return was is None or now is None


def _families(service: Body) -> list[str]:
    addresses = items_at(service, "spec", "clusterIPs") or [lookup(service, "spec", "clusterIP")]
    return [
        "IPv6" if ":" in str(address) else "IPv4" for address in addresses if address not in (None, "None")
    ]


def _keeps_second(was: list[Any], now: list[Any], service: Body) -> bool:
    """A dual-stack Service gives up its second address only by becoming single-stack."""
    is_dual = lookup(service, "spec", "ipFamilyPolicy") in ("PreferDualStack", "RequireDualStack")
    return not is_dual or len(was) < 2 or not now or was[1:] == now[1:]


def _claim(field: str, old: Body, new: Body) -> bool:
    """A bound claim may grow. Its class and its volume may be set once."""
    if field == "requests":
        sizes = [thousandths(lookup(body, "spec", "resources", field, "storage")) for body in (old, new)]
        return sizes[0] is None or sizes[1] is None or sizes[0] <= sizes[1]
    return lookup(old, "spec", field) is None and field in ("storageClassName", "volumeName")


def _volume(field: str, old: Body, new: Body) -> bool:
    was, now = _values(field, old, new)
    match field:
        case "csi":
            once = "controllerExpandSecretRef"
            return once not in _at(was) and was == _omit(now, once)
        case "nodeAffinity":  # a beta label may give way to its successor
            return was is None or _without_label_prefixes(was, was) == _without_label_prefixes(now, was)
    return field == "volumeAttributesClassName" and now is not None


def _without_label_prefixes(affinity: Any, old: Any) -> dict[FieldPath, Any]:
    """The values by path, with only the name of each label that is a beta one in `old`."""
    return {
        path: str(value).rpartition("/")[2] if "beta.kubernetes.io/" in str(lookup(old, *path)) else value
        for path, value in leaves(affinity)
    }


def _node(field: str, old: Body, new: Body) -> bool:
    """Each may be set once. An apply keeps a lone range, which the server has in two fields."""
    was, now = _values(field, old, new)
    if field == "podCIDRs":
        return len(items_at(was)) < 2
    return field != "externalID" and (was is None or (field == "podCIDR" and now is None))


def _same_set(field: str, old: Body, new: Body) -> bool:
    was, now = map(items_at, _values(field, old, new))
    return _within(was, now) and _within(now, was)


def _only_longer(field: str, old: Body, new: Body) -> bool:
    was, now = map(items_at, _values(field, old, new))
    return now[: len(was)] == was


_EXCEPTIONS: dict[str, Callable[[str, Body, Body], bool]] = {
    "CSINode": _csi_node,
    "ConfigMap": _unsealed,
    CRD: _crd,
    "Event": lambda field, old, new: new["apiVersion"] == "v1",
    "Job": _job,
    "Node": _node,
    "PersistentVolume": _volume,
    "PersistentVolumeClaim": _claim,
    "Pod": _pod,
    "ResourceQuota": _same_set,
    "Secret": _unsealed,
    "Service": _service,
    "ServiceCIDR": _only_longer,
}
