"""The reference cluster's workflow, authentication config and Role, on a real API server."""

import base64
import json
import shlex
import time
from collections import UserDict
from datetime import timedelta
from pathlib import Path
from string import Template
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from support.cluster import running_cluster, wait_for
from support.leaks import LeakWatch
from support.runner import ACTION, Runner, gitlab_job, manual_example
from support.servers import WebServer
from talosmith.model import certificates, yaml
from talosmith.programs import https

PROJECT = Path(__file__).parents[2]
KEY = ec.generate_private_key(ec.SECP256R1())
CONFIG = "/api/v1/namespaces/kube-system/configmaps/cilium-config"
CHART = "{apiVersion: v1, kind: ConfigMap, metadata: {name: cilium-config}, data: {{ toJson .Values }} }"
WORKFLOW = "example/cluster/.github/workflows/cilium-drift.yml"
JOB = {
    "repository": "example/cluster",
    "ref": "refs/heads/main",
    "workflow_ref": f"{WORKFLOW}@refs/heads/main",
}
GITLAB_JOB = {
    "project_path": "example/cluster",
    "ref_path": "refs/heads/main",
    "ref_protected": "true",
    "pipeline_source": "schedule",
}
GITLAB_ISSUER = (
    "# GitLab signs tokens for anyone and any audience, so only these rules restrict who can log in."
)


def reference(path):
    return yaml.load_all((PROJECT / path).read_text(), path, yaml.Reader.STRICT)


