# Valid objects of every kind that can be updated.
# A kind whose rules depend on its other fields has several, and each is also tried as an update of the others.
# A `status` is written through the subresource.
v1:
  ConfigMap:
    - {data: {a: b, empty: ""}, binaryData: {c: YQ==}}
    - {immutable: true, data: {a: b, empty: ""}, binaryData: {c: YQ==}}
  Endpoints:
    - subsets: [{addresses: [{ip: 10.0.0.1, nodeName: a}], ports: [{port: 80}]}]
  Event:
    - {involvedObject: &about {kind: Pod, name: a, namespace: default}, reason: Started, message: a, type: Normal}
  LimitRange:
    - spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Ei}}]}
  Namespace:
    - spec: {finalizers: [kubernetes]}
  Node:
    - spec: {podCIDR: 10.1.0.0/24, providerID: a, externalID: a, taints: [{key: a, effect: NoSchedule}]}
    - spec: {podCIDRs: [10.1.0.0/24, "fd01::/64"]}
    - spec: {unschedulable: true}
  PersistentVolume:
    - spec:
        <<: &volume {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce]}
        nfs: {server: a, path: /a}
        mountOptions: [hard]
        claimRef: {name: a, namespace: default}
    - spec:
        <<: *volume
        csi: {driver: a, volumeHandle: a, volumeAttributes: {a: b, empty: ""}}
        volumeMode: Block
        volumeAttributesClassName: a
    - spec:
        <<: *volume
        csi: {driver: a, volumeHandle: a, controllerExpandSecretRef: {name: a, namespace: a}}
    - spec:
        <<: *volume
        local: {path: /a}
        nodeAffinity: {required: &nodes {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]}}
    - spec:
        <<: *volume
        hostPath: {path: /a}
        nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: beta.kubernetes.io/os, operator: Exists}]}]}}
    - spec:
        <<: *volume
        hostPath: {path: /a}
        nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
    - spec: {<<: *volume, iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a", lun: 1}}
    - spec: {<<: *volume, rbd: {monitors: [a], image: a}}
    - spec: {<<: *volume, azureDisk: {diskName: a, diskURI: "https://a.blob.core.windows.net/a/a.vhd"}}
    - spec: {<<: *volume, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
  PersistentVolumeClaim:
    - spec:
        accessModes: [ReadWriteOnce, ReadOnlyMany]
        resources: {requests: {storage: 2Gi}, limits: {storage: 8Gi}}
        selector: &selector {matchLabels: {app: a}, matchExpressions: [{key: app, operator: Exists}]}
        storageClassName: growing
        volumeName: a
        dataSource: {kind: PersistentVolumeClaim, name: a}
      status: &bound {phase: Bound, capacity: {storage: 2Gi}}
    - spec:
        <<: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
        storageClassName: growing
        dataSourceRef: {apiGroup: example.com, kind: Backup, name: a}
      status: *bound
    - {spec: *claim, status: *bound}
  Pod:
    - spec:
        serviceAccountName: a
        activeDeadlineSeconds: 60
        nodeSelector: {a: b}
        tolerations:
          - {key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
        nodeName: a
        os: {name: linux}
        securityContext: {runAsUser: 1}
        imagePullSecrets: [{name: a}]
        hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
        initContainers: [{name: first, image: a}]
        containers: [{name: a, image: "a:1", resources: {limits: {cpu: 500m}}}]
    - spec:
        schedulingGates: [{name: a}, {name: b}]
        nodeSelector: {a: b}
        affinity: {podAffinity: {}}
        containers: &containers [{name: a, image: "a:1"}]
    - spec:
        hostNetwork: true
        containers: [{name: a, image: "a:1", ports: [{containerPort: 80}]}]
  PodTemplate:
    - template: &template {metadata: {labels: {app: a, b: c}}, spec: {containers: *containers}}
  ReplicationController:
    - spec: {selector: {app: a}, template: *template}
  ResourceQuota:
    - spec: {hard: {pods: 1k}, scopes: [BestEffort, Terminating]}
  Secret:
    - {stringData: {a: b}, data: {c: YQ==}}
    - {immutable: true, type: example.com/a, stringData: {a: b, d: e}, data: {c: YQ==}}
    - {immutable: true, type: example.com/a, data: {a: Yg==, c: YQ==, d: ZQ==}}
  Service:
    - spec: &service {selector: {app: a}, ports: [{port: 80}]}
    - spec: {<<: *service, clusterIP: None}
    - spec: {<<: *service, clusterIP: 10.96.0.20, ipFamilies: [IPv4]}
    - spec: {<<: *service, clusterIPs: [10.96.0.30, "fd00::30"], clusterIP: 10.96.0.30, ipFamilyPolicy: RequireDualStack}
    - spec: {<<: *service, type: NodePort, ipFamilies: [IPv6]}
    - spec:
        <<: *service
        type: LoadBalancer
        loadBalancerClass: a
        externalTrafficPolicy: Local
        healthCheckNodePort: 30010
    - spec: {<<: *service, type: LoadBalancer}
    - spec: {type: ExternalName, externalName: example.com}
    - spec: {clusterIP: None, ipFamilies: [IPv4], ipFamilyPolicy: SingleStack}
  ServiceAccount:
    - {automountServiceAccountToken: false, imagePullSecrets: [{name: a}]}
admissionregistration.k8s.io/v1:
  MutatingWebhookConfiguration: &webhooks
    - webhooks:
        - name: a.example.com
          admissionReviewVersions: [v1]
          sideEffects: None
          clientConfig: {service: {name: a, namespace: a}}
          rules: [&rule {apiGroups: [example.org], apiVersions: [v1], operations: [CREATE], resources: [a]}]
  ValidatingWebhookConfiguration: *webhooks
  ValidatingAdmissionPolicy:
    - spec: {matchConstraints: {resourceRules: [*rule]}, validations: [{expression: "true"}]}
  ValidatingAdmissionPolicyBinding:
    - spec: {policyName: a, validationActions: [Deny]}
apiextensions.k8s.io/v1:
  CustomResourceDefinition:
    - metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets, shortNames: [w]}
        versions:
          - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object}}}
          - {name: v2, served: true, storage: false, schema: *schema}
