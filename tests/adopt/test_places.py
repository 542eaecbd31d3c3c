"""Each adopted setting lands in its layer, and the node in cluster.yaml."""

import shutil

import pytest

from support.commands import talosmith
from talosmith.model import yaml
from talosmith.model.errors import RejectedError
from talosmith.programs import talosctl
from talosmith.talos.addresses import static_address
from talosmith.talos.config import MachineConfig
from talosmith.talos.layers import by_layer

API_ACCESS = "machine: {features: {kubernetesTalosAPIAccess: {enabled: true, allowedRoles: ['os:reader']}}}"
SHARED_IP = "machine: {network: {interfaces: [{interface: eth0, dhcp: true, vip: {ip: 192.0.2.10}}]}}"
ETCD = "cluster: {etcd: {advertisedSubnets: [192.0.2.0/24]}}"
CLOUD = "cluster: {externalCloudProvider: {enabled: true}}"
STATIC = "machine: {network: {interfaces: [{interface: eth0, addresses: [192.0.2.11/24]}]}}\n"
HOSTNAME = "---\n{apiVersion: v1alpha1, kind: HostnameConfig, hostname: cp1, auto: 'off'}\n"


def nodes(repo):
    return yaml.load(repo.read("bootstrap/cluster.yaml"), "").get("nodes")


def test_what_talosctl_refuses_on_a_worker_is_for_control_planes(script):
    main = yaml.load_all(script.config().read_text(), "")[0]
    worker = script.config(role="worker").read_text()
    talosctl.validate(worker, "metal")
    vlan = "machine: {network: {interfaces: [{interface: eth0, vlans: [{vlanId: 2, vip: {ip: 192.0.2.9}}]}]}}"
    patches = [yaml.load(text, "") for text in (API_ACCESS, SHARED_IP, vlan, ETCD)]
    patches += [{part: {"ca": main[part]["ca"]}} for part in ("machine", "cluster")]
    for patch in patches:
        with pytest.raises(RejectedError, match=r"control ?plane"):
            talosctl.validate(talosctl.patch_config(worker, yaml.dump(patch)), "metal")
        assert by_layer([patch], None) == {"talos-controlplane": [patch]}


def test_a_worker_gets_its_share_of_an_adopted_config(repo, script):
    script.config(API_ACCESS, SHARED_IP, ETCD, CLOUD, "cluster: {proxy: {image: {$patch: delete}}}")
    shutil.rmtree(repo.root)
    talosmith("--offline", "init", repo.root, "--from-config", script.file, "--age", repo.recipient).expect(0)
    repo.configure(nodes=[{"name": "cp1"}, {"name": "w1", "role": "worker"}])
    repo.render().expect(0)
    assert repo.config("cp1")[0]["machine"]["features"]["kubernetesTalosAPIAccess"]["enabled"]
    assert repo.config("w1")[0]["cluster"]["externalCloudProvider"] == {"enabled": True}


def test_typed_documents_are_sorted_by_kind_and_field():
    access, prism = {"kind": "KubeTalosAPIAccessConfig"}, {"kind": "KubePrismConfig", "$patch": "delete"}
    link = {"kind": "LinkConfig", "name": "eth0", "up": True}
    taints = {"kind": "KubeNodeConfig", "taints": {"$patch": "delete"}}
    subnets = {"kind": "KubeNodeConfig", "nodeIP": {"validSubnets": ["192.0.2.0/24"]}}
    assert by_layer([access, prism, link, taints | subnets], "cp1") == {
        "talos": [prism, subnets],
        "talos-controlplane": [access, taints],
        "talos-node-cp1": [link],
    }


def test_the_users_own_patch_gives_the_node_its_name_and_address(repo, script):
    repo.talos(STATIC + HOSTNAME)
    script.config(STATIC + HOSTNAME)
    script.adopt().expect(0, "no difference")
    assert nodes(repo) == [{"name": "cp1", "role": "controlplane", "address": "192.0.2.11"}]


def test_an_encrypted_name_or_address_stays_out_of_cluster_yaml(repo, script):
    patch = "bootstrap/talos-controlplane.sops.yaml"
    repo.encrypt(patch, STATIC + HOSTNAME, "--encrypted-regex=^(hostname|addresses)$")
    script.config(STATIC + HOSTNAME)
    script.adopt().expect(0, "no difference")
    assert nodes(repo) is None


def test_a_node_with_no_fixed_hostname_gets_the_address_that_was_asked(repo, script):
    spec = script.config(STATIC).read_text()
    script.file.write_text(yaml.dump({"node": "2001:db8::1", "metadata": {"id": "v1alpha1"}, "spec": spec}))
    script.adopt().expect(0, "no difference")
    node = {"name": "controlplane", "role": "controlplane", "address": "2001:db8::1", "hostname": False}
    assert nodes(repo) == [node]


@pytest.mark.parametrize(
    ("host", "link", "address"),
    [
        ("192.0.2.10", "addresses: [{address: 192.0.2.9/24}, {address: 192.0.2.10/24}]", "192.0.2.10"),
        ("[2001:db8::1]", "addresses: [{address: '2001:db8::2/64'}]", "2001:db8::2"),
        ("example.com", "addresses: [{address: 192.0.2.9/24}], routes: [{gateway: 192.0.2.1}]", "192.0.2.9"),
        ("example.com", "up: true", None),
    ],
)
def test_the_static_address_is_not_that_of_a_side_network(host, link, address):
    main = {
        "machine": {"network": {"interfaces": [{"interface": "eth1", "addresses": ["198.51.100.1/24"]}]}},
        "cluster": {"controlPlane": {"endpoint": f"https://{host}:6443"}},
    }
    assert static_address(MachineConfig([main, yaml.load(f"{{kind: LinkConfig, {link}}}", "")])) == address
