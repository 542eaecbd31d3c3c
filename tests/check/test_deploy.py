"""deploy/ is read as Argo CD reads it."""

import json

import pytest

from support.apps import GIT, application, application_set, hand_over, save, thing
from support.charts import SETTINGS, archive
from talosmith.model import yaml
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot

CHART = {"repoURL": "http://127.0.0.1:9", "chart": "web", "targetRevision": "1.0.0"}


def read(repo, offline=True):
    return Snapshot(Repository.open(repo.root), Sources(offline=offline)).apps


def ids(deployment):
    return {app.name: [str(each.id) for each in app.objects] for app in deployment.apps}


def values(deployment, name):
    (app,) = (each for each in deployment.apps if each.name == name)
    return json.loads(app.objects[0].body["data"]["values"])


def test_plain_files(repo):
    hook = {"annotations": {"helm.sh/hook": "test"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "sync-"}}
    save(
        repo,
        "deploy/a/all.yaml",
        thing("ConfigMap", "top"),
        thing("Namespace", "n", "x"),
        thing("Pod", "t", metadata=hook),
        job,
    )
    save(repo, "deploy/a/below/more.yaml", thing("ConfigMap", "below"))
    save(repo, "deploy/a/below/not.yaml", thing("ConfigMap", "excluded"))
    repo.write("deploy/a/values.yaml", "just: values\n")
    hand_over(repo)
    top = ["ConfigMap/a/top", "Namespace/n", "Job/a/sync-generated"]
    assert ids(read(repo)) == {"a": top}
    repo.configure(deploy=[{"path": "deploy/a", "namespace": "a", "recurse": True, "exclude": "*/not.yaml"}])
    assert ids(read(repo)) == {"a": [*top, "ConfigMap/a/below"]}


@pytest.mark.parametrize(
    ("generator", "name", "path", "go"),
    [
        (
            {"git": {"repoURL": GIT, "directories": [{"path": "deploy/*"}]}},
            "{{path.basename}}",
            "{{path}}",
            False,
        ),
        (
            {"git": {"repoURL": GIT, "files": [{"path": "deploy/**/app.txt"}]}},
            "{{ .app | lower }}",
            "{{ .path.path }}",
            True,
        ),
        (
            {
                "matrix": {
                    "generators": [
                        {"clusters": {}},
                        {"git": {"repoURL": GIT, "directories": [{"path": "deploy/*"}]}},
                    ]
                }
            },
            "{{ index .path.segments 1 }}",
            "{{ .path.path }}",
            True,
        ),
        ({"list": {"elements": [{"app": "a"}]}}, "{{app}}", "deploy/{{app}}", False),
    ],
)
def test_generators(repo, generator, name, path, go):
    save(repo, "deploy/a/all.yaml", thing("ConfigMap", "x"))
    repo.write("deploy/a/app.txt", "app: A\n")
    hand_over(repo, application_set(generator, name, path, go=go))
    deployment = read(repo)
    assert (ids(deployment), deployment.findings) == ({"a": ["ConfigMap/a/x"]}, [])


def test_charts_get_their_values_in_argo_cds_order(repo):
    repo.vendor_chart("web")
    repo.write("deploy/remote/values.yaml", "a: file\nb: file\nc: file\n")
    helm = {
        "valueFiles": ["$git/deploy/remote/values.yaml"],
        "values": "b: inline\nc: inline\n",
        "parameters": [{"name": "c", "value": "3"}],
    }
    repo.write(
        "deploy/local/Chart.yaml",
        "apiVersion: v2\nname: local\nversion: 1.0.0\n"
        "dependencies: [{name: web, version: 1.0.0, repository: 'http://127.0.0.1:9'}]\n",
    )
    repo.write("deploy/local/values.yaml", "web: {a: 1}\n")
    hand_over(
        repo,
        application("remote", "a", sources=[CHART | {"helm": helm}, {"repoURL": GIT, "ref": "git"}]),
        application("local", "b", source={"repoURL": GIT, "path": "deploy/local"}),
    )
    deployment = read(repo)
    assert deployment.findings == []
    assert values(deployment, "remote") == {"a": "file", "b": "inline", "c": 3}
    assert values(deployment, "local") == {"a": 1, "global": {}}
    assert not (repo.root / "deploy/local/charts").exists()
    repo.run("vendor", repo.out).expect(0, "web-1.0.0.tgz")


def test_a_kustomization_with_a_base_a_chart_and_overrides(repo):
    repo.vendor_chart("web", SETTINGS)
    save(repo, "deploy/base/map.yaml", thing("ConfigMap", "base"))
    repo.write("deploy/base/kustomization.yaml", "resources: [map.yaml]\n")
    save(repo, "deploy/a/patch.yaml", thing("ConfigMap", "base", data={"patched": "yes"}))
    chart = {"name": "web", "repo": CHART["repoURL"], "version": "1.0.0", "releaseName": "web"}
    save(
        repo,
        "deploy/a/kustomization.yaml",
        {"resources": ["../base"], "helmCharts": [chart], "patches": [{"path": "patch.yaml"}]},
    )
    hand_over(
        repo,
        application("a", "a", source={"repoURL": GIT, "path": "deploy/a", "kustomize": {"namePrefix": "p-"}}),
    )
    deployment = read(repo)
    assert (ids(deployment), deployment.findings) == ({"a": ["ConfigMap/a/p-base", "ConfigMap/a/p-web"]}, [])
    base = deployment.apps[0].objects[0]
    assert (base.file, base.body["data"]) == ("deploy/base/map.yaml", {"patched": "yes"})


