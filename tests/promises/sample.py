"""The user's repository that record.py hands to a release, and what it asks of it there."""

WEB = """\
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .Release.Name }}
    spec:
      replicas: {{ .Values.replicas }}
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: main, image: "example.com/web:{{ .Values.tag }}"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web, namespace: {{ .Release.Namespace }}}
    data:
      greeting: {{ .Values.greeting | quote }}
      gadgets: "{{ .Capabilities.APIVersions.Has "example.com/v1/Gadget" }}"
      dropped: by cluster.yaml
    ---
    # This object needs no change, so it keeps helm's text.
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: "web", namespace: {{ .Release.Namespace }}}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: web, namespace: {{ .Release.Namespace }}}
    rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web-test, annotations: {helm.sh/hook: test}}
"""
VAULT = """\
    apiVersion: v1
    kind: Secret
    metadata:
      name: vault
    data:
      password: {{ .Values.password | b64enc }}
      tenant: {{ .Values.token | b64enc }}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: vault
    data:
      user: {{ .Values.user }}
      checksum: {{ .Values.password | sha256sum | quote }}
"""


def crd(kind):
    return f"""\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {kind.lower()}s.example.com}}
spec:
  group: example.com
  scope: Namespaced
  names: {{kind: {kind}, plural: {kind.lower()}s}}
  versions:
    - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}
"""


def config_map(name, namespace="default"):
    metadata = f"{{name: {name}, namespace: {namespace}}}"
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\ndata: {{level: low}}\n"


CHARTS = {
    "web": {"templates": WEB, "files": {"crds/widget.yaml": crd("Widget")}},
    "vault": {"templates": VAULT, "version": "v2.1.0"},
    "shop": {"templates": config_map("shop-chart", "shop")},
}
DOWNLOADS = {"/v0.3.0/gadgets.yaml": crd("Gadget")}
NODES = {"cp1": "192.0.2.11", "cp2": "192.0.2.12", "w1": "192.0.2.21"}

# SERVER and RECIPIENT are filled in, and each *.sops.yaml is encrypted.
FILES = {
    ".sops.yaml": r"""
        creation_rules:
          - path_regex: talos-secrets\.sops\.yaml$
            age: RECIPIENT
          - path_regex: \.sops\.yaml$
            encrypted_regex: ^(data|stringData|password|token)$
            mac_only_encrypted: true
            age: RECIPIENT
    """,
    "bootstrap/cluster.yaml": """
        name: home
        endpoint: https://192.0.2.10:6443
        configVersion: v1.12
        nodes:
          - {name: cp1, address: 192.0.2.11, vars: {disk: /dev/sda}}
          - {name: cp2, role: controlplane, address: 192.0.2.12, vars: {disk: /dev/sdb}, hostname: false}
          - {name: w1, role: worker, address: 192.0.2.21, vars: {disk: /dev/vda}}
        skip: [skipped.yaml]
        charts:
          web:
            namespaceLabels: {pod-security.kubernetes.io/enforce: baseline}
            apiVersions: [example.com/v1/Gadget]
            drop: [{target: ConfigMap/web, path: /data/dropped}]
            expect: [Deployment/web, {target: ConfigMap/web, path: /data/gadgets, value: "true"}]
            forbid: [Secret]
          vault: {namespace: kube-system}
        externalManifests:
          gadgets: http://SERVER/{{ pins['example/gadgets'] }}/gadgets.yaml
        standIns: [{file: vault-values.sops.yaml, path: /token, format: uuid}]
        drift:
          ignore: [{target: Deployment/web, path: /spec/replicas}]
        deploy: [{path: deploy/shop, namespace: shop}]
    """,
    "bootstrap/talos.yaml": """
        # renovate: datasource=github-releases depName=siderolabs/talos
        # version: v1.12.6
        # renovate: datasource=github-releases depName=kubernetes/kubernetes
        # version: v1.34.3
        # renovate: datasource=github-releases depName=example/gadgets
        # version: v0.3.0
        machine:
          time: {servers: [time.example.com]}
          sysctls: {vm.swappiness: "10"}
        ---
        apiVersion: v1alpha1
        kind: VolumeConfig
        name: EPHEMERAL
        provisioning: {maxSize: 40GiB}
    """,
    "bootstrap/talos.yaml.j2": """
        machine:
          install: {disk: {{ node.vars.disk }}}
          nodeLabels: {example.com/web: "{{ cluster.name }}-{{ charts.web.version }}"}
    """,
    "bootstrap/talos-controlplane.yaml": """
        machine:
          sysctls: {vm.swappiness: "20"}
        cluster:
          inlineManifests:
            - name: by-hand
              contents: |
                apiVersion: v1
                kind: ConfigMap
                metadata: {name: by-hand, namespace: default}
    """,
    "bootstrap/talos-worker.sops.yaml": """
        machine:
          registries:
            config:
              registry.example.com:
                auth: {username: puller, password: sample-registry-login}
    """,
    "bootstrap/talos-node-cp2.yaml": """
        machine:
          sysctls: {vm.swappiness: "30"}
          time: {$patch: delete}
    """,
    "bootstrap/talos-schematic.yaml": """
        customization:
          systemExtensions:
            officialExtensions: [siderolabs/iscsi-tools]
    """,
    "bootstrap/web-values.yaml": """
        # renovate: datasource=helm depName=web registryUrl=http://SERVER
        # version: 1.0.0
        replicas: 1
        tag: 1.0.0
        greeting: Grüß dich
    """,
    "bootstrap/vault-values.sops.yaml": """
        # renovate: datasource=docker depName=SERVER/charts/vault
        # version: v2.1.0
        user: admin
        password: sample-vault-login
        token: 3f0c1b52-7a0e-4c55-9d0b-5a1e6f2c8d47
        ---
        apiVersion: v1
        kind: Secret
        metadata: {name: vault-extra}
        stringData: {unseal: sample-unseal-words}
    """,
    "bootstrap/settings.yaml": """
        # A comment, and no namespace.
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings}
        data:
          level: low
          script: |
            echo one
            echo two
        ---
        apiVersion: v1
        kind: List
        items: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: listed, namespace: default}}]
    """,
    "bootstrap/login.sops.yaml": """
        apiVersion: v1
        kind: Secret
        metadata: {name: login, namespace: web}
        stringData: {password: sample-web-login}
    """,
    "bootstrap/windows.yml": "\ufeff" + config_map("windows").rstrip().replace("\n", "\r\n"),
    "bootstrap/skipped.yaml": config_map("skipped"),
    "deploy/shop/namespace.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n",
    "deploy/shop/settings.yaml": config_map("shop", "shop"),
    "deploy/shop/kustomization.yaml": """
        resources: [namespace.yaml, settings.yaml]
        helmCharts: [{name: shop, version: 1.0.0, repo: "http://SERVER", releaseName: shop}]
    """,
}

