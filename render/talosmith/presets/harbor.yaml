summary: a container registry
layer: deploy
needs: [argocd, cert-manager, gateway, sops-secrets-operator]
chart:
  repository: https://helm.goharbor.io
  name: harbor
  version: 1.19.1
namespace: harbor
podSecurity: restricted
asks:
  REPLACE-WITH-YOUR-PASSWORD: a first password for Harbor's admin
values: |
  externalURL: https://harbor.example.com
  expose:
    type: route
    # The Gateway ends TLS.
    tls:
      enabled: false
    route:
      hosts: [harbor.example.com]
      parentRefs:
        - name: public
          namespace: gateway
          sectionName: https
  # The volumes are ReadWriteOnce.
  updateStrategy:
    type: Recreate
  persistence:
    persistentVolumeClaim:
      registry:
        size: 50Gi
  # Left to the chart, each of these secrets is a published default, or new on every render.
  existingSecretAdminPassword: harbor
  existingSecretSecretKey: harbor
  core:
    existingSecret: harbor
    existingXsrfSecret: harbor
    secretName: harbor-token
  jobservice:
    existingSecret: harbor
  registry:
    existingSecret: harbor
    credentials:
      existingSecret: harbor
  database:
    # Harbor reads its password from here, also for the internal database.
    external:
      existingSecret: harbor
    internal:
      extraEnvVars:
        - name: POSTGRES_PASSWORD
          valueFrom:
            secretKeyRef:
              name: harbor
              key: password
secrets: |
  [% set registry_password = random_secret(32) %]
  harbor:
    HARBOR_ADMIN_PASSWORD: REPLACE-WITH-YOUR-PASSWORD
    secretKey: "[= random_secret(16) =]"
    secret: "[= random_secret(16) =]"
    CSRF_KEY: "[= random_secret(32) =]"
    JOBSERVICE_SECRET: "[= random_secret(16) =]"
    REGISTRY_HTTP_SECRET: "[= random_secret(16) =]"
    REGISTRY_PASSWD: "[= registry_password =]"
    REGISTRY_HTPASSWD: "[= htpasswd('harbor_registry_user', registry_password) =]"
    password: "[= random_secret(32) =]"
manifests: |
  # The key with which Harbor signs its registry tokens.
  apiVersion: cert-manager.io/v1
  kind: Issuer
  metadata:
    name: harbor-token
    namespace: harbor
  spec:
    selfSigned: {}
  ---
  apiVersion: cert-manager.io/v1
  kind: Certificate
  metadata:
    name: harbor-token
    namespace: harbor
  spec:
    secretName: harbor-token
    commonName: harbor-token-ca
    duration: 87600h
    privateKey:
      algorithm: RSA
      encoding: PKCS1
      size: 4096
    issuerRef:
      name: harbor-token
note: it needs a default StorageClass, such as that of the `lvm-localpv` preset
