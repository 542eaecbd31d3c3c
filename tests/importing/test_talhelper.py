"""talhelper's meaning, kept in files that a person can maintain."""

import pytest

from support.talhelper import EMPTY, HEAD, ONE_NODE
from talosmith.model import yaml

THREE_NODES = """\
nodes:
  - {hostname: cp1, ipAddress: 192.0.2.11, controlPlane: true, installDisk: /dev/vda}
  - {hostname: w1, ipAddress: 192.0.2.21, installDisk: /dev/vda, %s}
  - {hostname: w2, ipAddress: 192.0.2.22, installDisk: /dev/vda, %s}
"""
OLD_HEAD = HEAD.replace("v1.12.6", "1.11.3")
ID = "ab" * 32


def test_what_nodes_share_is_written_once_and_patches_keep_names_and_comments(old, monkeypatch):
    old.write("talenv.yaml", "---\ntalosVersion: v1.12.6 # bumped by Renovate\nntp: time.example.com\n")
    old.write("patches/time.yaml", '# The router, not ${this}.\nmachine:\n  time:\n    servers: ["${ntp}"]\n')
    old.write("patches/gpu.yaml", "# For the cards.\nmachine: {kernel: {modules: [{name: nvidia}]}}\n")
    old.write("patches/empty.yaml", "\n")
    old.write("patches/api.yaml", "cluster:\n  apiServer:\n    admissionControl:\n      $$patch: delete\n")
    interface = """
        networkInterfaces:
          - deviceSelector: {hardwareAddr: "02:00:00:00:00:0%d"}
            addresses: [192.0.2.2%d/24]
            routes: [{network: 0.0.0.0/0, gateway: 192.0.2.1}]"""
    nodes = "".join(
        f"\n      - hostname: n{n}\n        ipAddress: 192.0.2.2{n}\n        installDisk: /dev/vda"
        f"\n        controlPlane: {n == 1}"
        f"\n        patches: {['@patches/gpu.yaml'] * (n > 2)}{interface % (n, n)}"
        for n in range(1, 5)
    )
    old.talconfig(
        f"""
    cniConfig: {{name: none}}
    patches: ["@./patches/time.yaml", "@./patches/empty.yaml"]
    controlPlane: {{patches: ["@./patches/api.yaml"]}}
    nodes:{nodes}
    """,
        HEAD.replace("v1.12.6", "${talosVersion}"),
    )
    before = old.contents()

    old.init().expect(0, "imported 4 nodes, and compared nothing", "--compare FOLDER")

    assert before.items() <= old.contents().items()
    assert old.written() == [
        "talos-controlplane.d/10-api.yaml",
        "talos-group-gpu.d/10-gpu.yaml",
        "talos-schematic.yaml",
        "talos.d/10-time.yaml.j2",
        "talos.yaml",
        "talos.yaml.j2",
    ]
    assert old.read("talos.d/10-time.yaml.j2").startswith("# The router, not ${this}.\n")
    assert '["{{ vars.ntp }}"]' in old.read("talos.d/10-time.yaml.j2")
    assert old.read("talos-group-gpu.d/10-gpu.yaml") == before["patches/gpu.yaml"].decode()
    assert "depName=siderolabs/talos\n# version: v1.12.6\n" in old.read("talos.yaml")
    assert old.cluster["vars"] == {"ntp": "time.example.com"}
    assert old.cluster["nodes"][2] == {
        "name": "n3",
        "role": "worker",
        "address": "192.0.2.23",
        "groups": ["gpu"],
        "vars": {"hardwareAddr": "02:00:00:00:00:03", "address": "192.0.2.23/24"},
    }
    configs = old.rendered()
    assert configs["n3"].tree["LinkConfig/ethSel0"] == {
        "addresses": [{"address": "192.0.2.23/24"}],
        "routes": [{"gateway": "192.0.2.1"}],
    }
    assert "admissionControl" not in configs["n1"].main["cluster"]["apiServer"]
    assert configs["n2"].installer.reference == f"factory.talos.dev/metal-installer/{EMPTY}:v1.12.6"
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    old.run("check").expect(0)


def test_top_level_patches_apply_last(old):
    def patch(who):
        return f"['machine: {{sysctls: {{who: {who}, {who}: x}}, time: {{servers: [{who}]}}}}']"

    configs = old.imported(
        f"patches: {patch('top')[:-1]}, 'machine: {{env: {{A: b}}}}']\nworker: {{patches: {patch('role')}}}\n"
        + THREE_NODES % (f"patches: {patch('node')}", "")
    )

    servers = {name: config.main["machine"]["time"]["servers"] for name, config in configs.items()}
    assert servers == {"cp1": ["top"], "w1": ["role", "node", "top"], "w2": ["role", "top"]}
    assert {config.main["machine"]["sysctls"]["who"] for config in configs.values()} == {"top"}
    assert old.cluster["nodes"][1]["groups"] == ["w1", "last"]
    assert "talos.d/10-env.yaml" in old.written()


