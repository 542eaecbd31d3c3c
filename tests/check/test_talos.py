"""The rules about patches, and about what Talos lets a Pod do."""

import pytest

from support.apps import hand_over, save, thing
from talosmith.model import yaml
from talosmith.talos.addresses import own_addresses
from talosmith.talos.config import MachineConfig
from talosmith.talos.placeholders import is_credential, is_placeholder

TWO_NODES = [{"name": "a"}, {"name": "b"}]


def test_a_variable_in_a_patch(repo, found, monkeypatch):
    repo.talos(
        """\
        machine:
          systemDiskEncryption:
            state: {provider: luks2, keys: [{slot: 0, static: {passphrase: "${DISK_PASS}"}}]}
          time: {servers: ["${NTP}"]}
          files: [{path: /var/a, op: create, content: "${HOME}"}]
          registries:
            config:
              a.example.com: {auth: {username: a, password: "${SET_LATER}"}}
        """
    )
    logins = {"a.example.com": "real", "b.example.com": "${HIDDEN_NAME}"}
    config = {host: {"auth": {"password": password}} for host, password in logins.items()}
    repo.encrypt(
        "bootstrap/talos-controlplane.sops.yaml", yaml.dump({"machine": {"registries": {"config": config}}})
    )
    repo.configure(nodes=TWO_NODES)

    findings = found("placeholder")

    assert [(f["path"].rpartition("/")[2], f["severity"], f["line"]) for f in findings] == [
        ("password", "error", 9),
        ("passphrase", "error", 7),
        ("0", "warning", 8),
    ]
    assert "HIDDEN_NAME" not in str(findings)
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    assert found("placeholder") == findings[1:]


@pytest.mark.parametrize(
    ("path", "value", "verdict"),
    [
        ("auth/password", "$PASSWORD", "credential"),
        ("auth/identityToken", "{{ .Data.token }}", "credential"),
        ("wireguard/privateKey", "op://vault/item/key", "credential"),
        ("extraManifestHeaders/Authorization", "Bearer ${TOKEN:-x}", "credential"),
        ("environment/0", "TS_AUTHKEY=${KEY}", "credential"),
        ("environment/0", "TS_ROUTES=${ROUTES}", "other"),
        ("nodeLabels/token", "${A}", "other"),
        ("install/disk", "{{ node.vars.disk }}", "other"),
        ("auth/password", "pa$$w0rd$AB{", None),
        ("extraKernelArgs/0", "talos.config=https://example.com/?h=${hostname}", None),
        ("inlineManifests/0/contents", "${A}", None),
        ("pods/0/spec/containers/0/args/0", "${A}", None),
        ("udev/rules/0", "RUN=${A}", None),
    ],
)
def test_what_counts_as_a_variable(path, value, verdict):
    path = tuple(path.split("/"))
    assert is_placeholder(path, value) == bool(verdict)
    assert not verdict or is_credential(path, value) == (verdict == "credential")


def test_each_replace_that_is_left_is_one_warning(repo, found, monkeypatch):
    def places(*flags):
        return [(f["file"].rpartition("/")[2], f.get("path")) for f in found("placeholder", *flags)]

    secret = thing("Secret", "a", "default", stringData={"a": "REPLACE-WITH-YOUR-KEY", "b": "mine"})
    repo.encrypt("deploy/a/a.sops.yaml", "# REPLACE a: sops edit it\n" + yaml.dump(secret))
    data = {"a": "REPLACE-WITH-YOUR-ZONE", "b": "CREATE OR REPLACE VIEW"}
    repo.write("bootstrap/b.yaml", "# REPLACE the zone.\n" + yaml.dump(thing("ConfigMap", "b", data=data)))
    clear = [("b.yaml", None), ("b.yaml", "/data/a")]

    assert places() == [*clear, ("a.sops.yaml", "/stringData/a")]
    assert places("--quick") == [*clear, ("a.sops.yaml", None)]


