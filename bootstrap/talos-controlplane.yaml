machine:
  files:
    # Who may log in with a token; apiserver-rbac.yaml says what they may do.
    # A change to machine.files needs a reboot.
    - path: /var/lib/authn/config.yaml
      op: create
      permissions: 0o644
      content: |
        apiVersion: apiserver.config.k8s.io/v1
        kind: AuthenticationConfiguration
        jwt:
          # GitHub signs tokens for anyone and any audience, so these rules are the whole lock.
          # If the repository's name could ever pass to someone else, require its repository_id too.
          - issuer:
              url: https://token.actions.githubusercontent.com
              audiences: ["home-drift"]
            claimValidationRules:
              - claim: repository
                requiredValue: example/cluster
              - claim: ref
                requiredValue: refs/heads/main
              - claim: workflow_ref
                requiredValue: example/cluster/.github/workflows/cilium-drift.yml@refs/heads/main
            claimMappings:
              username:
                claim: repository
                prefix: "github:"
          # People. REPLACE the URL with your identity provider's.
          # The prefixes keep it from naming a system: user or group.
          - issuer:
              url: https://id.example.com
              audiences: [kubernetes]
            claimMappings:
              username:
                claim: email
                prefix: "oidc:"
              groups:
                claim: groups
                prefix: "oidc:"
cluster:
  # There are no workers yet.
  allowSchedulingOnControlPlanes: true
  apiServer:
    extraArgs:
      authentication-config: /var/lib/authn/config.yaml
    extraVolumes:
      - hostPath: /var/lib/authn
        mountPath: /var/lib/authn
        readonly: true
