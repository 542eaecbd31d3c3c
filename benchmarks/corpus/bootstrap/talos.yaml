# renovate: datasource=github-releases depName=siderolabs/talos
# version: v1.12.6
# renovate: datasource=github-releases depName=kubernetes/kubernetes
# version: v1.34.3
machine:
  install:
    disk: /dev/sda
  kubelet:
    extraMounts:  # for Longhorn
      - destination: /var/lib/longhorn
        type: bind
        source: /var/lib/longhorn
        options: [bind, rshared, rw]
cluster:
  allowSchedulingOnControlPlanes: true
  coreDNS:
    disabled: true  # the coredns chart replaces it
  controllerManager:
    extraArgs: {bind-address: 0.0.0.0}  # so that Prometheus can scrape it
  scheduler:
    extraArgs: {bind-address: 0.0.0.0}
