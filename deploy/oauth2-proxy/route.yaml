apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: hubble
spec:
  parentRefs:
    - name: public
      namespace: gateway
      sectionName: https
  hostnames: [hubble.example.com]
  rules:
    - backendRefs:
        - name: oauth2-proxy
          port: 80