def encode(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def sign(issuer, audience, claims):
    claims = {"iss": issuer, "aud": audience, "sub": "x", "exp": int(time.time()) + 3600} | claims
    message = f"{encode({'alg': 'ES256', 'kid': 'k'})}.{encode(claims)}"
    r, s = utils.decode_dss_signature(KEY.sign(message.encode(), ec.ECDSA(hashes.SHA256())))
    return f"{message}.{encode(r.to_bytes(32) + s.to_bytes(32))}"


@pytest.fixture(scope="module")
def trusting(tmp_path_factory):
    """The server, and the issuers of jobs and of people. Only their addresses differ from the reference.

    It also trusts GitLab as the manual says.
    """
    authority = certificates.authority("issuer", timedelta(hours=1))
    identity = certificates.issue(authority, "issuer", timedelta(hours=1), addresses=["127.0.0.1"])
    pem = tmp_path_factory.mktemp("issuer") / "both.pem"
    pem.write_text(identity.certificate + identity.key)
    point = KEY.public_key().public_numbers()
    key = {
        "kty": "EC",
        "crv": "P-256",
        "kid": "k",
        "x": encode(point.x.to_bytes(32)),
        "y": encode(point.y.to_bytes(32)),
    }
    (patch,) = reference("bootstrap/talos-controlplane.yaml")
    config = yaml.load(patch["machine"]["files"][0]["content"], "")
    config["jwt"] += yaml.load(manual_example(GITLAB_ISSUER), "")
    rbac = reference("bootstrap/apiserver-rbac.yaml")
    for binding in rbac:
        if binding.get("subjects", [{}])[0].get("name") == "github:example/cluster":
            binding["subjects"].append(binding["subjects"][0] | {"name": "gitlab:example/cluster"})
    with WebServer([pem]) as web:
        web.routes["/keys"] = json.dumps({"keys": [key]}).encode()
        for name, entry in zip(("jobs", "people", "jobs-gitlab"), config["jwt"], strict=True):
            entry["issuer"] |= {"url": f"{web.url}/{name}", "certificateAuthority": authority.certificate}
            discovery = {"issuer": f"{web.url}/{name}", "jwks_uri": f"{web.url}/keys"}
            web.routes[f"/{name}/.well-known/openid-configuration"] = json.dumps(discovery).encode()
        flags = ["--authentication-config={folder}/authn.yaml"]
        with running_cluster(flags, {"authn.yaml": yaml.dump(config)}, controllers=True) as cluster:
            cluster.load(rbac)
            cluster.kubectl(
                "--namespace=kube-system", "create", "configmap", "cilium-config", "--from-literal=a=b"
            )
            wait_for(lambda: status(cluster, sign(f"{web.url}/jobs", "home-drift", JOB), CONFIG) == 200)
            yield cluster, f"{web.url}/jobs", f"{web.url}/people"


def status(cluster, token, path, method="GET"):
    with https.connect(cluster.url, cluster.ca_file.read_text(), token=token) as api:
        return api.request(method, path).status


@pytest.fixture
def cilium(trusting, repo, no_key):
    """A repository whose Cilium matches the cluster. Its other chart cannot be downloaded."""
    repo.chart("cilium", CHART, values="a: b\n")
    repo.configure(charts={"cilium": {"namespace": "kube-system"}})
    repo.write("bootstrap/apiserver-ca.crt", trusting[0].ca_file.read_text())
    repo.write(
        "bootstrap/broken-values.yaml", repo.read("bootstrap/cilium-values.yaml").replace("cilium", "absent")
    )
    repo.configure(stamp=True, nodes=reference("bootstrap/cluster.yaml")[0]["nodes"])


@pytest.fixture
def claims(trusting, repo, web, monkeypatch, cilium):
    """Those of the tokens that GitHub gives the job. `claims.watch` knows each of them."""
    claims = UserDict(JOB)
    claims.watch = LeakWatch(repo.base, "marker-request-token")

    def issue(request):
        if request.headers["Authorization"] != "Bearer marker-request-token":
            return 401
        audience = parse_qs(urlsplit(request.path).query)["audience"][0]
        claims.watch.secrets.append(token := sign(trusting[1], audience, claims.data))
        return json.dumps({"value": token}).encode()

    web.routes["/token"] = issue
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{web.url}/token?api-version=2.0")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "marker-request-token")
    return claims


@pytest.fixture
def job(trusting, repo, web, claims):
    """Runs the shipped workflow."""

    def run():
        repo.commit()
        runner = Runner(repo, web.url)
        runner.vars = {"TALOSMITH_ACTION": ACTION, "KUBE_API_SERVER": trusting[0].url}
        outcome = runner.workflow(".github/workflows/cilium-drift.yml")
        assert not any(secret in outcome.text + outcome.summary for secret in claims.watch.secrets)
        return outcome

    return run


def test_the_job_reports_the_stamps_and_each_key(job, repo, trusting):
    outcome = job().expect(1, "the cluster has no Node for cp1", "No drift: 1 object compared.")
    assert outcome.outputs["result"] == "errors" and outcome.summary.count("### Drift") == 2

    repo.edit("bootstrap/cilium-values.yaml", "a: b", "c: d")
    job().expect(1, "title=only-in-git::", "data.c is only in git", "data.a is only live")

    read = [
        event["requestURI"] for event in trusting[0].audit("github:example/cluster") if "objectRef" in event
    ]
    assert read[-1] == CONFIG


def test_the_job_is_refused_from_another_repository(job, claims):
    claims["repository"] = "other/cluster"

    assert job().expect(2, "does not accept these credentials").outputs["result"] == "incomplete"


def test_the_action_passes_without_drift(trusting, repo, claims):
    repo.configure(stamp=False)
    inputs = {"server": trusting[0].url, "audience": "home-drift", "selections": "cilium", "offline": True}

    assert Runner(repo).action(job="drift", **inputs).expect(0).outputs["result"] == "clean"


def test_an_earlier_releases_workflow_needs_only_helm_and_leaks_no_token(
    trusting, repo, claims, only_programs
):
    only_programs("helm")
    [workflow] = reference("tests/promises/release-2/workflows/cilium-drift.yml")
    expected = [(1, "the cluster has no Node for cp1"), (0, "No drift: 1 object compared.")]

    for step, outcome in zip(workflow["jobs"]["drift"]["steps"][-2:], expected, strict=True):
        command = Template(step["run"]).substitute(step["env"], KUBE_API_SERVER=trusting[0].url)
        claims.watch.run(*shlex.split(command)[1:], "--debug", cwd=repo.root).expect(*outcome)


def test_the_manuals_gitlab_job_logs_in_and_runs_both_checks(trusting, repo, cilium, release_mirror):
    cluster, issuer, _ = trusting
    audience = yaml.load(manual_example("# .gitlab-ci.yml"), "")["drift"]["id_tokens"]["KUBE_TOKEN"]["aud"]
    token = sign(f"{issuer}-gitlab", audience, GITLAB_JOB)
    wait_for(lambda: status(cluster, token, CONFIG) == 200)

    outcome = gitlab_job("drift", repo, TALOSMITH_SOURCE=".", KUBE_API_SERVER=cluster.url, KUBE_TOKEN=token)

    assert token not in outcome.expect(1, "has no Node for cp1", "No drift: 1 object compared.").text
    for claim in GITLAB_JOB:
        assert status(cluster, sign(f"{issuer}-gitlab", audience, GITLAB_JOB | {claim: "x"}), CONFIG) == 401


def test_the_right_token_reads_the_configmap_and_nothing_else(trusting):
    cluster, issuer, _ = trusting
    token = sign(issuer, "home-drift", JOB)
    others = [CONFIG + "2", CONFIG.rpartition("/")[0], "/api/v1/secrets", "/api/v1/nodes"]

    assert {status(cluster, token, path) for path in others} == {403}
    assert status(cluster, token, CONFIG, "DELETE") == 403


@pytest.mark.parametrize(
    "claims",
    [{"ref": "refs/heads/feature"}, {"workflow_ref": f"{WORKFLOW}x@refs/heads/main"}, {"aud": "other"}],
)
def test_a_token_from_another_branch_or_workflow_is_refused(trusting, claims):
    cluster, issuer, _ = trusting
    assert status(cluster, sign(issuer, "home-drift", JOB | claims), CONFIG) == 401


def test_people_are_admins_or_readers_by_their_group(trusting):
    cluster, _, issuer = trusting
    admin, reader, nobody = (
        sign(issuer, "kubernetes", {"email": "a@example.com", "groups": [group]})
        for group in ("cluster-admins", "cluster-readers", "system:masters")
    )

    assert wait_for(lambda: status(cluster, admin, "/api/v1/secrets") == 200)
    for path in ("/api/v1/pods", "/api/v1/nodes", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"):
        assert wait_for(lambda path=path: status(cluster, reader, path) == 200)
    assert status(cluster, reader, "/api/v1/secrets") == status(cluster, nobody, "/api/v1/pods") == 403
