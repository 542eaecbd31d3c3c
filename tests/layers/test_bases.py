"""Several clusters on one base."""

import io
import json
import shutil
from pathlib import Path

import pytest

from support import charts
from support.fleet import SECRET, sysctl
from support.manifests import config_map
from support.workspace import talos_pins
from talosmith.model import yaml
from talosmith.repo.repository import Repository
from talosmith.snapshot.stamps import node_stamp


def values(cluster):
    return json.loads(cluster.objects()["ConfigMap/default/web"]["data"]["values"])


def secret(name, value):
    return f"---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{a: {value}}}\n"


def test_a_values_file_is_laid_over_the_bases_and_its_pin_wins(fleet, each_helm):
    fleet.repo.vendor_chart("web", version="2.0.0", defaults="new: true\ncolour: blue\n")
    fleet.repo.remove("base/web-values.yaml")
    base = (
        f"a: {{password: {SECRET}, b: 1}}\nlist: [1, 2]\ncolour: red\n"
        + secret("one", "x")
        + secret("two", "x")
    )
    fleet.repo.encrypt("base/web-values.sops.yaml", charts.pin("web") + base)
    own = "a: {b: 2}\nlist: [3]\ncolour: null\n" + secret("two", "own")
    fleet.prod.write("bootstrap/web-values.yaml", charts.pin("web", "2.0.0") + own)

    assert values(fleet.prod) == {"a": {"password": SECRET, "b": 2}, "list": [3], "new": True}
    objects = fleet.prod.objects()
    assert [objects[f"Secret/default/{name}"]["stringData"]["a"] for name in ("one", "two")] == ["x", "own"]
    assert values(fleet.staging) == {"a": {"password": SECRET, "b": 1}, "list": [1, 2], "colour": "red"}


def test_each_layer_takes_the_bases_files_and_then_the_clusters(fleet):
    prod = fleet.prod
    fleet.repo.write("base/talos-worker.d/a.yaml", sysctl("a.b", "role"))
    fleet.repo.write("base/talos-vars.yaml", "domain: base.example.com\n")
    prod.configure(vars={"domain": "prod.example.com"})
    prod.write(
        "bootstrap/talos.yaml.j2", talos_pins(kubernetes="v1.33.1") + sysctl("a.b", "{{ vars.domain }}")
    )

    prod.render().expect(0)

    sysctls = {node: prod.config(node)[0]["machine"]["sysctls"] for node in ("cp1", "w1", "gpu1")}
    assert sysctls["cp1"] == {"vm.swappiness": "10", "a.b": "prod.example.com"}
    assert sysctls["w1"]["a.b"] == "role"
    assert sysctls["gpu1"].keys() - sysctls["w1"].keys() == {"net.core.bpf_jit_harden"}
    assert prod.config("w1")[0]["machine"]["kubelet"]["image"].endswith("v1.33.1")


def test_manifests_are_replaced_or_skipped_and_cluster_yaml_merges(fleet):
    for name in ("kept", "replaced", "skipped", "by-hand"):
        fleet.repo.write(f"base/{name}.yaml", yaml.dump(config_map(name)))
    fleet.repo.write("base/cluster.yaml", fleet.repo.read("base/cluster.yaml") + "skip: [by-hand.yaml]\n")
    fleet.prod.write("bootstrap/replaced.yml", yaml.dump(config_map("own")))
    fleet.prod.configure(skip=["skipped.yaml"], charts={"web": {"expect": ["ConfigMap/web"]}})
    fleet.staging.configure(skip=["web-values.yaml"], charts=None)

    def names(cluster):
        return {id.removeprefix("ConfigMap/default/") for id in cluster.objects()}

    assert names(fleet.prod) == {"web", "kept", "own"}
    assert [file.name for file in Repository.open(fleet.prod.root).layout.skipped] == ["by-hand.yaml"]
    assert names(fleet.staging) == {"kept", "replaced", "skipped"}


def test_a_base_may_be_another_cluster_but_gives_it_no_bundle(fleet):
    fleet.staging.configure(base=["../../../base", "../../prod/bootstrap"])
    fleet.staging.remove("bootstrap/talos-secrets.sops.yaml")

    assert values(fleet.staging)["replicas"] == 3
    fleet.staging.render().expect(2, "the secrets bundle is missing")


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("../clusters/prod/bootstrap", "the bases form a cycle: bootstrap -> ../../base -> bootstrap"),
        (".", "the bases form a cycle: ../../base -> ../../base"),
        ("../absent", "the base ../absent is not a folder"),
        ("../../vendor", "outside the git repository"),
    ],
)
def test_a_base_that_cannot_work_is_named(fleet, base, message):
    fleet.repo.write("base/cluster.yaml", f"# Shared\nbase: {base}\n")

    fleet.prod.render().expect(2, "../../base/cluster.yaml:2: ", message)


