# renovate: datasource=helm depName=lvm-localpv registryUrl=https://openebs.github.io/lvm-localpv
# version: 1.5.0
lvmNode:
  # Wait for the pool from storage.yaml. The driver would make one only as big as the first volume.
  nodeSelector:
    lvm-thin-pool: "true"

lvmPlugin:
  # The StorageClass picks nodes by that label.
  allowedTopologies: kubernetes.io/hostname,lvm-thin-pool

# The driver reports the space outside the pool, so the scheduler would think the node full.
storageCapacity: false

crds:
  csi:
    volumeSnapshots:
      # The CRDs and their controller are external manifests: see cluster.yaml.
      enabled: false

analytics:
  enabled: false
