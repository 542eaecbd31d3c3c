"""Every way to edit an object is seen, and what programs do to it is not. The server is a real one."""

import base64
import json
import shlex
from pathlib import Path

import pytest

from support.cluster import wait_for
from support.edits import WAYS, edit_each, judge, undo
from support.manifests import thing
from support.servers import WebServer
from support.stamps import stamped
from talosmith.compare.live.differences import differences
from talosmith.compare.marks import Fields
from talosmith.compare.objects import object_changes
from talosmith.live.drift.observe import Observer, autoscaled
from talosmith.live.drift.wording import Wording
from talosmith.model import yaml
from talosmith.model.components import Component
from talosmith.model.objects import ByTarget, KubeObject
from talosmith.model.paths import to_pointer, with_value, without
from talosmith.snapshot.snapshot import Applied

SPACE = "ways"
POD = ("spec", "template", "spec")
FREE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
SPEC = FREE | {
    "properties": {
        "steps": FREE
        | {"type": "array", "items": {"type": "object", "properties": {"a": {"type": "string"}}}},
        "limit": {"type": "integer", "nullable": True, "default": 5},
        "replicas": {"type": "integer", "default": 1},
    }
}
verbs = pytest.mark.parametrize("verb", ["create", "apply"])


@pytest.fixture(scope="module", autouse=True)
def _gadgets(cluster):
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": SPEC, "status": FREE}}},
        "subresources": {"scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.a"}},
    }
    spec = {
        "group": "ways.example.com",
        "scope": "Namespaced",
        "names": {"kind": "Gadget", "plural": "gadgets"},
    }
    crd = thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "gadgets.ways.example.com")
    cluster.load([thing("v1", "Namespace", SPACE), crd | {"spec": spec | {"versions": [version]}}])
    wait_for(lambda: cluster.api.get("/openapi/v3/apis/ways.example.com/v1"))


def gadget(name, **spec):
    return thing("ways.example.com/v1", "Gadget", name, SPACE, spec=spec)


