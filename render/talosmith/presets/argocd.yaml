summary: Argo CD, which applies each folder in deploy/
layer: bootstrap
namespace: argocd
needs: [gateway-api]
asks:
  REPLACE-WITH-YOUR-OAUTH-CLIENT-SECRET: the OIDC client secret
encrypt: [data, stringData, extra]
files:
  - bootstrap/argocd-values.sops.yaml
  - bootstrap/argocd-apps.yaml
  - bootstrap/argocd-repos.yaml
cluster:
  - /skip
  - /charts/argocd
  - /externalManifests/argocd-application-crd
  - /externalManifests/argocd-applicationset-crd
  - /externalManifests/argocd-appproject-crd
note: its web UI is reached through the `gateway` preset; `argocd --core` works without
