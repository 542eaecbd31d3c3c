"""An ApplicationSet gives the apps that Argo CD's controller would make."""

import pytest

from support.apps import GIT, application, thing
from talosmith.model.encoding import to_base64
from talosmith.model.objects import KubeObject
from talosmith.programs import helm
from talosmith.snapshot.argo.applications import apps_of
from talosmith.snapshot.argo.apps import FINALIZER, Apps
from talosmith.snapshot.argo.tree import Tree

HERE = "https://kubernetes.default.svc"
FOLDERS = {"git": {"repoURL": GIT, "directories": [{"path": "apps/*"}]}}
STRICT = {"goTemplateOptions": ["missingkey=error"]}
CLUSTER = {"argocd.argoproj.io/secret-type": "cluster"}


def elements(*entries, **more):
    return {"list": {"elements": list(entries), **more}}


def files(pattern, **more):
    return {"git": {"repoURL": GIT, "files": [{"path": pattern}], **more}}


def matrix(*generators):
    return {"matrix": {"generators": list(generators)}}


def cluster(name, server=HERE, **labels):
    data = {"name": to_base64(name), "server": to_base64(server)}
    return thing(
        "Secret", name, metadata={"labels": CLUSTER | labels, "annotations": {"zone": "z"}}, data=data
    )


def names(asked):
    return [app.name for app in asked.apps]


def said(asked):
    return [(finding.rule, finding.severity) for finding in asked.findings]


