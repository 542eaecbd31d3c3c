"""A chart from a folder, and kustomize patches on a chart's output."""

import pytest

from support import charts
from support.fleet import SECRET
from support.leaks import LeakWatch
from talosmith.repo.repository import Repository
from talosmith.snapshot.stamps import digests

CHART = "apiVersion: v2\nname: own\nversion: 0.1.0\n"
TEMPLATE = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: own}\ndata: {level: '{{ .Values.level }}', a: one}\n"
)
OBJECTS = """\
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: a.b, labels: {role: x}}
    data: {login: '{{ .Values.password }}', mode: 'on'}
    ---
    # helm's own text
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: aXb}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      template:
        spec:
          containers: [{name: one, image: a}, {name: two, image: b}]
"""


@pytest.fixture
def own(repo):
    repo.write("charts/own/Chart.yaml", CHART)
    repo.write("charts/own/values.yaml", "level: 1\n")
    repo.write("charts/own/templates/map.yaml", TEMPLATE)
    repo.configure(stamp=True, charts={"own": {"path": "../charts/own", "namespace": "default"}})
    repo.commit()
    return repo


def test_a_chart_from_a_folder_needs_no_pin_and_no_values_file(own):
    assert own.objects()["ConfigMap/default/own"]["data"]["level"] == "1"
    own.run("check").expect(0, "No mistakes")

    own.write("bootstrap/own-values.yaml", "level: 2\n")
    assert own.objects()["ConfigMap/default/own"]["data"]["level"] == "2"


def test_diff_and_stamps_see_a_change_to_its_template_and_none_to_its_notes(own):
    before = digests(Repository.open(own.root))
    own.write("charts/own/README.md", "Ours.\n")
    own.write("charts/own/values.yaml", "# The level\nlevel: 1\n")
    assert digests(Repository.open(own.root)) == before
    own.run("diff").expect(0)

    own.edit("charts/own/templates/map.yaml", "a: one", "a: two")
    assert digests(Repository.open(own.root)) != before
    own.run("diff").expect(1, '"one" -> "two"')


def test_its_dependencies_are_fetched_and_locked(own):
    own.vendor_chart("sub")
    own.write("charts/near/Chart.yaml", CHART.replace("own", "near"))
    own.write("charts/near/templates/map.yaml", TEMPLATE.replace("own", "near"))
    own.write(
        "charts/own/Chart.yaml",
        f"{CHART}dependencies:\n- {{name: sub, version: 1.0.0, repository: 'http://127.0.0.1:9'}}\n"
        "- {name: near, version: 0.1.0, repository: 'file://../near'}\n",
    )
    own.edit("charts/own/templates/map.yaml", "name: own", "name: top")
    own.commit()

    assert own.objects().keys() == {f"ConfigMap/default/{name}" for name in ("top", "own", "near")}
    own.run("lock").expect(0, "1 source")
    own.edit("charts/near/templates/map.yaml", "a: one", "a: two")
    own.run("diff").expect(1, "ConfigMap/default/near")
    assert not (own.root / "charts/own/charts").exists()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("bootstrap/own-values.yaml", charts.pin("own"), "has both a `path` and a pin"),
        (
            "charts/own/templates/map.yaml",
            "{{ nonsense }}",
            "charts/own/templates/map.yaml: helm cannot render",
        ),
        ("charts/own/Chart.yaml", None, "there is no charts/own/Chart.yaml"),
    ],
)
def test_a_mistake_in_it_is_named(own, file, text, message):
    own.write(file, text) if text else own.remove(file)

    own.render().expect(2, message)


