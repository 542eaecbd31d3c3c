# renovate: datasource=helm depName=gitlab registryUrl=https://charts.gitlab.io/
# version: 8.2.1
global:
  edition: ce
  hosts:
    domain: example.com
  ingress:
    class: nginx
    configureCertmanager: false
    tls: {secretName: gitlab-wildcard-tls}
certmanager:
  install: false
nginx-ingress:
  enabled: false
prometheus:
  install: false
gitlab-runner:
  install: false
gitlab:
  gitaly:
    persistence: {storageClass: longhorn, size: 50Gi}
