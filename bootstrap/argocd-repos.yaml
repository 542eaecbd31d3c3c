# Applied by Argo CD, not by Talos: one Application for each folder in deploy/.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: deploy
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: https://github.com/example/cluster.git
        revision: main
        directories:
          - path: deploy/*
  syncPolicy:
    # Renaming a folder, or losing this file, must not delete workloads and their volumes.
    # To remove an app, first delete its objects from the folder and let Argo CD prune them.
    preserveResourcesOnDeletion: true
  template:
    metadata:
      name: "{{ .path.basename }}"
    spec:
      project: default
      source:
        repoURL: https://github.com/example/cluster.git
        targetRevision: main
        path: "{{ .path.path }}"
      destination:
        server: https://kubernetes.default.svc
        # Each app declares its own Namespace, with the Pod Security level that it needs.
        namespace: "{{ .path.basename }}"
      syncPolicy:
        automated:
          prune: true
          selfHeal: true
        # At first boot the apps race: a SopsSecret may come before its CRD, an issuer before its webhook.
        retry:
          limit: 10
          backoff:
            duration: 10s
            factor: 2
            maxDuration: 5m
        syncOptions:
          - SkipDryRunOnMissingResource=true
          - ServerSideApply=true
