"""One rehearsal of a repository with every kind of fault, under the leak watch."""

import pytest

from support.leaks import LeakWatch
from support.manifests import application, config_map, crd, custom, namespace, stream, thing, workload
from support.servers import WebServer

MARKERS = ("marker-encrypted-3f9a", "marker-plain-77c1", "8675309123")
URL = "https://example.com/extra.yaml"
HOST = {"hostNetwork": True}
OPERATOR = {"apiGroups": ["apiextensions.k8s.io", "cilium.io"], "resources": ["*"], "verbs": ["*"]}
PATCH = """\
    cluster:
      network:
        serviceSubnets: [10.200.0.0/16]
      apiServer:
        admissionControl:
          - name: PodSecurity
            configuration: {exemptions: {namespaces: [exempt]}}
      inlineManifests:
        - name: by-hand
          contents: |
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: In_Patch}
"""


def service(name, **spec):
    return thing("v1", "Service", name, "default", spec={"ports": [{"port": 443}], **spec})


def secret(name, **fields):
    return thing("v1", "Secret", name, "default", **fields)


def webhook(name, resource, client):
    rule = {"operations": ["CREATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource]}
    hook = {"name": "a.example.com", "clientConfig": client, "rules": [rule], "sideEffects": "None"}
    hooks = [hook | {"admissionReviewVersions": ["v1"]}]
    return thing("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=hooks)


def write_bootstrap(repo, hook_url):
    repo.write("bootstrap/talos-controlplane.yaml", PATCH)
    repo.configure(externalManifests={"extra": URL})
    repo.configure(check={"ignore": [{"rule": "unknown-kind", "target": "Thing", "reason": "made by hand"}]})
    repo.vendor_manifest(URL, stream(crd("Widget"), config_map("downloaded", dta={})).decode())
    mount = {"name": "main", "image": "example.com/db:1", "volumeMounts": [{"name": "d", "mountPath": "/d"}]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    conversion = {"clientConfig": {"url": hook_url}, "conversionReviewVersions": ["v1"]}
    files = {
        "a-objects": [
            custom("Widget", "before-its-crd"),
            custom("Widget", "cel", size=11),
            custom("Widget", "schema", size="big"),
            custom("Widgit", "misspelt-kind"),
            custom("Gadget", "crd-in-deploy"),
            crd("Converted", conversion={"strategy": "Webhook", "webhook": conversion}),
            workload("Deployment", "typo", replica=2),
            thing("policy/v1beta1", "PodDisruptionBudget", "removed-version", "default"),
            thing("cilium.io/v2", "CiliumLoadBalancerIPPool", "from-an-operator"),
            thing("rbac.authorization.k8s.io/v1", "ClusterRole", "operator", rules=[OPERATOR]),
            thing("accepted.example.com/v1", "Thing", "accepted-kind"),
            service("own-subnet", clusterIP="10.200.0.50"),
            service("other-subnet", clusterIP="10.96.0.50"),
        ],
        "b-pods": [
            *(workload("DaemonSet", f"in-{each}", each, pod=HOST) for each in ("default", "kube-system")),
            *(workload("DaemonSet", f"in-{each}", each, pod=HOST) for each in ("open", "exempt")),
            workload("Job", "in-strict", "strict"),
            workload("Deployment", "no-class", pod={"priorityClassName": "absent"}),
            workload(
                "StatefulSet",
                "with-claim",
                pod={"containers": [mount], "serviceAccountName": "later"},
                volumeClaimTemplates=[{"metadata": {"name": "d"}, "spec": claim}],
            ),
        ],
        "c-secrets-in-clear": [
            secret("valid", stringData={"key": MARKERS[1]}),
            secret("number", stringData={"key": int(MARKERS[2])}),
            secret("not-base64", data={"key": MARKERS[1]}),
            secret(
                "not-json",
                type="kubernetes.io/dockerconfigjson",
                stringData={".dockerconfigjson": MARKERS[1]},
            ),
        ],
        "d-webhooks": [
            webhook("by-url", "configmaps", {"url": hook_url}),
            webhook("too-early", "deployments", {"service": {"namespace": "default", "name": "hook"}}),
            service("hook", selector={"app": "hook-server"}),
            workload("Deployment", "hook-server"),
            config_map("behind-a-webhook"),
        ],
        "x-blocker": [config_map("homeless", "nowhere")],
        "y-later": [
            config_map("huge", data={"text": "x" * (4 << 20)}),
            config_map("Also_Wrong"),
            namespace("open", "privileged"),
            namespace("strict", "restricted"),
        ],
        "z-apps": [
            namespace("exempt"),
            application(
                "site", "CreateNamespace=true", labels={"pod-security.kubernetes.io/enforce": "restricted"}
            ),
            application("ssa", "ServerSideApply=true"),
        ],
    }
    for name, objects in files.items():
        repo.write(f"bootstrap/{name}.yaml", stream(*objects))
    repo.encrypt(
        "bootstrap/login.sops.yaml", stream(secret("Bad_Name", stringData={"a": MARKERS[0]})).decode()
    )


def write_deploy(repo):
    big = {"data": {"text": "x" * 300_000}}
    site = [
        custom("Gadget", "other-apps-crd", None),
        workload("Deployment", "web", None),
        config_map("big", **big),
    ]
    repo.write("deploy/site/all.yaml", stream(*site))
    ssa = [
        crd("Gadget"),
        thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com"),  # only a part
        config_map("big-ssa", **big),
        config_map("no-namespace", None),
        config_map("odd", dta={}),
    ]
    repo.write("deploy/ssa/all.yaml", stream(*ssa))


@pytest.fixture(scope="module")
def run(new_repo):
    repo = new_repo()
    with WebServer() as hook:
        connections = []
        hook._server.verify_request = lambda *request: connections.append(request)
        write_bootstrap(repo, f"https://{hook.host}/")
        write_deploy(repo)
        flags = ("-C", repo.root, "--vendor", repo.vendor, "--offline")
        outcome = LeakWatch(repo.base, *MARKERS).run(*flags, "rehearse", "--format", "json")
    assert not connections, "the server called a webhook"
    return outcome.expect(1)


@pytest.mark.parametrize(
    "name",
    "before-its-crd own-subnet in-kube-system in-open in-exempt with-claim valid hook-server "
    "behind-a-webhook other-apps-crd big-ssa widgets.example.com".split(),
)
def test_what_a_cluster_takes_is_not_reported(run, about, name):
    assert about(run, name) == []


@pytest.mark.parametrize(
    ("name", "rule", "severity", "words"),
    [
        ("cel", "rejected", "error", "size must be under 10\nTalos skips it and continues."),
        ("schema", "rejected", "error", "must be of type integer"),
        ("other-subnet", "rejected", "error", "failed to allocate IP 10.96.0.50"),
        ("In_Patch", "rejected", "error", "RFC 1123"),
        ("Also_Wrong", "rejected", "error", "RFC 1123"),
        ("huge", "rejected", "error", "3 MiB\nTalos would stop here too."),
        ("Bad_Name", "rejected", "error", "RFC 1123"),
        ("number", "rejected", "error", "cannot unmarshal number"),
        ("not-base64", "rejected", "error", "illegal base64"),
        ("not-json", "rejected", "error", "withheld"),
        ("typo", "unknown-field", "error", "spec.replica"),
        ("downloaded", "unknown-field", "warning", "from the external manifest extra"),
        ("misspelt-kind", "unknown-kind", "error", "did you mean 'Widget'?"),
        ("removed-version", "unknown-kind", "error", "correct its apiVersion"),
        ("crd-in-deploy", "unknown-kind", "warning", "only after Argo CD"),
        ("from-an-operator", "not-covered", "note", "has to register it"),
        ("accepted-kind", "unknown-kind", "note", "does not serve Thing"),
        ("in-default", "pod-security", "error", '"baseline:latest": host namespaces'),
        ("in-strict", "pod-security", "error", '"restricted:latest"'),
        ("no-class", "pod-rejected", "error", "no PriorityClass with name absent"),
        ("by-url", "webhook", "note", "Talos waits at ConfigMap/default/behind-a-webhook"),
        ("too-early", "webhook", "warning", "cannot do without Deployment/default/hook-server"),
        ("converteds.example.com", "webhook", "note", "conversion webhook"),
        ("web", "pod-security", "error", '"restricted:latest"'),
        ("big", "rejected", "error", "ServerSideApply=true"),
        ("no-namespace", "rejected", "error", "Argo CD cannot sync the app ssa."),
        ("odd", "unknown-field", "error", "dta: unknown field"),
    ],
)
def test_each_fault_is_reported_once(run, about, name, rule, severity, words):
    (finding,) = about(run, name)
    assert (finding["rule"], finding["severity"]) == (rule, severity)
    assert words in f"{finding['message']} {finding.get('fix')}"


def test_a_missing_namespace_blocks_what_follows(run, about):
    (finding,) = about(run, "homeless")
    assert finding["message"] == (
        'the server rejects it: namespaces "nowhere" not found\n'
        "Talos stops here on every pass, which keeps 4 later objects from being created "
        "(from bootstrap/y-later.yaml, bootstrap/z-apps.yaml)."
    )


def test_a_finding_names_its_place(run, about):
    assert about(run, "schema")[0]["path"] == "/spec/size"
    assert about(run, "schema")[0]["file"] == "bootstrap/a-objects.yaml"
    assert about(run, "downloaded")[0]["file"] == "bootstrap/cluster.yaml"
    assert [about(run, "In_Patch")[0][key] for key in ("file", "line")] == [
        "bootstrap/talos-controlplane.yaml",
        9,
    ]


def test_it_says_which_server_it_used_and_what_it_left_out(run):
    run.expect(1, "first boot for Talos v1.12.6 on kube-apiserver v1.", "not covered: ")


def test_a_finding_names_its_app(run, about):
    findings = [*about(run, "no-namespace"), *about(run, "in-default")]
    assert [finding.get("app") for finding in findings] == ["ssa", None]
