# Argo CD takes over from Talos here. Merge a change of path or include before you roll it out,
# since Argo CD reads the branch and not your working tree.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: apps
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://github.com/example/cluster.git
    targetRevision: main
    path: bootstrap
    directory:
      # Talos applies everything else in this folder.
      include: argocd-repos.yaml
  destination:
    server: https://kubernetes.default.svc
    namespace: argocd
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
