"""Who can run drift, how it reaches the server, and what it does when it cannot."""

import json
import sys
from datetime import timedelta

import pytest

from support.cluster import wait_for
from support.leaks import LeakWatch
from support.servers import WebServer
from talosmith.model import certificates, yaml

TWO = """\
{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {a: b}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME}}
"""


def granted(site, *selection):
    """A new user with what --print-rbac prints: the name, a kubeconfig, and the printed objects."""
    user, token = site.cluster.account()
    printed = site.repo.run("drift", "--print-rbac", user, *selection).expect(0).out
    site.cluster.load(yaml.load_all(printed, ""), "replace")
    return user, site.cluster.kubeconfig_for({"token": token}), yaml.load_all(printed, "")


def test_the_printed_roles_suffice_name_no_secret_and_only_get_is_sent(site):
    site.repo.write(
        "bootstrap/key.yaml", f"{{apiVersion: v1, kind: Secret, metadata: {{name: {site.name}}}}}"
    )
    site.load()
    wait_for(lambda: site.cluster.api.get(f"/openapi/v3/apis/{site.name}.example.com/v1"))
    user, kubeconfig, printed = granted(site)

    wait_for(lambda: site.repo.run("drift", "--kubeconfig", kubeconfig).code == 0)

    rules = [rule for each in printed for rule in each.get("rules", [])]
    assert all(rule["verbs"] == ["get"] and rule["resourceNames"] for rule in rules)
    assert not any("secrets" in rule["resources"] for rule in rules)
    events = site.cluster.audit(user)
    assert len(events) > 20
    assert {event["verb"] for event in events} == {"get"}


def test_what_may_not_be_read_is_said_and_the_rest_is_still_checked(site):
    site.load(TWO)
    site.patch("configmap", ("replace", "/data/a", "c"))
    _, kubeconfig, printed = granted(site, site.name, "--only=configmap")
    assert [each["kind"] for each in printed] == ["Role", "RoleBinding"]

    def drift():
        return site.repo.run("drift", "--format=json", "--kubeconfig", kubeconfig, "--context=test")

    outcome = wait_for(lambda: (each := drift()).of("changed") and each).expect(2)

    assert {each["object"]["kind"] for each in outcome.of("unreadable")} == {"Namespace", "ServiceAccount"}
    assert json.loads(outcome.out)["complete"] is False


def test_an_exec_plugin_works_and_its_token_is_not_seen(site, monkeypatch):
    site.load(TWO)
    token = site.cluster.server.token
    credential = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": token},
    }
    script = site.cluster.file(f"print({json.dumps(credential)!r})")
    plugin = {"apiVersion": credential["apiVersion"], "command": sys.executable, "args": [str(script)]}
    kubeconfig = site.cluster.kubeconfig_for({"exec": plugin | {"interactiveMode": "Never"}})
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))

    LeakWatch(site.repo.base, token).run("-C", site.repo.root, "drift", "--debug").expect(0, "No drift")


def test_tls_is_always_verified(site):
    site.chart(TWO)
    cluster = site.cluster
    other = cluster.file(certificates.authority("other", timedelta(hours=1)).certificate)
    user = {"token": cluster.server.token}

    site.drift("--ca", other).expect(2, "cannot be trusted")
    site.drift("--server", cluster.url.replace("https", "http")).expect(2, "only over TLS")
    unverified = cluster.kubeconfig_for(user, **{"insecure-skip-tls-verify": True})
    site.repo.run("drift", "--kubeconfig", unverified).expect(2, "without verifying TLS")
    mistrusting = cluster.kubeconfig_for(user, **{"certificate-authority": str(other)})
    site.repo.run("drift", "--kubeconfig", mistrusting).expect(2, "certificate")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "the kubeconfig names no cluster"),
        (["--kubeconfig=absent"], "names no file"),
        (["--print-rbac="], "names no user"),
        (["--server=https://127.0.0.1:9"], "--token-file or --github-oidc"),
        (["--server=https://127.0.0.1:9", "--context=a"], "cannot be combined"),
        (["--server=https://127.0.0.1:9", "--github-oidc=a"], "bootstrap/apiserver-ca.crt"),
        (["--server=https://127.0.0.1:9", "--token-file=not-a-file"], "--token-file: cannot read"),
    ],
)
def test_incomplete_access_options_say_what_is_missing(repo, arguments, cause):
    repo.chart("app")
    repo.run("drift", *arguments).expect(2, cause)


def test_a_selection_that_matches_nothing_is_exit_2(site):
    site.chart(TWO)
    site.drift(f"{site.name}x").expect(2, f"did you mean '{site.name}'")
    site.drift("--only=configmap", "--only=deployment").expect(2, "--only deployment matches no object")
    site.drift("--only=a/b/c/d").expect(2, "is not a target")


def test_a_server_version_other_than_the_pin_is_noted(site):
    site.repo.talos(kubernetes="v1.33.0")
    site.load(TWO)

    (note,) = site.drift().expect(0).findings

    assert (note["rule"], note["line"]) == ("server-version", 4)


def test_failing_reads_are_retried_a_few_times_and_then_reported(repo, monkeypatch):
    authority = certificates.authority("test", timedelta(hours=1))
    identity = certificates.issue(authority, "server", timedelta(hours=1), addresses=["127.0.0.1"])
    files = [repo.write(name, text) for name, text in (("crt", identity.certificate), ("key", identity.key))]
    repo.write("bootstrap/apiserver-ca.crt", authority.certificate)
    names = ("flaky", "broken", "silent", "garbled")
    bodies = {
        name: {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}}
        for name in names
    }
    repo.write("bootstrap/maps.yaml", yaml.dump_all(bodies.values()))
    monkeypatch.setenv("TALOSMITH_TIMEOUT", "2")
    maps, answers = "/api/v1/namespaces/default/configmaps", iter([503, json.dumps(bodies["flaky"]).encode()])
    with WebServer(files) as server:
        server.routes = {
            "/version": b'{"gitVersion": "v1.34.3"}',
            "/api/v1": b'{"groupVersion": "v1", '
            b'"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}]}',
            "/api/v1/namespaces/kube-system/configmaps/talos-bootstrap-manifests-inventory": (
                lambda request: request._send(404, b'{"kind": "Status"}', {})
            ),
            f"{maps}/flaky": lambda _: next(answers),
            f"{maps}/broken": 500,
            f"{maps}/silent": lambda _: server.closing.wait() and None,
            f"{maps}/garbled": b"<html>",
        }
        outcome = repo.run(
            "drift", "--format=json", "--server", server.url, "--token-file", repo.write("token", "a")
        )

    assert [each["object"]["name"] for each in outcome.expect(2).of("unreadable")] == [
        "broken",
        "silent",
        "garbled",
    ]
    assert len(outcome.findings) == 3
    assert server.requests.count(f"{maps}/broken") == 3