def test_two_nodes_may_list_the_same_patches_in_opposite_orders(old):
    for name in "ab":
        old.write(f"{name}.yaml", f"machine: {{time: {{servers: [{name}]}}}}\n")

    configs = old.imported(THREE_NODES % ("patches: ['@a.yaml', '@b.yaml']", "patches: [b.yaml, a.yaml]"))

    assert [configs[n].main["machine"]["time"]["servers"] for n in ("w1", "w2")] == [["a", "b"], ["b", "a"]]


def test_a_nodes_value_replaces_its_roles_whole_and_three_keys_add_up(old):
    old.write(
        "extra.yaml", "apiVersion: v1alpha1\nkind: ExtensionServiceConfig\nname: x\nenvironment: [A=$B]\n"
    )
    configs = old.imported(
        """\
        additionalMachineCertSans: [top]
        controlPlane: {nodeLabels: {plane: true}}
        worker:
          nodeLabels: {a: "1", b: "2"}
          kernelModules: [{name: nbd}]
          certSANs: [role]
          extraManifests: [extra.yaml]
          patches: ["machine: {env: {ROLE: x}}"]
        nodes:
          - {hostname: cp1, controlPlane: yes, installDisk: /dev/vda}
          - {hostname: w1, installDisk: /dev/vda, nodeLabels: {c: "3"}, kernelModules: [], certSANs: [node],
             overridePatches: true, patches: ["machine: {env: {NODE: x}}"]}
          - {hostname: w2, installDiskSelector: {model: WDC*}, overridePatches: true}
        """
    )

    cp1, w1, w2 = (configs[name].main["machine"] for name in ("cp1", "w1", "w2"))
    assert cp1["nodeLabels"] == {"plane": "true"}
    assert (w1["nodeLabels"], w2["nodeLabels"]) == ({"c": "3"}, {"a": "1", "b": "2"})
    assert ("kernel" in w1, "kernel" in w2) == (False, True)
    assert (w1["certSANs"], w2["certSANs"]) == (["top", "node", "role"], ["top", "role"])
    assert (w1["env"], w2["env"]) == ({"NODE": "x"}, {"ROLE": "x"})
    assert (w1["install"]["disk"], w2["install"].get("disk")) == ("/dev/vda", None)
    assert configs["w1"].tree["ExtensionServiceConfig/x"] == {"environment": ["A=$B"]}


def test_interfaces_become_typed_documents(old):
    old.talconfig(
        """\
        nodes:
          - hostname: cp1
            controlPlane: true
            installDisk: /dev/vda
            nameservers: [192.0.2.1]
            networkInterfaces:
              - {interface: ethSel0, ignore: true}
              - deviceSelector: {driver: igc, physical: true}
                dhcp: true
                dhcpOptions: {routeMetric: 9, ipv6: true}
              - interface: bond0
                bond: {mode: 802.3ad, lacpRate: fast, miimon: 100, deviceSelectors: [{busPath: "0000:01*"}]}
                addresses: [192.0.2.11]
                vip: {ip: 192.0.2.10}
                vlans:
                  - {vlanId: 7, mtu: 1400, dhcp: true, routes: [{network: 10.0.0.0/8, gateway: 192.0.2.1}]}
              - {interface: br0, bridge: {interfaces: [eth9], stp: {enabled: false}}}
        """
    )

    old.init().expect(0, "networkInterfaces.ignore is left out, since talhelper ignores it too")

    tree = old.rendered()["cp1"].tree
    assert {key: tree[key] for key in tree if key[0].isupper()} == {
        "HostnameConfig": {"auto": "off", "hostname": "cp1"},
        "ResolverConfig": {
            "nameservers": [{"address": "192.0.2.1"}],
            "searchDomains": {"disableDefault": False},
        },
        "LinkAliasConfig/ethSel1": {"selector": {"match": 'glob("igc", link.driver) && link.type == 1'}},
        "DHCPv4Config/ethSel1": {"routeMetric": 9},
        "DHCPv6Config/ethSel1": {"routeMetric": 9},
        "LinkAliasConfig/bond0-m0": {"selector": {"match": 'glob("0000:01*", link.bus_path)'}},
        "BondConfig/bond0": {
            "links": ["bond0-m0"],
            "bondMode": "802.3ad",
            "lacpRate": "fast",
            "miimon": 100,
            "addresses": [{"address": "192.0.2.11/32"}],
        },
        "Layer2VIPConfig/192.0.2.10": {"link": "bond0"},
        "VLANConfig/bond0.7": {
            "vlanID": 7,
            "parent": "bond0",
            "mtu": 1400,
            "routes": [{"destination": "10.0.0.0/8", "gateway": "192.0.2.1"}],
        },
        "DHCPv4Config/bond0.7": {},
        "BridgeConfig/br0": {"links": ["eth9"], "stp": {"enabled": False}},
    }


