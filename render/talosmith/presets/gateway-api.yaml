summary: the Gateway API's CRDs
layer: bootstrap
cluster: [/externalManifests/gateway-api]
