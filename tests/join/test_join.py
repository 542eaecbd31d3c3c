import base64
import stat
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.cluster import wait_for
from support.commands import program
from support.leaks import LeakWatch
from talosmith.model import certificates, yaml
from talosmith.model.certificates import Identity
from talosmith.model.paths import lookup
from talosmith.programs import https

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
PEM = serialization.Encoding.PEM


class Machine:
    """Does what a kubelet does with the kubeconfig that `join` wrote."""

    def __init__(self, repo, cluster, name, *flags):
        self.cluster, self.name = cluster, name
        self.kubeconfig = repo.base / f"{name}-{len(flags)}.conf"
        repo.configure(endpoint=cluster.url)
        repo.write("bootstrap/apiserver-ca.crt", cluster.ca_file.read_text())
        manifests = repo.run("join", name, "--out", self.kubeconfig, *flags).expect(0).out
        cluster.kubectl("apply", "-f", "-", stdin=manifests)
        self.expires = datetime.fromisoformat(yaml.load_all(manifests, "")[0]["stringData"]["expiration"])
        token = yaml.load(self.kubeconfig.read_text(), "")["users"][0]["user"]["token"]
        self.api = https.connect(cluster.url, cluster.ca_file.read_text(), token=token)
        self.key = ec.generate_private_key(ec.SECP256R1())

    def request_certificate(self, api=None):
        subject = x509.Name.from_rfc4514_string(f"CN=system:node:{self.name},O=system:nodes")
        request = x509.CertificateSigningRequestBuilder(subject).sign(self.key, hashes.SHA256())
        spec = {
            "request": base64.b64encode(request.public_bytes(PEM)).decode(),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
        }
        body = {"metadata": {"generateName": "node-csr-"}, "spec": spec}
        # The server learns of a new token and its bindings a moment after they are written.
        created = wait_for(lambda: (each := (api or self.api).request("POST", REQUESTS, body)).ok and each)
        return created.body["metadata"]["name"]

    def certificate(self, request):
        return lookup(self.api.get(f"{REQUESTS}/{request}"), "status", "certificate")

    def as_node(self, request):
        certificate = base64.b64decode(wait_for(lambda: self.certificate(request))).decode()
        key = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        identity = Identity(certificate, key.decode())
        return https.connect(self.cluster.url, self.cluster.ca_file.read_text(), identity=identity)


@pytest.fixture
def with_ca(repo, no_key):
    authority = certificates.authority("test", timedelta(days=1))
    repo.write("bootstrap/apiserver-ca.crt", authority.certificate)
    return authority


def test_a_request_is_issued_only_with_auto_approve_or_by_hand(repo, no_key, cluster):
    manual = Machine(repo, cluster, "edge1.example.com")
    pending = manual.request_certificate()
    automatic = Machine(repo, cluster, "edge2", "--auto-approve")
    with manual.api, automatic.api, automatic.as_node(automatic.request_certificate()) as node:
        renewal = automatic.request_certificate(node)
        wait_for(lambda: automatic.certificate(renewal))
        # By now the approver has dealt with two younger requests.
        assert manual.api.get(f"{REQUESTS}/{pending}")["status"] == {}
        cluster.kubectl("certificate", "approve", pending)
        wait_for(lambda: manual.certificate(pending))


def test_the_kubeconfig_authenticates_and_can_do_nothing_else(repo, no_key, cluster):
    earlier = Machine(repo, cluster, "edge3", "--auto-approve")
    machine = Machine(repo, cluster, "edge3")
    with machine.api as api, earlier.api:
        request = machine.request_certificate()
        kubectl = ("kubectl", f"--kubeconfig={machine.kubeconfig}", "auth")
        assert "system:bootstrappers:edge3:" in program(*kubectl, "whoami")
        review = {"spec": {"namespace": "kube-system"}}
        rules = api.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", review).body
        allowed = {name for rule in rules["status"]["resourceRules"] for name in rule["resources"]}
        assert {name for name in allowed if not name.startswith("selfsubject")} == {
            "certificatesigningrequests"
        }
        assert api.request("GET", "/api/v1/namespaces/kube-system/secrets").status == 403
        assert api.request("PUT", f"{REQUESTS}/{request}/approval", {}).status == 403


