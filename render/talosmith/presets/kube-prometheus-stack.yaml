summary: Prometheus, Alertmanager and Grafana
layer: deploy
needs: [argocd, cert-manager, sops-secrets-operator]
chart:
  repository: https://prometheus-community.github.io/helm-charts
  name: kube-prometheus-stack
  version: 88.5.3
namespace: monitoring
# node-exporter reads the node's own network, processes and files.
podSecurity: privileged
asks:
  REPLACE-WITH-YOUR-PASSWORD: a password for Grafana's admin
values: |
  # On Talos these serve metrics on localhost only, so their alerts would always fire.
  kubeControllerManager:
    enabled: false
  kubeScheduler:
    enabled: false
  kubeEtcd:
    enabled: false
  kubeProxy:
    enabled: false
  prometheusOperator:
    admissionWebhooks:
      # In place of the chart's hook Jobs.
      certManager:
        enabled: true
  prometheus:
    prometheusSpec:
      retention: 14d
      retentionSize: 18GB
      # Take monitors and rules from every chart, not only from this one.
      serviceMonitorSelectorNilUsesHelmValues: false
      podMonitorSelectorNilUsesHelmValues: false
      ruleSelectorNilUsesHelmValues: false
      storageSpec:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests:
                storage: 20Gi
  grafana:
    admin:
      existingSecret: grafana-admin
secrets: |
  grafana-admin:
    admin-user: admin
    admin-password: REPLACE-WITH-YOUR-PASSWORD
note: it needs a default StorageClass, such as that of the `lvm-localpv` preset
