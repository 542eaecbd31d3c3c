name: corpus
endpoint: https://192.0.2.10:6443
charts:
  aws-load-balancer-controller:
    namespace: kube-system
  cloudnative-pg:
    namespace: cnpg-system
  coredns:
    namespace: kube-system
  external-dns:
    namespace: external-dns
  gitlab:
    namespace: gitlab
    # The chart chooses API versions by kind, and otherwise falls back to removed ones.
    apiVersions:
      - networking.k8s.io/v1/Ingress
      - policy/v1/PodDisruptionBudget
      - autoscaling/v2/HorizontalPodAutoscaler
      - batch/v1/CronJob
  grafana:
    namespace: grafana
  harbor:
    namespace: harbor
  ingress-nginx:
    namespace: ingress-nginx
  kube-prometheus-stack:
    namespace: monitoring
    namespaceLabels: {pod-security.kubernetes.io/enforce: privileged}  # node-exporter
  kwatch:
    namespace: kwatch
  loki:
    namespace: loki
  longhorn:
    namespace: longhorn-system
    namespaceLabels: {pod-security.kubernetes.io/enforce: privileged}
  metallb:
    namespace: metallb-system
    namespaceLabels: {pod-security.kubernetes.io/enforce: privileged}  # speaker
  metrics-server:
    namespace: kube-system
  polaris:
    namespace: polaris
  traefik:
    namespace: traefik
    apiVersions: [monitoring.coreos.com/v1]
check:
  ignore:
    - {rule: missing-bundle, reason: no cluster is built from this}
    - {rule: renovate-blind, reason: the figures in docs/rules.md are for these versions}
