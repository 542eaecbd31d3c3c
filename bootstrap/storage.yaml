apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: lvm-thin
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: local.csi.openebs.io
parameters:
  storage: lvm
  volgroup: data
  thinProvision: "yes"
# Argo CD prunes, and pruning a claim must not delete its data.
reclaimPolicy: Retain
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
allowedTopologies:
  - matchLabelExpressions:
      - key: lvm-thin-pool
        values: ["true"]
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata:
  name: lvm-thin
  annotations:
    snapshot.storage.kubernetes.io/is-default-class: "true"
driver: local.csi.openebs.io
deletionPolicy: Delete
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: thin-pool
  namespace: openebs
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: thin-pool
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: thin-pool
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: thin-pool
subjects:
  - kind: ServiceAccount
    name: thin-pool
    namespace: openebs
---
# Talos has no shell to run LVM from. This makes the pool, labels the node, then watches the pool.
# It uses the driver's image, so that one version of LVM writes the metadata.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: thin-pool
  namespace: openebs
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: thin-pool
  template:
    metadata:
      labels:
        app.kubernetes.io/name: thin-pool
    spec:
      serviceAccountName: thin-pool
      priorityClassName: system-node-critical
      initContainers:
        - name: create
          image: openebs/lvm-driver:1.5.0
          command:
            - sh
            - -euc
            - |
              # No --force or --yes: LVM then refuses a partition that holds anything else.
              vgs data || vgcreate data /dev/disk/by-partlabel/r-lvm
              # The driver looks for <group>_thinpool. The space left over lets you grow a full pool.
              lvs data/data_thinpool || lvcreate --type thin-pool --extents 90%FREE --name data_thinpool data
              vgchange --activate y data
          env:
            # The container cannot hear the node's udev, and LVM would wait for it.
            - name: DM_DISABLE_UDEV
              value: "1"
          securityContext:
            privileged: true
          volumeMounts:
            - name: dev
              mountPath: /dev
        - name: label
          image: registry.k8s.io/kubectl:v1.34.3
          command: [kubectl, label, node, $(NODE_NAME), lvm-thin-pool=true, --overwrite]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            runAsNonRoot: true
            runAsUser: 65534
      containers:
        - name: watch
          image: openebs/lvm-driver:1.5.0
          command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
          # A full pool fails writes on every volume. Unready at 90% of data or metadata, or with no reading.
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - |
                  LC_ALL=C lvs --noheadings --options data_percent,metadata_percent data/data_thinpool |
                    awk '{ print "data " $1 "%, metadata " $2 "%"; ok = NF == 2 && $1 < 90 && $2 < 90 } END { exit !ok }'
            periodSeconds: 60
            timeoutSeconds: 20
            failureThreshold: 1
          resources:
            requests:
              cpu: 5m
              memory: 16Mi
          securityContext:
            privileged: true
          volumeMounts:
            - name: dev
              mountPath: /dev
      volumes:
        - name: dev
          hostPath:
            path: /dev
            type: Directory
