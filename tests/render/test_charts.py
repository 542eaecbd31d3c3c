"""From a chart to objects that fit Talos."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.commands import program
from support.values import json_values
from talosmith.model import yaml
from talosmith.model.kinds import BUILT_IN
from talosmith.model.paths import same
from talosmith.talos.config import MachineConfig

CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %ss.example.com}
spec: {group: example.com, scope: %s, names: {kind: %s}}
"""


def thing(kind, name="a", api="v1", **metadata):
    return "---\n" + yaml.dump({"apiVersion": api, "kind": kind, "metadata": {"name": name, **metadata}})


def values_seen(repo):
    return json.loads(repo.objects()["ConfigMap/app/app"]["data"]["values"])


def test_helm_gets_the_first_document_as_it_is(repo, each_helm):
    further = thing("Secret") + thing("ConfigMap", namespace="other")
    repo.chart("app", values=f"big: 1000000\ngone: null\nflag: no\n{further}", defaults="gone: 1\nkept: 2\n")

    assert values_seen(repo) == {"big": 1000000, "flag": False, "kept": 2}
    repo.render().expect(0)
    assert {name: [each["kind"] for each in objects] for name, objects in repo.inline().items()} == {
        "00-namespaces": ["Namespace"],
        "app": ["ConfigMap"],
        "app-secrets": ["Secret", "ConfigMap"],
    }
    assert [each["metadata"]["namespace"] for each in repo.inline()["app-secrets"]] == ["app", "other"]


def test_a_last_line_that_fills_helms_buffer_is_not_lost(repo):
    repo.chart("app", values='{"x":"' + "a" * 4088 + '"}')

    assert values_seen(repo) == {"x": "a" * 4088}


def test_the_chart_sees_the_pinned_version_and_api_versions_and_gives_its_crds(repo, each_helm, monkeypatch):
    data = "{v: {{ .Capabilities.KubeVersion.Version }}, n: {{ .Release.Namespace }}, "
    data += 'has: {{ .Capabilities.APIVersions.Has "a.example.com/v1/B" | quote }} }'
    crds = {"crds/widget.yaml": CRD % ("widget", "Cluster", "Widget")}
    repo.chart("app", f"{thing('ConfigMap')}data: {data}".replace("n: {{", "ns: {{"), files=crds)
    repo.talos(kubernetes="v1.31.7")
    repo.configure(charts={"app": {"apiVersions": ["a.example.com/v1/B"]}})
    monkeypatch.setenv("HELM_NAMESPACE", "elsewhere")

    objects = repo.objects()

    assert objects["ConfigMap/app/a"]["data"] == {"v": "v1.31.7", "ns": "app", "has": "true"}
    assert "CustomResourceDefinition/widgets.example.com" in objects


def test_namespaces_follow_each_kinds_scope(repo):
    repo.write("bootstrap/crds.yaml", CRD % ("widget", "Namespaced", "Widget") + thing("ConfigMap", "plain"))
    repo.chart(
        "app",
        thing("ConfigMap", namespace="")
        + thing("ClusterRole", api="rbac.authorization.k8s.io/v1", namespace="app")
        + thing("Widget", api="example.com/v1")
        + thing("Certificate", api="cert-manager.io/v1")
        + thing("Declared", api="example.com/v1", namespace="app")
        + thing("Mystery", api="example.com/v1"),
    )
    repo.configure(scopes={"Declared.example.com": "Cluster"})

    assert set(repo.objects()) == {
        *("Namespace/app", "CustomResourceDefinition/widgets.example.com", "ConfigMap/default/plain"),
        *("ConfigMap/app/a", "ClusterRole/a", "Widget/app/a", "Certificate/app/a", "Declared/a", "Mystery/a"),
    }
    assert repo.render().expect(0, "scopes: {Mystery.example.com: Namespaced}").err.count("warning") == 1


def test_the_table_of_built_in_kinds_agrees_with_the_server(cluster):
    served = {}
    for version in [
        "v1",
        *(g["preferredVersion"]["groupVersion"] for g in cluster.api.get("/apis")["groups"]),
    ]:
        group = version.rpartition("/")[0]
        if ("." not in group or group.endswith(".k8s.io")) and not group.startswith(
            ("authentication", "authorization")
        ):
            resources = cluster.api.get(f"/apis/{version}" if group else "/api/v1")["resources"]
            served |= {
                (group, each["kind"]): each["namespaced"] for each in resources if "/" not in each["name"]
            }

    assert len(served) > 50
    assert served.items() <= BUILT_IN.items()


def test_each_namespace_is_made_once_in_the_first_manifest(repo):
    for name in ("one", "two", "system", "declared"):
        repo.chart(name)
    repo.write(
        "bootstrap/00-first.yaml", thing("Namespace", "declared", labels={"own": "a"}) + thing("ConfigMap")
    )
    shared = {"namespace": "shared"}
    repo.configure(
        charts={
            "one": shared | {"namespaceLabels": {"a": "1"}},
            "two": shared | {"namespaceAnnotations": {"b": "2"}},
            "system": {"namespace": "kube-system"},
            "declared": {"namespaceLabels": {"more": "b"}},
        }
    )

    repo.render().expect(0)

    manifests = repo.inline()
    assert [each["metadata"] for each in manifests.pop(min(manifests))] == [
        {"name": "declared", "labels": {"own": "a", "more": "b"}},
        {"name": "shared", "labels": {"a": "1"}, "annotations": {"b": "2"}},
    ]
    assert {each["kind"] for objects in manifests.values() for each in objects} == {"ConfigMap"}