def test_kustomize_reaches_no_network_when_offline(repo, web):
    hand_over(repo)
    save(repo, "deploy/a/map.yaml", thing("ConfigMap", "local"))
    remote = [f"{web.url}/file.yaml", f"{web.url}/owner/repo//folder?ref=v1"]
    save(repo, "deploy/a/kustomization.yaml", {"resources": ["map.yaml", *remote]})
    save(repo, "deploy/b/kustomization.yaml", {"patches": [{"path": f"{web.url}/patch.yaml"}]})
    deployment = read(repo)
    assert web.requests == []
    assert ids(deployment) == {"a": ["ConfigMap/a/local"], "b": []}
    assert ([each.rule for each in deployment.findings], deployment.complete) == (["unread"] * 3, False)
    repo.vendor_manifest(remote[0], yaml.dump(thing("ConfigMap", "vendored")))
    assert "ConfigMap/a/vendored" in ids(read(repo))["a"]


def test_what_cannot_be_read_is_said(repo):
    save(repo, "deploy/known/all.yaml", thing("ConfigMap", "x"))
    save(repo, "deploy/stray/all.yaml", thing("ConfigMap", "x"))
    save(repo, "deploy/loose.yaml", thing("ConfigMap", "x"))
    repo.write("deploy/known/settings.yaml", "a Pod reads this: [\n")
    hand_over(
        repo,
        application("known", "a", source={"repoURL": GIT, "path": "deploy/known"}),
        application("chart", "b", source=CHART),
        application(
            "foreign", "c", source={"repoURL": "https://me:hunter2@example.com/x.git", "path": "k8s"}
        ),
        application_set({"pullRequest": {}}, "x", "x"),
    )
    fragments = (
        "chart web 1.0.0",
        "another repository",
        "pullRequest",
        "deploy/loose.yaml: no Application points to this file",
        "deploy/stray: no Application points to this folder",
    )
    assert "hunter2" not in repo.run("check").expect(0, *fragments).text


def test_many_apps_that_are_unread_for_one_reason_are_one_finding(repo):
    charts = [application(name, name, source=CHART | {"chart": name}) for name in "abcd"]
    hand_over(repo, *charts)
    (finding,) = repo.run("check", "--format", "json").expect(0).findings
    assert (finding["rule"], finding["message"]) == ("unread", "4 apps could not be read in full")
    assert all(f"the chart {name} 1.0.0" in finding["detail"] for name in "abcd")


def test_what_an_unread_part_may_create_is_a_note(repo):
    def verdicts():
        findings = repo.run("check", "--format", "json").of("missing-namespace")
        return {finding["object"]["name"]: finding["severity"] for finding in findings}

    save(repo, "apps/partly/all.yaml", thing("ConfigMap", "beside", "monitoring"))
    save(repo, "apps/whole/all.yaml", thing("ConfigMap", "apart", "nowhere"))
    apps = [
        application("partly", "a", sources=[CHART, {"repoURL": GIT, "path": "apps/partly"}]),
        application("whole", "b", source={"repoURL": GIT, "path": "apps/whole"}),
    ]
    hand_over(repo, *apps)
    assert verdicts() == {"beside": "note", "apart": "warning"}
    repo.write("apps/url/kustomization.yaml", "resources: [http://127.0.0.1:9/nowhere-operator.yaml]\n")
    hand_over(repo, *apps, application("url", "c", source={"repoURL": GIT, "path": "apps/url"}))
    assert set(verdicts().values()) == {"note"}
    hand_over(repo, *apps, application("more-apps", "argocd", source={"repoURL": GIT, "path": "gone"}))
    assert set(verdicts().values()) == {"note"}


def test_a_chart_may_need_an_api_from_an_unread_app(repo):
    template = '{{ if not (.Capabilities.APIVersions.Has "a.io/v1") }}{{ fail "needs a.io/v1" }}{{ end }}'
    (repo.vendor / "picky-1.0.0.tgz").write_bytes(archive("picky", template))
    picky = application("picky", "a", source=CHART | {"chart": "picky"})
    hand_over(repo, picky)
    repo.run("check").expect(1, "needs a.io/v1")
    hand_over(repo, picky, application("absent", "b", source=CHART))
    repo.run("check").expect(0, "may come from an app that was not read")


def test_an_app_stays_inside_the_repository(repo):
    save(repo, "deploy/a/kustomization.yaml", {"resources": ["../../../key.txt"]})
    save(repo, "deploy/b/kustomization.yaml", {"resources": ["absent.yaml"]})
    hand_over(repo)
    repo.run("check").expect(
        1, "is outside the repository", "deploy/b/kustomization.yaml:1: app b: resources names absent.yaml"
    )


def test_vendor_names_a_chart_at_a_range(repo):
    source = {"repoURL": "http://127.0.0.1:9", "chart": "web", "targetRevision": "1.*"}
    hand_over(repo, application("web", "web", source=source))
    repo.run("vendor", repo.out).expect(0, "bootstrap/argocd.yaml", "'1.*' is not an exact version")
