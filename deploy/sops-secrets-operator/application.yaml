# The folder's own Application is named sops-secrets-operator, hence the suffix.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: sops-secrets-operator-chart
  namespace: argocd
  # No finalizer: removing the CRD would delete every SopsSecret, and with them their Secrets.
spec:
  project: default
  source:
    repoURL: https://isindir.github.io/sops-secrets-operator
    chart: sops-secrets-operator
    targetRevision: 0.28.0
    helm:
      releaseName: sops-secrets-operator
      valuesObject:
        # The Secret and its Namespace come from bootstrap/sops-age.sops.yaml.
        secretsAsFiles:
          - name: sops-age
            secretName: sops-age
            mountPath: /etc/sops-age
        extraEnv:
          - name: SOPS_AGE_KEY_FILE
            value: /etc/sops-age/keys.txt
        securityContext:
          enabled: true
          container:
            enabled: true
            # The chart's default drops "all", and Pod Security accepts only "ALL".
            customContainerSecurityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop: [ALL]
  destination:
    server: https://kubernetes.default.svc
    namespace: sops-secrets-operator
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    retry:
      limit: 10
      backoff:
        duration: 10s
        factor: 2
        maxDuration: 5m
    syncOptions:
      - ServerSideApply=true
