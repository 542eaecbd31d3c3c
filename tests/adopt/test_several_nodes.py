"""Given each node's config, what nodes share is written once, and each node renders back to its own."""

import shutil

import pytest

from support.commands import talosmith
from support.leaks import LeakWatch
from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.paths import lookup, with_value
from talosmith.programs import talosctl
from talosmith.talos.config import MachineConfig
from talosmith.talos.sharing import APPENDED, share

MARKER = "marker-91c4e07b2a"
GPU, FACTORY = "a" * 64, "factory.talos.dev/nocloud-installer"
EVERY_NODE = f"""\
machine:
  time: {{servers: [192.0.2.1]}}
  certSANs: [talos.example.com]
  registries: {{config: {{registry.example.com: {{auth: {{username: me, password: {MARKER}}}}}}}}}
"""
PLANES = "cluster: {etcd: {advertisedSubnets: [192.0.2.0/24]}}"
WORKERS = "machine: {sysctls: {vm.nr_hugepages: '1024'}}"
MANIFEST = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, namespace: default}\n"


def own(name, address):
    return f"""\
machine: {{certSANs: [{address}]}}
---
{{apiVersion: v1alpha1, kind: HostnameConfig, hostname: {name}, auto: "off"}}
---
{{apiVersion: v1alpha1, kind: LinkConfig, name: eth0, mtu: 1500, addresses: [{{address: {address}/24}}]}}
"""


def config(script, *patches, role="controlplane", flags=(), inline=None):
    text = script.config(role=role, flags=flags, inline=inline).read_text()
    for patch in patches:
        text = talosctl.patch_config(text, patch)
    return text


def adopt(repo, texts, *flags):
    for name, text in texts.items():
        (repo.base / f"{name}.yaml").write_text(text)
    files = [f"--from-config={repo.base / name}.yaml" for name in texts]
    return talosmith("--offline", "init", repo.root, *files, "--age", repo.recipient, *flags)


def patch(repo, layer):
    return yaml.load_all(repo.read(f"bootstrap/{layer}.yaml"), "")


def nodes(repo):
    return yaml.load(repo.read("bootstrap/cluster.yaml"), "")["nodes"]


def test_settings_are_sorted_and_each_node_renders_back(repo, script, tmp_path):
    gpu = ["--install-image", f"{FACTORY}/{GPU}:v1.12.6", "--install-disk=/dev/vdb"]
    texts = {
        "w1": config(script, EVERY_NODE, WORKERS, own("w1", "192.0.2.21"), role="worker"),
        "w2": config(script, EVERY_NODE, WORKERS, own("w2", "192.0.2.22"), role="worker", flags=gpu),
        "cp1": config(script, EVERY_NODE, PLANES, own("cp1", "192.0.2.11")),
        "cp2": config(script, EVERY_NODE, PLANES, own("cp2", "192.0.2.12")),
    }
    shutil.rmtree(repo.root)
    stdin = yaml.dump_all(
        {"node": f"{name}.example.com", "metadata": {"id": id}, "spec": text}
        for name, text in texts.items()
        for id in ("persistent", "v1alpha1")
    )

    outcome = LeakWatch(tmp_path, MARKER).run(
        "--offline", "init", repo.root, "--from-config", "-", "--age", repo.recipient, stdin=stdin
    )

    outcome.expect(0, "no difference from the configs of 4 nodes")
    assert nodes(repo) == [
        {"name": "cp1", "role": "controlplane", "address": "cp1.example.com"},
        {"name": "cp2", "role": "controlplane", "address": "cp2.example.com"},
        {"name": "w1", "role": "worker", "address": "w1.example.com"},
        {"name": "w2", "role": "worker", "address": "w2.example.com", "schematic": GPU, "installer": FACTORY},
    ]
    assert MARKER not in repo.read("bootstrap/talos.sops.yaml")
    assert yaml.load_all(repo.decrypt("bootstrap/talos.sops.yaml"), "") == [yaml.load(EVERY_NODE, "")]
    assert patch(repo, "talos-controlplane") == [yaml.load(PLANES, "")]
    assert patch(repo, "talos-worker") == [yaml.load(WORKERS, "")]
    main, link = patch(repo, "talos-node-w2")
    assert main == {"machine": {"certSANs": ["192.0.2.22"], "install": {"disk": "/dev/vdb"}}}
    assert link == yaml.load_all(own("w2", "192.0.2.22"), "")[2]
    repo.render().expect(0)
    for name, text in texts.items():
        assert MachineConfig(repo.config(name)).tree == MachineConfig(yaml.load_all(text, "")).tree

    for name in ("w1", "w2"):
        texts[name] = talosctl.patch_config(texts[name], "machine: {kubelet: {registerWithFQDN: true}}")
    adopt(repo, texts).expect(1, "From w1, w2 to the render", "registerWithFQDN", "1 difference")
    adopt(repo, {"cp2": texts["cp2"]}).expect(0, "no config was given for cp1, w1, w2")
    stranger = config(script, own("w3", "192.0.2.23"), role="worker")
    adopt(repo, {"cp1": texts["cp1"], "w3": stranger}).expect(2, "no worker under `nodes`", "w3.yaml")