def test_nodes_that_share_a_hostname_or_an_address(repo, found):
    link = {"interface": "eth0", "addresses": ["192.0.2.5/24"], "vip": {"ip": "192.0.2.10"}}
    repo.talos(yaml.dump({"machine": {"network": {"hostname": "Same", "interfaces": [link]}}}))
    repo.configure(nodes=TWO_NODES)
    assert [(f["message"], f["severity"], f["line"]) for f in found("node-conflict")] == [
        ("a, b get the same hostname, same", "error", 7),
        ("a, b get the same static address, 192.0.2.5", "error", 11),
    ]

    repo.talos()
    typed = [
        {"kind": "HostnameConfig", "hostname": "a.example.com"},
        {"kind": "LinkConfig", "name": "eth0", "addresses": [{"address": "2001:db8::0:5/64"}]},
        {"kind": "Layer2VIPConfig", "name": "192.0.2.10", "link": "eth0"},
    ]
    typed = [{"apiVersion": "v1alpha1", **document} for document in typed]
    save(repo, "bootstrap/talos-controlplane.yaml", *typed[1:])
    save(repo, "bootstrap/talos-node-b.yaml", typed[0])
    assert [(f["message"], f["file"]) for f in found("node-conflict")] == [
        ("a, b get the same static address, 2001:db8::5", "bootstrap/talos-controlplane.yaml"),
        ("a, b get the same hostname, a", "bootstrap/talos-node-b.yaml"),
    ]


def test_addresses_that_nodes_may_share():
    shared = {"addresses": ["192.0.2.1/32"]}
    links = [
        shared | {"interface": "lo"},
        shared | {"interface": "dummy0", "dummy": True},
        shared | {"interface": "br0", "bridge": {}},
        {"interface": "eth0", "addresses": ["169.254.0.1/16"], "vlans": [{"addresses": ["192.0.2.2/24"]}]},
    ]
    dummy = {"kind": "DummyLinkConfig", "name": "a", "addresses": [{"address": "192.0.2.3/32"}]}
    assert own_addresses(MachineConfig([{"machine": {"network": {"interfaces": links}}}, dummy])) == [
        "192.0.2.2"
    ]


def test_capabilities_that_talos_withholds(repo, found):
    def pod(name, *add, drop=(), privileged=False, key="containers", **spec):
        context = {"capabilities": {"add": list(add), "drop": list(drop)}, "privileged": privileged}
        return thing("Pod", name, spec={key: [{"name": "main", "securityContext": context}], **spec})

    hand_over(repo)
    save(
        repo,
        "bootstrap/pods.yaml",
        pod("both", "SYS_MODULE", "SYS_BOOT", drop=["ALL"]),
        pod("sandboxed", "SYS_MODULE", runtimeClassName="kata"),
        pod("all", "ALL"),
        pod("prefixed", "CAP_SYS_MODULE"),
        pod("privileged", "SYS_MODULE", privileged=True),
        pod("dropped", "SYS_MODULE", drop=["SYS_MODULE"]),
        pod("own-users", "SYS_MODULE", hostUsers=False),
    )
    save(repo, "deploy/a/pod.yaml", pod("lower", "sys_boot", key="initContainers"))

    verdicts = [(f["object"]["name"], f["severity"]) for f in found("talos-capability")]
    assert verdicts == [("both", "error"), ("sandboxed", "warning"), ("lower", "error")]


def test_ciliums_masquerading_and_the_hosts_dns(repo, found):
    def messages(more, features):
        settings = {"enable-bpf-masquerade": "true", "kube-proxy-replacement": "true", **more}
        agent = thing("DaemonSet", "cilium", api="apps/v1")
        save(repo, "bootstrap/cilium.yaml", agent, thing("ConfigMap", "cilium-config", data=settings))
        repo.talos(yaml.dump({"cluster": {"network": {"cni": {"name": "none"}}}, **features}))
        return [(f["severity"], "DNS" in f["message"]) for f in found("talos-network")]

    assert messages({}, {}) == [("warning", True)]
    assert messages({"enable-host-legacy-routing": "true"}, {}) == []
    assert messages({}, {"machine": {"features": {"hostDNS": {"forwardKubeDNSToHost": False}}}}) == []
    typed = {"kind": "ResolverConfig", "hostDNS": {"enabled": True, "forwardKubeDNSToHost": True}}
    assert MachineConfig([typed]).forwards_dns_to_host


def test_a_cni_from_elsewhere_is_one_finding_whose_fix_works(repo, found):
    repo.talos("cluster: {network: {cni: {name: none}}, proxy: {disabled: true}}\n")

    (finding,) = found("talos-network")
    entry = finding["fix"].rpartition("add `")[2].partition("`")[0]
    repo.configure(check={"ignore": [yaml.load(entry, "")]})

    repo.run("check").expect(0, "No mistakes", "1 ignored")
