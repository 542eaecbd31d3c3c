summary: restarts workloads when their ConfigMaps or Secrets change
layer: deploy
namespace: reloader
needs: [argocd]
files: [deploy/reloader]