def test_a_version_without_its_source_does_not_lose_to_the_base(fleet):
    fleet.prod.write("bootstrap/web-values.yaml", "# version: 2.0.0\nreplicas: 3\n")

    fleet.prod.render().expect(2, "bootstrap/web-values.yaml:1: no pin for the chart")


@pytest.mark.parametrize(
    ("file", "text", "rule"),
    [
        ("cluster.yaml", "charts:\n  web:\n    expect: [Secret/none]\n", "invalid-input"),
        ("cluster.yaml", "vars: {}\n\nchrats: {}\n", "invalid-input"),
        ("talos.d/a.yaml", "machine:\n  env: {}\n  nonsense: 1\n", "invalid-input"),
        ("web-values.yaml", charts.pin("web") + "password: hunter2hunter2\n", "plaintext-secret"),
        (
            "extra.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: no-such}\n",
            "missing-namespace",
        ),
    ],
)
def test_a_finding_names_the_file_in_the_base(fleet, file, text, rule):
    fleet.repo.write(f"base/{file}", text)

    found = fleet.prod.run("check", "--format", "json").of(rule)

    assert [(each["file"], each["line"]) for each in found] == [(f"../../base/{file}", 3)]


def test_an_annotation_names_its_file_from_gits_root(fleet):
    fleet.repo.write("base/web-values.yaml", charts.pin("web") + "password: hunter2hunter2\n")

    fleet.prod.run("check", "--quick", "--format=github").expect(0, "file=base/web-values.yaml,line=3")


def test_helms_refusal_and_an_unused_value_name_the_file_that_holds_the_value(fleet):
    template = "{{ if eq .Values.colour `pink` }}{{ fail `no pink` }}{{ end }}# {{ .Values.replicas }}"
    fleet.repo.vendor_chart("web", template, defaults="colour: blue\nreplicas: 1\n")
    fleet.repo.edit("base/web-values.yaml", "replicas", "replcias")

    (unused,) = fleet.prod.run("check", "--format", "json").of("unused-value")
    assert (unused["file"], unused["line"]) == ("../../base/web-values.yaml", 3)

    fleet.repo.edit("base/web-values.yaml", "red", "pink")
    fleet.prod.render().expect(2, "../../base/web-values.yaml: helm cannot render")


@pytest.mark.parametrize(
    ("file", "old", "new", "clusters"),
    [
        ("web-values.yaml", "red", "green", {"prod", "staging"}),
        ("web-values.yaml", "replicas: 1", "replicas: 2", {"staging"}),
        ("web-values.yaml", "replicas: 1", "replicas: 1 # one", set()),
        ("talos-group-gpu.yaml", "'1'", "'2'", {"prod"}),
        ("talos.yaml", "'10'", "'20'", {"prod"}),
        ("cluster.yaml", "example.com", "example.org", set()),
    ],
)
def test_a_change_to_a_base_is_reported_for_the_clusters_whose_result_changes(
    fleet, file, old, new, clusters
):
    fleet.repo.write("base/cluster.yaml", fleet.repo.read("base/cluster.yaml") + "stamp: true\n")
    fleet.staging.write("bootstrap/talos.yaml", sysctl("vm.swappiness", 60))
    fleet.repo.commit()
    fleet.repo.edit(f"base/{file}", old, new)

    found = fleet.all("diff").expect(1 if clusters else 0).findings

    assert {each["cluster"] for each in found} == clusters
    assert {each["file"] for each in found if each["rule"].endswith("-changed")} <= {f"base/{file}"}


def test_check_all_covers_every_cluster_and_what_lies_between(fleet):
    assert [(f["cluster"], f["rule"]) for f in fleet.all("check").expect(0).findings] == [
        ("staging", "unused-layer")
    ]

    fleet.staging.write("bootstrap/cluster.yaml", "name: [")
    fleet.prod.write("bootstrap/talos.d/a.yaml", "machine: {nonsense: 1}\n")
    shutil.copy(fleet.repo.key_file, fleet.repo.root / "key.txt")

    assert {(f.get("cluster"), f["file"]) for f in fleet.all("check").expect(1).findings} == {
        (None, "key.txt"),
        ("prod", "clusters/prod/bootstrap/talos.d/a.yaml"),
        ("clusters/staging", "clusters/staging/bootstrap/cluster.yaml"),
    }


