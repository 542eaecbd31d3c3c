"""Argo CD's own settings and plugins, wherever in git they stand."""

import pytest

from support.apps import GIT, application, application_set, hand_over, save, thing
from support.charts import SETTINGS
from talosmith.model import yaml

WITH_CHART = "helmCharts: [{name: web, repo: 'http://127.0.0.1:9', version: 1.0.0, valuesInline: {a: old}}]\n"


def app(name, **source):
    return application(name, name, source={"repoURL": GIT, "path": f"apps/{name}", **source})


def argocd_cm(options):
    return thing("ConfigMap", "argocd-cm", "default", data={"kustomize.buildOptions": options})


def plugin(command, name="builder", **spec):
    generate = {"command": ["sh", "-c"], "args": [command]}
    return thing(
        "ConfigManagementPlugin", name, api="argoproj.io/v1alpha1", spec={"generate": generate, **spec}
    )


def said(repo, command, *rules):
    found = repo.run(command, "--format", "json").findings
    return sorted((f.get("app", ""), f["message"]) for f in found if f["rule"] in rules)


@pytest.fixture
def web(repo):
    repo.vendor_chart("web", SETTINGS)
    repo.write("apps/web/kustomization.yaml", WITH_CHART)
    return repo


def test_a_cluster_secret_counts_for_what_was_followed_before_it(repo):
    labelled = {"clusters": {"selector": {"matchLabels": {"tier": "prod"}}}}
    by_name = app("named")
    by_name["spec"]["destination"]["name"] = "home"
    hand_over(repo, application_set(labelled, "on-{{ .name }}", "apps/named"), by_name, app("outer"))
    save(repo, "apps/outer/inner.yaml", app("inner"))
    labels = {"argocd.argoproj.io/secret-type": "cluster", "tier": "prod"}
    data = {"name": "home", "server": "https://kubernetes.default.svc"}
    save(repo, "apps/inner/home.yaml", thing("Secret", "home", stringData=data, metadata={"labels": labels}))
    save(repo, "apps/named/all.yaml", thing("ConfigMap", "c", data={"a": "old"}))
    repo.commit()
    assert said(repo, "check", "unread") == []

    repo.edit("apps/named/all.yaml", "old", "new")
    assert [name for name, _ in said(repo, "diff", "object-changed", "unread")] == ["named", "on-home"]


def test_what_is_applied_by_hand_is_still_read_after_a_late_cluster_secret(repo):
    save(repo, "bootstrap/root.yaml", app("outer"))
    repo.configure(skip=["root.yaml"])
    labels = {"argocd.argoproj.io/secret-type": "cluster"}
    data = {"name": "home", "server": "https://kubernetes.default.svc"}
    save(repo, "apps/outer/home.yaml", thing("Secret", "home", stringData=data, metadata={"labels": labels}))
    save(repo, "deploy/stray/all.yaml", thing("ConfigMap", "c"))
    save(repo, "deploy/loose.yaml", thing("ConfigMap", "d"))
    repo.commit()
    repo.run("check").expect(0, "4 apps and 4 objects")


def test_the_build_options_of_an_app_count_over_those_of_talos(web):
    hand_over(web, app("web"), app("argocd"))
    save(web, "apps/argocd/settings.yaml", argocd_cm(""))
    ((name, message),) = said(web, "check", "invalid-input")
    assert name == "web" and "lacks --enable-helm" in message

    save(web, "bootstrap/settings.yaml", argocd_cm(""))
    save(web, "apps/argocd/settings.yaml", argocd_cm("--enable-helm"))
    web.commit()
    assert said(web, "check", "invalid-input") == []
    web.edit("apps/web/kustomization.yaml", "old", "new")
    assert [name for name, _ in said(web, "diff", "object-changed", "not-compared")] == ["web"]
    web.run("diff").expect(1)


def test_a_plugin_that_may_claim_an_app_is_named_and_makes_no_false_error(web):
    hand_over(web, app("web"))
    text = yaml.dump(plugin("make", discover={"fileName": "kustomization.yaml"}))
    save(web, "bootstrap/settings.yaml", argocd_cm(""), thing("ConfigMap", "cmp", data={"plugin.yaml": text}))
    ((_, message),) = said(web, "check", "invalid-input", "unread")
    assert "the plugin builder may be used for apps" in message


HELM = "kustomize build --enable-helm"


@pytest.mark.parametrize(
    ("name", "definition", "complaint"),
    [
        ("builder", {"configs": {"cmp": {"plugins": {"builder": plugin(HELM)["spec"]}}}}, None),
        (
            "builder-v1",
            thing("ConfigMap", "c", data={"p": yaml.dump(plugin(f"{HELM} .", version="v1"))}),
            None,
        ),
        ("builder", plugin("kustomize build"), "the plugin builder lacks --enable-helm"),
        ("builder", plugin(f"{HELM} | envsubst"), "rendered by a plugin"),
        ("builder", plugin(HELM, init={"command": ["make"]}), "rendered by a plugin"),
        ("other", plugin(HELM), "rendered by a plugin"),
    ],
)
def test_a_plugin_is_read_only_if_it_just_runs_kustomize(web, name, definition, complaint):
    hand_over(web, app("web", plugin={"name": name}))
    save(web, "setup/argocd.yaml", definition)
    found = said(web, "check", "invalid-input", "unread")
    assert [complaint in message for _, message in found] == ([True] if complaint else [])


def test_such_a_plugin_tells_a_chart_of_no_crd(web):
    web.vendor_chart(
        "web", '{{ if .Capabilities.APIVersions.Has "argoproj.io/v1" }}{{ fail "told" }}{{ end }}'
    )
    save(web, "apps/plain/kustomization.yaml", yaml.load(WITH_CHART, ""))
    hand_over(web, app("web", plugin={"name": "builder"}), app("plain"))
    save(web, "setup/plugin.yaml", plugin(HELM))
    assert [name for name, _ in said(web, "check", "invalid-input", "unread")] == ["plain"]


def test_diff_follows_such_a_plugin_and_sees_it_change(web):
    hand_over(web, app("web", plugin={"name": "builder"}))
    save(web, "setup/plugin.yaml", plugin(HELM))
    web.commit()
    web.edit("apps/web/kustomization.yaml", "old", "new")
    assert [name for name, _ in said(web, "diff", "object-changed")] == ["web"]

    web.commit()
    save(web, "setup/plugin.yaml", plugin("make"))
    web.run("diff").expect(1, "not read in full: web")
