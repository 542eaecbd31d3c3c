# Talos makes this Namespace, since the key must be there before Argo CD installs the operator.
apiVersion: v1
kind: Namespace
metadata:
  name: sops-secrets-operator
  labels:
    pod-security.kubernetes.io/enforce: restricted
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAxMUhWYU9FRTF4VlUvaHdi
        amNtTnVqOVIya1kvZjJYSzgzd1RVUldiZXlNCmVla0ZqSEdiTGhpQlhRd1NiUlNq
        b2lmSXBRL3FkTVZXUG9tQlRMUm83YkEKLS0tIGlPY21wdzVwWnlRdjAxaWQzMTRo
        a2dkYVJ2RXcrK0ZlUURJZDJxcHd0SkkK6I6wj8CsdMff1sT6Qc7Ltid1RATG0aO0
        eEKP2LKhtifLykGemigsAcQkXyxGlrfgAW0TrufUdCBbH9Y/Z+E1OQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02
  encrypted_regex: ^(data|stringData|extra|password|token|clientSecret|privateKey)$
  lastmodified: "2026-12-25T06:18:17Z"
  mac: ENC[AES256_GCM,data:WHDGgUq1wP1qjmyN22/ZxJiyhKFw7OKstGXlDaaNEnSQ/x7qHIl7kjDTdDlJfsatIY3807L1oTkGCJjIM560Z+gLTi+fc4fL8Y8qorqEJP4LF1UKOdcm82GM9ysvpvBK1zWq+FEHdztVR7GM4YqFJCMJ+wAzf4Nmd/q8So/6vWk=,iv:vFI+OuJf553ZMGS7udgXDLvXnhzb/6ZQvyZAodUxDH8=,tag:zMd7gWUDTjFRBIb341qESg==,type:str]
  mac_only_encrypted: true
  version: 3.13.1
---
# The cluster's own age key. It opens the SopsSecrets in deploy/ and nothing in bootstrap/.
apiVersion: v1
kind: Secret
metadata:
  name: sops-age
  namespace: sops-secrets-operator
stringData:
  keys.txt: ENC[AES256_GCM,data:/XD2pbUpmTbLieSffdE1H7iIeIWkhNliJD1uMoBOSWXzCXjMuWUKp4/n+m2XN/l9YRG+tRS8bJND12DfgQP+b1j5PJRQbr5y6T8=,iv:hAYG1iE2l4Fzj+qHleEmKkl/dnosvha7+LxOTX2yiTo=,tag:/WWM3PSc1iPO3OTvPLRycw==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAxMUhWYU9FRTF4VlUvaHdi
        amNtTnVqOVIya1kvZjJYSzgzd1RVUldiZXlNCmVla0ZqSEdiTGhpQlhRd1NiUlNq
        b2lmSXBRL3FkTVZXUG9tQlRMUm83YkEKLS0tIGlPY21wdzVwWnlRdjAxaWQzMTRo
        a2dkYVJ2RXcrK0ZlUURJZDJxcHd0SkkK6I6wj8CsdMff1sT6Qc7Ltid1RATG0aO0
        eEKP2LKhtifLykGemigsAcQkXyxGlrfgAW0TrufUdCBbH9Y/Z+E1OQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02
  encrypted_regex: ^(data|stringData|extra|password|token|clientSecret|privateKey)$
  lastmodified: "2026-12-25T06:18:17Z"
  mac: ENC[AES256_GCM,data:WHDGgUq1wP1qjmyN22/ZxJiyhKFw7OKstGXlDaaNEnSQ/x7qHIl7kjDTdDlJfsatIY3807L1oTkGCJjIM560Z+gLTi+fc4fL8Y8qorqEJP4LF1UKOdcm82GM9ysvpvBK1zWq+FEHdztVR7GM4YqFJCMJ+wAzf4Nmd/q8So/6vWk=,iv:vFI+OuJf553ZMGS7udgXDLvXnhzb/6ZQvyZAodUxDH8=,tag:zMd7gWUDTjFRBIb341qESg==,type:str]
  mac_only_encrypted: true
  version: 3.13.1
