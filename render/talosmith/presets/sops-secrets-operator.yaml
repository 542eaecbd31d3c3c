summary: turns SopsSecrets into Secrets, with an age key of the cluster's own
layer: deploy
namespace: sops-secrets-operator
fixedNamespace: true
needs: [argocd]
clusterKey: true
files: [bootstrap/sops-age.sops.yaml, deploy/sops-secrets-operator]
note: its key is in bootstrap/, so it needs a roll-out too
