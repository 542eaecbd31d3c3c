summary: a Let's Encrypt issuer for cert-manager
layer: deploy
needs: [argocd, cert-manager]
files: [deploy/cluster-issuer]
