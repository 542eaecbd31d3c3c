"""One app's sources are rendered as Argo CD's repo server renders them."""

import base64
import json
from dataclasses import replace
from pathlib import Path

import pytest

from support import charts
from support.apps import GIT, application, hand_over, save, thing
from support.commands import program
from talosmith.model import yaml
from talosmith.model.versions import Version
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.snapshot.argo.apps import AppSpec, as_finding
from talosmith.snapshot.argo.plugins import Plugins
from talosmith.snapshot.argo.reader import Setting
from talosmith.snapshot.argo.sources import read_app, trace_app
from talosmith.snapshot.argo.tree import Tree

REMOTE = {"repoURL": "http://127.0.0.1:9", "chart": "web", "targetRevision": "1.0.0", "path": None}
FACTS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  values: {{ toJson .Values | quote }}
  where: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Version }}
  has: {{ range list "cluster/v1" "own/v1" }}{{ $.Capabilities.APIVersions.Has . | ternary . "" }}{{ end }}
"""
EXTRAS = {
    "crds/crd.yaml": yaml.dump(thing("CustomResourceDefinition", "crd", api="apiextensions.k8s.io/v1")),
    "templates/more.yaml": yaml.dump_all(
        [
            thing("Pod", "test", metadata={"annotations": {"helm.sh/hook": "test"}}),
            thing("Pod", "hook", metadata={"annotations": {"helm.sh/hook": "pre-install"}}),
            thing("Secret", "fixed", "kube-system", stringData={"password": "from-the-chart"}),
        ]
    ),
}
POD = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}
WEB = thing(
    "Deployment", "web", api="apps/v1", spec={"selector": {"matchLabels": {"app": "web"}}, "template": POD}
)


def write(repo, files):
    for path, content in files.items():
        repo.write(path, (content if isinstance(content, str) else yaml.dump(content)).encode())


def chart(repo, folder, files=None, **metadata):
    about = {"apiVersion": "v2", "name": "web", "version": "1.0.0", **metadata}
    files = {"Chart.yaml": about, "templates/facts.yaml": FACTS, **(files or {})}
    write(repo, {f"{folder}/{path}": content for path, content in files.items()})


def contents(repo):
    return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}


def read(repo, *sources, build_options=None):
    """Also holds every case to this: no file changes, and the inputs are known with no program run."""
    tree = Tree(repo.root)
    tree.learn([(GIT, "bootstrap")])
    setting = Setting(
        tree, Sources(offline=True), Version(1, 34, 3), ("cluster/v1",), build_options, Plugins(tree)
    )
    by_path = {("sources", i): {"repoURL": GIT, "path": "app"} | source for i, source in enumerate(sources)}
    wanted = AppSpec(name="shop", file="shop.yaml", line=1, namespace="store", sources=by_path)
    before = contents(repo)
    reading = read_app(wanted, setting)
    assert contents(repo) == before
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(process, "_run")
        assert trace_app(wanted, replace(setting, sources=Sources(offline=True))).paths >= reading.paths
    return reading


def names(reading):
    assert reading.errors == []
    return sorted(made.id.name for made in reading.objects)


def body(reading, name):
    assert reading.errors == []
    return next(made.body for made in reading.objects if made.id.name == name)


def values(reading, name="shop"):
    return json.loads(body(reading, name)["data"]["values"])


def said(reading):
    return [f"{found.rule}: {found.message}" for found in map(as_finding, reading.errors)]


def says(reading, *starts):
    assert [text[: len(start)] for text, start in zip(said(reading), starts, strict=True)] == list(starts)


def test_the_tool_is_chosen_as_argo_cd_chooses(repo):
    chart(repo, "app")
    assert names(read(repo, {"directory": {"recurse": False, "jsonnet": {}}})) == ["shop"]
    write(
        repo,
        {"app/kustomization.yaml": {"resources": ["map.yaml"]}, "app/map.yaml": thing("ConfigMap", "map")},
    )
    assert names(read(repo, {"helm": {"valueFiles": []}})) == ["map"]
    assert names(
        read(repo, {"helm": {"releaseName": "chart"}, "kustomize": {"forceCommonLabels": True}})
    ) == ["chart"]
    assert names(read(repo, {"directory": {"include": "map.yaml"}})) == ["map"]
    both = {"helm": {"releaseName": "x"}, "directory": {"recurse": True}}
    says(read(repo, both), "invalid-input: Argo CD refuses a source with both `helm` and `directory`")
    says(read(repo, {"path": "bootstrap", "helm": {"skipCrds": True}}), "invalid-input: its `helm` options")
    says(
        read(repo, {"path": "bootstrap", "kustomize": {"namePrefix": "x"}}), "invalid-input: its `kustomize`"
    )
    says(read(repo, {"plugin": {}}), "unread: the app shop is rendered by a plugin")


def test_plain_files(repo):
    files = {
        "app/.hidden/a.yaml": thing("ConfigMap", "hidden"),
        "app/_off/a.yaml": thing("ConfigMap", "off"),
        "app/b.json": json.dumps(thing("ConfigMap", "json")),
        "app/values.yaml": "just: values\n",
        "app/skipped.json": '{"note": "+argocd:skip-file-rendering"}',
    }
    write(repo, files)
    assert names(read(repo, {"directory": {"recurse": True, "exclude": "_off/*"}})) == ["hidden", "json"]
    assert names(read(repo, {"directory": {"recurse": True, "include": "{b.json, _off/*}"}})) == ["json"]
    broken = {
        "app/dashboard.json": '{"panels": []}',
        "app/later.yaml": "kind: ConfigMap\n---\n[\n",
        "app/main.jsonnet": "{}",
        "app/two.json": files["app/b.json"] * 2,
    }
    write(repo, broken)
    reading = read(repo, {})
    assert [error.file for error in reading.errors] == list(broken)
    says(
        reading, "invalid-input: Argo CD refuses", "invalid-input", "unread", "invalid-input: Argo CD refuses"
    )


def test_parameters_reach_helm_and_their_text_is_in_no_argument(repo, monkeypatch):
    chart(repo, "app", {"values.yaml": {"gone": 1, "list": ["a"]}, "motd.txt": "no newline"})
    given = {
        "negative": "-1",
        "zeros": "007",
        "gone": "null",
        "switch": "true",
        "name": "$ARGOCD_APP_NAME.${ARGOCD_APP_NAMESPACE}$HOME$$",
        "tag": "$ARGOCD_APP_REVISION_SHORT",
        "password": r"hunter2,b=c\,d",
        "braces": "{x,1}",
        "items[0].name": "first",
        r"dotted\.key": "--post-renderer=x",
        "empty": "",
    }
    parameters = [{"name": name, "value": value} for name, value in given.items()]
    parameters.insert(0, {"name": "switch", "value": "false", "forceString": True})
    arguments, run = [], process.run
    monkeypatch.setattr(process, "run", lambda *a, **k: arguments.extend(a[1]) or run(*a, **k))
    helm = {"parameters": parameters, "fileParameters": [{"name": "motd", "path": "motd.txt"}]}
    reading = read(repo, {"helm": helm})
    assert values(reading) == {
        "negative": -1,
        "zeros": "007",
        "switch": "false",
        "name": "shop.store$",
        "tag": "deadbee",
        "password": "hunter2,b=c,d",
        "braces": ["x", 1],
        "items": [{"name": "first"}],
        "dotted.key": "--post-renderer=x",
        "empty": "",
        "list": ["a"],
        "motd": "no newline",
    }
    assert "hunter2" not in str(arguments)
    (use,) = reading.chart_uses
    assert json.loads(use.render(use.values | {"negative": 5})[0].body["data"]["values"])["negative"] == 5


def test_no_option_makes_helm_read_what_is_outside(repo):
    chart(repo, "app")
    sly = {"name": f"a={repo.key_file},b", "value": "x"}
    says(read(repo, {"helm": {"parameters": [sly]}}), "unread: talosmith cannot set helm.parameters[0]")
    says(read(repo, {"helm": {"releaseName": '{{ env "HOME" }}'}}), "unread: talosmith does not evaluate")
    outside = {"fileParameters": [{"name": "a", "path": "../../key.txt"}]}
    says(read(repo, {"helm": outside}), "invalid-input: ../key.txt is outside")
    (repo.root / "app/key.txt").symlink_to(repo.key_file)
    says(read(repo, {}), "invalid-input: app/key.txt is outside")


def test_helms_other_options(repo):
    schema = {"values.schema.json": '{"required": ["absent"]}'}
    repo.vendor_chart("web", FACTS, files=EXTRAS | schema)
    refused = read(repo, REMOTE)
    says(refused, "invalid-input: helm cannot render")
    assert refused.asks_for_kinds
    usual = read(repo, REMOTE | {"helm": {"skipSchemaValidation": True}})
    assert names(usual) == ["crd", "fixed", "hook", "shop", "test"]
    assert body(usual, "shop")["data"] == {"values": "{}", "where": "store v1.34.3", "has": "cluster/v1"}
    helm = dict.fromkeys(("skipSchemaValidation", "skipCrds", "skipTests"), True)
    helm |= {"namespace": "other", "kubeVersion": "1.29", "apiVersions": ["own/v1"]}
    reading = read(repo, REMOTE | {"helm": helm})
    assert (names(reading), reading.asks_for_kinds) == (["fixed", "hook", "shop"], False)
    assert body(reading, "shop")["data"] == {"values": "{}", "where": "other v1.29.0", "has": "own/v1"}


def test_value_files(repo):
    repo.vendor_chart("web", files={"values-ha.yaml": "a: chart\nb: chart\n"})
    files = {
        "env/1.yaml": {"b": "one", "c": "one", "d": "one"},
        "env/2.yaml": {"c": "two", "d": "two"},
        "env/0/deep.yaml": {"c": "deep", "d": "deep"},
        "shop.yaml": {"e": "named"},
    }
    write(repo, files)
    listed = ["values-ha.yaml", "$git/env/**/*.yaml", "$git/env/1.yaml", "$git/$ARGOCD_APP_NAME.yaml"]
    absent = ["absent.yaml", "$git/absent.yaml", "$git/none/*.yaml"]
    helm = {
        "valueFiles": listed + absent,
        "ignoreMissingValueFiles": True,
        "values": "f: 1",
        "valuesObject": {"d": 1},
    }
    git = {"ref": "git", "path": None}
    reading = read(repo, REMOTE | {"helm": helm}, git)
    assert values(reading) == {"a": "chart", "b": "one", "c": "one", "d": 1, "e": "named"}
    assert (reading.paths, reading.asks_for_kinds) == ({*files, "env", "absent.yaml", "none"}, False)
    expected = {
        "absent.yaml": "invalid-input: the chart has no absent.yaml",
        "$git/none/*.yaml": "invalid-input: the repository has no none/*.yaml",
        "$typo/shop.yaml": "invalid-input: no source has `ref: typo`",
        "https://me:pw@127.0.0.1:9/v.yaml?token=x": "unread: the values file https://127.0.0.1:9/v.yaml is",
    }
    for name, start in expected.items():
        says(read(repo, REMOTE | {"helm": {"valueFiles": [name]}}, git), start)


def test_override_files_and_the_inputs_of_a_local_chart(repo):
    chart(repo, "library", name="library")
    chart(
        repo, "app", dependencies=[{"name": "library", "version": "1.0.0", "repository": "file://../library"}]
    )
    files = {
        "app/.argocd-source.yaml": {"path": "elsewhere", "helm": {"releaseName": None, "values": "a: all"}},
        "app/.argocd-source-shop.yaml": {"helm": {"parameters": [{"name": "tag", "value": "v2"}]}},
        "app/.argocd-source-other.yaml": {"helm": {"values": "a: other"}},
        "common.yaml": {"b": "top"},
        "shared/notes.txt": "x",
    }
    write(repo, files)
    (repo.root / "app/notes.txt").symlink_to("../shared/notes.txt")
    reading = read(repo, {"helm": {"releaseName": "old", "valueFiles": ["/common.yaml"]}})
    assert values(reading) == {"a": "all", "b": "top", "tag": "v2", "library": {"global": {}}}
    assert reading.chart_uses[0].layers[-1].file == "app/.argocd-source-shop.yaml"
    outside = {path for path in reading.paths if not path.startswith("app/")}
    assert outside == {"app", "library", "common.yaml", "shared/notes.txt"}


def test_kustomize_options(repo):
    component = {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "resources": ["a.yaml"],
    }
    files = {
        "base/kustomization.yaml": {"resources": ["web.yaml"]},
        "base/web.yaml": WEB,
        "extra/kustomization.yaml": component,
        "extra/a.yaml": thing("ConfigMap", "extra"),
        "app/kustomization.yaml": {
            "resources": ["../base"],
            "namePrefix": "old-",
            "commonAnnotations": {"own": "kept", "forced": "old"},
            "images": [{"name": "web", "newName": "mirror/web"}],
        },
        "app/.argocd-source-shop.yaml": {"kustomize": {"images": ["web=*:$ARGOCD_APP_REVISION_SHORT"]}},
    }
    write(repo, files)
    options = {
        "namePrefix": "new-",
        "nameSuffix": "-x",
        "namespace": "there",
        "replicas": [{"name": "web", "count": 3}],
        "commonLabels": {"app-name": "$ARGOCD_APP_NAME"},
        "labelWithoutSelector": True,
        "commonAnnotations": {"forced": "$ARGOCD_APP_NAME:1", "--help": "no flag"},
        "forceCommonAnnotations": True,
        "patches": [
            {"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/paused, value: true}"}
        ],
        "components": ["../extra", "../absent"],
        "ignoreMissingComponents": True,
    }
    reading = read(repo, {"kustomize": options})
    assert names(reading) == ["new-extra-x", "new-web-x"]
    metadata, spec = (body(reading, "new-web-x")[key] for key in ("metadata", "spec"))
    assert (metadata["namespace"], metadata["labels"]) == ("there", {"app-name": "shop"})
    assert metadata["annotations"] == {"own": "kept", "forced": "$ARGOCD_APP_NAME:1", "--help": "no flag"}
    assert (spec["replicas"], spec["paused"], spec["selector"]) == (3, True, WEB["spec"]["selector"])
    assert spec["template"]["spec"]["containers"][0]["image"] == "mirror/web:deadbee"
    assert {path.partition("/")[0] for path in reading.paths} == {"app", "base", "extra", "absent"}
    says(
        read(repo, {"kustomize": {"commonAnnotations": {"own": "x"}}}), "invalid-input: kustomize cannot add"
    )


def test_charts_in_a_kustomization_come_out_as_from_kustomize_itself(repo):
    chart(repo, "base/charts/web", {"values.yaml": {"a": "chart", "b": "chart", "c": "chart"}})
    chart(repo, "base/charts/full", EXTRAS | {"values.yaml": {}})
    inline = {"valuesInline": {"a": "inline", "b": None, "d": "inline"}}
    both = inline | {"valuesFile": "first.yaml"}
    entries = [
        both | {"releaseName": "override", "additionalValuesFiles": ["last.yaml"], "namespace": "own"},
        both | {"releaseName": "merge", "valuesMerge": "merge", "kubeVersion": "1.29.0"},
        both | {"nameTemplate": "replace", "valuesMerge": "replace"},
        inline | {"releaseName": "defaults", "valuesMerge": "merge"},
        {"name": "full", "includeCRDs": True, "skipHooks": True, "skipTests": True},
    ]
    generator = thing("HelmChartInflationGenerator", "g", api="builtin", releaseName="generator", **both)
    files = {
        "base/first.yaml": {"a": "file", "b": "file", "c": None},
        "base/last.yaml": {"d": "last"},
        "base/generator.yaml": generator | {"name": "web"},
        "base/kustomization.yaml": {
            "helmCharts": [{"name": "web"} | entry for entry in entries],
            "generators": ["generator.yaml"],
        },
        "app/kustomization.yaml": {"resources": ["../base"], "namespace": "top"},
    }
    write(repo, files)
    flags = ["--enable-helm", "--helm-kube-version=1.34.3", "--helm-api-versions=cluster/v1"]
    real = yaml.load_all(program("kustomize", "build", *flags, repo.root / "app"), "")
    reading = read(repo, {}, build_options="--enable-helm")
    assert len(names(reading)) == len(real) == 8
    for made in real:
        assert body(reading, made["metadata"]["name"]) == made


def test_a_secret_keeps_its_values_and_they_stay_off_the_disk(repo, monkeypatch):
    repo.vendor_chart("web", files=EXTRAS)
    entry = {"name": "web", "repo": REMOTE["repoURL"], "version": "1.0.0"}
    generators = [{"name": "login", "literals": ['password="hunter2"']}]
    write(repo, {"app/kustomization.yaml": {"helmCharts": [entry], "secretGenerator": generators}})
    on_disk, run = [], process.run_public

    def spy(name, arguments, **options):
        on_disk.extend(path.read_text() for path in Path(arguments[-1]).iterdir())
        return run(name, arguments, **options)

    monkeypatch.setattr(process, "run_public", spy)
    reading = read(repo, {})
    assert (len(on_disk), "hunter2" in str(on_disk), "from-the-chart" in str(on_disk)) == (2, False, False)
    assert body(reading, "fixed")["stringData"] == {"password": "from-the-chart"}
    login = next(made for made in reading.objects if made.id.name.startswith("login-"))
    assert base64.b64decode(login.body["data"]["password"]) == b"hunter2"
    assert ["hash in the name of the Secret login" in note.message for note in reading.notes] == [True]


def test_build_options_are_held_to_only_where_they_are_known(repo):
    chart(repo, "app/charts/web")
    write(
        repo,
        {
            "app/kustomization.yaml": {"helmCharts": [{"name": "web", "apiVersions": ["own/v1"]}]},
            "above.yaml": thing("ConfigMap", "a"),
        },
    )
    reading = read(repo, {"kustomize": {"kubeVersion": "1.30.1", "apiVersions": ["cluster/v1"]}})
    assert body(reading, "release-name")["data"] == {
        "values": "{}",
        "where": "default v1.30.1",
        "has": "own/v1",
    }
    says(read(repo, {}, build_options=""), "invalid-input: Argo CD refuses a chart in a kustomization")
    write(repo, {"app/kustomization.yaml": {"resources": ["../above.yaml"]}})
    for source in ({}, {"kustomize": {"namespace": "x"}}):
        says(read(repo, source, build_options=""), "invalid-input: Argo CD refuses ../above.yaml")
    for options in (None, "--load-restrictor LoadRestrictionsNone --enable-exec"):
        assert names(read(repo, {}, build_options=options)) == ["a"]
    reading = read(repo, {}, build_options="--load-restrictor=LoadRestrictionsNone --helm-command /bin/x")
    says(reading, "unread: talosmith does not support --helm-command")


def test_what_is_not_modelled_is_named_and_is_no_mistake(repo):
    chart(repo, "app/charts/web", {"templates/needy.yaml": '{{ fail "needs the new option" }}'})
    helm = {
        "novel": True,
        "version": "v2",
        "valueFiles": "x.yaml",
        "parameters": [{"name": "a", "json": True}],
    }
    options = ("helm.novel", "helm.version", "helm.valueFiles", "helm.parameters[0].json", "tagPrefix")
    says(
        read(repo, {"path": "app/charts/web", "helm": helm, "tagPrefix": "v"}),
        *(f"unread: talosmith does not support the option {option} " for option in options),
        "unread: helm cannot render",
    )
    write(repo, {"plain/.argocd-source.yaml": {"directory": {"disableExtensionFilter": True}}})
    assert [error.file for error in read(repo, {"path": "plain"}).errors] == ["plain/.argocd-source.yaml"]
    files = {
        "app/kustomization.yaml": {"helmCharts": [{"name": "web", "novel": 1}], "transformers": ["plugins"]},
        "app/plugins/kustomization.yaml": {"resources": ["exec.yaml"]},
        "app/plugins/exec.yaml": thing("Script", "x", api="example.com/v1"),
    }
    write(repo, files)
    says(
        read(repo, {"kustomize": {"version": "v4"}}, build_options=""),
        "unread: talosmith does not support the option kustomize.version",
        "unread: talosmith does not support helmCharts[0].novel",
        "unread: helm cannot render",
        "unread: talosmith does not run the plugin Script",
    )


def test_the_later_of_two_objects_wins(repo):
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "sync-"}}
    save(repo, "app/a.yaml", thing("ConfigMap", "x", data={"from": "first"}), job, job)
    save(repo, "later/a.yaml", thing("ConfigMap", "x", "store", data={"from": "later"}))
    reading = read(repo, {}, {"path": "later", "targetRevision": "v1.2.3"})
    assert names(reading) == ["sync-generated", "sync-generated", "x"]
    assert body(reading, "x")["data"] == {"from": "later"}
    assert [(note.rule, note.file) for note in reading.notes] == [
        ("unread", "shop.yaml"),
        ("two-owners", "later/a.yaml"),
    ]


def test_check_fails_on_what_will_not_sync_and_leaves_out_what_is_excluded(repo):
    repo.vendor_chart("web", charts.SETTINGS.replace("toJson .Values", ".Values.size"), defaults="size: 1")
    write(repo, {"deploy/_off/a.yaml": thing("ConfigMap", "off"), "deploy/on/package.json": "{}"})
    directory = {"recurse": True, "exclude": "_off/*"}
    parameters = [{"name": "size", "value": "2"}, {"name": "sise", "value": "2"}]
    hand_over(
        repo,
        application("all", "a", source={"repoURL": GIT, "path": "deploy", "directory": directory}),
        application("web", "b", source=REMOTE | {"helm": {"parameters": parameters}}),
    )
    outcome = repo.run("check").expect(1, "deploy/on/package.json", "not exactly one", "ignores sise")
    assert "_off" not in outcome.text
