summary: single sign-on in front of Hubble
layer: deploy
namespace: oauth2-proxy
fixedNamespace: true
needs: [argocd, gateway, reloader, sops-secrets-operator]
asks:
  REPLACE-WITH-YOUR-OAUTH-CLIENT-ID: the OIDC client ID
  REPLACE-WITH-YOUR-OAUTH-CLIENT-SECRET: the OIDC client secret
files: [deploy/oauth2-proxy]
