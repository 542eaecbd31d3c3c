summary: a dashboard that audits workloads' settings
layer: deploy
needs: [argocd]
chart:
  repository: https://charts.fairwinds.com/stable
  name: polaris
  version: 6.0.0
namespace: polaris
podSecurity: restricted
values: |
  dashboard:
    replicas: 1
    # With one replica, a budget would block every drain.
    pdb:
      enable: false
    containerSecurityContext:
      seccompProfile:
        type: RuntimeDefault
note: the dashboard has no login, so reach it with `kubectl port-forward`
