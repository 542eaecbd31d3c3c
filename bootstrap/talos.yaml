# The patch for every node. What differs on one node goes in talos-node-<name>.yaml.
#
# renovate: datasource=github-releases depName=siderolabs/talos
# version: v1.12.6
#
# renovate: datasource=github-releases depName=kubernetes/kubernetes
# version: v1.34.3
#
# Keep Gateway API at a version that the pinned Cilium supports.
# renovate: datasource=github-releases depName=kubernetes-sigs/gateway-api
# version: v1.6.1
#
# renovate: datasource=github-releases depName=kubernetes-csi/external-snapshotter
# version: v8.6.0
machine:
  install:
    # REPLACE with the disk to erase: `talosctl get disks --insecure --nodes ADDRESS` lists them.
    disk: /dev/sda
  kernel:
    modules:
      # LVM runs in a container, where it cannot load this itself.
      - name: dm_thin_pool
  features:
    # Cilium reaches the API server here, since no Service works until Cilium does.
    kubePrism:
      enabled: true
      port: 7445
cluster:
  # Cilium replaces both Flannel and kube-proxy.
  network:
    cni:
      name: none
  proxy:
    disabled: true
---
# Without a limit this partition takes the whole disk. The layout is fixed at install.
apiVersion: v1alpha1
kind: VolumeConfig
name: EPHEMERAL
provisioning:
  maxSize: 40GiB
  grow: false
---
# The rest of the disk, as /dev/disk/by-partlabel/r-lvm, for the thin pool in storage.yaml.
apiVersion: v1alpha1
kind: RawVolumeConfig
name: lvm
provisioning:
  diskSelector:
    match: system_disk
  minSize: 10GiB
  grow: true
