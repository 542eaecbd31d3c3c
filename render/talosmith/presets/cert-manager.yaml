summary: certificates, with a Cloudflare token for DNS-01
layer: bootstrap
namespace: cert-manager
asks:
  REPLACE-WITH-YOUR-DNS-TOKEN: a Cloudflare API token that may edit your zone
files: [bootstrap/cert-manager-values.sops.yaml]
cluster: [/charts/cert-manager, /externalManifests/cert-manager-crds]