@pytest.fixture
def tree(tmp_path):
    for path, text in {
        "apps/a/app.yaml": "tier: web\nports: [80]\nmore: [{x: one}, {x: two}]\n",
        "apps/B_b/app.yaml": "- tier: db\n- tier: cache\n",
        "apps/B_b/deep/app.yaml": "tier: deep\n",
        "apps/.hidden/other.txt": "",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    made = Tree(tmp_path)
    made.learn([(GIT, "apps")])
    return made


@pytest.fixture
def ask(tree):
    def run(name, *generators, known=(), declared=(), path="apps/a", destination=None, **spec):
        inner = {"project": "p", "source": {"repoURL": GIT, "path": path}, "destination": destination or {}}
        template = {"metadata": {"name": name}, "spec": inner}
        spec = {"goTemplate": True, "generators": list(generators), "template": template, **spec}
        owner = KubeObject(thing("ApplicationSet", "set", "argocd", "argoproj.io/v1", spec=spec), "set.yaml")
        return apps_of(owner, tree, lambda: [KubeObject(body, "c.yaml") for body in known], declared)

    return run


@pytest.mark.parametrize(
    ("name", "generator", "expected"),
    [
        ("{{.path.basenameNormalized}}", FOLDERS, "b-b a"),
        ("{{.tier}}", files("apps/*/app.yaml"), "db cache deep web"),
        ("{{.tier}}", files("apps/a/**/app.yaml"), ""),
        (
            "{{.tier}}",
            {"git": FOLDERS["git"] | {"files": [{"path": "*"}], "directories": [{"path": "no/*"}]}},
            "",
        ),
        ("{{.x.path.filename}}", files("apps/a/*", pathParamPrefix="x"), "app.yaml"),
        ("{{.values.v}}", files("apps/a/*", values={"v": "{{.tier}}-1"}), "web-1"),
        ("{{.tier}}", files("apps/*") | {"selector": {"matchLabels": {"path.basename": "a"}}}, "web"),
        (
            "{{.n}}",
            elements({"n": "a"}, {"n": "b"}, elementsYaml="- n: x\n- {'n': c}")
            | {"selector": {"matchExpressions": [{"key": "n", "operator": "In", "values": ["b", "c"]}]}},
            "b c",
        ),
        ("{{.x}}", matrix(files("apps/a/*"), elements(elementsYaml="{{ .more | toJson }}")), "one two"),
        ("{{.tier}}", matrix(elements({"d": "deep"}), files("apps/B_b/{{.d}}/*")), "deep"),
        (
            "{{.values.v}}",
            matrix(elements({"d": "x"}), {"clusters": {"values": {"v": "{{.name}}"}}}),
            "in-cluster",
        ),
        (
            "{{.k}}{{.v}}",
            {
                "merge": {
                    "mergeKeys": ["k"],
                    "generators": [
                        elements({"k": "a", "v": "1"}, {"k": "b", "v": "1"}),
                        elements({"k": "b", "v": "2"}, {"k": "c", "v": "2"}),
                    ],
                }
            },
            "a1 b2",
        ),
    ],
)
def test_generators(ask, name, generator, expected):
    asked = ask(name, generator, **STRICT)
    assert (names(asked), asked.findings) == (expected.split(), [])


def test_new_globbing(ask):
    setting = {"applicationsetcontroller.enable.new.git.file.globbing": "true"}
    known = [thing("ConfigMap", "argocd-cmd-params-cm", data=setting)]
    assert names(ask("{{.tier}}", files("apps/*/app.yaml"), known=known)) == ["db", "cache", "web"]
    assert names(ask("{{.tier}}", files("apps/a/**/app.{yaml,json}"), known=known)) == ["web"]


def test_the_older_language(ask):
    generator = files("apps/a/*", pathParamPrefix="x", values={"v": "{{tier}}"})
    asked = ask("{{x.path[1]}} {{ ports.0 }} {{values.v}} {{ no }}", generator, goTemplate=False)
    assert names(asked) == ["a 80 web {{ no }}"]


@pytest.mark.parametrize("options", [{}, STRICT])
def test_go_templates_take_one_run_of_helm(ask, options, monkeypatch):
    runs, evaluate = [], helm.evaluate
    monkeypatch.setattr(helm, "evaluate", lambda *arguments: runs.append(1) or evaluate(*arguments))
    cases = {
        "{{ normalize .name }}": "my-long.app",
        "{{ .name | slugify }}": "my-long-app",
        "{{ slugify 9 .name }}": "my-long",
        "{{ .name | slugify 9 false }}": "my-long-a",
        '{{ (.map | toYaml | fromYaml).a }}{{ fromYamlArray "[b]" | first }}': "1b",
        "{{ range $k, $v := .map }}{{ $k }}{{ $.map.a }}{{ end }}": "a1",
        '{{- if and (hasKey . "no") .no }}x{{ end }}{{ dig "no" ".normalize }}" . -}}': ".normalize }}",
        "{{ with .map }}{{ .a }}{{ end }}{{/* .no */}}": "1",
        "{{ `{{ .Values.x }}` }}": "{{ .Values.x }}",
    }
    if not options:
        cases |= {"{{ .no.more }}": "<no value>", '{{ .no | default "d" }}': "d"}
    hundred = [{"name": "_My_Long.App", "map": {"a": 1}}] * 100
    asked = ask("|".join(cases), elements(*hundred), **options)
    assert (names(asked), len(runs)) == (["|".join(cases.values())] * 100, 1)


@pytest.mark.parametrize(
    ("name", "generator", "spec", "cause"),
    [
        ("{{ .path.basenam }}", FOLDERS, STRICT, ".path.basenam, which is not set"),
        ('{{ .no | default "x" }}', FOLDERS, STRICT, ".no, which is not set"),
        ("{{ .path.basename | lowr }}", FOLDERS, {}, "lowr, a function"),
        ('{{ required "x" .path }}', FOLDERS, {}, "required, a function"),
        ("x", FOLDERS, {"templatePatch": "a: ["}, "templatePatch is"),
        ("x", matrix(FOLDERS), {}, "exactly two"),
        ("x", matrix(FOLDERS, FOLDERS), {"goTemplate": False}, "both generators"),
        ("x", elements({"replicas": 2}), {"goTemplate": False}, "replicas in its list generator is not text"),
        ("x", {"merge": {"mergeKeys": ["k"], "generators": [FOLDERS, FOLDERS]}}, {}, "same k twice"),
    ],
)
def test_what_stops_a_set(ask, name, generator, spec, cause):
    asked = ask(name, generator, declared={"apps/a"}, **spec)
    assert (names(asked), said(asked)) == ([], [("invalid-input", "error")])
    assert cause in asked.findings[0].message


def test_the_application_is_what_the_cluster_will_hold(ask):
    own = {"metadata": {"labels": {"a": "1", "b": "2"}}, "spec": {"project": "", "source": {"path": "own"}}}
    patch = "{metadata: {labels: {a: null}}, spec: {project: other, syncPolicy: {automated: {}}}}"
    (app,) = ask("{{.k}}", elements({"k": "x"}, template=own), templatePatch=patch).apps
    assert app.application == {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "x", "namespace": "argocd", "labels": {"b": "2"}, "finalizers": [FINALIZER]},
        "spec": {
            "project": "p",
            "source": {"repoURL": GIT, "path": "own"},
            "destination": {},
            "syncPolicy": {"automated": {}},
        },
    }
    assert (app.cascades, app.outlives_its_entry) == (True, False)
    policy = {"preserveResourcesOnDeletion": True, "applicationsSync": "create-update"}
    (app,) = ask("x", elements({"k": "x"}), syncPolicy=policy).apps
    assert (app.cascades, app.outlives_its_entry) == (False, True)


