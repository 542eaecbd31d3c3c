summary: CPU and memory figures for `kubectl top` and autoscalers
layer: bootstrap
chart:
  repository: https://kubernetes-sigs.github.io/metrics-server
  name: metrics-server
  version: 3.13.1
namespace: metrics-server
podSecurity: restricted
values: |
  args:
    # A Talos kubelet signs its own serving certificate. Remove this once yours rotate through the API server.
    - --kubelet-insecure-tls