def test_diff_all_names_a_cluster_that_is_broken_added_or_gone(fleet):
    fleet.staging.configure(name="test")
    shutil.move(fleet.staging.root, fleet.repo.root / "clusters/test")
    fleet.prod.write("bootstrap/cluster.yaml", "name: [")

    found = {(each["cluster"], each["rule"]) for each in fleet.all("diff").expect(2).findings}

    assert found >= {
        ("staging", "cluster-removed"),
        ("clusters/prod", "not-compared"),
        ("test", "node-added"),
    }


def test_add_and_lock_write_to_the_cluster_and_never_to_its_base(fleet, monkeypatch):
    shutil.copy(fleet.repo.root / ".sops.yaml", fleet.staging.root)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SECRET.encode())))

    fleet.staging.run("add", "web", "--secret", "auth.password").expect(0)
    fleet.staging.run("lock").expect(0, "1 source")

    assert values(fleet.staging) == {"replicas": 1, "colour": "red", "auth": {"password": SECRET}}
    assert not fleet.repo.git("status", "--short", "base")


def test_a_cluster_that_moves_is_compared_with_what_it_was(repo):
    repo.configure(stamp=True)
    repo.write("bootstrap/map.yaml", yaml.dump(config_map("map")))
    repo.commit()
    (repo.root / "clusters/prod").mkdir(parents=True)
    repo.git("mv", "bootstrap", "clusters/prod/bootstrap")
    (repo.root / "base").mkdir()
    repo.git("mv", "clusters/prod/bootstrap/talos.yaml", "base")
    repo.edit("clusters/prod/bootstrap/cluster.yaml", "name:", "base: ../../../base\nname:")

    assert not repo.run("diff", "--all", "--format", "json").expect(0, "was in bootstrap.").findings

    repo.remove("clusters/prod/bootstrap/map.yaml")
    repo.run("diff", "--all").expect(1, "1 object removed")


def test_a_bases_skip_does_not_reach_the_base_beside_it(fleet):
    for folder in ("base", "other"):
        fleet.repo.write(f"{folder}/map.yaml", yaml.dump(config_map(folder)))
    fleet.repo.write("other/cluster.yaml", "skip: [map.yaml]\n")
    fleet.prod.configure(base=["../../../base", "../../../other"])
    assert Repository.open(fleet.prod.root).layout.manifests["map"].path == "../../base/map.yaml"

    fleet.repo.write("other/cluster.yaml", "base: ../base\nskip: [map.yaml]\n")
    assert not Repository.open(fleet.prod.root).layout.manifests


def test_a_key_in_a_hidden_file_of_a_base_is_found(fleet):
    shutil.copy(fleet.repo.key_file, fleet.repo.root / "base/.age-key")

    found = fleet.staging.run("check", "--quick", "--format", "json").expect(1).findings

    assert "../../base/.age-key" in [each["file"] for each in found]


def test_a_typed_setting_that_the_cluster_overrides_leaves_its_stamp_alone(fleet):
    document = "apiVersion: v1alpha1\nkind: KmsgLogConfig\nname: a\nurl: tcp://{}.example.com:514\n"
    fleet.staging.configure(stamp=True)
    fleet.staging.write("bootstrap/talos.d/log.yaml", document.format("own"))

    def stamp(host):
        fleet.repo.write("base/talos.d/log.yaml", document.format(host))
        repository = Repository.open(fleet.staging.root)
        return node_stamp(repository, repository.cluster.nodes[0])

    before = stamp("one")
    assert stamp("two") == before
    fleet.staging.edit("bootstrap/talos.d/log.yaml", "own", "new")
    assert stamp("two") != before


def test_renovates_patterns_are_tried_on_a_bases_path_from_gits_root(fleet):
    config = json.loads((Path(__file__).parents[2] / "renovate.json").read_text())

    def blind(pattern):
        config["customManagers"][0]["managerFilePatterns"] = [pattern]
        fleet.repo.write("renovate.json", json.dumps(config))
        return "Renovate will not bump" in fleet.prod.run("check", "--quick").text

    assert (blind("/^base//"), blind("/^clusters//")) == (False, True)


def test_apps_are_compared_when_their_cluster_moves(repo):
    repo.write("deploy/web/map.yaml", yaml.dump(config_map("one")))
    repo.configure(deploy=[{"path": "deploy/web", "namespace": "default"}])
    repo.commit()
    (repo.root / "prod").mkdir()
    for folder in ("bootstrap", "deploy"):
        repo.git("mv", folder, "prod")
    repo.run("diff", "--all").expect(0)

    repo.write("prod/deploy/web/map.yaml", yaml.dump(config_map("two")))
    repo.run("diff", "--all").expect(1, "ConfigMap/default/one", "ConfigMap/default/two")
