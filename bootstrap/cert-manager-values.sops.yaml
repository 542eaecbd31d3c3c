# renovate: datasource=helm depName=cert-manager registryUrl=https://charts.jetstack.io
# version: v1.21.1
global:
  leaderElection:
    # Keeps its Roles and Leases out of kube-system.
    namespace: cert-manager
crds:
  # They come by URL: see cluster.yaml.
  enabled: false
startupapicheck:
  # Only `helm install` waits for this Job, and once finished it would block the next `upgrade-k8s`.
  enabled: false
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBWZnZQY2NlZW52Qngyc1Jx
        bXFjVXRFclRvc09WS1J6YWJCYzJ4VnJQMzB3Cll5UDdFd2RLLzBwVWtadklaVW1s
        bVEwR3d0djVJQkwyRXlrZ0prYkgxcDAKLS0tIGRSQjN3ak9Db21UdG5Lc1BhanRK
        WTRLZlhsYnNPZlQ0V2l1enBmb1ZZOFEKKQNjqopnwetmy/oDVluwOkGFXwWPpo26
        ms0whgouCs9FZ11FojQKM5b8VHe+dhooey+K+ZCGvD4AQp5x9+KDzQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02
  encrypted_regex: ^(data|stringData|extra|password|token|clientSecret|privateKey)$
  lastmodified: "2026-12-25T06:18:17Z"
  mac: ENC[AES256_GCM,data:gx9zOsI2acKmdyzoSdurQi/aisadzLmJ6+XrDYVSWoGCzVo+Pz8MiL46NTTYtPbFS3NGymUsLdUxsY8qTRoqqhKMTXl3c6ZNIQBcQoeYczYiKgv/MJ+lq45VPcVOToSLECfsCLvtAfOA5NPAkZFd6e1C4k+hOGqHJ+2/JPgb5Bs=,iv:HAhWdrjv/VRKtSUALYfE1hlpA4JrfEadwqXN5GwVbhc=,tag:mPT3mkOq0TDXJpdxFwqQ1g==,type:str]
  mac_only_encrypted: true
  version: 3.13.1
---
# For the DNS-01 solver in deploy/cluster-issuer.
# REPLACE the token with one that may edit your zone: sops edit bootstrap/cert-manager-values.sops.yaml
apiVersion: v1
kind: Secret
metadata:
  name: cloudflare-api-token
stringData:
  api-token: ENC[AES256_GCM,data:XCsrLXpn3NpruZdrKwoQ51kyGjXLWyc6NE8Z,iv:Ij7IRfuHi4BTPGq94tW06hgvgcGlzXwAq44C8xJbh9Q=,tag:uGPgERYyYLZASKDTTTQ5bQ==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBWZnZQY2NlZW52Qngyc1Jx
        bXFjVXRFclRvc09WS1J6YWJCYzJ4VnJQMzB3Cll5UDdFd2RLLzBwVWtadklaVW1s
        bVEwR3d0djVJQkwyRXlrZ0prYkgxcDAKLS0tIGRSQjN3ak9Db21UdG5Lc1BhanRK
        WTRLZlhsYnNPZlQ0V2l1enBmb1ZZOFEKKQNjqopnwetmy/oDVluwOkGFXwWPpo26
        ms0whgouCs9FZ11FojQKM5b8VHe+dhooey+K+ZCGvD4AQp5x9+KDzQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02
  encrypted_regex: ^(data|stringData|extra|password|token|clientSecret|privateKey)$
  lastmodified: "2026-12-25T06:18:17Z"
  mac: ENC[AES256_GCM,data:gx9zOsI2acKmdyzoSdurQi/aisadzLmJ6+XrDYVSWoGCzVo+Pz8MiL46NTTYtPbFS3NGymUsLdUxsY8qTRoqqhKMTXl3c6ZNIQBcQoeYczYiKgv/MJ+lq45VPcVOToSLECfsCLvtAfOA5NPAkZFd6e1C4k+hOGqHJ+2/JPgb5Bs=,iv:HAhWdrjv/VRKtSUALYfE1hlpA4JrfEadwqXN5GwVbhc=,tag:mPT3mkOq0TDXJpdxFwqQ1g==,type:str]
  mac_only_encrypted: true
  version: 3.13.1
