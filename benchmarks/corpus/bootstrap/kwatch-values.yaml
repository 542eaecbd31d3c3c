# renovate: datasource=helm depName=kwatch registryUrl=https://kwatch.dev/charts
# version: 0.10.5
config:
  maxRecentLogLines: 20
  app:
    clusterName: corpus
  alert:
    webhook:
      url: https://alerts.example.com/kwatch
resources:
  limits: {cpu: 100m, memory: 256Mi}
