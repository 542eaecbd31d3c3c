# renovate: datasource=helm depName=metrics-server registryUrl=https://kubernetes-sigs.github.io/metrics-server/
# version: 3.13.1
replicas: 2
args:
  - --kubelet-insecure-tls  # Talos kubelets serve self-signed certificates by default
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
resources:
  requests: {cpu: 50m, memory: 100Mi}
