"""No file and no object is left out of a render without a word."""

import json

import pytest

from support import charts
from support.apps import GIT, application, application_set, crd, save, thing
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.repo.repository import Repository
from talosmith.snapshot.strays import stray_files

PIN = charts.pin("net")
ONE, TWO = (yaml.dump(thing("Secret", name)) for name in ("one", "two"))
PATCH = "machine:\n  sysctls: {a: b}\n"


def fixes(repo):
    findings = stray_files(Repository.open(repo.root))
    return {f.file.removeprefix("bootstrap/"): f.fix.partition(";")[0] for f in findings}


def test_each_stray_gets_the_name_that_would_work(repo):
    repo.configure(nodes=[{"name": "cp1"}])
    repo.write("bootstrap/taken.yaml", ONE)
    renames = {
        "net.values.yaml": (PIN, "net-values.yaml"),
        "values-dns.yml": (f"{PIN}---\n{TWO}", "dns-values.yaml"),
        "pinned.yaml": (PIN, "pinned-values.yaml"),
        "web-values.yaml.txt": (PIN, "web-values.yaml"),
        "mail/values.yaml": ("a: 1\n", "mail-values.yaml"),
        "talos-controlplane.j2": (PATCH, "talos-controlplane.yaml.j2"),
        "talos-workers.yaml": ("# later\n", "talos-worker.yaml"),
        "nodes/talos-cp1.yaml": (PATCH, "talos-node-cp1.yaml"),
        "oci.yaml": (
            "# renovate: datasource=docker depName=example.com/oci\n# version: 1.0.0\n",
            "oci-values.yaml",
        ),
        "x.json": (json.dumps(thing("Secret", "x")), "x.yaml"),
    }
    others = {
        "patches/sysctl.yaml": (PATCH, "move it to bootstrap/talos.d/sysctl.yaml"),
        "taken.yaml.bak": (ONE, "merge it into bootstrap/taken.yaml"),
        "settings.json": ('{"a": 1}', "move it out of bootstrap/"),
        "chart.tgz": (b"\xff\x00", "move it out of bootstrap/"),
    }
    for name, (text, _) in (renames | others).items():
        repo.write(f"bootstrap/{name}", text)

    found = fixes(repo)

    assert found.keys() == (renames | others).keys()
    assert all(found[name].startswith(fix) for name, (_, fix) in others.items()), found
    assert {name: found[name] for name in renames} == {
        name: f"rename it to bootstrap/{better}" for name, (_, better) in renames.items()
    }
    assert "Secret/default/two" in repo.objects("--keyless")


def test_what_is_no_stray(repo):
    quiet = "README notes.txt docs/plan.md run.sh render.py Makefile .envrc .cache/a.json"
    read = "old/a.yaml x.json ignored.json base/a.yaml app/a.yaml apps/a/b.yaml lib/values.yaml one.json"
    for name in f"{quiet} {read} apiserver-ca.crt".split():
        repo.write(f"bootstrap/{name}", "a: 1\n")
    repo.write("bootstrap/sources.lock", "format 1\n")
    repo.write("bootstrap/deploy", "#!/bin/sh\n")
    repo.write("bootstrap/default-values-policy.yaml", ONE)
    repo.write("bootstrap/vendored.yaml", PIN + TWO)
    repo.configure(skip=["old/", "x.json"])
    repo.write(".gitignore", "ignored.json\n")
    repo.write("bootstrap/base/kustomization.yaml", "resources: [a.yaml]\n")
    repo.write("deploy/a/kustomization.yaml", "resources: [../../bootstrap/base]\n")
    sources = [
        {"repoURL": GIT, "path": "bootstrap/app"},
        {"repoURL": GIT, "path": "bootstrap", "directory": {"include": "{one,two}.json"}},
        {"repoURL": GIT, "chart": "a", "helm": {"valueFiles": ["$values/bootstrap/lib/values.yaml"]}},
    ]
    generator = {"git": {"repoURL": GIT, "directories": [{"path": "bootstrap/apps/*"}]}}
    save(
        repo,
        "bootstrap/argocd.yaml",
        application("a", "a", sources=sources),
        application_set(generator, "a", "a"),
    )
    for name in "abcd":
        repo.write(f"bootstrap/many/{name}.yaml", ONE)
    repo.git("init", "-q")

    assert list(fixes(repo)) == ["many"]