apiregistration.k8s.io/v1:
  APIService:
    - metadata: {name: v1.example.net}
      spec: {group: example.net, version: v1, groupPriorityMinimum: 1, versionPriority: 1}
apps/v1:
  ControllerRevision:
    - {revision: 1, data: {a: b}}
  DaemonSet: &workloads
    - spec: {selector: *selector, template: *template}
  Deployment: *workloads
  ReplicaSet: *workloads
  StatefulSet:
    - spec:
        serviceName: a
        selector: *selector
        template: *template
        volumeClaimTemplates: [{metadata: {name: a, labels: {a: b}}, spec: *claim}]
autoscaling/v1:
  HorizontalPodAutoscaler: &autoscalers
    - spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
autoscaling/v2:
  HorizontalPodAutoscaler: *autoscalers
batch/v1:
  CronJob:
    - spec:
        schedule: "0 0 * * *"
        jobTemplate: {spec: {template: &once {spec: {restartPolicy: Never, containers: *containers}}}}
  Job:
    - spec:
        template:
          metadata: {labels: {app: a}}
          spec:
            restartPolicy: Never
            serviceAccountName: a
            activeDeadlineSeconds: 60
            nodeSelector: {a: b}
            tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
            securityContext: {runAsUser: 1}
            affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}
            dnsConfig: {options: [{name: a}]}
            topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]
            initContainers: [{name: first, image: a}]
            containers:
              - name: a
                image: "a:1"
                args: [a, b]
                env:
                  - {name: A, value: a}
                  - {name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                  - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
                envFrom: [{secretRef: {name: a}}]
                ports: [{containerPort: 80}]
                resources: {limits: {cpu: 500m, memory: 2Gi}, requests: {memory: 1Gi}}
                livenessProbe: {httpGet: {port: 80}}
                readinessProbe: {grpc: {port: 80}}
                securityContext: {readOnlyRootFilesystem: true}
                volumeMounts: [{name: a, mountPath: /a}]
            volumes:
              - {name: a, emptyDir: {sizeLimit: 1Gi}}
              - {name: b, hostPath: {path: /a}}
              - {name: c, configMap: {name: a, items: [{key: a, path: a}]}}
              - {name: d, projected: {sources: [{serviceAccountToken: {path: a}}]}}
              - {name: e, csi: {driver: a}}
              - {name: f, ephemeral: {volumeClaimTemplate: {spec: *claim}}}
    - spec:
        suspend: true
        completions: 3
        template:
          metadata: {annotations: {a: b}}
          spec:
            restartPolicy: Never
            containers: *containers
            nodeSelector: {a: b}
            tolerations: [{operator: Exists}]
            schedulingGates: [{name: a}]
            affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: *nodes}}
    - spec:
        completionMode: Indexed
        completions: 2
        parallelism: 3
        backoffLimitPerIndex: 1
        managedBy: example.com/a
        podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
        successPolicy: {rules: [{succeededCount: 1}]}
        manualSelector: true
        selector: *selector
        template: {<<: *once, metadata: {labels: {app: a}}}
