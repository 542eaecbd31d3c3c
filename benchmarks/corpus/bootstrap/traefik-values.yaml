# renovate: datasource=helm depName=traefik registryUrl=https://traefik.github.io/charts
# version: 41.3.0
deployment:
  replicas: 2
ingressClass:
  isDefaultClass: false
service:
  spec:
    externalTrafficPolicy: Local
accessLog:
  enabled: true
metrics:
  prometheus:
    serviceMonitor:
      enabled: true  # the chart fails unless apiVersions has monitoring.coreos.com/v1
