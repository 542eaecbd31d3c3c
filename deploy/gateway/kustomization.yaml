apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gateway
resources:
  - namespace.yaml
  - certificate.yaml
  - gateway.yaml
  - https-redirect.yaml