certificates.k8s.io/v1:
  CertificateSigningRequest:
    - spec: {signerName: example.com/a, usages: [client auth], request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBSzlYQzl2d0xYWTVtMXdWOElrRQpBL0NleWJDaXdmOWVqenVJQlAzaS9zYkJvQUF3QlFZREsyVndBMEVBcFFKUS9rNnptTStTaGZzNlZEUTlvUndPCjc5b3NWZm5nMUVMcFdJMkNQKzhQYUFNNWJsaXJCU1dhWnRLeDJuSmQzQ1JuMVJMcEt4SUJIei9iOXBxQURBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==}
coordination.k8s.io/v1:
  Lease:
    - spec: {holderIdentity: a, leaseDurationSeconds: 5}
discovery.k8s.io/v1:
  EndpointSlice:
    - {addressType: IPv4, ports: [{port: 80}]}
events.k8s.io/v1:
  Event:
    - eventTime: "2020-01-01T00:00:00.000000Z"
      regarding: *about
      action: a
      reason: a
      note: a
      type: Normal
      reportingController: example.com/a
      reportingInstance: a
flowcontrol.apiserver.k8s.io/v1:
  FlowSchema:
    - spec: {priorityLevelConfiguration: {name: a}, distinguisherMethod: {type: ByUser}}
  PriorityLevelConfiguration:
    - spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
networking.k8s.io/v1:
  IPAddress:
    - {metadata: {name: 192.0.2.1}, spec: {parentRef: {group: example.com, resource: a, name: a}}}
  Ingress:
    - spec: {ingressClassName: a, defaultBackend: {service: {name: a, port: {number: 80}}}}
  IngressClass:
    - spec: {controller: example.com/a, parameters: {kind: A, name: a}}
  NetworkPolicy:
    - spec: {podSelector: *selector, ingress: [{ports: [{port: 80}]}]}
  ServiceCIDR:
    - spec: {cidrs: [10.2.0.0/24]}
    - spec: {cidrs: [10.2.0.0/24, "fd02::/112"]}
node.k8s.io/v1:
  RuntimeClass:
    - {handler: a, overhead: {podFixed: {memory: 1Gi}}, scheduling: {nodeSelector: {a: b}}}
policy/v1:
  PodDisruptionBudget:
    - spec: {minAvailable: 1, selector: *selector}
rbac.authorization.k8s.io/v1:
  ClusterRole: &roles
    - rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
  Role: *roles
  ClusterRoleBinding: &bindings
    - {roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: User, name: a}]}
  RoleBinding: *bindings
resource.k8s.io/v1:
  DeviceClass:
    - spec: {selectors: [{cel: {expression: "true"}}]}
  ResourceClaim:
    - spec: &devices
        devices:
          requests:
            - {name: a, exactly: {deviceClassName: a, allocationMode: ExactCount}}
            - {name: c, exactly: {deviceClassName: a}}
            - {name: b, firstAvailable: [{name: a, deviceClassName: a}]}
  ResourceClaimTemplate:
    - spec: {metadata: {labels: {a: b}}, spec: *devices}
  ResourceSlice:
    - spec: {driver: example.com, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}, devices: [{name: a}]}
scheduling.k8s.io/v1:
  PriorityClass:
    - {value: 1, description: a}
storage.k8s.io/v1:
  CSIDriver:
    - spec: {podInfoOnMount: true}
    - spec: {attachRequired: false, volumeLifecycleModes: [Persistent, Ephemeral]}
  CSINode:
    - spec: {drivers: [{name: a, nodeID: a, topologyKeys: [a], allocatable: {count: 1}}]}
  CSIStorageCapacity:
    - {storageClassName: a, capacity: 1Gi, nodeTopology: *selector}
    - {storageClassName: a}
  StorageClass:
    - {provisioner: a, parameters: {a: b, empty: ""}, mountOptions: [a], allowVolumeExpansion: true}
  VolumeAttachment:
    - spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}
  VolumeAttributesClass:
    - {driverName: a, parameters: {a: b}}
