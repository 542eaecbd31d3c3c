# The folder's own Application is named reloader, hence the suffix.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: reloader-chart
  namespace: argocd
  # Pruning this Application removes what the chart installed.
  finalizers: [resources-finalizer.argocd.argoproj.io/foreground]
spec:
  project: default
  source:
    repoURL: https://stakater.github.io/stakater-charts
    chart: reloader
    targetRevision: 2.2.16
    helm:
      releaseName: reloader
      valuesObject:
        fullnameOverride: reloader
        reloader:
          # The default adds an env var to the workload, which Argo CD may report as drift.
          reloadStrategy: annotations
          readOnlyRootFileSystem: true
          deployment:
            containerSecurityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop: [ALL]
  destination:
    server: https://kubernetes.default.svc
    namespace: reloader
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    retry:
      limit: 10
      backoff:
        duration: 10s
        factor: 2
        maxDuration: 5m
    syncOptions:
      - ServerSideApply=true
