"""`diff` on Argo CD's apps: what it shows, and which apps it renders for that."""

import json
import shutil

import pytest

from support.apps import GIT, application, application_set, crd, hand_over, save, thing
from support.charts import SETTINGS
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot

WEB = """\
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: {{ .Release.Name }}}
    spec:
      replicas: {{ .Values.replicas | default 1 }}
      template: {spec: {containers: [{name: web, image: "example.com/web:{{ .Chart.Version }}"}]}}
"""
MONITORED = """\
    {{- if .Capabilities.APIVersions.Has "example.com/v1/Monitor" }}
    {apiVersion: example.com/v1, kind: Monitor, metadata: {name: m}, every: {{ .Values.every | default 1 }} }
    {{- end }}
"""
HOLDER = f"""\
    apiVersion: argoproj.io/v1
    kind: Application
    metadata: {{name: hidden}}
    spec: {{source: {{repoURL: "{GIT}", path: shared}}, destination: {{namespace: hidden}}}}
"""


def diff(repo, *flags):
    return repo.run("diff", "--format", "json", *flags)


def said(outcome, *rules):
    return sorted((f.get("app", ""), f["message"]) for f in outcome.findings if f["rule"] in rules)


def folder_app(name, path=None, **source):
    return application(name, name, source={"repoURL": GIT, "path": path or f"apps/{name}", **source})


def chart_app(name, chart="web", version="1.0.0", values=None, **helm):
    source = {"repoURL": "http://127.0.0.1:9", "chart": chart, "targetRevision": version, "helm": helm}
    if values:
        helm["valueFiles"] = [f"$git/{values}"]
    return application(name, name, sources=[source, {"repoURL": GIT, "ref": "git"}])


def under_root(repo, *apps):
    hand_over(repo, folder_app("root", "argo"))
    for app in apps:
        save(repo, f"argo/{app['metadata']['name']}.yaml", app)


def settings(value, name="settings"):
    return thing("ConfigMap", name, data={"a": value})


@pytest.fixture
def releases(monkeypatch):
    """The names of those that helm renders."""
    names, run = set(), process.run

    def watched(program, arguments, **options):
        if program == "helm" and arguments[0] == "template":
            names.add(arguments[-2])
        return run(program, arguments, **options)

    monkeypatch.setattr(process, "run", watched)
    return names


def test_each_kind_of_input_shows_in_its_app_and_renders_no_other(repo, no_key, releases):
    for version in ("1.0.0", "0.9.0"):
        repo.vendor_chart("web", WEB, version=version)
    generator = {"git": {"repoURL": GIT, "files": [{"path": "teams/*.yaml"}]}}
    teams = application_set(generator, "{{team}}", "apps/{{folder}}", go=False)
    apps = [chart_app("bumped"), chart_app("valued", values="values/web.yaml"), chart_app("untouched")]
    under_root(repo, *apps, *map(folder_app, ("one", "two", "updated")), teams)
    repo.write("values/web.yaml", "replicas: 2\n")
    repo.write("teams/red.yaml", "{team: red, folder: small}\n")
    save(repo, "apps/small/all.yaml", settings("small"))
    save(repo, "apps/large/all.yaml", settings("large"))
    save(repo, "base/all.yaml", settings("old"))
    repo.write("base/kustomization.yaml", "resources: [all.yaml]\n")
    for name in ("one", "two"):
        repo.write(f"apps/{name}/kustomization.yaml", "resources: [../../base]\n")
    pod = thing("Pod", "p", spec={"containers": [{"name": "p", "image": "example.com/p:1.0"}]})
    save(repo, "apps/updated/pod.yaml", pod)
    generated = "configMapGenerator: [{name: made, literals: [a=old]}]\n"
    repo.write("apps/updated/kustomization.yaml", f"resources: [pod.yaml]\n{generated}")
    repo.commit()

    repo.edit("argo/bumped.yaml", "1.0.0", "0.9.0")
    repo.edit("values/web.yaml", "2", "3")
    repo.edit("base/all.yaml", "old", "new")
    repo.edit("teams/red.yaml", "small", "large")
    repo.edit("apps/updated/kustomization.yaml", "old", "new")
    repo.write("apps/updated/.argocd-source-updated.yaml", "kustomize: {images: ['example.com/p:1.1']}\n")
    outcome = diff(repo).expect(1, "reaches 7 of 8 apps")

    assert said(outcome, "pin-changed", "downgrade", "image-changed") == [
        ("bumped", "chart web is downgraded from 1.0.0 to 0.9.0"),
        ("bumped", "chart web: 1.0.0 -> 0.9.0"),
        ("bumped", "example.com/web: 1.0.0 -> 0.9.0"),
        ("updated", "example.com/p: 1.0 -> 1.1"),
    ]
    assert [each for each in said(outcome, "object-changed") if each[0] != "root"] == [
        ("one", 'data.a: "old" -> "new"'),
        ("red", 'data.a: "small" -> "large"'),
        ("red", 'spec.source.path: "apps/small" -> "apps/large"'),
        ("two", 'data.a: "old" -> "new"'),
        ("updated", 'data.a: "old" -> "new"'),
        ("valued", "spec.replicas: 2 -> 3"),
    ]
    assert said(outcome, "roll-out", "object-added", "object-removed", "unread") == []
    assert releases - {"template"} == {"bumped", "valued"}


