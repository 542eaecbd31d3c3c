# The folder's own Application is named oauth2-proxy, hence the suffix.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: oauth2-proxy-chart
  namespace: argocd
  # Pruning this Application removes what the chart installed.
  finalizers: [resources-finalizer.argocd.argoproj.io/foreground]
spec:
  project: default
  source:
    repoURL: https://oauth2-proxy.github.io/manifests
    chart: oauth2-proxy
    targetRevision: 10.7.0
    helm:
      releaseName: oauth2-proxy
      valuesObject:
        config:
          existingSecret: oauth2-proxy
          upstreams: [http://hubble-ui.kube-system.svc]
        extraArgs:
          provider: oidc
          oidc-issuer-url: https://id.example.com
          redirect-url: https://hubble.example.com/oauth2/callback
          scope: openid email groups
          code-challenge-method: S256
          # Hubble shows every connection in the cluster.
          allowed-group: cluster-admins
        deploymentAnnotations:
          # The credentials are env vars, which change only on a restart.
          reloader.stakater.com/auto: "true"
  destination:
    server: https://kubernetes.default.svc
    namespace: oauth2-proxy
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
