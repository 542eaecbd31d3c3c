"""A cluster at clusters/prod/, whose apps lie anywhere in the git repository."""

import shutil

import pytest

from support.apps import GIT, application, application_set, hand_over, save, thing
from support.charts import SETTINGS
from support.commands import talosmith


def settings(value, name="settings", **more):
    return thing("ConfigMap", name, data={"a": value}, **more)


def app(name, path, **source):
    return application(name, name, source={"repoURL": GIT, "path": path, **source})


def move_down(repo, *, remote=True):
    (repo.root / "clusters/prod").mkdir(parents=True, exist_ok=True)
    shutil.move(repo.root / "bootstrap", repo.root / "clusters/prod")
    repo.commit()
    if remote:
        repo.git("remote", "add", "origin", GIT)
    repo.root /= "clusters/prod"


@pytest.mark.parametrize("remote", [True, False])
def test_every_kind_of_source_is_read_and_compared(repo, remote):
    repo.vendor_chart("web", SETTINGS)
    chart = {"repoURL": "http://127.0.0.1:9", "chart": "web", "targetRevision": "1.0.0"}
    chart["helm"] = {"valueFiles": ["$git/clusters/*/web.yaml"]}
    folders = {"git": {"repoURL": GIT, "directories": [{"path": "clusters/*/team-*"}]}}
    hand_over(
        repo,
        application_set(folders, "{{ index .path.segments 1 }}-team", "{{ .path.path }}"),
        application("chart", "chart", sources=[chart, {"repoURL": GIT, "ref": "git"}]),
        app("edited", "apps/edited", kustomize={"namePrefix": "x-"}),
        app("overlay", "clusters/prod/overlay"),
        app("plain", "clusters", directory={"recurse": True, "include": "prod/plain.yaml"}),
    )
    repo.write("apps/edited/kustomization.yaml", "resources: [../../base]\n")
    repo.write("clusters/prod/overlay/kustomization.yaml", "resources: [../../../base]\n")
    repo.write("base/kustomization.yaml", "resources: [all.yaml]\n")
    manifests = ["base/all.yaml", "clusters/prod/plain.yaml"]
    manifests += (f"clusters/{name}/team-a/all.yaml" for name in ("prod", "test"))
    for path in manifests:
        save(repo, path, settings("old"))
    repo.write("clusters/prod/web.yaml", "a: old\n")
    # A folder of the same name in the cluster's own must not be taken for it.
    save(repo, "clusters/prod/apps/edited/all.yaml", settings("decoy"))
    move_down(repo, remote=remote)
    repo.run("check").expect(0, "6 apps")

    for path in (*manifests, "clusters/prod/web.yaml"):
        repo.edit(f"../../{path}", "old", "new")
    outcome = repo.run("diff", "--format", "json").expect(1)
    assert sorted((f["app"], f["rule"], f["file"]) for f in outcome.findings) == [
        ("chart", "object-changed", "bootstrap/argocd.yaml"),
        ("edited", "object-changed", "../../base/all.yaml"),
        ("overlay", "object-changed", "../../base/all.yaml"),
        ("plain", "object-changed", "plain.yaml"),
        ("prod-team", "object-changed", "team-a/all.yaml"),
        ("test-team", "object-changed", "../test/team-a/all.yaml"),
    ]


def test_a_path_that_counts_from_the_clusters_folder_is_a_mistake(repo):
    hand_over(repo, app("web", "apps/web"))
    save(repo, "clusters/prod/apps/web/all.yaml", settings("a"))
    move_down(repo)
    repo.run("check").expect(1, "names apps/web, which is not a folder", "write clusters/prod/apps/web")

    repo.git("remote", "remove", "origin")
    repo.run("check").expect(0, "1 app")


def test_no_path_leaves_the_git_repository(repo):
    save(repo, "../outside/all.yaml", settings("a"))
    (repo.root / "link").symlink_to(repo.root.parent / "outside")
    hand_over(repo, app("up", "../outside"), app("linked", "link"))
    move_down(repo)
    found = repo.run("check", "--format", "json").of("invalid-input")
    assert sorted((f["app"], f["message"]) for f in found) == [
        ("linked", "../../link is outside the repository"),
        ("up", "../../../outside is outside the repository"),
    ]


def test_the_rules_on_files_reach_an_apps_files(repo):
    hand_over(repo, app("web", "apps/web"))
    save(repo, "apps/web/login.yaml", thing("Secret", "login", stringData={"password": "hunter2-hunter2"}))
    move_down(repo)
    outcome = repo.run("check", "--format", "json").expect(1)
    assert [f["file"] for f in outcome.of("plaintext-secret")] == ["../../apps/web/login.yaml"]
    assert "hunter" not in outcome.text


@pytest.mark.parametrize(("github", "place"), [("me/infra", "clusters/new/"), ("me/other", "")])
def test_init_writes_paths_from_the_top_of_the_repository_that_argo_cd_reads(repo, github, place):
    repo.commit()
    repo.git("remote", "add", "origin", "git@github.com:me/infra.git")
    options = ("--name=new", "--endpoint=https://192.0.2.10:6443", f"--github={github}")
    talosmith("init", repo.root / "clusters/new", *options, f"--key-file={repo.base}/new.txt").expect(0)
    assert f"path: {place}bootstrap\n" in repo.read("clusters/new/bootstrap/argocd-apps.yaml")
    assert f"path: {place}deploy/*\n" in repo.read("clusters/new/bootstrap/argocd-repos.yaml")