def test_a_cluster_below_the_top_whose_base_needs_the_remote(repo):
    """Only the remote says that an app at the cluster's own folder is this repository's."""
    hand_over(repo, folder_app("own", "prod"))
    save(repo, "prod/all.yaml", settings("old"))
    shutil.move(repo.root / "bootstrap", repo.root / "prod")
    repo.commit()
    repo.git("remote", "add", "origin", GIT)
    save(repo, "prod/all.yaml", settings("new"), folder_app("beside"))
    save(repo, "apps/beside/all.yaml", settings("old"))
    repo.write("apps/beside/kustomization.yaml", "resources: [all.yaml]\n")
    repo.root /= "prod"
    assert said(diff(repo).expect(1), "object-changed") == [("own", 'data.a: "old" -> "new"')]

    repo.git("add", "--all")
    repo.git("commit", "--message=beside")
    repo.edit("../apps/beside/all.yaml", "old", "new")
    assert [finding["app"] for finding in diff(repo).expect(1).findings] == ["beside"]


def test_the_bootstrap_layer_reaches_apps_only_through_what_they_read(repo, releases):
    repo.vendor_chart("web", WEB)
    repo.vendor_chart("versioned", SETTINGS.replace("toJson .Values", ".Capabilities.KubeVersion.Version"))
    repo.chart("own", values="replicas: 2\n")
    hand_over(repo, chart_app("shares", values="bootstrap/own-values.yaml"), chart_app("asks", "versioned"))
    repo.commit()
    repo.git("remote", "add", "origin", GIT)

    repo.talos("machine: {time: {servers: [example.com]}}\n")
    assert said(diff(repo).expect(1), "object-changed") == []
    assert releases == set()

    repo.talos(kubernetes="v1.34.4")
    repo.edit("bootstrap/own-values.yaml", "replicas: 2", "replicas: 3")
    assert said(diff(repo).expect(1), "object-changed")[1:] == [
        ("asks", 'data.values: "v1.34.3" -> "v1.34.4"'),
        ("shares", "spec.replicas: 2 -> 3"),
    ]


def test_an_application_that_talos_inlines_is_reported_in_both_ways(repo):
    repo.vendor_chart("web", WEB)
    hand_over(repo, chart_app("web"))
    repo.commit()
    hand_over(repo, chart_app("web", valuesObject={"replicas": 2}))

    outcome = diff(repo).expect(1, "upgrade-k8s")

    assert [(f.get("app"), f["object"]["kind"]) for f in outcome.of("object-changed")] == [
        (None, "Application"),
        ("web", "Deployment"),
    ]


