summary: tells a Slack channel when Pods crash
# The chart takes its webhook only as a value, and only here can a value be encrypted.
layer: bootstrap
chart:
  repository: https://kwatch.dev/charts
  name: kwatch
  version: 0.10.5
namespace: kwatch
podSecurity: restricted
asks:
  REPLACE-WITH-YOUR-WEBHOOK: the URL of a Slack incoming webhook
encrypt: [slack]
values: |
  config:
    app:
      clusterName: "[= name =]"
    alert:
      slack:
        webhook: REPLACE-WITH-YOUR-WEBHOOK
  securityContext:
    allowPrivilegeEscalation: false
    capabilities:
      drop: [ALL]
    seccompProfile:
      type: RuntimeDefault
note: the chart puts the webhook into a ConfigMap, which whoever may view the namespace can read
