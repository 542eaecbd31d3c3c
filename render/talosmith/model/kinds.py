"""Tables of kinds: (group, kind) to whether it is namespaced."""


def _table(groups: dict[str, str]) -> dict[tuple[str, str], bool]:
    """Each entry is `namespaced kinds | cluster-scoped kinds`."""
    return {
        (group, kind): namespaced
        for group, kinds in groups.items()
        for namespaced, names in zip((True, False), kinds.split("|"), strict=True)
        for kind in names.split()
    }


BUILT_IN = _table(
    {
        "": "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate "
        "ReplicationController ResourceQuota Secret Service ServiceAccount "
        "| ComponentStatus Namespace Node PersistentVolume",
        "admissionregistration.k8s.io": "| MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
        "ValidatingWebhookConfiguration",
        "apiextensions.k8s.io": "| CustomResourceDefinition",
        "apiregistration.k8s.io": "| APIService",
        "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet |",
        "autoscaling": "HorizontalPodAutoscaler |",
        "batch": "CronJob Job |",
        "certificates.k8s.io": "PodCertificateRequest | CertificateSigningRequest ClusterTrustBundle",
        "coordination.k8s.io": "Lease LeaseCandidate |",
        "discovery.k8s.io": "EndpointSlice |",
        "events.k8s.io": "Event |",
        "flowcontrol.apiserver.k8s.io": "| FlowSchema PriorityLevelConfiguration",
        "networking.k8s.io": "Ingress NetworkPolicy | IngressClass IPAddress ServiceCIDR",
        "node.k8s.io": "| RuntimeClass",
        "policy": "PodDisruptionBudget |",
        "rbac.authorization.k8s.io": "Role RoleBinding | ClusterRole ClusterRoleBinding",
        "resource.k8s.io": "ResourceClaim ResourceClaimTemplate | DeviceClass DeviceTaintRule ResourceSlice",
        "scheduling.k8s.io": "| PriorityClass",
        "storage.k8s.io": "CSIStorageCapacity "
        "| CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    }
)

# Custom kinds whose CRDs often come by URL or from an operator, and so are not in the render.
COMMON = _table(
    {
        "argoproj.io": "Application ApplicationSet AppProject |",
        "bitnami.com": "SealedSecret |",
        "cert-manager.io": "Certificate CertificateRequest Issuer | ClusterIssuer",
        "cilium.io": "CiliumEnvoyConfig CiliumGatewayClassConfig CiliumLocalRedirectPolicy "
        "CiliumNetworkPolicy CiliumNodeConfig | CiliumBGPAdvertisement CiliumBGPClusterConfig "
        "CiliumBGPNodeConfigOverride CiliumBGPPeerConfig CiliumBGPPeeringPolicy CiliumCIDRGroup "
        "CiliumClusterwideEnvoyConfig CiliumClusterwideNetworkPolicy CiliumEgressGatewayPolicy "
        "CiliumL2AnnouncementPolicy CiliumLoadBalancerIPPool CiliumPodIPPool",
        "clustersecret.io": "| ClusterSecret",
        "external-secrets.io": "ExternalSecret PushSecret SecretStore "
        "| ClusterExternalSecret ClusterSecretStore",
        "gateway.networking.k8s.io": "BackendTLSPolicy Gateway GRPCRoute HTTPRoute ListenerSet "
        "ReferenceGrant TCPRoute TLSRoute UDPRoute | GatewayClass",
        "helm.toolkit.fluxcd.io": "HelmRelease |",
        "isindir.github.com": "SopsSecret |",
        "kustomize.toolkit.fluxcd.io": "Kustomization |",
        "metallb.io": "BFDProfile BGPAdvertisement BGPPeer Community IPAddressPool L2Advertisement |",
        "monitoring.coreos.com": "Alertmanager AlertmanagerConfig PodMonitor Probe Prometheus "
        "PrometheusAgent PrometheusRule ScrapeConfig ServiceMonitor ThanosRuler |",
        "snapshot.storage.k8s.io": "VolumeSnapshot | VolumeSnapshotClass VolumeSnapshotContent",
        "source.toolkit.fluxcd.io": "Bucket GitRepository HelmChart HelmRepository OCIRepository |",
        "talos.dev": "ServiceAccount |",
        "trust.cert-manager.io": "| Bundle",
    }
)
