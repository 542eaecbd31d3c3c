summary: a Gateway with a wildcard certificate and an HTTPS redirect
layer: deploy
needs: [argocd, cilium, cluster-issuer]
files: [deploy/gateway]
