"""Commands on a repository in the typed shape, with a talosctl that is too old for it."""

import pytest

from support.commands import talosmith
from support.talos_data import needs_talos_data, schema_errors
from talosmith.model import yaml
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import typed
from talosmith.talos.config import MachineConfig
from talosmith.talos.moved import differences
from talosmith.writing.scaffold import ca_certificate

AGE = "age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02"
NEW = ["--name", "home", "--endpoint", "https://192.0.2.10:6443"]
NODES = [{"name": "cp1", "address": "192.0.2.10"}, {"name": "w1", "role": "worker", "address": "192.0.2.20"}]
OLD = """\
machine:
  install: {disk: /dev/nvme0n1}
  nodeLabels: {zone: a}
cluster:
  proxy: {mode: ipvs}
  allowSchedulingOnControlPlanes: true
"""


def document(kind, fields):
    return f"---\napiVersion: v1alpha1\nkind: {kind}\n{fields}\n"


def state(root):
    snapshot = Snapshot(Repository.open(root), Sources(offline=True))
    return snapshot, snapshot.state(snapshot.repository.cluster.nodes[0], charts=False)


def judged(repo, command="check"):
    outcome = repo.run(command, "--format", "json").expect(2)
    left_out = outcome.of("incomplete" if command == "check" else "not-compared")
    assert any(
        "wrong config shape for configVersion v1.14, so the patches were" in f["message"] for f in left_out
    )
    return outcome


@pytest.fixture
def repo(repo):
    repo.configure(nodes=NODES, configVersion="v1.14")
    repo.talos(talos="v1.14.0")
    return repo


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """The reference cluster in both shapes, and what `init` said of the typed one."""
    folder, age = tmp_path_factory.mktemp("new"), ["--age", AGE]
    talosmith("init", folder / "old", *NEW, *age).expect(0)
    return folder, talosmith("init", folder / "typed", *NEW, *age, "--talos", "v1.14.0").expect(0)


def test_init_writes_the_same_cluster_in_typed_documents(new):
    (_, old), (snapshot, now) = (state(new[0] / name) for name in ("old", "typed"))

    new[1].expect(0, "not validated: the Talos patches", "talosmith tools install")
    assert (str(snapshot.repository.talos), snapshot.repository.config_version) == ("1.14.0", (1, 14))
    assert all("kind" in patch.document.value for patch in snapshot.patches(now.node, charts=False))
    assert {change.label for change in differences(old.config.tree, now.config.tree).changes} == {
        "UnattendedInstallConfig.installer.image",
        "VolumeConfig/EPHEMERAL.mount",
        "FilesystemTrimConfig",
        "SecurityProfileConfig",
    }


def test_talosctl_takes_the_reference_cluster_at_its_oldest_talos(tmp_path):
    outcome = talosmith("init", tmp_path, *NEW, "--age", AGE, "--talos", "1.11.5").expect(0)
    snapshot, now = state(tmp_path)
    config = snapshot.assembler.without_manifests(now.node)

    assert "not validated" not in outcome.text
    assert config.installer.reference.endswith(":v1.11.5") and not config.of_kind("HostnameConfig")


@needs_talos_data
def test_the_typed_reference_fits_talos_own_schema(new):
    snapshot, now = state(new[0] / "typed")
    kinds = {patch.document.value["kind"] for patch in snapshot.patches(now.node, charts=False)}
    patched = [document for document in now.config.documents if document.get("kind") in kinds]

    assert len(patched) == len(kinds) - 1 == 8  # Flannel's is deleted
    assert [error for document in patched for error in schema_errors(document)] == []
    assert schema_errors(patched[0] | {"disk": "/dev/sda"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--talos", "1.14", *NEW], "write it in full"),
        (["--talos", "v1.10.0", *NEW], "v1.11.0 or later"),
        (["--talos", "v1.14.0", "--from-config", "x"], "is for a new cluster"),
    ],
)
def test_init_refuses_a_talos_and_writes_nothing(tmp_path, arguments, cause):
    talosmith("init", tmp_path, *arguments).expect(2, cause)

    assert list(tmp_path.iterdir()) == []


def test_a_preset_writes_typed_documents_where_a_worker_takes_them(repo):
    for preset in ("cilium", "lvm-localpv"):
        assert "differently from" not in repo.run("add", preset, "--yes").expect(0).text
    every, control_planes = (
        MachineConfig(yaml.load_all(repo.read(f"bootstrap/{name}.yaml"), "")).tree
        for name in ("talos", "talos-controlplane")
    )

    assert control_planes == {
        "KubeFlannelCNIConfig": {"$patch": "delete"},
        "KubeProxyConfig": {"enabled": False},
    }
    assert every.keys() == {
        "KubePrismConfig",
        "KernelModuleConfig/dm_thin_pool",
        "VolumeConfig/EPHEMERAL",
        "RawVolumeConfig/lvm",
    }