def test_patches_change_what_they_target_and_nothing_else(repo, tmp_path):
    repo.chart("web", OBJECTS, values=f"password: {SECRET}\n", secret=True)
    patches = [
        {"target": "configmap/a.b", "patch": "- {op: add, path: /data/new, value: 'yes'}"},
        {"target": {"labelSelector": "role=x"}, "patch": {"metadata": {"annotations": {"seen": "1"}}}},
        {
            "patch": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, "
            "spec: {template: {spec: {containers: [{name: two, image: c}]}}}}"
        },
    ]
    repo.configure(charts={"web": {"patches": patches}})

    LeakWatch(tmp_path, SECRET).run("-C", repo.root, "--offline", "render", repo.out).expect(0)

    objects = repo.objects()
    assert objects["ConfigMap/web/a.b"]["data"] == {"login": SECRET, "mode": "on", "new": "yes"}
    assert objects["ConfigMap/web/a.b"]["metadata"]["annotations"] == {"seen": "1"}
    assert "data" not in objects["ConfigMap/web/aXb"]
    containers = objects["Deployment/web/web"]["spec"]["template"]["spec"]["containers"]
    assert {each["name"]: each["image"] for each in containers} == {"one": "a", "two": "c"}


def test_a_patch_that_matches_nothing_or_fails_is_named_by_its_line(repo):
    repo.chart("web", OBJECTS)
    start = repo.read("bootstrap/cluster.yaml") + "charts:\n  web:\n    patches:\n"
    start += "    - {target: ConfigMap/aXb, patch: {$patch: delete}}\n"
    repo.commit()

    repo.write("bootstrap/cluster.yaml", start + "    - {target: Service, patch: {spec: {a: 1}}}\n")
    repo.render().expect(0, "cluster.yaml:7: this patch matches no object")
    repo.run("diff").expect(1, "ConfigMap/web/aXb")

    repo.write(
        "bootstrap/cluster.yaml", start + "    - {target: Deployment, patch: [{op: remove, path: /a/b}]}\n"
    )
    repo.render().expect(2, "cluster.yaml:7: kustomize cannot apply this patch")


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("lib/extra.yaml", True),
        ("charts/own/.helmignore", True),
        ("charts/own/files/.env", True),
        ("charts/own/values.dec.yaml", False),
        ("charts/own/templates/.map.yaml.swp", False),
        ("charts/own/.DS_Store", False),
    ],
)
def test_its_stamp_follows_links_and_hidden_files_but_not_what_git_ignores(own, file, counts):
    own.write(".gitignore", "*.dec.yaml\n")
    own.write("lib/first.yaml", "")
    (own.root / "charts/own/templates/shared").symlink_to("../../../lib")
    before = digests(Repository.open(own.root))

    own.write(file, "a\n")

    assert (digests(Repository.open(own.root)) != before) == counts


def test_a_value_that_only_a_linked_template_reads_is_in_use(own):
    own.write("lib/extra.yaml", "{{ if .Values.enabled }}# {{ .Values.feature }}{{ end }}\n")
    (own.root / "charts/own/templates/shared").symlink_to("../../../lib")
    own.write("bootstrap/own-values.yaml", "feature: x\n")

    own.run("check").expect(0, "No mistakes")


def test_archives_that_helm_built_earlier_give_way(own):
    own.vendor_chart("sub", TEMPLATE.replace("own", "sub"))
    own.write("charts/near/Chart.yaml", CHART.replace("own", "near"))
    own.write("charts/near/templates/map.yaml", TEMPLATE.replace("own", "near"))
    own.write(
        "charts/own/Chart.yaml",
        f"{CHART}dependencies:\n- {{name: sub, version: 1.0.0, repository: 'http://127.0.0.1:9'}}\n"
        "- {name: near, version: 0.1.0, repository: 'file://../near'}\n",
    )
    before = digests(Repository.open(own.root))
    for name in ("near", "sub"):
        old = charts.archive(name, TEMPLATE.replace("own", f"old-{name}"), version="0.1.0")
        own.write(f"charts/own/charts/{name}-0.1.0.tgz", old)

    assert own.objects().keys() == {f"ConfigMap/default/{name}" for name in ("own", "sub", "near")}
    assert digests(Repository.open(own.root)) == before
