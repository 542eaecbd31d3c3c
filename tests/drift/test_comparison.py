"""No false alarms and no misses, against a real API server with its controllers."""

import base64
import shlex

import pytest

from support.cluster import wait_for

APP = "/spec/template/spec/containers/0"
SETTINGS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {mode: {{ .Values.mode }} }}\n"
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers: [{name: app, image: "example.com/app:v1.2.0", resources: {requests: {cpu: 1}}}]
"""


@pytest.mark.parametrize(("verb", "manager"), [("create", "talos"), ("replace", "curl"), ("apply", "talos")])
def test_a_cluster_that_matches_git_has_no_drift(site, verb, manager):
    bodies = site.load(verb=verb, manager=manager)
    if verb == "replace":  # the server refuses to replace these three
        again = [each for each in bodies if each["kind"] not in ("Job", "Pod", "PersistentVolumeClaim")]
        site.cluster.load(again, verb, "talosctl")
    aggregate = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{site.name}-all"
    wait_for(lambda: site.cluster.api.get(aggregate).get("rules"))
    wait_for(lambda: site.cluster.api.get(f"/openapi/v3/apis/{site.name}.example.com/v1"))

    assert site.drift().expect(0).findings == []
    site.drift(form="text").expect(0, f"No drift: {len(bodies)} objects compared.")


def test_defaults_are_no_drift_without_managed_fields(site):
    for body in site.load():
        if body["kind"] not in ("Pod", "PersistentVolumeClaim"):  # admission adds to these unseen
            live = site.cluster.api.read(body)
            site.cluster.load([live | {"metadata": live["metadata"] | {"managedFields": [{}]}}], "replace")
    wait_for(lambda: site.cluster.api.get(f"/openapi/v3/apis/{site.name}.example.com/v1"))

    assert site.errors() == {}


def test_edits_are_named_by_field_and_harmless_ones_are_not(site):
    site.load()
    site.patch(
        "configmap", ("replace", "/data/size", "1"), ("remove", "/data/empty"), ("remove", "/data/nothing")
    )
    site.patch("serviceaccount", ("remove", "/automountServiceAccountToken"))
    site.patch(
        "deployment",
        ("add", f"{APP}/env/0", {"name": "NEW", "value": "1"}),
        ("replace", f"{APP}/args", ["serve", "--mode=slow", "--verbose"]),
        ("replace", f"{APP}/resources/limits/memory", "1Gi"),
        ("remove", f"{APP}/ports/1"),
        ("remove", "/spec/template/spec/securityContext/runAsUser"),
    )
    site.kubectl("rollout", "restart", "daemonset", site.name)
    site.patch("clusterrole", ("replace", "/rules/0/verbs", ["list", "get"]))
    site.patch(
        f"widget.{site.name}.example.com", ("replace", "/spec/size", "1Gi"), ("replace", "/spec/replicas", 2)
    )
    site.kubectl("delete", "cronjob", site.name)

    errors = site.errors()

    assert {key: each["rule"] for key, each in errors.items() if "/args/" not in str(key)} == {
        ("ConfigMap", "/data/size"): "changed",
        ("ConfigMap", "/data/empty"): "only-in-git",
        ("ServiceAccount", "/automountServiceAccountToken"): "only-in-git",
        ("Deployment", f"{APP}/env/0"): "only-live",
        ("Deployment", f"{APP}/ports/1"): "only-in-git",
        ("Deployment", "/spec/template/spec/securityContext/runAsUser"): "only-in-git",
        ("Widget", "/spec/size"): "changed",
        ("Widget", "/spec/replicas"): "changed",
        ("CronJob", None): "missing",
    }
    assert any("--mode=slow" in each["message"] for each in errors.values())


def test_order_counts_only_where_it_has_meaning(site):
    deployment = next(each for each in site.load() if each["kind"] == "Deployment")
    live = site.cluster.api.read(deployment)
    pod = live["spec"]["template"]["spec"]
    for items in (
        pod["initContainers"],
        pod["volumes"],
        *(pod["containers"][0][key] for key in ("env", "ports")),
    ):
        items.reverse()
    site.cluster.load([live], "replace", "kubectl-edit")

    errors = site.errors("--only=deployment")

    assert set(errors) == {("Deployment", "/spec/template/spec/initContainers"), ("Deployment", f"{APP}/env")}
    assert "another order" in errors["Deployment", f"{APP}/env"]["message"]


@pytest.mark.parametrize("verb", ["create", "apply"])
def test_what_left_git_and_is_still_live_is_found(site, verb):
    site.load(DEPLOYMENT.replace("{name: app,", "{name: app, args: [--old], workingDir: /old,"), verb)
    site.chart(DEPLOYMENT)

    errors = site.errors()

    assert set(errors) == {("Deployment", f"{APP}/args/0"), ("Deployment", f"{APP}/workingDir")}
    assert all("git changed and was not rolled out" in each["message"] for each in errors.values())
    assert all("talosctl upgrade-k8s --to 1.34.3" in each["fix"] for each in errors.values())


def test_whoever_made_the_object_is_not_said_to_have_edited_it(site):
    service = "{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {ports: [{port: 80}]}}"
    site.load(service.replace("{ports", "{ipFamilyPolicy: PreferDualStack, ports"), manager="curl")
    site.chart(service)

    (finding,) = site.errors().values()

    assert finding["path"] == "/spec/ipFamilyPolicy"
    assert "git changed and was not rolled out, or curl at " in finding["message"]


def test_a_hand_edit_names_its_writer_and_the_command_that_undoes_it(site):
    site.load(SETTINGS, "apply", values="mode: fast")
    site.patch("configmap", ("add", "/data/debug", "true"))

    (finding,) = site.errors().values()

    assert finding["message"].startswith('data.debug is only live: "true"; edited by kubectl-edit at ')
    assert finding["file"] == f"bootstrap/{site.name}-values.yaml"
    site.cluster.kubectl(*shlex.split(finding["fix"].split("`")[1])[1:])
    site.drift().expect(0)


def test_a_roll_out_that_would_downgrade_is_warned_of_first(site):
    site.load(DEPLOYMENT)
    site.kubectl("set", "image", f"deployment/{site.name}", "app=example.com/app:v1.10.0")
    assert site.drift().expect(1).findings[0]["rule"] == "downgrade"

    site.kubectl("set", "image", f"deployment/{site.name}", "app=example.com/app:v1.1.9")
    assert site.drift().expect(1).of("downgrade") == []


def test_replicas_are_drift_unless_an_autoscaler_sets_them(site):
    site.load(DEPLOYMENT.replace("replicas: 1", "replicas: 2"))
    site.kubectl("scale", f"deployment/{site.name}", "--replicas=1")
    assert set(site.errors()) == {("Deployment", "/spec/replicas")}

    site.kubectl("autoscale", f"deployment/{site.name}", "--min=3", "--max=5")
    path = f"/apis/apps/v1/namespaces/{site.name}/deployments/{site.name}"
    wait_for(lambda: site.cluster.api.get(path)["spec"]["replicas"] == 3)
    assert [each["rule"] for each in site.drift().expect(0).findings] == ["controller-owned"]


def test_what_controllers_add_is_no_drift_but_another_deployer_is(site):
    site.load()
    bundle = base64.b64encode(site.cluster.ca_file.read_bytes()).decode()
    site.patch("mutatingwebhookconfiguration", ("add", "/webhooks/0/clientConfig/caBundle", bundle))
    site.patch("configmap", ("add", "/data/state", "x"), manager="example-operator")
    site.patch("configmap", ("add", "/data/debug", "true"), manager="cilium")  # `cilium config set`
    site.patch("serviceaccount", ("add", "/metadata/labels", {"a": "b"}), manager="argocd-controller")

    assert set(site.errors("--only=*webhook*", "--only=configmap", "--only=serviceaccount")) == {
        ("ConfigMap", "/data/debug"),
        ("ServiceAccount", "/metadata/labels/a"),
    }


def test_an_expired_job_and_a_field_that_the_server_drops_are_notes(site):
    job = """\
