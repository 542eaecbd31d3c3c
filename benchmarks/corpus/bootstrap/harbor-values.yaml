# renovate: datasource=helm depName=harbor registryUrl=https://helm.goharbor.io
# version: 1.19.1
externalURL: https://harbor.example.com
expose:
  type: ingress
  tls:
    certSource: secret
    secret: {secretName: harbor-tls}
  ingress:
    className: nginx
    hosts: {core: harbor.example.com}
existingSecretAdminPassword: harbor-admin
existingSecretSecretKey: harbor-secret-key
updateStrategy:
  type: Recreate  # the volumes are ReadWriteOnce
persistence:
  persistentVolumeClaim:
    registry: {storageClass: longhorn, size: 50Gi}
