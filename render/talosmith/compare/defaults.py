"""What the API server fills in and leaves out for its built-in kinds, as of Kubernetes 1.34."""

from collections.abc import Mapping
from operator import methodcaller
from typing import Any

from talosmith.model.objects import RBAC
from talosmith.model.workloads import split_image

Defaults = Mapping[str, Any]
"""By field: a value, or a function of the mapping that holds the field."""


def _pull_policy(holder: dict[str, Any]) -> str:
    image = str(holder.get("image") or holder.get("reference"))
    tag = split_image(image)[1]
    return "Always" if tag == "latest" or not (tag or "@" in image) else "IfNotPresent"


def _ignored(*keys: str) -> Defaults:
    """Fields that the server drops or overwrites, whatever they hold."""
    return {key: methodcaller("get", key) for key in keys}


_CONTAINER = {
    "imagePullPolicy": _pull_policy,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
_PROBE = {"failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1}
_FILES = {"defaultMode": 0o644}
_DEVICES = {"allocationMode": "ExactCount", "count": 1}
_CLAIM: dict[str, Defaults] = {"requests": _DEVICES, "tolerations": {"operator": "Equal"}}
_MATCH = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}

IN_EVERY_KIND: dict[str, Defaults] = {
    "spec": {
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": True,
        "preemptionPolicy": "PreemptLowerPriority",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "serviceAccount": lambda spec: spec.get("serviceAccount"),
        "terminationGracePeriodSeconds": 30,
        "volumeMode": "Filesystem",
    },
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "livenessProbe": _PROBE,
    "readinessProbe": _PROBE,
    "startupProbe": _PROBE,
    "httpGet": {"path": "/", "scheme": "HTTP"},
    "ports": {"protocol": "TCP", "targetPort": lambda port: port.get("port")},
    "fieldRef": {"apiVersion": "v1"},
    "resourceFieldRef": {"divisor": "0m"},
    "volumes": {"emptyDir": {}},
    "configMap": _FILES,
    "downwardAPI": _FILES,
    "projected": _FILES,
    "secret": _FILES,
    "serviceAccountToken": {"expirationSeconds": 3600},
    "image": {"pullPolicy": _pull_policy},
    "iscsi": {"iscsiInterface": "default"},
    "rbd": {"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"},
    "azureDisk": {"cachingMode": "ReadWrite", "fsType": "ext4", "kind": "Shared"},
    "scaleIO": {"fsType": "xfs", "storageMode": "ThinProvisioned"},
    "exactly": _DEVICES,
    "firstAvailable": _DEVICES,
    "taint": _ignored("timeAdded"),
    "taints": _ignored("timeAdded"),
    "onPodConditions": {"status": "True"},
    "roleRef": {"apiGroup": RBAC},
    "subjects": {"apiGroup": RBAC},
    "webhooks": _MATCH | {"failurePolicy": "Fail", "reinvocationPolicy": "Never", "timeoutSeconds": 10},
    "matchConstraints": _MATCH,
    "matchResources": _MATCH,
    "rules": {"scope": "*"},
    "resourceRules": {"scope": "*"},
    "excludeResourceRules": {"scope": "*"},
    "service": {"port": 443},
}
"""By the key of the mapping or list that holds the field."""

_ROLLING = {"type": "RollingUpdate"}
_SCALE_UP = [
    {"type": "Pods", "value": 4, "periodSeconds": 15},
    {"type": "Percent", "value": 100, "periodSeconds": 15},
]
_CPU = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}

