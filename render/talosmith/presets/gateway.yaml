summary: a Gateway with a wildcard certificate and an HTTPS redirect
layer: deploy
namespace: gateway
fixedNamespace: true
needs: [argocd, cilium, cluster-issuer]
files: [deploy/gateway]
