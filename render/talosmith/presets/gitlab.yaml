summary: GitLab CE, with its own database and object store
layer: deploy
needs: [argocd, gateway]
chart:
  repository: https://charts.gitlab.io
  name: gitlab
  version: 9.9.0
namespace: gitlab
podSecurity: baseline
makes: [gitlab-*]
values: |
  global:
    edition: ce
    hosts:
      domain: example.com
    ingress:
      enabled: false
      configureCertmanager: false
      # The Gateway ends TLS. Left on, this makes a self-signed certificate.
      tls:
        enabled: false
    gatewayApi:
      enabled: true
      gatewayRef:
        name: public
        namespace: gateway
  gitlab:
    webservice:
      gatewayRoute:
        sectionName: https
    kas:
      gatewayRoute:
        sectionName: https
    # The Gateway has no TCP listener for SSH.
    gitlab-shell:
      gatewayRoute:
        enabled: false
  registry:
    gatewayRoute:
      sectionName: https
  minio:
    gatewayRoute:
      sectionName: https
  # Argo CD would also run this hook before the first install, where it fails.
  upgradeCheck:
    enabled: false
  installCertmanager: false
  nginx-ingress:
    enabled: false
  prometheus:
    install: false
  gitlab-runner:
    install: false
note: >-
  it needs a default StorageClass. A Job makes its secrets in the cluster: root's password is in the Secret
  gitlab-gitlab-initial-root-password, and a backup is useless without gitlab-rails-secret. Git goes over HTTPS
  only. The bundled PostgreSQL, Redis and MinIO are for trying it out