def test_an_app_inside_a_chart_is_found(repo):
    repo.vendor_chart("holder", HOLDER)
    under_root(repo, chart_app("holder", "holder"), folder_app("plain", "shared"))
    save(repo, "shared/all.yaml", settings("old"))
    repo.commit()
    repo.edit("shared/all.yaml", "old", "new")

    assert [app for app, _ in said(diff(repo).expect(1), "object-changed")] == ["hidden", "plain"]


def test_every_app_sees_the_kinds_that_another_brings(repo, releases):
    repo.vendor_chart("monitored", MONITORED)
    repo.vendor_chart("operator", json.dumps(crd("example.com", "Monitor")))
    repo.vendor_chart("web", WEB)
    under_root(repo, chart_app("a", "monitored", values="a.yaml"), chart_app("other"))
    repo.write("a.yaml", "every: 1\n")
    repo.commit()

    under_root(repo, chart_app("operator", "operator"))
    added = [(f["app"], f["object"]["kind"]) for f in diff(repo).expect(1).of("object-added")]
    assert ("a", "Monitor") in added

    repo.commit()
    repo.write("a.yaml", "every: 2\n")
    assert said(diff(repo).expect(1), "object-changed") == [("a", "every: 1 -> 2")]

    snapshot = Snapshot(Repository.open(repo.root), Sources(offline=True))
    (named,) = snapshot.apps_named(["a"]).apps
    assert [str(each.id) for each in named.objects] == ["Monitor/a/m"]
    assert "other" not in releases
    assert [app.objects for app in snapshot.apps.apps if app.name == "a"] == [named.objects]
    assert snapshot.apps_named(["none"]).apps == []

    repo.edit("argo/operator.yaml", "1.0.0", "2.0.0")
    outcome = diff(repo).expect(2, "the chart operator 2.0.0")
    assert said(outcome, "object-removed", "orphaned") == []
    assert ("a", "every: 1 -> 2") in said(outcome, "object-changed")


def test_secrets_and_random_fields_never_show(repo):
    keys = """\
        apiVersion: v1
        kind: Secret
        metadata: {name: keys}
        stringData: {made: "{{ randAlpha 20 }}", given: "{{ .Values.given }}"}
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: c}
        data: {nonce: "nonce-{{ randAlpha 20 }}", time: "{{ now | unixEpoch }}"}
    """
    sops = """\
        apiVersion: isindir.github.com/v1alpha3
        kind: SopsSecret
        metadata: {name: login}
        spec: {secretTemplates: [{name: login, stringData: {password: hunter2}}]}
    """
    repo.vendor_chart("keys", keys)
    under_root(repo, chart_app("keys", "keys", values="keys.yaml"), folder_app("a"))

    def write(word):
        repo.write("keys.yaml", f"given: hunter-{word}\n")
        repo.encrypt("apps/a/login.sops.yaml", sops)
        sealed = thing(
            "SealedSecret", "s", api="bitnami.com/v1", spec={"encryptedData": {"a": f"hunter-{word}"}}
        )
        save(repo, "apps/a/more.yaml", sealed, thing("Secret", "s", stringData={"a": f"hunter-{word}"}))

    write("old")
    repo.commit()
    write("new")
    outcome = diff(repo, "--full").expect(1, "whose value changes on every render")

    assert said(outcome, "object-changed", "secret-changed") == [
        ("a", "data.a: changed"),
        ("a", "spec.encryptedData.a: changed or re-encrypted"),
        (
            "a",
            "spec.secretTemplates[0].name, spec.secretTemplates[0].stringData.password: "
            "changed or re-encrypted",
        ),
        ("keys", "data.given: changed"),
    ]
    assert [f["app"] for f in outcome.of("secret-replaced")] == ["keys"]
    assert not any(text in outcome.text for text in ("hunter", "aHVudGVy", "ENC[", "nonce-", "AGE"))


