summary: DNS records at Cloudflare for HTTPRoutes and Services
layer: deploy
needs: [argocd, gateway-api, sops-secrets-operator]
chart:
  repository: https://kubernetes-sigs.github.io/external-dns
  name: external-dns
  version: 1.21.1
namespace: external-dns
podSecurity: restricted
asks:
  REPLACE-WITH-YOUR-DNS-TOKEN: a Cloudflare API token that may edit your zone
values: |
  provider:
    name: cloudflare
  sources: [gateway-httproute, service]
  # REPLACE with your zone.
  domainFilters: [example.com]
  # It never deletes a record. `sync` also removes those that it made.
  policy: upsert-only
  txtOwnerId: "[= name =]"
  env:
    - name: CF_API_TOKEN
      valueFrom:
        secretKeyRef:
          name: external-dns
          key: api-token
secrets: |
  external-dns:
    api-token: REPLACE-WITH-YOUR-DNS-TOKEN
