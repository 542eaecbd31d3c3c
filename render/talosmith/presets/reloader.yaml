summary: restarts workloads when their ConfigMaps or Secrets change
layer: deploy
needs: [argocd]
files: [deploy/reloader]
