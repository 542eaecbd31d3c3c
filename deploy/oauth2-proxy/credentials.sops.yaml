# REPLACE client-id and client-secret: sops edit deploy/oauth2-proxy/credentials.sops.yaml
apiVersion: isindir.github.com/v1alpha3
kind: SopsSecret
metadata:
  name: oauth2-proxy
spec:
  secretTemplates:
    - name: oauth2-proxy
      stringData:
        client-id: ENC[AES256_GCM,data:WZ5Ghfk5VoP/iFj8S+iLz4oX6G3N/UrEMkj+2lbV9B7r,iv:Jy7772fS+tov15pLsr+5A1B+fURzDJQi8FdyqEWaKuQ=,tag:TLBhdd07JykzrYfV2qIwaQ==,type:str]
        client-secret: ENC[AES256_GCM,data:0CtSTyQkay4LvWCB3N+O57MuuQtlDWB4eV4SSC3gPQhtNnKMdA==,iv:YAVLizTH5G31I3S/bgV747Bb83iI5WCBpFep/Y3tMzk=,tag:UXZ16V6EXy201fyoNds64g==,type:str]
        cookie-secret: ENC[AES256_GCM,data:rVJ2YR/OuGyrTD8hI7VZYcpyxmJcXRZBeiORaiMFcHE=,iv:9rezx4iZGu3zyQznTN8ZMWVk0d72DzT/K87ex9FWTWA=,tag:OACsDCRjcwwa4UXG96NTEQ==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBEVlM5UGRKSEZIeitJSG9N
        NDdBWTJkbVpKNE8vOURJbitRcEhuaTRTSmtnCkJWRmZSejA3NzlYNm84TlJtbXMz
        TTNyR2owaWVETWREUDJuNVZGbUplOWcKLS0tIGxMVW13RVc0WWRxVDJDV2xFOFl3
        RmZsSlhlV1E2dzZVYzllQ01xOXRGQTQKet4IYEBpXQBSouIQKuYHwfQ8Ab40AX6z
        wixbfcTGFKc0yXi0EZuRlmz3jNFLOa1PqU2DQYLsi9jTAB57HPEugg==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB0YmR0SmVueWhqWGlkZnZM
        ZXBGK1RDV21XWFVJSDNlNHB6bkhnMWdkVGprClFnZStnZHp4d2pnMTJmcXFCam9I
        N0xvdDcwVEt0QWQ2Nkd1eTQ2dWwyancKLS0tIEY0SW15YUhkUVBaMnJpdGtJZU5G
        RVZsSWpMSlhYbGhlYTZaNVVseXQxMk0KU5zO7sQCRt/BVgvpAuNXEBcX2zkyA+0Y
        MTlMD6+HUIB2VxOT8Z4ZSHkPv75lEGn0DgQtwHa591sUQiPWpnNJ6w==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1c35q0hggka0sv9zgqp5wrvx2hxgzkm93rwerkv0md8c4sedtgaqq3l359s
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-25T06:18:17Z"
  mac: ENC[AES256_GCM,data:OWMMlQp3eJYdztC3hHDz474czGreUNOOnoqEgV8DXDV7FMw4iFzNWV2wjQZVjTGcGPuemRQD/aKp4n4F3efBPf6aS/Wybi1CqQqQNSwzZlmBu9SRh6TLbqL8nayyH/dXEEZNLRmN3MIwvUL/4EN5wMmrdCDZsb/rynNm7NEeN4I=,iv:O+TE42R+QQ81dLnRYu/FkFHjCgQS9IE7Isu5h2T+oAo=,tag:J+F+TTX8QSUeD1AyNMz1Nw==,type:str]
  mac_only_encrypted: true
  version: 3.13.1
