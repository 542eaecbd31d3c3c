# renovate: datasource=helm depName=cilium registryUrl=https://helm.cilium.io
# version: 1.20.0
ipam:
  mode: kubernetes

# KubePrism, as set in talos.yaml.
kubeProxyReplacement: true
k8sServiceHost: localhost
k8sServicePort: 7445

# Talos mounts the cgroup file system itself.
cgroup:
  autoMount:
    enabled: false
  hostRoot: /sys/fs/cgroup

# The chart's lists without SYS_MODULE, which Talos grants to no Pod.
securityContext:
  capabilities:
    ciliumAgent:
      - CHOWN
      - KILL
      - NET_ADMIN
      - NET_RAW
      - IPC_LOCK
      - SYS_ADMIN
      - SYS_RESOURCE
      - DAC_OVERRIDE
      - FOWNER
      - SETGID
      - SETUID
      - SYSLOG
    cleanCiliumState: [NET_ADMIN, SYS_ADMIN, SYS_RESOURCE]

# Cilium reads its ConfigMap only at start, so a change must restart the Pods.
rollOutCiliumPods: true

operator:
  rollOutPods: true
  # A second replica cannot share a node with the first.
  replicas: 1

# Gateways listen on the nodes' own ports, so no load balancer is needed.
gatewayAPI:
  enabled: true
  enableAlpn: true
  hostNetwork:
    enabled: true

envoy:
  rollOutPods: true
  # For ports 80 and 443.
  securityContext:
    capabilities:
      keepCapNetBindService: true
      envoy: [NET_ADMIN, SYS_ADMIN, NET_BIND_SERVICE]

hubble:
  # The cluster creates the certificates. The default, helm, puts new certificates into every render.
  tls:
    auto:
      method: cronJob
  relay:
    enabled: true
    rollOutPods: true
  # It has no login of its own: deploy/oauth2-proxy adds one.
  ui:
    enabled: true
    rollOutPods: true

# Nothing else removes the finished Job.
certgen:
  ttlSecondsAfterFinished: 1800