def deployment(name, **spec):
    pod = {"tolerations": [{"key": "a"}], "containers": [{"name": "app", "image": "example.com/app:1"}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return thing("apps/v1", "Deployment", name, SPACE, spec=spec)


def autoscaler(name, target):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
    spec = {"maxReplicas": 3, "scaleTargetRef": target}
    return thing("autoscaling/v1", "HorizontalPodAutoscaler", name, SPACE, spec=spec)


def findings(cluster, *bodies, rolled_out=None):
    """What drift says of the bodies, without the time that rendering them takes."""
    objects = tuple(KubeObject(body, "a.yaml") for body in bodies)
    observer, found = Observer(cluster.api, ByTarget(()), autoscaled(objects)), []
    for wanted in objects:
        observed = observer.observe(Applied(wanted, wanted, Component("a", "a.yaml", objects)))
        assert observed.live and not observed.error and not observed.dropped
        wording = Wording(observed, Fields(), None, keyless=True, rolled_out=rolled_out)
        found += map(wording.difference, observed.differences)
    return found


def verdicts(cluster, *bodies, **options):
    return {finding.path: finding.severity for finding in findings(cluster, *bodies, **options)}


def kubectl(cluster, verb, body, *arguments):
    name = f"{body['kind']}/{body['metadata']['name']}"
    cluster.kubectl(f"--namespace={SPACE}", verb, name, *arguments)


def edit(cluster, body, patch, manager="kubectl-edit"):
    path = cluster.api.resource(body["apiVersion"], body["kind"]).path(SPACE, body["metadata"]["name"])
    form = "application/merge-patch+json"
    response = cluster.api.request("PATCH", f"{path}?fieldManager={manager}", patch, content_type=form)
    assert response.ok, response.message


@verbs
def test_every_seeded_random_edit_is_reported_at_its_field(cluster, verb):
    name = f"ways-{verb}"
    text = Path(__file__).with_name("everything.yaml").read_text().replace("NAME", name)
    loaded = [with_value(body, ("metadata", "namespace"), name) for body in yaml.load_all(text, "")]
    loaded = [body for body in loaded if body["kind"] not in ("Pod", "Job")]
    cluster.load([thing("v1", "Namespace", name), *loaded], verb)
    wait_for(lambda: cluster.api.get(f"/openapi/v3/apis/{name}.example.com/v1"))
    bodies = [body for body in loaded if body["kind"] != "CustomResourceDefinition"]
    made = 0

    for way in WAYS:
        edits = edit_each(cluster, verb, bodies, [way])
        errors = [(str(f.object), f.path) for f in findings(cluster, *bodies) if f.severity == "error"]
        assert edits and judge(edits, errors) == ([], [])
        undo(cluster, edits)
        made += len(edits)
    assert made >= 100


@verbs
def test_scaling_to_zero_is_drift_whatever_git_says_of_the_replicas(cluster, verb):
    bodies = [
        deployment(f"one-{verb}", replicas=1),
        deployment(f"none-{verb}"),
        deployment(f"auto-{verb}"),
        gadget(f"none-{verb}"),
    ]
    cluster.load([*bodies, scaler := autoscaler(f"auto-{verb}", f"auto-{verb}")], verb)
    for body in bodies:
        kubectl(cluster, "scale", body, "--replicas=0")

    found = findings(cluster, *bodies, scaler)

    assert [(f.path, f.severity) for f in found] == [("/spec/replicas", "error")] * len(bodies)


@verbs
def test_scaling_up_is_drift_though_git_sets_no_replicas(cluster, verb):
    cluster.load([body := deployment(f"up-{verb}")], verb)
    kubectl(cluster, "scale", body, "--replicas=3")

    (finding,) = findings(cluster, body)

    assert (finding.path, finding.severity) == ("/spec/replicas", "error")
    cluster.kubectl(*shlex.split(finding.fix.split("`")[1])[1:])
    assert findings(cluster, body) == []


@verbs
def test_an_edit_through_another_version_is_drift_and_names_its_writer(cluster, verb):
    cluster.load([body := autoscaler(f"versions-{verb}", "elsewhere")], verb)
    target = {"type": "Utilization", "averageUtilization": 5}
    metrics = [
        {"type": "Resource", "resource": {"name": name, "target": target}} for name in ("memory", "cpu")
    ]
    edit(cluster, body | {"apiVersion": "autoscaling/v2"}, {"spec": {"metrics": metrics}})

    found = findings(cluster, body)

    assert {f.path for f in found if "edited by kubectl-edit" in f.message} == {
        "/metadata/annotations/autoscaling.alpha.kubernetes.io~1metrics",
        "/spec/targetCPUUtilizationPercentage",
    }


@verbs
def test_an_edit_that_moves_a_default_is_one_finding(cluster, verb):
    image, policy = ((*POD, "containers", 0, key) for key in ("image", "imagePullPolicy"))
    bodies = [
        deployment(f"unset-{verb}"),
        with_value(deployment(f"spelt-{verb}"), policy, "IfNotPresent"),
        with_value(deployment(f"always-{verb}"), policy, "Always"),
    ]
    network = thing("networking.k8s.io/v1", "NetworkPolicy", f"moves-{verb}", SPACE, spec={"podSelector": {}})
    cluster.load([*bodies, network], verb)
    for body in bodies:
        cluster.kubectl(f"-n={SPACE}", "set", "image", f"deploy/{body['metadata']['name']}", "app=a:latest")
    edit(cluster, network, {"spec": {"egress": [{}]}})

    paths = [finding.path for finding in findings(cluster, *bodies, network)]

    assert paths == [to_pointer(image)] * 3 + ["/spec/egress/0"]


@verbs
def test_whoever_sets_a_field_to_its_default_is_named(cluster, verb):
    by_hand, by_controller = (deployment(f"{name}-{verb}", replicas=2) for name in ("hand", "controller"))
    cluster.load([by_hand, by_controller], verb)
    edit(cluster, by_hand, {"spec": {"replicas": 1}})
    edit(cluster, by_controller, {"spec": {"replicas": 1}}, "kube-controller-manager")

    edited, scaled = findings(cluster, by_hand, by_controller)

    assert "is 2 in git, 1 live; edited by kubectl-edit" in edited.message
    assert (edited.severity, scaled.severity) == ("error", "note")


def test_argo_cd_may_drop_empty_values_but_not_those_with_a_meaning():
    source = {"path": "a", "directory": {"recurse": False}}
    spec = {"source": source, "syncPolicy": {"automated": {"prune": False}}}
    app = thing("argoproj.io/v1alpha1", "Application", "a", SPACE, spec=spec)
    written_back = app | {"spec": {"source": {"path": "a"}, "syncPolicy": {"automated": {}}}}
    switched_off = with_value(written_back, ("spec", "syncPolicy"), {})

    assert differences(app, written_back) == []
    assert [d.change.label for d in differences(app, switched_off)] == ["spec.syncPolicy.automated.prune"]


def test_order_counts_in_every_list_of_a_custom_resource(cluster):
    named = [{"name": "a"}, {"name": "b"}]
    spec = {
        "resources": ["a", "b"],
        "volumes": named,
        "env": named,
        "rules": [{"verbs": [1]}, {"verbs": [2]}],
    }
    cluster.load([body := gadget("order", **spec)])
    edit(cluster, body, {"spec": (turned := {key: items[::-1] for key, items in spec.items()})})

    assert {path.split("/")[2] for path in verdicts(cluster, body)} == set(spec)
    (in_diff,) = object_changes([KubeObject(body, "")], [KubeObject(body | {"spec": turned}, "")])
    assert {change.path[1] for change in in_diff.changes} == set(spec)


def test_what_a_schema_keeps_is_no_drift(cluster):
    cluster.load([body := gadget("kept", steps=[{"a": "b", "unknown": 1}], limit=None, replicas=None)])
    assert findings(cluster, body) == []

    edit(cluster, body, {"spec": {"steps": [{"a": "b", "unknown": 2}], "limit": 5}})
    assert verdicts(cluster, body) == {"/spec/steps/0/unknown": "error", "/spec/limit": "error"}


def test_an_empty_value_that_goes_is_an_error_unless_a_controller_may_have_dropped_it(cluster):
    cluster.load([body := gadget("empty", a=1, directory={"recurse": False}, selector={})])
    edit(cluster, body, {"spec": {"directory": None, "selector": None}})
    assert verdicts(cluster, body) == {"/spec/directory/recurse": "error", "/spec/selector": "error"}

    edit(cluster, body, {"status": {"seen": True}}, "gadget-controller")
    assert verdicts(cluster, body) == {"/spec/directory/recurse": "note", "/spec/selector": "error"}


def test_well_known_controllers_and_those_of_cluster_yaml_get_a_note(site):
    site.load("{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {a: a, b: b, c: c, d: d}}")
    site.chart("{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {a: a, b: b, c: c, d: new}}")
    for key, manager in (("a", "pilot-discovery"), ("b", "tuner-v2"), ("c", "curl")):
        site.patch("configmap", ("replace", f"/data/{key}", "x"), manager=manager)
    site.repo.configure(drift={"controllers": ["t*"]})  # it fits `talos` too

    assert {finding["path"]: finding["severity"] for finding in site.drift().findings} == {
        "/data/a": "note",
        "/data/b": "note",
        "/data/c": "error",
        "/data/d": "error",
    }


@pytest.fixture(scope="module")
def hooked(cluster):
    """Gives a body the label for which a webhook adds a toleration, a variable, a limit and an annotation."""
    container = "/spec/template/spec/containers/0"

    def admit(handler):
        review = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        patch = [
            {"op": "add", "path": "/spec/template/metadata/annotations", "value": {"hook": "a"}},
            {"op": "add", "path": f"{container}/env", "value": [{"name": "HOOK"}]},
            {"op": "add", "path": f"{container}/resources", "value": {"limits": {"cpu": "1"}}},
        ]
        if {"key": "hook"} not in review["request"]["object"]["spec"]["template"]["spec"]["tolerations"]:
            patch.append({"op": "add", "path": "/spec/template/spec/tolerations/-", "value": {"key": "hook"}})
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        return json.dumps(review | {"response": response}).encode(), {"Content-Type": "application/json"}

    def label(body):
        return with_value(body, ("metadata", "labels"), {"hooked": SPACE})

    with WebServer([cluster.server.folder / name for name in ("server.crt", "server.key")]) as web:
        web.routes["/"] = admit
        rule = {
            "apiGroups": ["apps"],
            "apiVersions": ["v1"],
            "operations": ["CREATE", "UPDATE"],
            "resources": ["deployments"],
        }
        hook = {
            "name": "ways.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": web.url,
                "caBundle": base64.b64encode(cluster.ca_file.read_bytes()).decode(),
            },
            "objectSelector": {"matchLabels": {"hooked": SPACE}},
            "rules": [rule],
        }
        cluster.load(
            [thing("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", SPACE, webhooks=[hook])]
        )
        wait_for(lambda: "HOOK" in str(cluster.write(label(deployment("first")), "apply", "talos").body))
        yield label
        cluster.kubectl("delete", "mutatingwebhookconfiguration", SPACE)


@verbs
def test_the_stamp_tells_what_a_webhook_added_from_what_left_git(cluster, hooked, verb):
    body = with_value(hooked(deployment(f"hooked-{verb}")), (*POD[:2], "metadata", "annotations"), None)
    cluster.load([body], verb)

    (unknown,), (behind,), (current,) = (
        findings(cluster, body, rolled_out=stamp) for stamp in (None, False, True)
    )

    assert unknown.message.endswith("git changed and was not rolled out, or a webhook added it")
    assert behind.message.endswith("git changed and was not rolled out")
    assert (unknown.severity, behind.severity, current.severity) == ("error", "error", "note")
    assert current.path == "/spec/template/spec/tolerations/1"


def test_each_object_is_judged_by_the_stamp_of_its_own_source(site, hooked):
    def text(name, *more):
        tolerations = [{"key": key} for key in ("a", *more)]
        return json.dumps(with_value(hooked(deployment(name)), (*POD, "tolerations"), tolerations))

    def write(*more):
        site.chart(text("charted"))
        repo.write("bootstrap/plain.yaml", text("plain", *more))
        repo.talos(json.dumps({"cluster": {"inlineManifests": [{"name": "own", "contents": text("own")}]}}))

    def causes(*flags):
        found = site.drift(*flags).findings
        return {
            (f["object"]["name"], f["severity"], f["message"].rpartition("; ")[2])
            for f in found
            if f.get("object", {}).get("kind") == "Deployment"
        }

    repo, url = site.repo, "https://example.com/plain.yaml"
    repo.vendor_manifest(url, text("downloaded"))
    repo.configure(stamp=True, externalManifests={"plain": url})
    write("old")
    with stamped(site.cluster, repo.root, repo.vendor) as bodies:
        site.cluster.load(bodies, "apply")
        write()
        hooks = "git was rolled out, so a webhook added it"

        assert causes() == {
            *((name, "note", hooks) for name in ("charted", "downloaded", "own")),
            ("plain", "error", "git changed and was not rolled out"),
        }
        site.drift(form="text").expect(1, "Not rolled out: plain.")

        # The stamp does not say which Kubernetes a chart was rendered for.
        repo.talos(kubernetes="v1.34.4")
        unknown = "git changed and was not rolled out, or a webhook added it"
        assert causes(site.name) == {("charted", "error", unknown)}

        site.cluster.kubectl(f"--namespace={SPACE}", "delete", "deployment", "downloaded")
        assert ("downloaded", "error", "it was deleted by hand") in causes("plain")


def test_a_stamp_excuses_no_edit(cluster, hooked):
    edited, cleared = hooked(deployment("edited")), hooked(deployment("cleared"))
    cluster.load([edited, cleared], "apply")
    edit(cluster, edited, with_value({}, (*POD, "tolerations"), [{"key": "a"}, {"key": "mine"}]))
    edit(cluster, cleared, {"metadata": {"managedFields": [{}]}})

    for body in (edited, cleared):
        assert verdicts(cluster, body, rolled_out=True)["/spec/template/spec/tolerations/1"] == "error"


def test_a_stamp_excuses_no_field_that_left_git_and_outlived_the_roll_out(cluster):
    old = with_value(deployment("outlived"), ("metadata", "labels"), {"stays": "a", "goes": "b"})
    new = without(without(old, ("metadata", "labels", "goes")), (*POD, "tolerations"))
    cluster.load([old])
    cluster.load([new], "apply")

    found = findings(cluster, new, rolled_out=True)

    assert [finding.severity for finding in found] == ["error", "error"]
    assert all(
        "it was removed from git, and the roll-out did not remove it" in finding.message for finding in found
    )
