# renovate: datasource=helm depName=polaris registryUrl=https://charts.fairwinds.com/stable
# version: 6.0.0
dashboard:
  replicas: 1
  pdb:
    enable: false
  ingress:
    enabled: true
    ingressClassName: nginx
    hosts: [polaris.example.com]
