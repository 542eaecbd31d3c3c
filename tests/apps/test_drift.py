"""`drift --apps` against a real API server. No Argo CD runs: `Argo` writes what it would."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import pytest

import talosmith
from support.apps import APPLICATIONS, GIT, save, thing
from support.cluster import wait_for
from support.manual import assert_shown, page
from talosmith.model import yaml
from talosmith.model.encoding import to_base64
from talosmith.model.objects import LAST_APPLIED, identify
from talosmith.model.paths import with_value

API = "argoproj.io/v1alpha1"
HOOKS = ("argocd.argoproj.io/hook", "helm.sh/hook")
MANAGER = "argocd-controller"
PASSWORD = "hunter2-hunter2"
_numbers = itertools.count()


def ago(**time):
    return (datetime.now(UTC) - timedelta(**time)).strftime("%Y-%m-%dT%H:%M:%SZ")


def settings(name, metadata=None, **data):
    return thing("ConfigMap", name, data=data or {"a": "1"}, metadata=metadata or {})


def deployment(name, **container):
    pod = {"containers": [{"name": "main", "image": "example.com/main:1", **container}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
    return thing("Deployment", name, api="apps/v1", spec=spec)


def chart(name, **helm):
    return {"repoURL": "http://127.0.0.1:9", "chart": name, "targetRevision": "1.0.0", "helm": helm}


class Argo:
    """A repository whose Applications Talos applies, and a namespace for them and their objects."""

    def __init__(self, repo, cluster):
        self.repo, self.cluster, self.namespace = repo, cluster, f"apps{next(_numbers)}"
        self.applications, self.objects, self.first_layer = {}, {}, []
        self.token = cluster.server.token
        cluster.load([thing("Namespace", self.namespace)])
        repo.commit()
        repo.git("remote", "add", "origin", GIT)
        self.configure()

    def configure(self, data=None):
        save(self.repo, "bootstrap/settings.yaml", thing("ConfigMap", "argocd-cm", self.namespace, data=data))

    def application(self, name, source=None, **spec):
        spec["source"] = source or {"repoURL": GIT, "path": f"apps/{name}"}
        spec["destination"] = {"server": "https://kubernetes.default.svc", "namespace": self.namespace}
        self.applications[name] = thing("Application", name, self.namespace, API, spec=spec)
        return self.applications[name]

    def add(self, name, *objects, source=None, **spec):
        self.write(name, *objects or [settings(name)])
        self.by_talos(self.application(name, source, **spec))

    def by_talos(self, body):
        self.first_layer.append(body)
        save(self.repo, "bootstrap/apps.yaml", *self.first_layer)

    def write(self, name, *objects):
        self.objects[name] = objects
        save(self.repo, f"apps/{name}/all.yaml", *objects)

    def sync_all(self, **options):
        commit = self.repo.commit()
        for name in self.applications:
            self.sync(name, commit, **options)
        return commit

    def sync(self, name, commit, *, server_side=False, label=None):
        for body in self.objects.get(name, ()):
            body = with_value(body, ("metadata", "namespace"), self.namespace)
            id = identify(body)
            mark = f"{name}:{id.group}/{id.kind}:{id.namespace}/{id.name}"
            body = with_value(body, ("metadata", "annotations", "argocd.argoproj.io/tracking-id"), mark)
            if label:
                body = with_value(body, ("metadata", "labels", label), name)
            if not server_side:
                body = with_value(body, ("metadata", "annotations", LAST_APPLIED), json.dumps(body))
            self.cluster.load([body], "apply" if server_side else "replace", MANAGER)
        self.report(name, commit)

    def report(self, name, commit, sync="Synced", health="Healthy", **status):
        status = {"reconciledAt": ago(minutes=1), **status}
        status |= {"sync": {"status": sync, "revision": commit}, "health": {"status": health}}
        if not self.cluster.api.read(self.applications[name]):
            self.cluster.load([self.applications[name]], "apply")
        self.patch(f"Application/{name}", {"status": None}, "argocd-application-controller")
        self.patch(f"Application/{name}", {"status": status}, "argocd-application-controller")

    def entry(self, name, **fields):
        """Of `status.resources`."""
        return {
            "kind": "ConfigMap",
            "namespace": self.namespace,
            "name": name,
            "status": "OutOfSync",
        } | fields

    def path(self, target):
        kind, name = target.split("/")
        version = {"Application": API, "Deployment": "apps/v1", "SealedSecret": "example.org/v1alpha1"}.get(
            kind, "v1"
        )
        return self.cluster.api.resource(version, kind).path(self.namespace, name)

    def patch(self, target, patch, manager="kubectl-edit"):
        form = "strategic-merge" if target.startswith("Deployment") else "merge"
        path = f"{self.path(target)}?fieldManager={manager}"
        response = self.cluster.api.request(
            "PATCH", path, patch, content_type=f"application/{form}-patch+json"
        )
        assert response.ok, response.message

    def delete(self, target):
        assert self.cluster.api.request("DELETE", self.path(target)).ok

    def use_printed_roles(self, *names):
        user, self.token = self.cluster.account()
        roles = yaml.load_all(
            self.repo.run("drift", "--print-rbac", user, "--apps", *names).expect(0).out, ""
        )
        self.cluster.load(roles, "apply")
        attributes = {"namespace": self.namespace, "verb": "get", "group": "argoproj.io"}
        attributes |= {"resource": "applications", "name": (*names, *self.applications)[0]}
        review = {"spec": {"user": user, "resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.cluster.api.request("POST", path, review).body["status"]["allowed"])
        return user, roles

    def drift(self, *arguments):
        access = ["--server", self.cluster.url, "--ca", self.cluster.ca_file]
        access += ["--token-file", self.cluster.file(self.token)]
        return self.repo.run("drift", "--format=json", *access, *arguments)


def told(outcome):
    """Each finding's app, rule and severity, then its object's name and its path if it has them."""
    rows = (
        (f.get("app"), f["rule"], f["severity"], (f.get("object") or {}).get("name"), f.get("path"))
        for f in outcome.findings
    )
    return sorted(" ".join(filter(None, row)) for row in rows)


@pytest.fixture(scope="module")
def _application_kind(cluster):
    cluster.load([APPLICATIONS], "apply")
    wait_for(lambda: cluster.api.resource(API, "Application", refresh=True))


@pytest.fixture
def argo(repo, no_key, cluster, _application_kind):
    return Argo(repo, cluster)


@pytest.mark.parametrize(
    ("server_side", "label"), [(False, None), (True, "example.com/app")], ids=["client-side", "server-side"]
)
def test_what_argo_cd_calls_synced_is_compared_with_the_printed_roles(argo, server_side, label):
    argo.configure({"application.instanceLabelKey": label, "resource.exclusions": "- kinds: [Endpoints]"})
    service = thing("Service", "web", spec={"ports": [{"port": 80}]})
    secret = thing("Secret", "web", stringData={"password": PASSWORD})
    labelled = settings("web", {"labels": {"example.com/app": "from-git"}}, a="1", b="2")
    argo.add("web", labelled, deployment("web"), service, secret, settings("gone"))
    argo.add("other")
    absent = [settings(f"hook{n}", {"annotations": {key: "PreSync"}}) for n, key in enumerate(HOOKS)]
    save(argo.repo, "apps/web/absent.yaml", *absent, thing("Endpoints", "excluded"))
    argo.sync_all(server_side=server_side, label=label)
    user, roles = argo.use_printed_roles("web")
    rules = [rule for role in roles for rule in role.get("rules", ())]
    assert all(rule["verbs"] == ["get"] and rule["resourceNames"] for rule in rules)
    assert {rule["resources"][0] for rule in rules} == {
        "applications",
        "configmaps",
        "deployments",
        "services",
    }
    assert {role["metadata"]["name"] for role in roles} == {"talosmith-drift-apps"}
    clean = argo.drift("--apps", "web").expect(0, "No drift: 1 app, 4 objects compared, 1 Secret skipped.")
    assert told(clean) == []

    argo.patch("ConfigMap/web", {"data": {"debug": "true", "password": PASSWORD, "b": None}})
    argo.delete("ConfigMap/gone")
    found = argo.drift("--apps").expect(
        2, "by kubectl-edit", "argocd app sync web", "--print-rbac USER --apps"
    )
    assert told(found) == [
        "other unreadable error other",
        "web missing error gone",
        "web only-in-git error web /data/b",
        "web only-live error web /data/debug",
        "web only-live error web /data/password",
    ]
    assert found.of("only-live")[0]["file"] == "apps/web/all.yaml"
    assert not any(word in found.text for word in (PASSWORD, "talosmith apply", "Talos", "rolled out"))
    events = argo.cluster.audit(user)
    assert {event["verb"] for event in events} == {"get"}
    assert not any("secrets" in event["requestURI"] for event in events)


def test_argo_cds_verdict_is_one_finding_for_each_cause_and_quotes_no_message(argo):
    names = "absent unsynced edited degraded failed broken syncing recovered stale1 stale2 moved"
    for name in names.split():
        argo.add(name)
    argo.write("unsynced", settings("unsynced"), settings("new"))
    argo.add("plugin", source={"repoURL": GIT, "path": "apps/plugin", "plugin": {}})
    commit, leak = argo.sync_all(), f'Secret "x" is invalid: {{"password": "{PASSWORD}"}}: field is immutable'
    argo.delete("Application/absent")
    argo.delete("ConfigMap/new")
    argo.patch("ConfigMap/unsynced", {"data": {"a": "older"}}, MANAGER)
    entries = [argo.entry("unsynced"), argo.entry("new"), argo.entry("old", requiresPruning=True)]
    argo.report("unsynced", commit, "OutOfSync", "Missing", resources=entries)
    argo.patch("ConfigMap/edited", {"data": {"a": "2"}})
    argo.report("edited", commit, "OutOfSync", resources=[argo.entry("edited")])
    shared = [{"type": "SharedResourceWarning", "message": leak}]
    argo.report("degraded", commit, health="Degraded", conditions=shared)
    argo.report("plugin", commit, health="Degraded")
    result = {"revision": commit, "resources": [argo.entry("failed", status="SyncFailed", message=leak)]}
    operation = {"phase": "Failed", "message": leak, "syncResult": result}
    repeated = {"conditions": [{"type": "SyncError", "message": leak}], "resources": [argo.entry("failed")]}
    argo.report("failed", commit, "OutOfSync", operationState=operation, **repeated)
    argo.report("recovered", commit, operationState=operation | {"syncResult": {"revision": "0" * 40}})
    argo.report("broken", "", "Unknown", "Unknown", conditions=[{"type": "ComparisonError", "message": leak}])
    running = {"phase": "Running", "startedAt": ago(minutes=1)}
    argo.report("syncing", commit, "OutOfSync", "Progressing", operationState=running)
    argo.report("stale1", commit, reconciledAt=ago(hours=1))
    argo.report("stale2", commit, reconciledAt=ago(days=1))
    argo.patch("Application/moved", {"spec": {"source": {"targetRevision": "experiment"}}})

    found = argo.drift("--apps").expect(1, "Objects not compared: absent, moved, plugin.")
    assert told(found) == [
        "absent missing error",
        "broken app-error error",
        "controller-stopped error",
        "degraded app-warning warning",
        "degraded unhealthy error",
        "edited changed error edited /data/a",
        "failed sync-failed error",
        "moved changed error",
        "plugin unhealthy error",
        "plugin unread note",
        "syncing out-of-sync warning",
        "unsynced out-of-sync error",
    ]
    here = f"ConfigMap/{argo.namespace}"
    found.expect(1, f"out of sync: {here}/unsynced, {here}/new; removed from git, and not pruned: {here}/old")
    found.expect(1, f"failed on {here}/failed (is invalid, field is immutable)", "the apps stale1, stale2")
    assert PASSWORD not in found.text


def test_ignored_and_unstable_fields_are_no_drift(argo):
    argo.configure(
        {
            "resource.customizations.ignoreDifferences.all": "managedFieldsManagers: [trusted]",
            "resource.customizations.ignoreDifferences.ConfigMap": "jsonPointers: [/data/everywhere]",
            "resource.customizations": "apps/Deployment: {ignoreDifferences: 'jsonPointers: [/spec/paused]'}",
        }
    )
    argo.repo.configure(
        drift={"ignore": ["ConfigMap/mine", {"target": "ConfigMap/web", "path": "/data/ours"}]}
    )
    injected = '.spec.template.spec.containers[].env[] | select(.name == "INJECTED")'
    rules = [
        {"group": "apps", "kind": "*", "jqPathExpressions": [".spec.absent[]", injected, "no_such_function"]},
        {"kind": "ConfigMap", "name": "web", "jsonPointers": ["/data/a"]},
        {"kind": "ConfigMap", "name": "another", "jsonPointers": ["/data/real"]},
    ]
    scaler = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
    }
    scaler = thing("HorizontalPodAutoscaler", "web", api="autoscaling/v2", spec=scaler)
    web = deployment("web", env=[{"name": "OURS", "value": "1"}])
    argo.add("web", settings("web"), settings("mine"), web, scaler, ignoreDifferences=rules)
    argo.repo.vendor_chart("random", yaml.dump(settings("random", key="{{ randAlphaNum 20 }}")))
    argo.add("random", settings("random", key=PASSWORD), source=chart("random"))
    commit = argo.sync_all()
    argo.report("random", "1.0.0")
    argo.patch("ConfigMap/web", {"data": dict.fromkeys(("a", "everywhere", "ours", "real"), "2")})
    argo.patch("ConfigMap/web", {"data": {"theirs": "2"}}, "trusted")
    argo.delete("ConfigMap/mine")
    argo.report("web", commit, "OutOfSync", resources=[argo.entry("mine")])
    pod = {
        "containers": [{"name": "main", "env": [{"name": name, "value": "1"} for name in ("INJECTED", "X")]}]
    }
    argo.patch("Deployment/web", {"spec": {"replicas": 1, "paused": True, "template": {"spec": pod}}})

    found = argo.drift("--apps").expect(1, "`no_such_function` could not be evaluated", "1 ignored")
    assert told(found) == [
        "random unstable note",
        "web only-live error web /data/real",
        "web only-live error web /spec/template/spec/containers/0/env/1",
        "web unread warning",
    ]
    assert "env[X]" in found.text and PASSWORD not in found.text


def test_another_revision_is_no_field_drift_and_hides_none(argo):
    argo.add("web")
    argo.add("other")
    first = argo.sync_all()
    argo.use_printed_roles()
    argo.write("web", settings("web", a="2"))
    assert told(argo.drift("--apps").expect(0, "uncommitted changes")) == ["web other-revision warning"]

    second = argo.repo.commit()
    for name in ("web", "other"):
        argo.patch(f"ConfigMap/{name}", {"data": {"debug": "true"}})
    edits = ["other only-live error other /data/debug", "web only-live error web /data/debug"]
    found = argo.drift("--apps").expect(1, f"Argo CD is at {first[:12]}, and has not reached")
    assert told(found) == [*edits, "web other-revision warning"]

    argo.sync("web", second, server_side=True)
    argo.repo.git("checkout", "-q", first)
    assert told(argo.drift("--apps").expect(1, "the checkout is behind")) == told(found)

    argo.report("web", "1" * 40)
    argo.report("other", "2" * 40)
    found = argo.drift("--apps").expect(2, "which this clone lacks", "git fetch")
    assert told(found) == [edits[0], "other other-revision note", edits[1], "web unavailable error"]


def test_an_application_that_argo_cd_has_yet_to_make_or_change_is_not_missing(argo):
    argo.repo.vendor_chart("child", yaml.dump(settings("child", a="{{ .Values.a }}")))
    argo.add("parent", argo.application("child", chart("child", valuesObject={"a": "1"})))
    template = argo.application("one", {"repoURL": GIT, "path": "{{path}}"})
    generator = {"git": {"repoURL": GIT, "directories": [{"path": "generated/*"}]}}
    spec = {"template": {"metadata": {"name": "{{path.basename}}"}, "spec": template["spec"]}}
    argo.by_talos(
        thing("ApplicationSet", "set", argo.namespace, API, spec=spec | {"generators": [generator]})
    )
    argo.application("one", {"repoURL": GIT, "path": "generated/one"})
    save(argo.repo, "generated/one/all.yaml", settings("one"))
    argo.objects |= {"one": [settings("one")], "child": [settings("child")]}
    argo.applications = {name: argo.applications[name] for name in ("parent", "child", "one")}
    argo.sync_all()
    argo.report("child", "1.0.0")
    argo.write("parent", argo.application("child", chart("child", valuesObject={"a": "2"})))
    for name in ("two", "three"):
        save(argo.repo, f"generated/{name}/all.yaml", settings(name))
    second = argo.repo.commit()
    found = argo.drift("--apps").expect(0, "has not reached", "3 apps, 3 objects compared")
    assert told(found) == ["other-revision warning"]
    argo.use_printed_roles("child")
    assert told(argo.drift("--apps", "child").expect(0, "has not reached")) == [
        "child other-revision warning"
    ]
    argo.token = argo.cluster.server.token

    argo.report("one", second)
    argo.report(
        "parent",
        second,
        "OutOfSync",
        resources=[argo.entry("child", kind="Application", group="argoproj.io")],
    )
    found = argo.drift("--apps").expect(1, "the apps three, two: the Application is not in the cluster")
    assert told(found) == ["child unread note", "missing error", "parent out-of-sync error"]


def test_an_app_that_was_not_read_is_named_and_a_failure_is_exit_2(argo):
    argo.add("plugin", source={"repoURL": GIT, "path": "apps/plugin", "plugin": {}})
    argo.add("undownloaded", source=chart("nowhere"))
    argo.add("mistyped", source={"repoURL": GIT, "path": "apps/nowhere"})
    argo.repo.vendor_chart("keyed", yaml.dump(settings("keyed", a="{{ .Values.password }}")))
    keyed = argo.application("keyed", chart("keyed", valuesObject={"password": PASSWORD}))
    argo.repo.encrypt("bootstrap/keyed.sops.yaml", yaml.dump(keyed))
    argo.objects["keyed"] = [settings("keyed", a=PASSWORD)]
    argo.sync_all()
    found = argo.drift("--apps", "plugin", "keyed").expect(0, "Objects not compared: plugin, keyed.")
    assert told(found) == ["keyed secret-derived note", "plugin unread note"]
    assert PASSWORD not in found.text

    access = {"server": argo.cluster.url, "ca": argo.cluster.ca_file, "token": argo.token}
    report = talosmith.drift(argo.repo.root, **access, offline=True, apps=True)
    failed = [finding.app for finding in report.findings if finding.rule == "unavailable"]
    assert (report.exit_code, failed) == (2, ["undownloaded", "mistyped"])
    assert (
        "Argo CD's apps were not compared" in talosmith.drift(argo.repo.root, **access, offline=True).summary
    )
    argo.repo.run("drift", "--apps", "--print-rbac", "me").expect(2, "nowhere")


def test_a_namespace_that_argo_cd_labels_and_never_watches(argo):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    policy = {"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": {"labels": level}}
    argo.add("web", syncPolicy=policy)
    argo.sync_all()
    written = {"labels": level, "annotations": {"argocd.argoproj.io/sync-options": "ServerSideApply=true"}}
    argo.cluster.load([thing("Namespace", argo.namespace, metadata=written)], "apply", MANAGER)
    argo.use_printed_roles()
    argo.drift("--apps").expect(0, "No drift: 1 app, 2 objects compared.")

    argo.cluster.kubectl("label", "--overwrite", "namespace", argo.namespace, f"{min(level)}=privileged")
    (found,) = argo.drift("--apps").expect(1, '\\"privileged\\" live; edited by kubectl-label').findings
    assert found["object"]["kind"] == "Namespace"


def test_only_the_named_apps_are_rendered(argo, web):
    argo.add("web")
    argo.add("far", source=chart("far") | {"repoURL": web.url})
    argo.sync_all()
    access = {"server": argo.cluster.url, "ca": argo.cluster.ca_file, "token": argo.token}

    assert talosmith.drift(argo.repo.root, **access, apps="web").exit_code == 0 and not web.requests
    assert talosmith.drift(argo.repo.root, **access, apps=["web", "far"]).exit_code == 2 and web.requests


def test_each_format_names_the_app_and_shows_no_secret(argo, monkeypatch):
    secret = thing("Secret", "web", stringData={"password": PASSWORD})
    sealed = thing("SealedSecret", "web", api="example.org/v1alpha1", spec={"encryptedData": {"id": "AgBy3"}})
    definition = with_value(APPLICATIONS, ("metadata", "name"), "sealedsecrets.example.org")
    names = {"kind": "SealedSecret", "plural": "sealedsecrets"}
    argo.cluster.load([definition | {"spec": definition["spec"] | {"group": "example.org", "names": names}}])
    argo.add("web", deployment("web", env=[{"name": "DB_PASSWORD", "value": "unset"}]), secret, sealed)
    argo.repo.write("bootstrap/talos-worker.yaml.txt", "machine: {}")
    commit = argo.sync_all()
    edited = {
        "name": "main",
        "image": "example.com/main:2",
        "env": [{"name": "DB_PASSWORD", "value": PASSWORD}],
    }
    argo.patch("Deployment/web", {"spec": {"template": {"spec": {"containers": [edited]}}}})
    argo.patch("SealedSecret/web", {"spec": {"encryptedData": {"id": PASSWORD, "other": PASSWORD}}})
    listed = [argo.entry("web", kind="Secret"), argo.entry("web", kind="SealedSecret", group="example.org")]
    argo.patch("Secret/web", {"stringData": {"password": PASSWORD[::-1]}})
    argo.report("web", commit, "OutOfSync", resources=listed)
    argo.use_printed_roles()
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := argo.repo.base / "summary.md"))

    forms = ("text", "json", "markdown", "github")
    texts = [argo.drift("--apps", f"--format={form}").expect(1).text for form in forms]

    # Git lacks the CRD, so only the server knows that a SealedSecret has a namespace.
    assert f"out of sync: Secret/{argo.namespace}/web [" in texts[0]
    for text in (*texts, summary.read_text()):
        assert "app web" in text or '"app": "web"' in text
        for word in ("main:2", "encryptedData.id", f"Secret/{argo.namespace}/web", "stray-file"):
            assert word in text
        assert "hunter2" not in text and PASSWORD[::-1] not in text and to_base64(PASSWORD) not in text


def test_a_selection_that_names_no_app_is_refused(argo):
    argo.drift("--apps").expect(2, "git has no Application")
    argo.add("web")
    argo.drift("--apps", "wbe").expect(2, "did you mean 'web'?")
    argo.by_talos(with_value(argo.application("far"), ("spec", "destination"), {"name": "staging"}))
    argo.drift("--apps", "far").expect(2, "goes to another cluster, staging")
    for other in ("settings", "--secrets", "--stamps", "--only=ConfigMap"):
        argo.drift(other, "--apps").expect(2, "--apps compares whole apps")


def test_the_example_in_the_manual(argo):
    argo.add("web", deployment("web", env=[{"name": "PORT", "value": "80"}]))
    argo.sync_all()
    pod = {"containers": [{"name": "main", "env": [{"name": "DEBUG", "value": "true"}]}]}
    argo.patch("Deployment/web", {"spec": {"template": {"spec": pod}}}, "kubectl-set")

    outcome = argo.drift("--apps", "web", "--format=text").expect(1)

    assert_shown(page("app-drift"), outcome.out.replace(argo.namespace, "shop"))
