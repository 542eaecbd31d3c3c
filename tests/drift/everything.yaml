# One of most built-in kinds, written in the ways that a server drops, rewrites or fills in. NAME is replaced.
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME, creationTimestamp: null, annotations: {}, labels: {empty: "", team: a}}
data: {mode: fast, empty: "", nothing: null, size: 1000m, text: "one\ntwo\nthree\n"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, annotations: null}
spec:
  replicas: 2
  revisionHistoryLimit: null
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}, annotations: {}}
    spec:
      hostNetwork: false
      nodeSelector: {}
      tolerations: []
      serviceAccountName: NAME
      securityContext: {runAsUser: 0}
      initContainers:
        - {name: first, image: example.com/init}
        - {name: second, image: "example.com/init:latest", args: []}
      containers:
        - name: app
          image: example.com/app:v1.2.0
          args: [--mode=fast, --verbose, serve]
          env:
            - {name: EMPTY, value: ""}
            - {name: HOST, value: example.com}
            - {name: URL, value: "https://$(HOST)"}
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          ports: [{containerPort: 53, name: tcp}, {containerPort: 53, name: udp, protocol: UDP}]
          resources: {limits: {cpu: 1, memory: 1024Mi}, requests: {cpu: 0.5, memory: 0.1Gi}}
          livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0, timeoutSeconds: 0}
          readinessProbe: {grpc: {port: 81}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: false}]
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: bare}
        - {name: memory, emptyDir: {sizeLimit: 2048Mi}}
        - {name: host, hostPath: {path: /dev}}
        - {name: config, configMap: {name: NAME}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
status: {}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME-agent}}
  template:
    metadata: {labels: {app: NAME-agent}}
    spec:
      hostNetwork: true
      serviceAccount: NAME
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: "example.com/agent:1", ports: [{containerPort: 9090}]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME-db}}
  template:
    metadata: {labels: {app: NAME-db}}
    spec: {containers: [{name: db, image: "example.com/db:1"}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: NAME}
spec:
  schedule: "0 0 29 2 *"
  jobTemplate:
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "example.com/job:1"}]}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: NAME}
spec:
  template:
    metadata: {labels: {app: NAME-job}}
    spec: {restartPolicy: Never, containers: [{name: job, image: "example.com/job:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: NAME}
spec:
  hostNetwork: true
  tolerations: [{key: mine, operator: Exists}]
  containers: [{name: a, image: "example.com/a:1", ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {type: LoadBalancer, clusterIP: "", selector: {app: NAME}, ports: [{name: dns, port: 53}]}
---
apiVersion: v1
kind: Service
metadata: {name: NAME-headless}
spec: {clusterIP: None, sessionAffinity: ClientIP, ports: [{name: web, port: 80, targetPort: web}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: NAME}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1G}}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: NAME, namespace: kube-public}
spec: {limits: [{type: Container, max: {cpu: 64}, min: {memory: 1Ki}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: NAME}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: NAME}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: elsewhere}
  maxReplicas: 5
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: NAME}
spec: {podSelector: {}, ingress: [{}], egress: [{to: [{namespaceSelector: {}}], ports: [{port: 53}]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME, namespace: ignored, labels: {part-of: NAME}}
rules:
  - {apiGroups: [""], resources: [pods, nodes], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME-all}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: NAME}}]}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: NAME}
roleRef: {apiGroup: "", kind: ClusterRole, name: NAME}
subjects: [{kind: User, name: someone}, {kind: ServiceAccount, name: NAME, apiGroup: ""}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: NAME}
provisioner: example.com/disks
parameters: {fsType: ext4}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: NAME.example.com}
spec: {podInfoOnMount: false}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: NAME}
value: 1000000
globalDefault: false
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: NAME}
webhooks:
  - name: hook.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {caBundle: "", service: {name: NAME, namespace: NAME}}
    rules: [{apiGroups: [never.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAME}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [never.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]
  validations: [{expression: "true"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NAME.example.com}
spec:
  group: NAME.example.com
  scope: Namespaced
  preserveUnknownFields: false
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      deprecated: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, default: {}, properties: {phase: {type: string, default: New}}}
            spec:
              type: object
              nullable: false
              required: []
              properties:
                size: {type: string}
                replicas: {type: integer, minimum: 0, default: 1}
                bytes: {type: number, maximum: 9223372036854775807}
                enabled: {type: boolean, default: false}
                rules:
                  type: array
                  items:
                    type: object
                    properties:
                      host: {type: string}
                      matches: {type: array, items: {type: string}, default: [/]}
---
apiVersion: NAME.example.com/v1
kind: Widget
metadata: {name: NAME}
spec: {size: 1024Mi, rules: [{host: a.example.com}, {host: b.example.com, matches: [/b]}]}