def test_clusters(ask, tree):
    known = [cluster("home", env="prod"), cluster("far", "https://far.example", env="dev")]
    name, everywhere = "{{.name}}-{{.metadata.labels.env}}-{{.metadata.annotations.zone}}", {"clusters": {}}
    asked = ask(name, everywhere, known=known, destination={"name": "{{.name}}"})
    assert (names(asked), asked.findings) == (["home-prod-z"], [])
    selected = {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}
    assert names(ask("{{metadata.labels.env}}", selected, known=known, goTemplate=False)) == ["prod"]
    assert names(ask("{{ len .clusters }}", {"clusters": {"flatList": True}}, known=known)) == ["2"]

    result, lone = Apps(), application("lone", "x", source={"repoURL": GIT, "path": "apps/a"})
    lone["spec"]["destination"]["name"] = "attic"
    asked.report_to(result)
    apps_of(KubeObject(lone, "lone.yaml"), tree, list, ()).report_to(result)
    (note,) = result.findings
    assert result.gaps == {"x"}
    assert (note.severity, note.message.partition(": ")[2]) == ("note", "far-dev-z for far; lone for attic")


def test_what_git_does_not_say_of_a_cluster_is_unread(ask):
    template = {"labels": CLUSTER, "stringData": {"name": "ENC[AES256_GCM,data:x]", "server": HERE}}
    known = [thing("SopsSecret", "c", spec={"secretTemplates": [template]})]
    for asked in (
        ask("{{ .metadata.labels.env }}", {"clusters": {}}, **STRICT),
        ask("x", {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}),
        ask("{{ .nameNormalized }}", {"clusters": {}}, known=known),
    ):
        assert (names(asked), said(asked), asked.gaps) == ([], [("unread", "warning")], {""})
    assert names(ask("x", {"clusters": {}}, known=known, destination={"server": "{{.server}}"})) == ["x"]


def test_a_generator_that_cannot_be_followed_is_named_unless_its_folders_are_declared(ask):
    for declared, expected in (((), 1), ({"other"}, 1), ({"apps/a"}, 1), ({"apps/a", "apps/B_b"}, 0)):
        asked = ask("{{.k}}", {"plugin": {}}, elements({"k": "a"}), path="apps/{{.k}}", declared=declared)
        assert (names(asked), said(asked)) == (["a"], [("unread", "warning")] * expected)
        assert all("plugin generator" in finding.message for finding in asked.findings)


def test_a_sample_pull_request(ask):
    pulls = {"pullRequest": {"github": {"labels": ["preview"]}}}
    asked = ask(
        "{{.k}}-{{.number}}", matrix(elements({"k": "a"}), pulls), elements({"k": "b", "number": "0"})
    )
    assert [(app.name, app.sample) for app in asked.apps] == [("a-9999", True), ("b-0", False)]
    assert (said(asked), asked.gaps) == ([("unread", "note")], set())
    asked = ask("x", pulls, path="apps/{{.branch}}")
    assert (names(asked), said(asked)) == ([], [("unread", "warning")])
