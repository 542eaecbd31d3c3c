# As samples.yaml, for the beta and alpha APIs, which a server has only once they are switched on.
admissionregistration.k8s.io/v1beta1: &admission
  MutatingAdmissionPolicy:
    - spec:
        matchConstraints:
          resourceRules: [{apiGroups: [example.org], apiVersions: [v1], operations: [CREATE], resources: [a]}]
        failurePolicy: Fail
        reinvocationPolicy: Never
        mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/a'}]"}}]
  MutatingAdmissionPolicyBinding:
    - spec: {policyName: a, paramRef: {selector: {}, parameterNotFoundAction: Deny}, matchResources: {}}
admissionregistration.k8s.io/v1alpha1: *admission
certificates.k8s.io/v1beta1:
  ClusterTrustBundle: &bundles
    - spec:
        trustBundle: |
          -----BEGIN CERTIFICATE-----
          MIIBLDCB36ADAgECAhR5QeCPabW/GMXxyTroJdM1xPfPZjAFBgMrZXAwDDEKMAgG
          A1UEAwwBYTAeFw0yNjEyMjUyMjA3MzhaFw0yNjEyMjYyMjA3MzhaMAwxCjAIBgNV
          BAMMAWEwKjAFBgMrZXADIQAxiRxzxmSszns9wdVXNCpHvFGAPe8jlKWJkbKx15xi
          wqNTMFEwHQYDVR0OBBYEFJiDOUU35+naYByv/1VvSXjDLtiYMB8GA1UdIwQYMBaA
          FJiDOUU35+naYByv/1VvSXjDLtiYMA8GA1UdEwEB/wQFMAMBAf8wBQYDK2VwA0EA
          a8tjqi8vVyMPWYDIs4/XhTNvjkq0IpLNby7p1eGKjtg8brkbeRoYUm8DdhKMlz5h
          4zcEATQgu99sDu8q6YxrDQ==
          -----END CERTIFICATE-----
certificates.k8s.io/v1alpha1:
  ClusterTrustBundle: *bundles
coordination.k8s.io/v1beta1: &coordination
  LeaseCandidate:
    - spec: {leaseName: a, binaryVersion: 1.34.0, emulationVersion: 1.34.0, strategy: OldestEmulationVersion}
coordination.k8s.io/v1alpha2: *coordination
internal.apiserver.k8s.io/v1alpha1:
  StorageVersion:
    - {metadata: {name: example.com.a}, spec: {}}
networking.k8s.io/v1beta1:
  IPAddress:
    - {metadata: {name: 192.0.2.2}, spec: {parentRef: {group: example.com, resource: a, name: a}}}
  ServiceCIDR:
    - spec: {cidrs: [10.3.0.0/24]}
resource.k8s.io/v1alpha3:
  DeviceTaintRule:
    - spec: {taint: {key: example.com/a, effect: NoSchedule}}
resource.k8s.io/v1beta1:
  DeviceClass: &classes
    - spec: {config: [{opaque: {driver: example.com, parameters: {shared: false, limits: {a: 1000m}}}}]}
  ResourceClaim:
    - spec: &flat
        devices:
          requests:
            - {name: a, deviceClassName: a, tolerations: [{key: a}]}
            - {name: b, firstAvailable: [{name: a, deviceClassName: a}]}
  ResourceClaimTemplate:
    - spec: {spec: *flat}
  ResourceSlice:
    - spec:
        <<: &slice {driver: example.com, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}}
        devices: [{name: a, basic: {capacity: {memory: {value: 1024Mi}}}}]
resource.k8s.io/v1beta2:
  DeviceClass: *classes
  ResourceClaim:
    - spec: &exact {devices: {requests: [{name: a, exactly: {deviceClassName: a, tolerations: [{key: a}]}}]}}
  ResourceClaimTemplate:
    - spec: {spec: *exact}
  ResourceSlice:
    - spec:
        <<: *slice
        devices:
          - name: a
            attributes: {a: {bool: false}, b: {int: 0}, c: {string: ""}}
            capacity: {memory: {value: 1024Mi}}
            taints: [{key: a, effect: NoExecute}]
storage.k8s.io/v1beta1: &storage
  VolumeAttributesClass:
    - {driverName: a, parameters: {a: b}}
storage.k8s.io/v1alpha1: *storage
storagemigration.k8s.io/v1alpha1:
  StorageVersionMigration:
    - spec: {resource: {group: example.com, version: v1, resource: a}}