BY_KIND: dict[str, dict[str, Defaults]] = {
    "CertificateSigningRequest": {"spec": _ignored("extra", "groups", "uid", "username")},
    "CronJob": {
        "spec": {"concurrencyPolicy": "Allow", "failedJobsHistoryLimit": 1, "successfulJobsHistoryLimit": 3},
    },
    "CSIDriver": {
        "spec": {
            "attachRequired": True,
            "fsGroupPolicy": "ReadWriteOnceWithFSType",
            "volumeLifecycleModes": ["Persistent"],
        },
    },
    "CustomResourceDefinition": {
        "conversion": {"strategy": "None"},
        "names": {
            "listKind": lambda names: f"{names.get('kind')}List",
            "singular": lambda names: str(names.get("kind")).lower(),
        },
    },
    "DaemonSet": {
        "spec": {"revisionHistoryLimit": 10},
        "updateStrategy": _ROLLING,
        "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1},
    },
    "Deployment": {
        "spec": {"progressDeadlineSeconds": 600, "replicas": 1, "revisionHistoryLimit": 10},
        "strategy": _ROLLING,
        "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"},
    },
    "FlowSchema": {"spec": {"matchingPrecedence": 1000}},
    "HorizontalPodAutoscaler": {
        "spec": {
            "metrics": [{"type": "Resource", "resource": _CPU}],
            "minReplicas": 1,
            "targetCPUUtilizationPercentage": 80,
        },
        "scaleDown": {"policies": _SCALE_UP[1:], "selectPolicy": "Max"},
        "scaleUp": {"policies": _SCALE_UP, "selectPolicy": "Max", "stabilizationWindowSeconds": 0},
    },
    "IngressClass": {"parameters": {"scope": "Cluster"}},
    "Job": {
        "spec": {
            "backoffLimit": lambda spec: 2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
            "completionMode": "NonIndexed",
            "completions": lambda spec: 1 if spec.get("parallelism", 1) == 1 else None,
            "parallelism": 1,
            "podReplacementPolicy": lambda spec: (
                "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed"
            ),
        },
    },
    "Namespace": {"spec": {"finalizers": ["kubernetes"]}},
    "NetworkPolicy": {
        "spec": {
            "podSelector": {},
            "policyTypes": lambda spec: ["Ingress", "Egress"] if spec.get("egress") else ["Ingress"],
        },
    },
    "PersistentVolume": {"spec": {"persistentVolumeReclaimPolicy": "Retain", "storageClassName": ""}},
    "PriorityClass": {"": {"preemptionPolicy": "PreemptLowerPriority"}},
    "PriorityLevelConfiguration": {
        "limited": {"nominalConcurrencyShares": 30},
        "queuing": {"handSize": 8, "queueLengthLimit": 50, "queues": 64},
    },
    "ReplicaSet": {"spec": {"replicas": 1}},
    "ReplicationController": {"spec": {"replicas": 1}},
    "ResourceClaim": _CLAIM,
    "ResourceClaimTemplate": _CLAIM,
    "Secret": {"": {"type": "Opaque"}},
    "Service": {
        "spec": {
            "allocateLoadBalancerNodePorts": True,
            "externalTrafficPolicy": "Cluster",
            "internalTrafficPolicy": "Cluster",
            "sessionAffinity": "None",
            "sessionAffinityConfig": lambda spec: (
                None if spec.get("sessionAffinity") == "ClientIP" else spec.get("sessionAffinityConfig")
            ),
            "type": "ClusterIP",
        },
        "clientIP": {"timeoutSeconds": 10800},
    },
    "ServiceAccount": {
        "secrets": _ignored("apiVersion", "fieldPath", "kind", "namespace", "resourceVersion", "uid")
    },
    "StatefulSet": {
        "spec": {"podManagementPolicy": "OrderedReady", "replicas": 1, "revisionHistoryLimit": 10},
        "updateStrategy": _ROLLING,
        "rollingUpdate": {"maxUnavailable": 1},
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
        "volumeClaimTemplates": _ignored("apiVersion", "kind", "status"),
    },
    "StorageClass": {"": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}},
    "ValidatingAdmissionPolicy": {"spec": {"failurePolicy": "Fail"}},
}

ZERO_COUNTS = frozenset(
    """
    activeDeadlineSeconds allocateLoadBalancerNodePorts allowPrivilegeEscalation allowVolumeExpansion
    attachRequired automountServiceAccountToken backoffLimit backoffLimitPerIndex bool borrowingLimitPercent
    completions configMap defaultMode deviceSelector downwardAPI emptyDir enableServiceLinks
    failedJobsHistoryLimit fsGroup hostUsers immutable int labelSelector maxFailedIndexes maxSurge
    maxUnavailable minAvailable minReplicas mode namespaceSelector nodeTopology nominalConcurrencyShares
    optional parallelism podSelector privileged projected readOnlyRootFilesystem ready replicas
    revisionHistoryLimit runAsGroup runAsNonRoot runAsUser secret serving shareProcessNamespace
    stabilizationWindowSeconds startingDeadlineSeconds status storageClassName string
    successfulJobsHistoryLimit terminationGracePeriodSeconds tolerationSeconds ttlSecondsAfterFinished
    """.split()
)
"""Fields in which `false`, `0`, `""` or `{}` is kept, and says something else than no field."""

ZERO_COUNTS_BY_KIND = frozenset(
    {("CSINode", "count"), ("EndpointSlice", "port"), ("PersistentVolume", "claimRef")}
)

FREE_FORM = frozenset(
    "annotations binaryData data labels matchLabels nodeSelector options parameters selector "
    "volumeAttributes".split()
)
"""Mappings whose empty texts are kept."""

QUANTITY_HOLDERS = frozenset(
    "capacity default defaultRequest hard limits max maxLimitRequestRatio min overhead podFixed "
    "requests".split()
)
QUANTITY_FIELDS = frozenset(
    {
        ("", "capacity"),
        ("", "maximumVolumeSize"),
        ("emptyDir", "sizeLimit"),
        ("scaleDown", "tolerance"),
        ("scaleUp", "tolerance"),
        ("resourceFieldRef", "divisor"),
        ("target", "averageValue"),
        ("target", "value"),
    }
)

DEVICE_QUANTITIES = frozenset({"default", "max", "min", "step", "value"})
"""In a ResourceSlice, below keys of the driver's choosing."""

STORED_EMPTY = tuple(
    """
    .affinity .nodeAffinity .podAffinity .podAntiAffinity .dnsConfig .setHostnameAsFQDN .spec.priority
    .spec.resources .lifecycle .containers.securityContext .initContainers.securityContext .capabilities
    .seLinuxOptions .windowsOptions .volumes.image .volumes.csi.fsType .volumes.csi.readOnly
    .spec.selector .volumeAttributesClassName .dataSource.apiGroup .dataSourceRef.apiGroup
    .dataSourceRef.namespace .azureDisk.fsType .local.fsType .rbd.secretRef .controllerPublishSecretRef
    .nodePublishSecretRef .nodeStageSecretRef .reclaimPolicy .podFailurePolicy
    .adminAccess .related
    """.split()
)
"""Ends of paths at which an empty value is no drift, but does count as a change to an immutable field."""
