# renovate: datasource=helm depName=ingress-nginx registryUrl=https://kubernetes.github.io/ingress-nginx
# version: 4.15.1
controller:
  replicaCount: 2
  service:
    externalTrafficPolicy: Local
  config:
    proxy-body-size: 100m
  metrics:
    enabled: true
    serviceMonitor:
      enabled: true