def test_lists_are_unwrapped_and_only_install_and_upgrade_hooks_stay(repo, each_helm):
    hooks = ["pre-delete", "test", "post-rollback", "Pre-Install", "pre-install, post-delete", "post-upgrade"]
    text = "".join(
        thing("ConfigMap", f"hook{n}", annotations={"helm.sh/hook": each}) for n, each in enumerate(hooks)
    )
    text += (
        "---\n{apiVersion: v1, kind: Pod, metadata: {generateName: a-, annotations: {helm.sh/hook: test}}}\n"
    )
    text += "---\n# only a comment\n---\napiVersion: v1\nkind: List\n"
    repo.chart("app", text + "items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: item}}]\n")

    assert {name.rpartition("/")[2] for name in repo.objects()} == {"app", "hook3", "hook4", "hook5", "item"}
    repo.render().expect(0, "ConfigMap/hook0 (pre-delete)", "ConfigMap/hook1 (test)", "hook2 (post-rollback)")


def test_drop_takes_objects_and_fields_and_says_when_it_takes_nothing(repo):
    repo.chart(
        "app", thing("Secret") + thing("ConfigMap", annotations={"a/b": "1", "c": "2"}) + "x: [0, 1, 2]\n"
    )
    paths = ["/metadata/annotations/a~1b", "/x/0", "/x/1"]
    drop = ["secret/*", *({"target": "ConfigMap/app/a", "path": path} for path in paths), {"target": "Job"}]
    repo.configure(charts={"app": {"drop": drop, "forbid": ["Secret"], "expect": ["configmap/a"]}})

    objects = repo.objects()

    assert set(objects) == {"Namespace/app", "ConfigMap/app/a"}
    assert (objects["ConfigMap/app/a"]["metadata"]["annotations"], objects["ConfigMap/app/a"]["x"]) == (
        {"c": "2"},
        [2],
    )
    repo.render().expect(0, "`drop` matches nothing: Job")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"expect": ["ConfigMap/ap"]}, "did you mean 'ConfigMap/app'?"),
        ({"expect": [{"target": "ConfigMap", "path": "/data/x"}]}, "ConfigMap/app/app has no /data/x"),
        (
            {"expect": [{"target": "ConfigMap", "path": "/data/values", "value": True}]},
            'has "{}" at /data/values',
        ),
        ({"forbid": ["configmap"]}, "renders ConfigMap/app/app"),
    ],
)
def test_expect_and_forbid_stop_the_render(repo, options, cause):
    repo.chart("app")
    repo.configure(charts={"app": options})

    repo.render("--as=patch").expect(2, "bootstrap/cluster.yaml:6", cause)

    assert not repo.out.exists()


def test_two_objects_with_one_identity_are_an_error(repo):
    repo.chart("app")
    repo.write("bootstrap/more.yaml", "# first\n" + thing("ConfigMap", "app", namespace="app"))

    repo.render().expect(2, "more.yaml:3: ConfigMap/app/app is defined twice", "app-values.yaml")


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ('{{ required "host is needed" .Values.host }}', "host is needed"),
        ("a: b\n", "app/templates/all.yaml has no kind"),
    ],
)
def test_a_chart_that_fails_or_gives_no_object_is_traced_to_its_values_file(repo, template, cause):
    repo.chart("app", template)

    repo.render().expect(2, "bootstrap/app-values.yaml: ", cause)


def arrives(repo):
    """The object `Thing/a` of the written config, as real kubectl reads it."""
    repo.render().expect(0)
    text = MachineConfig(repo.config()).inline_texts["app"]
    return json.loads(program("kubectl", "label", "--local", "-f-", "-ojson", "a=b", stdin=text))["spec"]


@pytest.mark.parametrize("namespace", ["app", ""], ids=["text-kept", "rewritten"])
def test_awkward_values_reach_kubernetes_as_helm_gave_them(repo, namespace):
    spec = 'spec:\n  a: [=, 1e+06, "y", "1e3", "089", "${BIN_PATH}", 12:30, 2024-01-02]\n'
    spec += "  b: |\n    a\n    ---\n    b\n"
    repo.chart("app", thing("Thing", api="example.com/v1", namespace=namespace) + spec + "  c: 0755\n")
    repo.configure(scopes={"Thing.example.com": "Namespaced"})

    assert arrives(repo) == {
        "a": ["=", 1000000, "y", "1e3", "089", "${BIN_PATH}", "12:30", "2024-01-02"],
        "b": "a\n---\nb\n",
        "c": 493,
    }


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.lists(json_values, min_size=25, max_size=25))
def test_any_value_survives_the_trip(repo, values):
    body = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": values}
    repo.chart(
        "app", '{{ .Files.Get "thing" | b64dec }}', files={"thing": program("base64", stdin=yaml.dump(body))}
    )
    repo.configure(scopes={"Thing.example.com": "Namespaced"})

    assert same(arrives(repo), values)


def test_labels_cannot_be_added_to_a_list(repo):
    repo.chart("app")
    repo.configure(charts={"app": {"namespaceLabels": {"a": "b"}}})
    repo.write("bootstrap/own.yaml", thing("Namespace", "app", labels=["a"]))

    repo.render("--as=patch").expect(2, "own.yaml:2: the labels of Namespace/app are a list")
