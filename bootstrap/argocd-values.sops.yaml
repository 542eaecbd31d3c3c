# renovate: datasource=helm depName=argo-cd registryUrl=https://argoproj.github.io/argo-helm
# version: 10.1.1
global:
  domain: argocd.example.com
crds:
  # They come by URL: see cluster.yaml.
  install: false
configs:
  cm:
    # People log in through the identity provider. Without it, `argocd --core` works from a kubeconfig.
    admin.enabled: false
    oidc.config: |
      name: Single sign-on
      issuer: https://id.example.com
      clientID: argocd
      clientSecret: $oidc.clientSecret
      requestedScopes: [openid, profile, email, groups]
  params:
    # The Gateway ends TLS.
    server.insecure: true
    # Otherwise the defaults that the API server adds to an HTTPRoute keep its app out of sync.
    controller.diff.server.side: true
  rbac:
    policy.csv: |
      g, cluster-admins, role:admin
      g, cluster-readers, role:readonly
  secret:
    # REPLACE oidc.clientSecret: sops edit bootstrap/argocd-values.sops.yaml
    # server.secretkey signs sessions. Left to Argo CD, it would be wiped whenever Talos replaces this Secret.
    extra:
      oidc.clientSecret: ENC[AES256_GCM,data:qADvqBdhFfIfJgvaG/0tPbe0Xv/O/6r/Gmisyxe2nRAMqQ1lFw==,iv:744KWBXMjeveds39OX8Scw6+TD3rtkT4sAEVQjsoE1o=,tag:k26DWE9GY5D7TpqIKSHZjg==,type:str]
      server.secretkey: ENC[AES256_GCM,data:iVbk3qqfiLuRngzjjkYyPCCNp5MYvaMmiIRUdzwj+boBOPWCt1dEQ+QAE18=,iv:FiZ6Nv8e0G849MD/dwAPHaRl3apqv9wlv9e/fyvXk1g=,tag:2sUx0c2aJ1E5w1evRkPkug==,type:str]
server:
  httproute:
    enabled: true
    hostnames:
      - argocd.example.com
    parentRefs:
      - name: public
        namespace: gateway
        sectionName: https
dex:
  enabled: false
notifications:
  enabled: false
redis:
  serviceAccount:
    # Otherwise it shares the namespace's default account.
    create: true
redisSecretInit:
  # The Secret below takes the place of this Job.
  enabled: false
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBUZUZ2YllPc1pKR1VJWmFp
        aEZzZUFoMTdlaUUwcE04SzV6NXJlbHM0WGhNCmYxLzF4ZTJtUEprcnRqKzJqRVFm
        MUZWeDUrMjlodG1vTWFUaitWQkJXRzAKLS0tIGh0Z1E0aGJDeVVXalBlRlRKeG4x
        b28rSU93T3Z4dldWTm04MHQvU2kxa0EKBlCoSulkxZKuaNeEf3o6plvKQqzwQaLB
        x+diICa0DLgWn2fHylf4uv/3LUfrA4tZNKNJ5B3QMbBhRPE7RGtkeQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02
  encrypted_regex: ^(data|stringData|extra|password|token|clientSecret|privateKey)$
  lastmodified: "2026-12-25T06:18:17Z"
  mac: ENC[AES256_GCM,data:eX8tItIE7c/udQmLpR8XA6z4MQv3Blh29wcUNVBx2c/0jxjTXlHMKSXR6LOqeDmaqeZnRui1kDjN00IiT/if3zOXdmWSy9uEhux3VoRA/oqVKd8iOIA4r/rOPFpR3RtTciJZMZcfmBJsiGN5Zt/B3tgjik/0TPzVnGlYUvBLPjw=,iv:zmkG5mUNla4XAmPHd3NKngvlML9Q66SHcvloTqLdxxc=,tag:jF71+p32Ji7En3/wajiThQ==,type:str]
  mac_only_encrypted: true
  version: 3.13.1
---
# A private repository needs one more Secret in this file, with its url and credentials
# and the label argocd.argoproj.io/secret-type: repository.
apiVersion: v1
kind: Secret
metadata:
  name: argocd-redis
stringData:
  auth: ENC[AES256_GCM,data:gVh+ce1c+RTYwokZLbs0QUR/8BaPTa9ilvVuJXlFqSA=,iv:AB/NYFDyC43UgA0Kqjd1vQzWL76QMFQgF50TzDvXm3g=,tag:tRbnHnAhImwJDB8a/AVOtA==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBUZUZ2YllPc1pKR1VJWmFp
        aEZzZUFoMTdlaUUwcE04SzV6NXJlbHM0WGhNCmYxLzF4ZTJtUEprcnRqKzJqRVFm
        MUZWeDUrMjlodG1vTWFUaitWQkJXRzAKLS0tIGh0Z1E0aGJDeVVXalBlRlRKeG4x
        b28rSU93T3Z4dldWTm04MHQvU2kxa0EKBlCoSulkxZKuaNeEf3o6plvKQqzwQaLB
        x+diICa0DLgWn2fHylf4uv/3LUfrA4tZNKNJ5B3QMbBhRPE7RGtkeQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02
  encrypted_regex: ^(data|stringData|extra|password|token|clientSecret|privateKey)$
  lastmodified: "2026-12-25T06:18:17Z"
  mac: ENC[AES256_GCM,data:eX8tItIE7c/udQmLpR8XA6z4MQv3Blh29wcUNVBx2c/0jxjTXlHMKSXR6LOqeDmaqeZnRui1kDjN00IiT/if3zOXdmWSy9uEhux3VoRA/oqVKd8iOIA4r/rOPFpR3RtTciJZMZcfmBJsiGN5Zt/B3tgjik/0TPzVnGlYUvBLPjw=,iv:zmkG5mUNla4XAmPHd3NKngvlML9Q66SHcvloTqLdxxc=,tag:jF71+p32Ji7En3/wajiThQ==,type:str]
  mac_only_encrypted: true
  version: 3.13.1
