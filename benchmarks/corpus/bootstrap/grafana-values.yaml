# renovate: datasource=helm depName=grafana registryUrl=https://grafana-community.github.io/helm-charts
# version: 12.11.1
admin:
  existingSecret: grafana-admin
deploymentStrategy:
  type: Recreate
persistence: {enabled: true, storageClassName: longhorn, size: 5Gi}
initChownData:
  enabled: false  # it runs as root; fsGroup does the job
ingress:
  enabled: true
  ingressClassName: nginx
  hosts: [grafana.example.com]
datasources:
  datasources.yaml:
    apiVersion: 1
    datasources:
      - {name: Loki, type: loki, access: proxy, url: "http://loki-gateway.loki.svc"}
      - {name: Prometheus, type: prometheus, access: proxy, url: "http://kube-prometheus-stack-prometheus.monitoring.svc:9090"}
