summary: the default StorageClass, on an LVM thin pool, with snapshots
layer: bootstrap
namespace: openebs
files: [bootstrap/lvm-localpv-values.yaml, bootstrap/storage.yaml]
cluster:
  - /charts/lvm-localpv
  - /externalManifests/snapshot-class-crd
  - /externalManifests/snapshot-content-crd
  - /externalManifests/snapshot-crd
  - /externalManifests/snapshot-controller-rbac
  - /externalManifests/snapshot-controller
talos: [/machine/kernel/modules, /VolumeConfig~1EPHEMERAL, /RawVolumeConfig~1lvm]
note: an installed node has no room left on its system disk, so point the RawVolumeConfig at another
