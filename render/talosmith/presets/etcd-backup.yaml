summary: encrypted snapshots of etcd in an S3 bucket, every six hours
layer: deploy
namespace: etcd-backup
fixedNamespace: true
needs: [argocd, sops-secrets-operator]
asks:
  REPLACE-WITH-YOUR-KEY-ID: the S3 access key ID
  REPLACE-WITH-YOUR-SECRET-KEY: the S3 secret access key
folders: [bucket, etcd-backup]
talosRoles: ["os:etcd:backup"]
note: it reaches the Talos API by a setting of the control planes, so roll that out before Argo CD syncs it