def test_an_app_without_a_source_is_a_warning_since_it_hides_nothing(repo):
    under_root(repo)
    save(repo, "argo/settings.yaml", settings("old"))
    repo.commit()
    save(repo, "argo/empty.yaml", application("empty", "empty"))

    assert said(diff(repo).expect(1), "unread") == [("empty", "the app empty lacks a source with a repoURL")]


def test_what_is_unread_is_named_and_what_fails_hides_nothing(repo):
    repo.vendor_chart("web", WEB)
    elsewhere = application("far", "far", source={"repoURL": "https://example.com/other.git", "path": "a"})
    under_root(repo, elsewhere, chart_app("web"), folder_app("plugin", plugin={}), *map(folder_app, "ab"))
    save(repo, "apps/a/child.yaml", folder_app("child"))
    for name in ("plugin", "b", "child"):
        save(repo, f"apps/{name}/all.yaml", settings("old"))
    repo.commit()

    repo.write("README.md", "Words.\n")
    repo.write("argo/far.yaml", "# why\n" + repo.read("argo/far.yaml"))
    assert diff(repo).expect(0, "No differences").findings == []

    repo.edit("apps/plugin/all.yaml", "old", "new")
    outcome = repo.run("diff").expect(1, "rendered by a plugin", "not read in full: plugin")
    assert "No differences" not in outcome.out

    repo.edit("argo/far.yaml", "path: a", "path: b")
    repo.edit("argo/web.yaml", "1.0.0", "2.0.0")
    repo.edit("apps/a/child.yaml", "spec:", "spec: [")
    repo.edit("apps/b/all.yaml", "old", "new")
    outcome = diff(repo).expect(2)
    assert [app for app, _ in said(outcome, "unread")] == ["far", "plugin"]
    assert [app for app, _ in said(outcome, "not-compared")] == ["a", "web"]
    assert ("b", 'data.a: "old" -> "new"') in said(outcome, "object-changed")
    assert said(outcome, "pin-changed") == [("web", "chart web: 1.0.0 -> 2.0.0")]
    assert said(outcome, "object-removed", "pruned", "orphaned") == []


def test_an_apps_chart_is_held_to_the_lock(repo):
    for version in ("1.0.0", "1.1.0"):
        repo.vendor_chart("web", WEB, version=version)
    under_root(repo, chart_app("web"))
    repo.run("lock").expect(0)
    repo.commit()
    repo.edit("argo/web.yaml", "1.0.0", "1.1.0")
    diff(repo).expect(1, "the lock has no entry: the chart web 1.1.0")

    repo.vendor_chart("web", SETTINGS)
    diff(repo).expect(2, "differs from the lock")


def test_what_an_app_takes_over_from_talos_is_compared_and_not_added(repo, no_key):
    def objects(value):
        login = thing("Secret", "login", "default", stringData={"a": f"hunter-{value}"})
        return [
            thing("ConfigMap", name, "default", data={"a": a}) for name, a in (("same", ""), ("b", value))
        ] + [login]

    hand_over(repo, folder_app("root", "argo"))
    save(repo, "argo/all.yaml", settings("old"))
    save(repo, "bootstrap/web.yaml", *objects("old"))
    repo.commit()
    repo.remove("bootstrap/web.yaml")
    save(repo, "apps/web/all.yaml", *objects("new"))
    under_root(repo, folder_app("web"))

    outcome = diff(repo).expect(1, "takes 3 objects over from Talos")

    assert [f["object"]["kind"] for f in outcome.of("object-added")] == ["Application"]
    assert said(outcome, "objects-moved", "object-changed", "object-removed") == [
        ("web", 'data.a: "old" -> "new"'),
        ("web", "data.a: changed"),
        ("web", "objects move from Talos to the app web"),
    ]
    assert "hunter" not in outcome.text
