"""What talosmith knows of kube-apiserver, held against the real one."""

import json

import pytest

from support.manifests import thing
from talosmith.model import yaml
from talosmith.model.errors import ProgramError
from talosmith.programs import sandbox
from talosmith.talos.api_server import unique_entries
from talosmith.talos.apis import built_in_apis
from talosmith.talos.config import MachineConfig

EXEMPTIONS = {"namespaces": ["a", "a"], "runtimeClasses": ["b", "b"], "usernames": ["c", "c"]}
AUTHORIZERS = [{"type": "Node", "name": "d"}, {"type": "RBAC", "name": "d"}, {"type": "RBAC", "name": "e"}]


def api_server_patch(**settings):
    return {"cluster": {"apiServer": settings}}


def pod_security(exemptions):
    kind = {"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration"}
    return {"name": "PodSecurity", "configuration": kind | {"exemptions": exemptions}}


def repeated(*documents):
    entries = unique_entries(MachineConfig(documents))
    return sorted({value for what, value in entries if entries.count((what, value)) > 1})


def served(api):
    names = set()
    for version in ["v1", *(v["groupVersion"] for g in api.get("/apis")["groups"] for v in g["versions"])]:
        resources = api.get("/api/v1" if version == "v1" else f"/apis/{version}")["resources"]
        names |= {version, *(f"{version}/{r['kind']}" for r in resources if "/" not in r["name"])}
    return sorted(names)


@pytest.fixture(scope="module")
def api():
    with sandbox.api_server(["--disable-admission-plugins=ServiceAccount"]) as server:
        yield server.api


def test_the_table_of_apis_is_what_the_server_serves(api):
    assert served(api) == built_in_apis(api.version().series)


def test_and_what_it_serves_as_the_version_before(api):
    minor = api.version().series[1] - 1
    with sandbox.api_server([f"--emulated-version=1.{minor}"]) as server:
        assert served(server.api) == built_in_apis((1, minor))


def test_a_chart_finds_the_kinds_of_the_pinned_kubernetes(repo, each_helm):
    asked = ["policy/v1/PodDisruptionBudget", "apiregistration.k8s.io/v1", "networking.k8s.io/v1/ServiceCIDR"]
    answers = " ".join(f'{{{{ .Capabilities.APIVersions.Has "{name}" }}}}' for name in asked)
    repo.chart("app", f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  has: {answers}\n")
    repo.talos(kubernetes="v1.32.0")

    assert repo.objects("--keyless")["ConfigMap/app/a"]["data"]["has"] == "true true false"


def test_the_server_does_not_start_with_a_repeated_exemption():
    plugin = pod_security(EXEMPTIONS)
    file = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [plugin]}
    flag = "--admission-control-config-file={folder}/file.json"
    with pytest.raises(ProgramError) as caught, sandbox.api_server([flag], {"file.json": json.dumps(file)}):
        pass

    assert all(f"exemptions.{key}[1]: Duplicate value" in caught.value.message for key in EXEMPTIONS)
    assert repeated(api_server_patch(admissionControl=[plugin])) == ["a", "b", "c"]
    assert repeated({"kind": "KubeAdmissionControlConfig", **plugin}) == ["a", "b", "c"]


def test_the_server_does_not_start_with_a_repeated_authorizer(monkeypatch):
    usual = sandbox._server_arguments  # its mode cannot stand beside the file
    monkeypatch.setattr(
        sandbox,
        "_server_arguments",
        lambda *ports: [a for a in usual(*ports) if "authorization-mode" not in a],
    )
    kind = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthorizationConfiguration"}
    files = {"file.json": json.dumps(kind | {"authorizers": AUTHORIZERS})}
    with (
        pytest.raises(ProgramError) as caught,
        sandbox.api_server(["--authorization-config={folder}/file.json"], files),
    ):
        pass

    assert caught.value.message.count("Duplicate value") == 2
    assert repeated(api_server_patch(authorizationConfig=AUTHORIZERS)) == ["RBAC", "d"]
    assert repeated(*({"kind": "KubeAuthorizerConfig", **entry} for entry in AUTHORIZERS)) == ["RBAC", "d"]
    assert (
        repeated(api_server_patch(authorizationConfig=[{"type": "Webhook", "name": n} for n in "ab"])) == []
    )


def test_a_pod_cannot_mount_one_path_twice(api):
    container = {"name": "a", "image": "a", "volumeMounts": [{"name": "a", "mountPath": "/a"}] * 2}
    pod = thing("v1", "Pod", "a", spec={"containers": [container], "volumes": [{"name": "a"}]})

    assert "must be unique" in api.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod).message
    assert repeated(api_server_patch(extraVolumes=[{"mountPath": "/a"}] * 2)) == ["/a"]


def test_render_and_check_stop_at_an_exemption_that_talos_has_already(repo):
    def exempt(*namespaces):
        plugin = {"name": "PodSecurity", "configuration": {"exemptions": {"namespaces": list(namespaces)}}}
        repo.write(
            "bootstrap/talos-controlplane.yaml", yaml.dump(api_server_patch(admissionControl=[plugin]))
        )

    repo.configure(nodes=[{"name": "cp1"}, {"name": "cp2"}])
    exempt("storage", "kube-system")
    repo.render().expect(2, "talos-controlplane.yaml:9: kube-system would appear twice", "remove it here")
    (finding,) = repo.run("check", "--format=json").expect(1).findings
    assert (finding["file"], finding["line"]) == ("bootstrap/talos-controlplane.yaml", 9)
    exempt("storage")
    repo.render("--node=cp1").expect(0)
