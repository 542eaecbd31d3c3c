"""A cluster that comes with no repository: the patch and the bundle are derived too."""

import shutil

import pytest

from support.commands import talosmith
from support.leaks import LeakWatch
from talosmith.compare.fields import changes
from talosmith.model import yaml
from talosmith.talos.config import MachineConfig

MARKER = "marker-6b20d8e3f1"
WIREGUARD = "GPOo1ZUqeIhOiqVQjyLvmRK8bVJ2DqQwq5pXjEaJk2c="
SECRETS = f"""\
machine:
  env: {{https_proxy: "http://me:{MARKER}@192.0.2.1"}}
  files: [{{path: /var/x, op: create, permissions: 0o600, content: "TOKEN {MARKER}"}}]
  install:
    extraKernelArgs: ["siderolink.api=https://192.0.2.1?jointoken={MARKER}"]
    grubUseUKICmdline: false
  registries: {{config: {{registry.example.com: {{auth: {{username: me, password: {MARKER}}}}}}}}}
  pods:
    - apiVersion: v1
      kind: Pod
      metadata: {{name: agent}}
      spec: {{containers: [{{name: agent, image: agent, env: [{{name: A, value: {MARKER}}}]}}]}}
  network:
    interfaces: [{{interface: wg0, addresses: [192.0.2.10/24], wireguard: {{privateKey: "{WIREGUARD}"}}}}]
cluster:
  apiServer: {{extraArgs: {{oidc-client-secret: {MARKER}}}}}
---
apiVersion: v1alpha1
kind: ExtensionServiceConfig
name: tailscale
environment: [TS_AUTHKEY={MARKER}]
---
{{apiVersion: v1alpha1, kind: HostnameConfig, hostname: cp1, auto: "off"}}
"""
# Each of these needs another way of undoing a default.
AWKWARD = """\
machine:
  nodeLabels: {$patch: delete}
  install: {disk: {$patch: delete}, diskSelector: {size: ">= 10GB"}}
  features: {kubePrism: {enabled: false}}
  certSANs: [192.0.2.10]
  systemDiskEncryption: {state: {provider: luks2, keys: [{slot: 0, nodeID: {}}]}}
cluster:
  network: {podSubnets: [198.51.100.0/24], cni: {name: none}}
  apiServer:
    auditPolicy: {apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: None}]}
    admissionControl: {$patch: delete}
  discovery: {registries: {service: {disabled: true}}}
"""
LOOSER = """\
cluster:
  apiServer:
    admissionControl:
      - {name: PodSecurity, configuration: {kind: PodSecurityConfiguration, defaults: {enforce: privileged}}}
"""
OLD_HOSTNAME = """\
machine: {network: {hostname: cp1}}
---
{apiVersion: v1alpha1, kind: HostnameConfig, $patch: delete}
"""


def as_resources(text, *nodes):
    """As `talosctl get machineconfig -o yaml` prints it."""
    return yaml.dump_all(
        {"node": node, "metadata": {"namespace": "config", "id": id}, "spec": text}
        for node in nodes
        for id in ("persistent", "v1alpha1")
    )


def assert_renders_the_same(repo, script, node):
    repo.render().expect(0)
    running = yaml.load_all(script.file.read_text(), "", yaml.Reader.STRICT)
    found = changes(MachineConfig(repo.config(node)).tree, MachineConfig(running).tree)
    # talosctl writes an empty `registries` only to hang its examples on.
    assert [each.label for each in found if (each.label, each.after) != ("machine.registries", {})] == []
    assert MachineConfig(repo.config(node)).external_urls == MachineConfig(running).external_urls