def test_an_expired_token_is_refused(repo, no_key, cluster):
    brief, lasting = Machine(repo, cluster, "edge4", "--ttl", "1s"), Machine(repo, cluster, "edge5")
    with brief.api, lasting.api:
        lasting.request_certificate()  # so the server has learnt of the older token too
        wait_for(lambda: datetime.now(UTC) > brief.expires)
        assert brief.api.request("GET", REQUESTS).status == 401


def test_the_token_is_random_and_only_where_it_was_asked_for(repo, with_ca):
    repo.write(
        "bootstrap/apiserver-ca.crt", (with_ca.key + with_ca.certificate).replace("\n", "\r\n").encode()
    )
    repo.configure(access={"kubernetes": "127.0.0.1:16443"})
    repo.talos(
        "machine:\n  registries:\n    config:\n      example.com:\n        auth: {password: marker-90aa}\n",
        secret=True,
    )
    watch, tokens = LeakWatch(repo.base, "marker-90aa"), []
    for flags in ((), ("--debug",)):
        out = repo.base / f"out{len(flags)}"
        outcome = watch.run("-C", repo.root, "--offline", "join", "edge", "--out", out, *flags).expect(0)
        data = yaml.load_all(outcome.out, "")[0]["stringData"]
        config = yaml.load(out.read_text(), "")
        tokens.append(config["users"][0]["user"]["token"])
        assert tokens[-1] == f"{data['token-id']}.{data['token-secret']}"
        assert data["token-secret"] not in outcome.err
        assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert tokens[0] != tokens[1]
    assert round((datetime.fromisoformat(data["expiration"]) - datetime.now(UTC)) / timedelta(hours=1)) == 24
    assert config["clusters"][0]["cluster"] == {
        "server": "https://192.0.2.10:6443",
        "certificate-authority-data": base64.b64encode(with_ca.certificate.encode()).decode(),
    }
    watch.run("-C", repo.root, "--offline", "join", "edge", "--out", out, "--debug").expect(
        2, "already exists"
    )


def test_progress_names_the_work(repo, with_ca, tasks):
    repo.run("join", "edge", "--out", repo.base / "out").expect(0)

    assert tasks[-1].label == "preparing the token and the kubelet's flags"


def test_the_advice_fits_the_cluster(repo, with_ca):
    plain = repo.run("join", "edge", "--out", repo.base / "one").expect(0)
    for words in ("--hostname-override=edge", "--cluster-dns=10.96.0.10", "kubectl certificate approve"):
        assert words in plain.err
    repo.talos("cluster:\n  network: {dnsDomain: home.example, serviceSubnets: [10.200.0.0/16]}\n")
    repo.chart("cni", values="k8sServicePort: 7445\n")
    outcome = repo.run("join", "edge", "--out", repo.base / "two", "--auto-approve")
    outcome.expect(
        0, "--cluster-dns=10.200.0.10", "--cluster-domain=home.example", "cni-values.yaml uses KubePrism"
    )
    assert "kubectl certificate approve" not in outcome.err


def test_nothing_is_overwritten_or_written_through_a_link(repo, with_ca):
    (mine := repo.base / "mine").write_text("mine")
    (link := repo.base / "link").symlink_to(repo.base / "target")
    for path in (mine, link, repo.vendor):
        assert repo.run("join", "edge", "--out", path).expect(2, "is never overwritten").out == ""
    assert mine.read_text() == "mine"
    assert not (repo.base / "target").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["Edge_1"], "is not a node's name"),
        (["edge\n"], "is not a node's name"),
        (["e" * 64], "at most 63"),
        (["cp1"], "cp1 is a Talos node"),
        (["edge", "--ttl", "0h"], "is not a length of time"),
        (["edge", "--out", "-"], "the manifests are printed there"),
        (["edge", "--out", "absent/file"], "cannot write absent/file"),
    ],
)
def test_bad_input_prints_no_token(repo, with_ca, monkeypatch, arguments, words):
    monkeypatch.chdir(repo.base)
    repo.configure(nodes=[{"name": "cp1", "role": "controlplane"}])
    assert repo.run("join", "--out", repo.out, *arguments).expect(2, words).out == ""
    assert not repo.out.exists()


def test_a_missing_or_broken_ca_says_where_to_get_it(repo):
    repo.run("join", "edge", "--out", repo.out).expect(2, "bootstrap/apiserver-ca.crt", "kube-root-ca.crt")
    repo.write("bootstrap/apiserver-ca.crt", "hello\n")
    repo.run("join", "edge", "--out", repo.out).expect(2, "not a PEM certificate")
