apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: wildcard
spec:
  secretName: wildcard-tls
  dnsNames: ["*.example.com"]
  issuerRef:
    kind: ClusterIssuer
    name: letsencrypt