def test_the_two_files_of_gen_config_become_two_nodes(repo, script):
    inline = yaml.dump({"cluster": {"inlineManifests": [{"name": "mine", "contents": MANIFEST}]}})
    texts = {role: config(script, inline, role=role) for role in ("controlplane", "worker")}
    shutil.rmtree(repo.root)
    adopt(repo, texts).expect(0, "address of controlplane, worker", "only control planes apply manifests")
    assert nodes(repo) == [{"name": role, "role": role, "hostname": False} for role in texts]
    repo.render().expect(0)
    assert list(repo.inline("controlplane")) == ["mine"]
    assert repo.inline("worker") == {}


def test_configs_that_do_not_belong_together_write_nothing(repo, script):
    first = config(script, own("cp1", "192.0.2.11"))
    script.bundle.write_text(talosctl.generate_secrets((1, 12)))
    foreign = config(script, role="worker")
    shutil.rmtree(repo.root)
    adopt(repo, {"a": first, "b": foreign}).expect(2, "b.yaml", "another cluster's config")
    adopt(repo, {"a": first, "b": first}).expect(2, "b.yaml", "the same node as")
    assert not repo.root.exists()


def test_a_deletion_comes_before_what_takes_its_place():
    gone, new = ({"machine": {"certSANs": value}} for value in ({"$patch": "delete"}, ["a"]))
    layers = share([(Node("a"), [gone, new]), (Node("b"), [gone, new]), (Node("w", "worker"), [new])])
    assert layers == {"talos-controlplane": [gone, new], "talos-worker": [new]}


def test_lists_share_only_their_first_items():
    def names(*items):
        return [{"machine": {"certSANs": list(items)}}]

    layers = share([(Node("a"), names("x", "a", "y")), (Node("b"), names("x", "b", "y"))])
    assert layers == {"talos": names("x"), "talos-node-a": names("a", "y"), "talos-node-b": names("b", "y")}


def test_control_planes_alone_share_nothing_that_a_worker_refuses():
    both = [yaml.load(PLANES, ""), yaml.load(WORKERS, "")]
    assert share([(Node("a"), both), (Node("b"), both)]) == {
        "talos-controlplane": both[:1],
        "talos": both[1:],
    }


@pytest.mark.parametrize("path", sorted(APPENDED), ids=".".join)
def test_talosctl_appends_to_the_lists_that_are_split(path):
    key = {"files": "path", "modules": "name", "extraMounts": "source"}.get(path[-1])
    first, second = (with_value({}, path, [{key: name} if key else name]) for name in "ab")
    merged = talosctl.patch_config(yaml.dump({"version": "v1alpha1"} | first), yaml.dump(second))
    assert [item[key] if key else item for item in lookup(yaml.load(merged, ""), *path)] == ["a", "b"]