def test_before_1_12_interfaces_stay_and_json_patches_are_converted_by_result(old):
    old.write("talenv.yaml", "name: a.example.com\n")
    old.write(
        "api.yaml",
        """\
        # Nothing is enforced here.
        - {op: remove, path: /cluster/apiServer/admissionControl}
        - {op: add, path: /cluster/apiServer/certSANs/0, value: "${name}"}
        """,
    )
    config = old.imported(
        """\
        controlPlane: {patches: ["@api.yaml"]}
        nodes:
          - hostname: cp1
            controlPlane: true
            installDisk: /dev/vda
            networkInterfaces: [{interface: eth0, dhcp: true}]
            schematic: {customization: {extraKernelArgs: [net.ifnames=0]}}
        """,
        OLD_HEAD,
    )["cp1"].main

    assert config["machine"]["network"] == {
        "hostname": "cp1",
        "interfaces": [{"interface": "eth0", "dhcp": True}],
    }
    assert config["machine"]["install"]["extraKernelArgs"] == ["net.ifnames=0"]
    assert config["cluster"]["apiServer"]["certSANs"] == ["a.example.com", "192.0.2.10"]
    assert "admissionControl" not in config["cluster"]["apiServer"]
    assert old.read("talos-controlplane.d/10-api.yaml.j2").startswith("# Nothing is enforced here.\n")


def test_each_node_keeps_its_installer_and_follows_the_pin(old):
    old.talconfig(
        f"""\
        controlPlane:
          nodeAnnotations: {{image: "{{{{ .MachineConfig.MachineInstall.InstallImage }}}}"}}
          schematic: {{customization: {{systemExtensions: {{officialExtensions: [siderolabs/iscsi-tools]}}}}}}
        nodes:
          - {{hostname: cp1, controlPlane: true, installDisk: /dev/vda}}
          - {{hostname: w1, installDisk: /dev/vda, talosImageURL: factory.talos.dev/installer/{ID}}}
          - {{hostname: w2, installDisk: /dev/vda, machineSpec: {{mode: nocloud, secureboot: true}}}}
          - {{hostname: w3, installDisk: /dev/vda, talosImageURL: example.com/own}}
        """
    )
    old.init().expect(0)
    old.write("bootstrap/talos.yaml", old.read("talos.yaml").replace("v1.12.6", "v1.12.7"))

    configs = old.rendered()

    iscsi = "c9078f9419961640c712a8bf2bb9174933dfcf1da383fd8ea2b7dc21493f8bac"
    assert {name: config.installer.reference for name, config in configs.items()} == {
        "cp1": f"factory.talos.dev/metal-installer/{iscsi}:v1.12.7",
        "w1": f"factory.talos.dev/installer/{ID}:v1.12.7",
        "w2": f"factory.talos.dev/nocloud-installer-secureboot/{EMPTY}:v1.12.7",
        "w3": "example.com/own:v1.12.7",
    }
    assert configs["cp1"].main["machine"]["nodeAnnotations"] == {"image": configs["cp1"].installer.reference}


def test_a_go_template_that_computes_is_replaced_by_its_result_and_named(old):
    old.write(
        "name.yaml", "machine:\n  env:\n    NAME: {{ $n := .ClusterConfig.ClusterName }}{{ upper $n }}\n"
    )
    old.talconfig(f"patches: ['@name.yaml']\n{ONE_NODE}")

    old.init().expect(0, "name.yaml: a Go template is replaced by what it gives")

    assert old.rendered()["cp1"].main["machine"]["env"] == {"NAME": "HOME"}


