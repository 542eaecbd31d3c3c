# renovate: datasource=helm depName=coredns registryUrl=https://coredns.github.io/helm
# version: 1.46.2
# Replaces Talos's own CoreDNS, which talos.yaml turns off.
replicaCount: 2
k8sAppLabelOverride: kube-dns
priorityClassName: system-cluster-critical
service:
  name: kube-dns
  clusterIP: 10.96.0.10
serviceAccount:
  create: true
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
