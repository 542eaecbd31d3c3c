apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: letsencrypt
spec:
  acme:
    server: https://acme-v02.api.letsencrypt.org/directory
    # cert-manager makes this Secret.
    privateKeySecretRef:
      name: letsencrypt-account
    solvers:
      # DNS-01 allows wildcards and needs no open port.
      - dns01:
          cloudflare:
            # From bootstrap/cert-manager-values.sops.yaml.
            apiTokenSecretRef:
              name: cloudflare-api-token
              key: api-token