def test_following_check_makes_a_move_in_which_no_setting_changes(repo):
    repo.configure(configVersion="v1.12")
    repo.talos(OLD, talos="v1.14.0")
    repo.commit()
    repo.configure(configVersion="v1.14")

    found = judged(repo).of("old-field")
    assert [(f["path"], f["line"]) for f in found] == [
        ("/machine/install", 6),
        ("/machine/nodeLabels", 7),
        ("/cluster/proxy", 9),
        ("/cluster/allowSchedulingOnControlPlanes", 10),
    ]
    assert "Talos refuses cluster.proxy: KubeProxyConfig replaces it" in found[2]["message"]
    assert typed.ASK_CHECK in [f["fix"] for f in judged(repo, "diff").of("not-compared")]

    apart = [f["detail"] + "\n" for f in found if "talos-controlplane.yaml" in f["detail"]]
    repo.talos("".join(f["detail"] + "\n" for f in found[:2]), talos="v1.14.0")
    repo.write("bootstrap/talos-controlplane.yaml", "".join(apart))
    assert [f["rule"] for f in judged(repo).findings] == ["incomplete"]

    outcome = judged(repo, "diff")
    moved = {f["message"]: f.get("file") for f in outcome.of("config-moved")}
    assert moved["all 2 nodes: machine.nodeLabels: moved to KubeNodeConfig.labels"] == "bootstrap/talos.yaml"
    assert "cp1: cluster.proxy.mode: moved to KubeProxyConfig.mode" in moved
    assert {f["path"] for f in outcome.of("config-changed")} == {
        "/KubeAuthenticationConfig",
        "/VolumeConfig~1EPHEMERAL/mount",
        "/FilesystemTrimConfig",
        "/SecurityProfileConfig",
    }
    assert not outcome.of("needs-reinstall") and outcome.of("roll-out")


def test_an_old_field_never_shows_a_secret(repo):
    secrets = """\
    machine:
      kubelet: {extraArgs: {token: marker-one, v: '2'}, extraMounts: [{source: /var/a}]}
    cluster:
      apiServer: {admissionControl: [{name: A, configuration: {password: marker-two}}]}
      secretboxEncryptionSecret: marker-three
    """
    for secret in (True, False):
        repo.talos(secrets, secret=secret, talos="v1.14.0")
        outcome = judged(repo)
        kubelet, server, key = outcome.of("old-field")

        assert "marker" not in outcome.text
        assert yaml.load(kubelet["detail"], "")["extraArgs"] == {"token": "(masked)", "v": "2"}
        assert "machine.kubelet.extraMounts has no equivalent in the typed documents" in kubelet["fix"]
        assert not server.get("detail") and "holds a secret" in server["fix"]
        assert not key.get("detail") and "KubeEtcdEncryptionConfig" in key["message"]


def test_an_old_field_may_stay_where_its_document_is_deleted(repo):
    patch = "machine: {install: {disk: /dev/sda}}\n" + document("UnattendedInstallConfig", "$patch: delete")
    repo.talos(patch, talos="v1.14.0")

    assert not judged(repo).of("old-field")


def test_the_rules_judge_typed_patches(repo):
    repo.talos(document("HostnameConfig", "hostname: same"), talos="v1.14.0")
    repo.write("bootstrap/talos-controlplane.yaml", document("KubeFlannelCNIConfig", "$patch: delete"))
    assert {f["rule"] for f in judged(repo).findings} == {"incomplete", "talos-network", "node-conflict"}

    exempt = "name: PodSecurity\nconfiguration: {exemptions: {namespaces: [kube-system]}}"
    repo.talos(document("KubeAdmissionControlConfig", exempt), talos="v1.14.0")
    twice, on_a_worker = sorted(f["message"] for f in judged(repo).of("invalid-input"))[::-1]
    assert "kube-system would appear twice" in twice and "only on a control plane" in on_a_worker


def test_diff_compares_typed_patches_and_masks_them(repo):
    def patch(token, pods):
        fields = f"config: {{maxPods: {pods}, data: {token}}}"
        repo.talos(document("KubeletConfig", fields), secret=True, talos="v1.14.0")

    patch("marker-one", 110)
    repo.commit()
    patch("marker-two", 200)
    outcome = judged(repo, "diff")

    assert [f["message"] for f in outcome.of("config-changed")] == [
        "all 2 nodes: KubeletConfig.config.maxPods: 110 -> 200",
        "all 2 nodes: KubeletConfig.config.data: changed",
    ]
    assert "marker" not in outcome.text and outcome.of("roll-out")


def test_join_and_credentials_need_no_newer_talosctl(repo):
    network = "dnsDomain: example.org\nserviceSubnets: [10.32.0.0/16]"
    repo.talos(document("KubeNetworkConfig", network), talos="v1.14.0")
    repo.write(
        "bootstrap/apiserver-ca.crt", ca_certificate(repo.decrypt("bootstrap/talos-secrets.sops.yaml"))
    )

    joined = repo.run("join", "edge", "--out", repo.base / "edge.conf")
    joined.expect(0, "--cluster-dns=10.32.0.10", "--cluster-domain=example.org")
    repo.run("credentials", repo.out).expect(0, "KUBECONFIG")


def test_real_talosctl_shows_a_moved_hostname(repo):
    repo.talos()
    repo.configure(configVersion="v1.11", nodes=NODES[:1])
    repo.commit()
    repo.configure(configVersion="v1.12")

    outcome = repo.run("diff").expect(1, "cp1: machine.network.hostname: moved to HostnameConfig")
    assert "hostname: removed" not in outcome.text
