summary: a log store, as one Pod on one volume
layer: deploy
needs: [argocd]
chart:
  repository: https://grafana-community.github.io/helm-charts
  name: loki
  version: 18.11.0
namespace: loki
podSecurity: restricted
values: |
  deploymentMode: Monolithic
  loki:
    auth_enabled: false
    commonConfig:
      replication_factor: 1
    storage:
      type: filesystem
    schemaConfig:
      configs:
        - from: "2025-01-01"
          store: tsdb
          object_store: filesystem
          schema: v13
          index:
            prefix: loki_index_
            period: 24h
    # Loki never looks at free space, so without this the volume fills up.
    limits_config:
      retention_period: 336h
    compactor:
      retention_enabled: true
      delete_request_store: filesystem
  singleBinary:
    replicas: 1
    persistence:
      size: 20Gi
  # The parts of a bigger Loki.
  backend:
    replicas: 0
  read:
    replicas: 0
  write:
    replicas: 0
  chunksCache:
    enabled: false
  resultsCache:
    enabled: false
  lokiCanary:
    enabled: false
  test:
    enabled: false
note: it needs a default StorageClass, and an agent such as Alloy to send it logs
