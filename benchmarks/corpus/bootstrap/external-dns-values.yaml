# renovate: datasource=helm depName=external-dns registryUrl=https://kubernetes-sigs.github.io/external-dns/
# version: 1.21.1
provider:
  name: cloudflare
sources: [ingress, service]
policy: sync
txtOwnerId: corpus
domainFilters: [example.com]
env:
  - name: CF_API_TOKEN
    valueFrom:
      secretKeyRef: {name: cloudflare-api-token, key: token}