def test_variables_mean_what_they_do_to_talhelper(old, monkeypatch):
    monkeypatch.setenv("FROM_SHELL", "shell")
    monkeypatch.setenv("MTU", "1")
    old.write("talenv.yaml", "MTU: 9000\nBASE=example\nHOST: \"${BASE}.com\"\nitems: 'a: #b'\nn: 1\n")
    old.write("talenv.yml", "n: 007\n")
    old.write("raw.txt", "{{ kept }} $KEPT")
    config = old.imported(
        """\
        patches:
          - |-
            machine:
              env: {A: "$HOST $$HOME ${UNSET:-usual} ${FROM_SHELL} {#"}
        nodes:
          - hostname: cp1
            controlPlane: true
            installDisk: /dev/vda
            nodeAnnotations: {a: "${items}", b: "${n}", c: "${MTU}"}
            machineFiles:
              - {path: /var/a, op: create, permissions: 0o644, content: "@raw.txt", skipEnvsubst: true}
            networkInterfaces:
              - interface: eth0
                mtu: ${MTU}
        """
    )["cp1"]

    machine = config.main["machine"]
    assert machine["env"] == {"A": "example.com $HOME usual shell {#"}
    assert machine["nodeAnnotations"] == {"a": "a: #b", "b": "007", "c": "9000"}
    assert machine["files"][0]["content"] == "{{ kept }} $KEPT"
    assert config.tree["LinkConfig/eth0"] == {"mtu": 9000}
    assert "FROM_SHELL" in yaml.load(old.read("talos-vars.sops.yaml"), "")
    assert "permissions: 0o644" in old.read("talos-node-cp1.yaml")


def test_one_entry_with_several_addresses_is_several_nodes(old):
    configs = old.imported(
        """\
        nodes:
          - {hostname: Main_1, controlPlane: true, installDisk: /dev/vda}
          - {hostname: pool, ipAddress: "192.0.2.21, 192.0.2.22", ignoreHostname: true, installDisk: /dev/vdb}
        """
    )

    assert [node.get("address") for node in old.cluster["nodes"]] == [None, "192.0.2.21", "192.0.2.22"]
    assert configs["main-1"].tree["HostnameConfig"]["hostname"] == "Main_1"
    assert configs["pool-2"].tree["HostnameConfig"] == {"auto": "stable"}


def test_what_is_left_out_is_named(old):
    old.talconfig(f"clusterPodNet: [10.0.0.0/16]\nworker: {{nameservers: [192.0.2.1]}}\n{ONE_NODE}")

    old.init().expect(
        0, "clusterPodNet is left out", "did you mean 'clusterPodNets'?", "`worker` is left out"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patches: ['@gone.yaml']\n" + ONE_NODE, "gone.yaml: cannot read it"),
        ("patches: ['@bad.yaml']\n" + ONE_NODE, "bad.yaml: nothing was imported"),
        ("patches: [a b]\n" + ONE_NODE, "put `@` before its path"),
        ("patches: ['[{op: remove, path: /machine/no}]']\n" + ONE_NODE, "talosctl refuses a JSON patch"),
        ("patches: ['a: {{ .MachineConfig.MachineCA.Key }}']\n" + ONE_NODE, "a Go template cannot be"),
        ("domain: ${NOT_SET}\n" + ONE_NODE, "talconfig.yaml:5: the variable NOT_SET is not set"),
        ("nodes: {hostname: a}\n", "nodes must be a list of mappings"),
        ("nodes: [{hostname: a}]\n", "no node is a control plane"),
        ("nodes: [\n", "not valid YAML"),
    ],
)
def test_a_failure_names_the_old_file_and_writes_nothing(old, text, message):
    old.write("bad.yaml", "machine: {kubelett: {}}\n")
    old.talconfig(text)
    before = old.contents()

    old.init().expect(2, message)

    assert old.contents() == before
    assert not (old.root / "bootstrap").exists()


def test_a_newer_talos_asks_for_a_newer_talosctl(old):
    old.talconfig(ONE_NODE, HEAD.replace("v1.12.6", "v1.13.2"))

    outcome = old.init().expect(2, "put talosctl v1.13 or newer first on PATH")

    assert "cluster.yaml" not in outcome.text


def test_a_block_of_text_at_the_end_of_a_patch_gains_no_line_break(old):
    patch = "machine:\n  files:\n    - path: /var/%s\n      op: create\n      content: |\n        ${word}"
    old.write("talenv.yaml", "word: text\n")
    old.write("open.yaml", patch % "open")
    old.write("closed.yaml", patch % "closed" + "\n")
    old.talconfig(ONE_NODE + yaml.dump({"patches": ["@open.yaml", "@closed.yaml", patch % "inline"]}))

    old.init().expect(0)

    files = old.rendered()["cp1"].main["machine"]["files"]
    assert [file["content"] for file in files] == ["text", "text\n", "text"]
