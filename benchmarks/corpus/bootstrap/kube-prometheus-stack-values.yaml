# renovate: datasource=helm depName=kube-prometheus-stack registryUrl=https://prometheus-community.github.io/helm-charts
# version: 88.5.3
# talos.yaml makes the controller manager and the scheduler listen beyond localhost.
# etcd is not a pod on Talos, and kube-proxy serves metrics on localhost only.
kubeEtcd:
  enabled: false
kubeProxy:
  enabled: false
grafana:
  admin:
    existingSecret: grafana-admin
prometheus:
  prometheusSpec:
    retention: 14d
    serviceMonitorSelectorNilUsesHelmValues: false
    podMonitorSelectorNilUsesHelmValues: false
    storageSpec:
      volumeClaimTemplate:
        spec:
          storageClassName: longhorn
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 20Gi}
