name: "home"
endpoint: https://192.0.2.10:6443
# The shape of the machine config. It stays the same when Renovate bumps Talos: only the installer changes.
configVersion: v1.12
# Lets `talosmith drift` see, without the age key, that a change was not rolled out.
stamp: true

nodes:
  - name: cp1
    role: controlplane
    address: "192.0.2.10"

# Argo CD applies this one, so a change to it needs no roll-out.
skip: [argocd-repos.yaml]

charts:
  argocd:
    namespaceLabels:
      pod-security.kubernetes.io/enforce: restricted
  cert-manager:
    namespaceLabels:
      pod-security.kubernetes.io/enforce: restricted
  cilium:
    namespace: kube-system
    # The chart leaves out its GatewayClass unless it is told that the cluster knows the kind.
    apiVersions: [gateway.networking.k8s.io/v1/GatewayClass]
    expect:
      - GatewayClass/cilium
      - {target: ConfigMap/cilium-config, path: /data/kube-proxy-replacement, value: "true"}
    # A Secret here would be a certificate that helm generates again on every render.
    forbid: [Secret]
  lvm-localpv:
    namespace: openebs
    # The driver mounts volumes and needs the node's /dev.
    namespaceLabels:
      pod-security.kubernetes.io/enforce: privileged
      pod-security.kubernetes.io/audit: privileged
      pod-security.kubernetes.io/warn: privileged
    # The chart cannot turn off its own snapshot controller, and a cluster must run only one.
    drop:
      - {target: Deployment/lvm-localpv-controller, path: /spec/template/spec/containers/2}
    # Stops the render if a new chart reorders the containers and the wrong one is dropped.
    expect:
      - {target: Deployment/lvm-localpv-controller, path: /spec/template/spec/containers/1/name, value: csi-snapshotter}
      - {target: Deployment/lvm-localpv-controller, path: /spec/template/spec/containers/2/name, value: csi-provisioner}

# The node downloads these, which keeps 4 MB of CRDs out of the machine config.
externalManifests:
  argocd-application-crd: https://raw.githubusercontent.com/argoproj/argo-cd/{{ charts['argocd'].appVersion }}/manifests/crds/application-crd.yaml
  argocd-applicationset-crd: https://raw.githubusercontent.com/argoproj/argo-cd/{{ charts['argocd'].appVersion }}/manifests/crds/applicationset-crd.yaml
  argocd-appproject-crd: https://raw.githubusercontent.com/argoproj/argo-cd/{{ charts['argocd'].appVersion }}/manifests/crds/appproject-crd.yaml
  cert-manager-crds: https://github.com/cert-manager/cert-manager/releases/download/{{ charts['cert-manager'].appVersion }}/cert-manager.crds.yaml
  gateway-api: https://github.com/kubernetes-sigs/gateway-api/releases/download/{{ pins['kubernetes-sigs/gateway-api'] }}/standard-install.yaml
  snapshot-class-crd: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/{{ pins['kubernetes-csi/external-snapshotter'] }}/client/config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml
  snapshot-content-crd: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/{{ pins['kubernetes-csi/external-snapshotter'] }}/client/config/crd/snapshot.storage.k8s.io_volumesnapshotcontents.yaml
  snapshot-crd: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/{{ pins['kubernetes-csi/external-snapshotter'] }}/client/config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml
  snapshot-controller-rbac: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/{{ pins['kubernetes-csi/external-snapshotter'] }}/deploy/kubernetes/snapshot-controller/rbac-snapshot-controller.yaml
  snapshot-controller: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/{{ pins['kubernetes-csi/external-snapshotter'] }}/deploy/kubernetes/snapshot-controller/setup-snapshot-controller.yaml

check:
  # Cilium's hubble-generate-certs Job makes this in the cluster.
  secrets:
    - Secret/kube-system/hubble-relay-client-certs
