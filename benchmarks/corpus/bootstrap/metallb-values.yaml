# renovate: datasource=helm depName=metallb registryUrl=https://metallb.github.io/metallb
# version: 0.16.1
speaker:
  ignoreExcludeLB: true  # Talos labels control planes exclude-from-external-load-balancers
controller:
  resources:
    requests: {cpu: 20m, memory: 64Mi}
frrk8s:
  enabled: false  # layer 2 only
