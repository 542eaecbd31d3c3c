"""`check` reports the Applications that Argo CD refuses."""

from support.apps import GIT, application, application_set, hand_over, save, thing
from talosmith.model import yaml

FOLDERS = {"git": {"repoURL": GIT, "directories": [{"path": "deploy/*"}]}}
ANYWHERE = [{"server": "*", "namespace": "*"}]


def app(name, project="default", namespace="default", path="apps/plain"):
    return application(name, namespace, project=project, source={"repoURL": GIT, "path": path})


def project(name, **spec):
    spec = {"sourceRepos": ["*"], "destinations": ANYWHERE, **spec}
    return thing("AppProject", name, "default", "argoproj.io/v1", spec=spec)


def check(repo, rule):
    return repo.run("check", "--format", "json").of(rule)


def test_refused_applications(repo):
    for folder in ("deploy/taken", "deploy/adopted", "apps/plain"):
        save(repo, f"{folder}/all.yaml", thing("ConfigMap", "x"))
    save(repo, "apps/wide/all.yaml", thing("Namespace", "wide"), thing("ConfigMap", "x", "kube-system"))
    save(repo, "setup/project.yaml", project("by-hand"))
    twice = application_set({"list": {"elements": [{"k": "1"}, {"k": "2"}]}}, "twice", "apps/plain")
    twice["metadata"]["name"] = "second"
    hand_over(
        repo,
        application_set(FOLDERS, "{{ .path.basename }}", "{{ .path.path }}"),
        twice,
        app("taken"),
        app("adopted", path="deploy/adopted"),
        app("misspelt", "teem"),
        app("loose", "by-hand"),
        app("fine", "team", "team-a"),
        app("denied", "team", "team-x"),
        app("wide", "team", "team-a", "apps/wide"),
        app("foreign", "closed"),
        project(
            "team",
            sourceRepos=["https://git.example.com/*"],
            destinations=[
                {"name": "in-cluster", "namespace": "team-*"},
                {"server": "*", "namespace": "!team-x"},
            ],
        ),
        project("closed", sourceRepos=["https://*"], namespaceResourceBlacklist=[{"kind": "Config*"}]),
    )
    expected = [
        ("denied", "the namespace 'team-x'"),
        ("foreign", "the kind ConfigMap"),
        ("foreign", f"the source {GIT}"),
        ("misspelt", "no AppProject is named teem"),
        ("taken", "overwrites this Application"),
        ("twice", "twice twice"),
        ("wide", "the kind Namespace"),
    ]
    found = sorted((finding["app"], finding["message"]) for finding in check(repo, "invalid-input"))
    assert [name for name, _ in found] == [name for name, _ in expected]
    assert all(cause in message for (_, message), (_, cause) in zip(found, expected, strict=True))


def test_one_limit_of_a_project_is_one_finding_for_all_its_apps(repo):
    save(repo, "apps/plain/all.yaml", thing("ConfigMap", "x"))
    hand_over(repo, app("a", "team", "a"), app("b", "team", "b"), project("team", sourceRepos=[]))
    (finding,) = check(repo, "invalid-input")
    assert [line.split(": ")[1] for line in finding["detail"].split("\n")] == ["the app a", "the app b"]


def test_a_preview_app_is_named_and_a_project_from_elsewhere_is_no_error(repo):
    save(repo, "apps/plain/all.yaml", thing("ConfigMap", "x"))
    preview = application_set({"pullRequest": {}}, "pr-{{ .number }}", "apps/plain", create=False)
    hand_over(repo, preview, app("other", "by-hand"))
    outcome = repo.run("check", "--format", "json")
    (missing,) = outcome.of("missing-namespace")
    assert (missing["app"], "sample pull request" in missing["message"]) == ("pr-9999", True)
    assert [f["severity"] for f in outcome.of("unread") if "by-hand" in f["message"]] == ["warning"]
    assert outcome.of("invalid-input") == []


def test_an_encrypted_name_of_a_cluster_is_never_used(repo):
    save(repo, "apps/plain/all.yaml", thing("ConfigMap", "x"))
    labels = {"argocd.argoproj.io/secret-type": "cluster"}
    data = {"name": "home", "server": "https://kubernetes.default.svc", "config": "{}"}
    secret = yaml.dump(thing("Secret", "c", "default", metadata={"labels": labels}, stringData=data))
    hand_over(repo, application_set({"clusters": {}}, "{{ .name }}", "apps/plain"))
    repo.encrypt("bootstrap/clusters.sops.yaml", secret)
    (unread,) = check(repo, "unread")
    assert "needs name of the cluster in bootstrap/clusters.sops.yaml" in unread["message"]
    repo.encrypt("bootstrap/clusters.sops.yaml", secret, "--encrypted-regex", "^config$")
    assert check(repo, "unread") == []


def test_a_name_that_is_refused_is_one_finding(repo):
    folders = application_set(FOLDERS, "{{ .path.basename }}", "{{ .path.path }}", create=False)
    hand_over(repo, folders, app("spaced", namespace="No_Good"))
    save(repo, "apps/plain/all.yaml", thing("ConfigMap", "x"))
    save(repo, "deploy/My_App/all.yaml", thing("ConfigMap", "x"))
    repo.write("deploy/My_Chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}\n")
    found = repo.run("check", "--format", "json").findings
    assert sorted(finding["message"] for finding in found) == [
        "'My_App' is not a valid name for an Application",
        "'My_Chart' is not a valid name for an Application",
        "the app spaced goes to 'No_Good', not a valid namespace",
    ]


def test_an_application_of_the_same_name_in_another_namespace_is_named(repo):
    second = app("web")
    second["metadata"]["namespace"] = "kube-system"
    hand_over(repo, app("web"), second)
    save(repo, "apps/plain/all.yaml", thing("ConfigMap", "x"))
    (found,) = check(repo, "unread")
    assert "Application/kube-system/web was not followed" in found["message"]


def test_no_source_is_a_mistake_and_a_hydrator_is_unread(repo):
    hand_over(repo, application("bare", "a"), application("wet", "b", sourceHydrator={"drySource": {}}))
    found = repo.run("check", "--format", "json").findings
    assert sorted((f["app"], f["rule"]) for f in found) == [("bare", "invalid-input"), ("wet", "unread")]
