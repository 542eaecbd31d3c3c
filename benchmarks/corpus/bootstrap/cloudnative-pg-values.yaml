# renovate: datasource=helm depName=cloudnative-pg registryUrl=https://cloudnative-pg.github.io/charts
# version: 0.29.0
monitoring:
  podMonitorEnabled: true
  grafanaDashboard:
    create: true
resources:
  requests: {cpu: 50m, memory: 128Mi}