_TYPED = [
    ["bootstrap/cluster.yaml", "configVersion: v1.12", "configVersion: v1.14"],
    ["bootstrap/talos.yaml", "v1.12.6", "v1.14.0"],
]
RENDERS = {
    "config": {"command": "render", "key": True},
    "config-keyless": {"command": "render --keyless"},
    "one-node": {"command": "render --node w1", "key": True},
    "patch": {"command": "render --as patch", "key": True},
    "patch-keyless": {"command": "render --as patch --keyless"},
    "patch-typed": {"command": "render --as patch", "key": True, "edits": _TYPED},
    "manifests": {"command": "render --as manifests", "key": True},
    "manifests-keyless": {"command": "render --as manifests --keyless"},
}

_NO_CHART = [["bootstrap/vault-values.sops.yaml", "# version: v2.1.0", "# version: v2.1.1"]]
_CHANGES = [
    ["bootstrap/web-values.yaml", "tag: 1.0.0", "tag: 1.1.0"],
    ["bootstrap/settings.yaml", "level: low", "level: high"],
    ["bootstrap/settings.yaml", "echo two", "echo three"],
    ["bootstrap/settings.yaml", "name: listed", "name: renamed"],
    ["bootstrap/cluster.yaml", "enforce: baseline", "enforce: privileged"],
    ["bootstrap/talos.yaml", "time.example.com", "clock.example.com"],
]
_CLEAR = "apiVersion: v1\nkind: Secret\nmetadata: {name: clear, namespace: default}\nstringData: {a: b}\n"
_MISTAKES = [
    ["bootstrap/clear.yaml", "", _CLEAR],
    ["bootstrap/lost.yaml", "", config_map("lost", "nowhere")],
    ["bootstrap/web-values.yaml", "replicas: 1", "replicas: 1\nreplikas: 2"],
    ["deploy/shop/twice.yaml", "", config_map("settings")],
    ["deploy/shop/kustomization.yaml", "settings.yaml", "settings.yaml, twice.yaml"],
]
_REFUSED = [["bootstrap/refused.yaml", "", config_map("Not_A_Name")]]
REPORTS = {
    "check-clean": {"command": "check", "key": True},
    "check-mistakes": {"command": "check", "edits": _MISTAKES},
    "check-quick": {"command": "check --quick", "edits": _MISTAKES[:1] + _NO_CHART},
    "check-no-chart": {"command": "check", "edits": _NO_CHART},
    "diff-clean": {"command": "diff"},
    "diff-changes": {"command": "diff --base main", "edits": _CHANGES},
    "diff-no-chart": {"command": "diff", "edits": _NO_CHART},
    "drift-clean": {"command": "drift --secrets", "key": True},
    "drift-changes": {"command": "drift", "edits": _CHANGES},
    "drift-elsewhere": {"command": "drift web --only ConfigMap/web", "edits": _CHANGES},
    "drift-forbidden": {"command": "drift settings", "forbidden": True},
    "rehearse-clean": {"command": "rehearse"},
    "rehearse-refused": {"command": "rehearse --base HEAD", "edits": _REFUSED},
    "rehearse-no-base": {"command": "rehearse --base nowhere"},
    "status-clean": {"command": "status"},
    "status-changes": {"command": "status", "edits": _CHANGES},
    "status-forbidden": {"command": "status", "forbidden": True},
}
