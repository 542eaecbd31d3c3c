# renovate: datasource=helm depName=longhorn registryUrl=https://charts.longhorn.io
# version: 1.12.1
# The nodes need the iscsi-tools and util-linux-tools extensions, and the kubelet mount in talos.yaml.
defaultSettings:
  defaultDataPath: /var/lib/longhorn
persistence:
  defaultClassReplicaCount: 2
preUpgradeChecker:
  jobEnabled: false  # a Helm hook, which upstream says to turn off under GitOps
longhornUI:
  replicas: 1