apiVersion: batch/v1
kind: Job
metadata: {name: NAME}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
---
"""
    site.load(job + DEPLOYMENT.replace("replicas: 1", "replica: 3"))
    site.kubectl("delete", "job", site.name)

    assert {each["rule"] for each in site.drift().expect(0).findings} == {"expired-job", "unknown-field"}


def test_fields_that_differ_on_every_render_are_noted_once(site):
    data = "{random: x{{ randAlphaNum 12 }}, at: '{{ now | unixEpoch }}', mode: {{ .Values.mode }} }"
    unstable = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: NAME}}, data: {data} }}\n---\n"
    named = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: x{{ randAlpha 8 | lower }} }}\n"
    site.load(unstable + named, values="mode: fast")
    site.patch("configmap", ("replace", "/data/at", "0"))

    findings = site.drift().expect(0).findings
    assert [each["rule"] for each in findings] == ["unknown-object", "unstable"]
    assert "data.random" in findings[1]["message"] and "data.at" in findings[1]["message"]

    site.patch("configmap", ("replace", "/data/mode", "slow"), ("remove", "/data/random"))
    assert set(site.errors()) == {("ConfigMap", "/data/mode"), ("ConfigMap", "/data/random")}


def test_ignore_takes_fields_and_objects(site):
    site.load(f"{DEPLOYMENT}---\n{SETTINGS}", values="mode: fast")
    site.patch("deployment", ("replace", "/spec/replicas", 3), ("add", f"{APP}/workingDir", "/a"))
    site.kubectl("delete", "configmap", site.name)
    ignore = [{"target": f"deployment/{site.name}", "path": "/spec/replicas"}, "ConfigMap"]
    site.repo.configure(drift={"ignore": ignore})

    assert set(site.errors()) == {("Deployment", f"{APP}/workingDir")}
    site.drift(form="text").expect(1, "1 ignored")


def test_external_manifests_are_compared_and_one_that_cannot_be_had_is_exit_2(site, web):
    site.load(SETTINGS, values="mode: fast")
    text = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {site.name}-external}}, data: {{a: b}}}}"
    web.routes["/one.yaml"] = text.encode()
    site.repo.configure(externalManifests={"one": f"{web.url}/one.yaml", "two": f"{web.url}/two.yaml"})

    outcome = site.repo.run("drift", "--format=json", *site.access, offline=False).expect(2)

    assert [(each["rule"], each["file"]) for each in outcome.findings] == [
        ("missing", "bootstrap/cluster.yaml"),
        ("unavailable", "bootstrap/cluster.yaml"),
    ]
    site.cluster.kubectl("create", "-f-", stdin=text)
    site.drift("one").expect(0, "1 object compared")  # from the cache


def test_an_object_that_left_git_will_be_pruned(site):
    site.load(f"{SETTINGS}---\n{DEPLOYMENT}", "apply", values="mode: fast")
    site.chart(SETTINGS, values="mode: fast")
    own = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default}}"
    site.repo.talos(f"cluster: {{inlineManifests: [{{name: own, contents: '{own}'}}]}}\n")
    keys = [
        f"{site.name}_{site.name}__ConfigMap",
        f"{site.name}_{site.name}_apps_Deployment",
        f"{site.name}_already-gone_apps_Deployment",
        f"default_{site.name}__Namespace",
        "default_default__ServiceAccount",
        "_system__coredns_rbac.authorization.k8s.io_ClusterRole",
        "kube-system_bootstrap-token-abcdef__Secret",
    ]
    inventory = ["--namespace=kube-system", "configmap", "talos-bootstrap-manifests-inventory"]
    site.cluster.kubectl("create", *inventory, *(f"--from-literal={key}=" for key in keys))
    try:
        assert {key: each["rule"] for key, each in site.errors().items()} == {
            ("Deployment", None): "will-be-pruned"
        }
        site.drift(site.name).expect(0)
    finally:
        site.cluster.kubectl("delete", *inventory)


def test_a_namespace_that_another_file_declares_is_not_compared_with_a_bare_one(site):
    site.repo.write(
        "bootstrap/spaces.yaml",
        f"{{apiVersion: v1, kind: Namespace, metadata: {{name: {site.name}, labels: {{a: b}}}}}}",
    )
    site.load(SETTINGS, values="mode: fast")

    site.drift(site.name).expect(0)


def test_text_from_the_cluster_stays_text_in_every_format(site, monkeypatch):
    site.load(SETTINGS, values="mode: fast")
    hostile = "</details><img src=x>\n::error::forged\n\x1b[2J```"
    site.patch("configmap", ("add", "/data/new", hostile), ("replace", "/data/mode", hostile))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := site.repo.base / "summary.md"))

    for form in ("text", "markdown", "github"):
        out = site.drift(form=form).expect(1, "forged").out
        assert "\x1b" not in out
        assert not any(line.strip().startswith("::error::forged") for line in out.splitlines())
    assert out.startswith(f"::error file=bootstrap/{site.name}-values.yaml,title=changed::")
    assert summary.read_text() == site.drift(form="markdown").out