def test_secrets_stay_encrypted_and_nothing_is_lost(repo, script, tmp_path, monkeypatch):
    manifest = (
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c, namespace: default}}\ndata: {{k: {MARKER}}}\n"
    )
    script.config(SECRETS, inline={"mine": manifest}, urls=[f"https://example.com/a.yaml?t={MARKER}"])
    shutil.rmtree(repo.root)
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    bundle = yaml.load(script.bundle.read_text(), "")
    secrets = [
        MARKER,
        WIREGUARD,
        bundle["certs"]["k8s"]["key"],
        bundle["trustdinfo"]["token"],
        "AGE-SECRET-KEY",
    ]
    stdin = as_resources(script.file.read_text(), "192.0.2.11")

    outcome = LeakWatch(tmp_path, *secrets).run(
        "--offline", "--debug", "init", repo.root, "--from-config", "/dev/stdin", stdin=stdin
    )

    outcome.expect(0, "no difference", "wrote your new age key", "the patch keeps them, encrypted: mine")
    for path in repo.root.rglob("*.*"):
        assert not [each for each in secrets if each in path.read_text()], path
    assert "wg0" in repo.read("bootstrap/talos-node-cp1.sops.yaml")
    assert_renders_the_same(repo, script, "cp1")
    assert repo.inline("cp1") == {"mine": yaml.load_all(manifest, "")}
    nodes = yaml.load(repo.read("bootstrap/cluster.yaml"), "")["nodes"]
    assert nodes == [{"name": "cp1", "role": "controlplane", "address": "192.0.2.11"}]
    repo.render("--keyless").expect(0)

    repo.write("bootstrap/moved.yaml", manifest)
    script.adopt().expect(0, "this patch inlines 1 object that bootstrap/moved.yaml also defines")


@pytest.mark.parametrize(
    ("patches", "shape", "node"),
    [
        ((AWKWARD, LOOSER), "v1.12", "controlplane"),
        ((OLD_HOSTNAME,), "v1.12", "cp1"),
        ((), "v1.6", "controlplane"),
    ],
    ids=["undone defaults", "older hostname", "older shape"],
)
def test_the_derived_patch_gives_the_config_and_suits_a_worker(repo, script, patches, shape, node):
    script.config(*patches, shape=shape)
    shutil.rmtree(repo.root)
    talosmith("--offline", "init", repo.root, "--from-config", script.file, "--age", repo.recipient).expect(0)
    assert f"configVersion: {shape}\n" in repo.read("bootstrap/cluster.yaml")
    assert_renders_the_same(repo, script, node)
    repo.configure(nodes=[{"name": node}, {"name": "w1", "role": "worker"}])
    repo.render().expect(0)
    assert "cp1" not in (repo.out / "w1.yaml").read_text()


def test_the_bundle_is_encrypted_whole_whatever_the_rule_says(repo, script):
    script.config(flags=["--install-image", "ghcr.io/siderolabs/installer:v1.8.0"])
    shutil.rmtree(repo.root / "bootstrap")
    repo.write(".sops.yaml", f"creation_rules: [{{encrypted_regex: ^data$, age: {repo.recipient}}}]\n")
    script.adopt("--key-file", repo.base / "new").expect(2, "already names the recipients")
    # That installer is too old for this Kubernetes, so the node was upgraded since.
    script.adopt().expect(
        1, "does not say which Talos runs", "installer:v1.8.0", "1 difference", "[narrow-rule]"
    )
    assert repo.read("bootstrap/talos-secrets.sops.yaml").count("type:str]") >= 14


def test_what_is_not_a_control_planes_config_is_refused(repo, script, tmp_path):
    good = script.config().read_text()
    repo.write("bootstrap/cluster.yaml", "name: a\nendpoint: https://192.0.2.10:6443\n")
    repo.render("--keyless").expect(0)
    for text, cause in (
        (script.config(role="worker").read_text(), "a worker's config"),
        ("", "it is empty"),
        ("- a\n", "not a machine config"),
        (f"a: [{MARKER}\n", "not valid YAML"),
        (as_resources(good, "192.0.2.1", "192.0.2.1"), "2 configs of one node"),
        (f"{good}---\n{good}", "several configs"),
        (good.replace("\nmachine:\n", f"\nmachine:\n    unknown: {MARKER}\n"), "withheld"),
        (repo.read("bootstrap/talos-secrets.sops.yaml"), "it is encrypted"),
        ((repo.out / "controlplane.keyless.yaml").read_text(), "keyless render"),
    ):
        script.file.write_text(text)
        outcome = talosmith("--debug", "init", tmp_path / "new", "--from-config", script.file)
        assert MARKER not in outcome.expect(2, cause).text
    unknown = good.replace("\nmachine:\n", f"\nmachine:\n    unknown: {MARKER}\n")
    LeakWatch(tmp_path, MARKER).run("init", tmp_path / "new", "--from-config", "-", stdin=unknown).expect(2)
    talosmith("init", tmp_path / "new", "--from-config", tmp_path / "none").expect(2, "cannot read it")
    talosmith("init", "--from-config", script.file, "--name", "a").expect(2, "--name is for a new cluster")
    assert not (tmp_path / "new").exists()
