"""Small charts and manifests of our own, under the names that the reference cluster pins.

The public ones are not ours to ship. These have only what the reference cluster and the guide rely on.
"""

from support import charts
from support.manifests import workload
from support.manual import PROJECT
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
        spec:
          containers:
            - name: cilium-agent
              image: quay.io/cilium/cilium:v{{ .Chart.Version }}
              env:
                - {name: KUBERNETES_SERVICE_HOST, value: {{ .Values.k8sServiceHost }}}
                - {name: KUBERNETES_SERVICE_PORT, value: {{ .Values.k8sServicePort | quote }}}
"""
_CRDS = {
    "argocd-application-crd": ["argoproj.io/v1alpha1/Application"],
    "argocd-applicationset-crd": ["argoproj.io/v1alpha1/ApplicationSet"],
    "cert-manager-crds": ["cert-manager.io/v1/Certificate", "cert-manager.io/v1/ClusterIssuer"],
    "gateway-api": [
        f"gateway.networking.k8s.io/v1/{kind}" for kind in ("Gateway", "GatewayClass", "HTTPRoute")
    ],
    "snapshot-class-crd": ["snapshot.storage.k8s.io/v1/VolumeSnapshotClass"],
}


def _crd(name):
    group, version, kind = name.split("/")
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": "Cluster" if kind.endswith(("Class", "ClusterIssuer")) else "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def _defaults(chart):
    """The values that the reference cluster sets. `check` then has no unknown key to try out with helm."""
    application = PROJECT / "deploy" / chart / "application.yaml"
    if application.exists():
        return yaml.load(application.read_text(), "")["spec"]["source"]["helm"]["valuesObject"]
    (file,) = PROJECT.glob(f"bootstrap/{'argocd' if chart == 'argo-cd' else chart}-values*.yaml")
    values = yaml.load_all(file.read_text(), "")[0]
    return values | {"bandwidthManager": {"enabled": False}} if chart == "cilium" else values


def vendor_small_charts(folder):
    """Fill a vendor folder for the reference cluster."""
    sidecars = ("csi-resizer", "csi-snapshotter", "snapshot-controller", "csi-provisioner")
    containers = [{"name": name, "image": "example.com/csi:1"} for name in sidecars]
    storage = workload("Deployment", "lvm-localpv-controller", "openebs", pod={"containers": containers})
    sops_secret = _crd("isindir.github.com/v1alpha3/SopsSecret")
    templates = {
        ("argo-cd", "10.1.1"): charts.SETTINGS,
        ("cert-manager", "v1.21.1"): charts.SETTINGS,
        ("cilium", "1.20.0"): {"config.yaml": _CILIUM_CONFIG, "all.yaml": _CILIUM},
        ("lvm-localpv", "1.5.0"): yaml.dump(storage),
        ("oauth2-proxy", "10.7.0"): charts.SETTINGS,
        ("reloader", "2.2.16"): charts.SETTINGS,
        ("sops-secrets-operator", "0.28.0"): {
            "crd.yaml": yaml.dump(sops_secret),
            "all.yaml": charts.SETTINGS,
        },
    }
    (folder / "manifests").mkdir(parents=True)
    for (name, version), template in templates.items():
        data = charts.archive(name, template, version=version, defaults=yaml.dump(_defaults(name)))
        (folder / f"{name}-{version}.tgz").write_bytes(data)
    for manifest in external_manifests(Repository.open(PROJECT), Sources(folder, offline=True)):
        metadata = {"name": manifest.name, "namespace": "kube-system"}
        objects = [*map(_crd, _CRDS.get(manifest.name, ()))]
        objects = objects or [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}]
        (folder / manifest_file_name(manifest)).write_text("---\n".join(map(yaml.dump, objects)))
    return folder
