"""Small charts and manifests of our own, under the names that the reference cluster pins.

The public ones are not ours to ship. These have only what the reference cluster and the guide rely on.
"""

from support import charts
from support.manifests import workload
from talosmith.model import yaml
from talosmith.programs.sources import Sources, manifest_file_name
from talosmith.repo.repository import Repository
from talosmith.snapshot.variables import external_manifests

_CILIUM_CONFIG = """\
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: cilium-config}
    data:
      debug: "false"
      kube-proxy-replacement: {{ .Values.kubeProxyReplacement | quote }}
      {{- if .Values.bandwidthManager.enabled }}
      enable-bandwidth-manager: "true"
      enable-bbr: "false"
      enable-bbr-hostns-only: "false"
      {{- end }}
"""
_CILIUM = """\
    apiVersion: gateway.networking.k8s.io/v1
    kind: GatewayClass
    metadata: {name: cilium}
    spec: {controllerName: io.cilium/gateway-controller}
    ---
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: cilium}
    spec:
      selector: {matchLabels: {app: cilium}}
      template:
        metadata:
          labels: {app: cilium}
          annotations:
            cilium.io/cilium-configmap-checksum: {{ include "cilium/templates/config.yaml" . | sha256sum }}
        spec: {containers: [{name: cilium-agent, image: "quay.io/cilium/cilium:v{{ .Chart.Version }}"}]}
"""
_CRDS = {
    "argocd-application-crd": ["argoproj.io/v1alpha1/Application"],
    "argocd-applicationset-crd": ["argoproj.io/v1alpha1/ApplicationSet"],
    "cert-manager-crds": ["cert-manager.io/v1/Certificate", "cert-manager.io/v1/ClusterIssuer"],
    "gateway-api": [f"gateway.networking.k8s.io/v1/{kind}" for kind in ("Gateway", "GatewayClass", "HTTPRoute")],
    "snapshot-class-crd": ["snapshot.storage.k8s.io/v1/VolumeSnapshotClass"],
}


def _crd(name):
    group, version, kind = name.split("/")
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Cluster" if kind.endswith(("Class", "ClusterIssuer")) else "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def vendor_small_charts(folder, reference):
    """Fill a vendor folder for the repository `reference`."""
    containers = [{"name": n, "image": "example.com/csi:1"} for n in "csi-resizer csi-snapshotter snapshot-controller csi-provisioner".split()]
    storage = workload("Deployment", "lvm-localpv-controller", "openebs", pod={"containers": containers})
    templates = {
        ("argo-cd", "10.1.1"): charts.SETTINGS,
        ("cert-manager", "v1.21.1"): charts.SETTINGS,
        ("cilium", "1.20.0"): {"config.yaml": _CILIUM_CONFIG, "all.yaml": _CILIUM},
        ("lvm-localpv", "1.5.0"): yaml.dump(storage),
        ("oauth2-proxy", "10.7.0"): charts.SETTINGS,
        ("reloader", "2.2.16"): charts.SETTINGS,
        ("sops-secrets-operator", "0.28.0"): yaml.dump(_crd("isindir.github.com/v1alpha3/SopsSecret")),
    }
    (folder / "manifests").mkdir(parents=True)
    for (name, version), template in templates.items():
        defaults = "bandwidthManager: {enabled: false}\n" if name == "cilium" else ""
        data = charts.archive(name, template, version=version, defaults=defaults)
        (folder / f"{name}-{version}.tgz").write_bytes(data)
    for manifest in external_manifests(Repository.open(reference), Sources(folder, offline=True)):
        documents = [yaml.dump(_crd(name)) for name in _CRDS.get(manifest.name, ())]
        (folder / manifest_file_name(manifest)).write_text("---\n".join(documents) or "# no objects\n")
    return folder
