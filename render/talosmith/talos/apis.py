"""The stable APIs that each Kubernetes serves. Talos turns none of them off."""

from talosmith.model.versions import Minor

# By the minor that brought them. Talos 1.8 starts at Kubernetes 1.26.
_ADDED: dict[Minor, dict[str, str]] = {
    (1, 0): {
        "v1": "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume "
        "PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service "
        "ServiceAccount",
        "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
        "apiextensions.k8s.io/v1": "CustomResourceDefinition",
        "apiregistration.k8s.io/v1": "APIService",
        "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
        "authentication.k8s.io/v1": "TokenReview",
        "authorization.k8s.io/v1": "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview "
        "SubjectAccessReview",
        "autoscaling/v1": "HorizontalPodAutoscaler",
        "autoscaling/v2": "HorizontalPodAutoscaler",
        "batch/v1": "CronJob Job",
        "certificates.k8s.io/v1": "CertificateSigningRequest",
        "coordination.k8s.io/v1": "Lease",
        "discovery.k8s.io/v1": "EndpointSlice",
        "events.k8s.io/v1": "Event",
        "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
        "node.k8s.io/v1": "RuntimeClass",
        "policy/v1": "PodDisruptionBudget",
        "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
        "scheduling.k8s.io/v1": "PriorityClass",
        "storage.k8s.io/v1": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment",
    },
    (1, 28): {"authentication.k8s.io/v1": "SelfSubjectReview"},
    (1, 29): {"flowcontrol.apiserver.k8s.io/v1": "FlowSchema PriorityLevelConfiguration"},
    (1, 30): {
        "admissionregistration.k8s.io/v1": "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
    },
    (1, 33): {"networking.k8s.io/v1": "IPAddress ServiceCIDR"},
    (1, 34): {
        "resource.k8s.io/v1": "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
        "storage.k8s.io/v1": "VolumeAttributesClass",
    },
    (1, 36): {"admissionregistration.k8s.io/v1": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"},
    (1, 37): {
        "certificates.k8s.io/v1": "ClusterTrustBundle PodCertificateRequest",
        "resource.k8s.io/v1": "DeviceTaintRule",
        "storagemigration.k8s.io/v1": "StorageVersionMigration",
    },
}


def built_in_apis(kubernetes: Minor) -> list[str]:
    """Each as `group/version` and as `group/version/Kind`, the two ways in which a chart asks."""
    names = set()
    for since, added in _ADDED.items():
        for version, kinds in added.items() if since <= kubernetes else ():
            names |= {version, *(f"{version}/{kind}" for kind in kinds.split())}
    return sorted(names)