def test_render_check_and_diff_name_a_stray(repo):
    repo.write("bootstrap/patches/sysctl.yaml", PATCH)
    repo.commit()

    for command in (["render", repo.out, "--as=patch"], ["check", "--quick"], ["diff"]):
        outcome = repo.run(*command).expect(0, "warning: bootstrap/patches/sysctl.yaml", "talos.d/")
        assert outcome.text.count("warning: ") == 1


@pytest.mark.parametrize("entry", [{}, {"net": {"namespace": "net"}}], ids=["alone", "with-an-entry"])
def test_a_misnamed_values_file_is_one_finding(repo, entry):
    repo.vendor_chart("net")
    repo.write("bootstrap/net_values.yaml", PIN + "a: 1\n")
    repo.configure(charts=entry)
    save(repo, "bootstrap/user.yaml", thing("ConfigMap", "user", "net"))

    (finding,) = repo.run("check", "--format=json").expect(1).findings

    assert finding["file"] == "bootstrap/net_values.yaml"
    repo.render().expect(2, "rename it to bootstrap/net-values.yaml")


@pytest.mark.parametrize(
    ("name", "text", "better"),
    [
        ("net.values.yaml", PIN, "net-values.yaml"),
        ("net-vaules.yaml", PIN + "kind: DaemonSet\n", "net-values.yaml"),
        ("net-values-prod.yaml", "a: 1\n", "net-values.yaml"),
        ("charts/net-values.yaml", PIN, "net-values.yaml"),
        ("talos-control-plane.yaml", PATCH, "talos-controlplane.yaml"),
        ("talos_worker.yaml.j2", PATCH, "talos-worker.yaml.j2"),
    ],
)
def test_a_misnamed_file_that_a_render_needs_is_an_error(repo, name, text, better):
    repo.write(f"bootstrap/{name}", text)
    repo.configure(charts={"net": {}} if "net" in name else {})
    errors = []

    Repository.open(repo.root, errors.append)

    assert errors[0].file == f"bootstrap/{name}"
    assert errors[0].fix.startswith(f"rename it to bootstrap/{better};")
    assert [error.message for error in errors[1:]] == ["no pin for the chart"] * ("prod" in name)


@pytest.mark.parametrize("reader", yaml.Reader)
def test_two_objects_need_a_marker(reader):
    volumes = [f"apiVersion: v1alpha1\nkind: VolumeConfig\nname: {name}\n" for name in "ab"]
    for first, second in ((ONE, TWO), volumes):
        with pytest.raises(InputError, match="no `---` before it") as caught:
            yaml.load_all(f"{first}\n{second}", "", reader)
        assert caught.value.line == first.count("\n") + 2


def test_a_repeated_key_that_loses_no_object_is_read():
    assert yaml.load_all(f"apiVersion: v1\nkind: Secret\n{ONE}", "") == yaml.load_all(ONE, "")


def test_a_missing_marker_is_one_finding_wherever_it_is(repo):
    repo.chart("app", values="a: 1\n" + ONE)
    repo.chart("joined", ONE + TWO)
    for path in ("bootstrap/two.yaml", "deploy/default/two.yaml"):
        repo.write(path, ONE + TWO)

    findings = repo.run("check", "--format=json").expect(1).findings

    assert [
        (f["file"], f.get("line"), "no `---`" in f["message"]) for f in findings if f["severity"] != "note"
    ] == [
        ("bootstrap/app-values.yaml", 4, True),
        ("bootstrap/joined-values.yaml", None, True),
        ("bootstrap/two.yaml", 5, True),
        ("deploy/default/two.yaml", 5, True),
    ]


def test_a_crd_that_two_subcharts_ship_is_kept_once(repo):
    def ship(*scopes):
        files = {}
        for name, scope in zip("ab", scopes, strict=True):
            files[f"charts/{name}/Chart.yaml"] = f"{{apiVersion: v2, name: {name}, version: 1.0.0}}"
            files[f"charts/{name}/crds/crd.yaml"] = yaml.dump(crd("example.com", "Widget", scope=scope))
        repo.chart("app", files=files)
        return repo.run("render", "-", "--as=manifests")

    assert ship("Cluster", "Cluster").expect(0).out.count("kind: CustomResourceDefinition") == 1
    ship("Cluster", "Namespaced").expect(2, "is defined twice", "`drop` both")
