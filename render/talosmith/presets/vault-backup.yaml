summary: encrypted snapshots of Vault's Raft storage in an S3 bucket, and a restore Job
layer: deploy
namespace: vault-backup
fixedNamespace: true
needs: [argocd, sops-secrets-operator]
asks:
  REPLACE-WITH-YOUR-KEY-ID: the S3 access key ID
  REPLACE-WITH-YOUR-SECRET-KEY: the S3 secret access key
folders: [bucket, vault-backup]
note: Vault must let it log in, so run `sh deploy/vault-backup/grant.sh` once, as an administrator of Vault
