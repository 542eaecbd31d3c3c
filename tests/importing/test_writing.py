"""What every import does: its secrets, the files that it leaves alone, and --compare."""

import base64

from support.commands import program, spawn, talosmith
from support.leaks import LeakWatch
from support.talhelper import HEAD, ONE_NODE
from talosmith.model import yaml

MARKER = "marker-51c7e0a9d4"
DISK = "machine: {install: {disk: /dev/vda}}"
TWO_NODES = """\
nodes:
  - {hostname: cp1, controlPlane: true, installDisk: /dev/vda}
  - {hostname: w1, installDisk: /dev/vda}
"""


def test_what_was_encrypted_stays_so_wherever_it_flows(old, tmp_path, monkeypatch):
    values = {"host": f"{MARKER}.example.com", "vip": "192.0.2.177", "token": f'{MARKER}"#', "name": MARKER}
    old.encrypt("talenv.sops.yaml", yaml.dump(values))
    old.write("talenv.yaml", "user: me\n")
    old.encrypt(
        "whole.yaml",
        f"# {MARKER}\napiVersion: v1alpha1\nkind: ExtensionServiceConfig\n"
        f"name: a\nenvironment: [A={MARKER}]\n",
    )
    old.encrypt(
        "mixed.yaml",
        f"machine:\n  env:\n    USER: ${{user}}\n    PASS: {MARKER}-2\n",
        "--encrypted-regex=PASS",
    )
    old.encrypt("file.conf", f"key = {MARKER}\n")
    old.talconfig(
        """\
        patches:
          - "@whole.yaml"
          - "@mixed.yaml"
          - |-
            - {op: copy, from: /machine/env/PASS, path: /machine/env/COPY}
            - {op: copy, from: /machine/token, path: /machine/env/JOIN}
          - |-
            machine:
              env:
                TOKEN: ${token}
        nodes:
          - hostname: ${name}
            ipAddress: ${vip}
            controlPlane: true
            installDisk: /dev/vda
            machineFiles:
              - {path: /var/a, op: create, permissions: 0o600, content: "@file.conf", skipEnvsubst: true}
            networkInterfaces:
              - {interface: eth0, dhcp: true, vip: {ip: "${vip}"}}
        """,
        HEAD.replace("home", "${name}").replace("192.0.2.10", "${host}").replace("1.12.6", "1.11.3"),
    )
    join = yaml.load(old.bundle, "")["trustdinfo"]["token"]
    secrets = (MARKER, "192.0.2.177", join)

    outcome = LeakWatch(tmp_path, "192.0.2.177", f"{MARKER}-2", values["token"], join).run(*old.arguments())

    outcome.expect(0, "endpoint comes from an encrypted variable", "no `address`")
    assert MARKER not in outcome.text
    for name, content in old.contents().items():
        assert not any(secret in name + content.decode() for secret in secrets), name
    config = old.rendered()["controlplane-1"]
    machine, cluster = config.main["machine"], config.main["cluster"]
    assert machine["env"] == {
        "USER": "me",
        "PASS": f"{MARKER}-2",
        "COPY": f"{MARKER}-2",
        "JOIN": join,
        "TOKEN": values["token"],
    }
    assert machine["files"][0]["content"] == f"key = {MARKER}\n"
    assert (machine["network"]["hostname"], cluster["clusterName"]) == (MARKER, MARKER)
    assert cluster["controlPlane"]["endpoint"] == f"https://{values['host']}:6443"
    assert cluster["apiServer"]["certSANs"] == [values["host"]]
    assert config.tree["ExtensionServiceConfig/a"] == {"environment": [f"A={MARKER}"]}
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    old.run("check").expect(0)


def test_the_bundle_is_the_same_clusters_and_keeps_its_aescbc_key(old):
    bundle = yaml.load(old.bundle, "")
    key = bundle["secrets"]["aescbcencryptionsecret"] = base64.b64encode(b"k" * 32).decode()
    old.write("talenv.yaml", "")
    old.encrypt("talenv.sops.yaml", f"TOKEN: {bundle['trustdinfo']['token']}\n")
    old.encrypt("talsecret.sops.yaml", yaml.dump(bundle | {"trustdinfo": {"token": "${TOKEN}"}}))

    main = old.imported(ONE_NODE)["cp1"].main

    assert main["machine"]["ca"] == bundle["certs"]["os"]
    assert main["machine"]["token"] == bundle["trustdinfo"]["token"]
    assert main["cluster"]["aescbcEncryptionSecret"] == key
    assert main["cluster"]["secretboxEncryptionSecret"] == bundle["secrets"]["secretboxencryptionsecret"]


def test_a_missing_bundle_stops_it_and_can_be_piped_in(old, tmp_path):
    (old.root / "talsecret.sops.yaml").unlink()
    old.talconfig(ONE_NODE)
    old.init().expect(2, "there is no talsecret.sops.yaml", "--secret-file")
    key = tmp_path / "new-key.txt"

    spawn(*old.arguments("--secret-file", "-", "--key-file", key), stdin=old.bundle).expect(0, str(key))

    assert program("age-keygen", "-y", key).strip() in old.read("talos-secrets.sops.yaml")


def test_an_encrypted_talconfig_or_version_is_refused(old):
    old.encrypt("talconfig.yaml", HEAD + ONE_NODE)
    old.init().expect(2, "would end up in plain text")
    old.encrypt("talenv.sops.yaml", "v: v1.12.6\n")
    old.talconfig(ONE_NODE, HEAD.replace("v1.12.6", "${v}"))
    old.init().expect(2, "talosVersion comes from an encrypted variable")


def test_a_go_template_may_pass_a_secret_on_but_not_compute_with_it(old):
    old.encrypt("talenv.sops.yaml", f"TOKEN: {MARKER}\n")
    old.talconfig(f"patches: ['@env.yaml']\n{ONE_NODE}")
    old.write("env.yaml", 'machine:\n  env:\n    A: {{ env "TOKEN" | b64enc }}\n')
    old.init().expect(2, "env.yaml: a Go template uses values that may be secret")

    old.write("env.yaml", 'machine:\n  env:\n    A: {{ env "TOKEN" }}\n')
    old.init().expect(0)

    assert old.read("talos.d/10-env.yaml.j2") == "machine:\n  env:\n    A: {{ vars.TOKEN | tojson }}\n"


def test_the_users_rules_and_folders_are_left_alone(old, tmp_path):
    rules = old.write(".sops.yaml", f"creation_rules: [{{path_regex: ^talsecret, age: {old.recipient}}}]\n")
    text = rules.read_text()
    old.talconfig(ONE_NODE)
    old.init().expect(0, "it was left alone", "path_regex: (^|/)bootstrap/talos-(secrets|vars)")
    assert rules.read_text() == text
    assert old.recipient in old.read("talos-secrets.sops.yaml")
    old.init().expect(2, "holds a cluster already")

    (tmp_path / "other" / "bootstrap").mkdir(parents=True)
    (tmp_path / "other" / "bootstrap" / "helmfile.yaml").write_text("releases: []\n")
    old.init(tmp_path / "other").expect(2, "give another folder")
    old.init(tmp_path / "new").expect(0)
    assert (tmp_path / "new" / ".sops.yaml").is_file()


def test_compare_passes_only_while_every_node_has_the_old_config(old):
    old.encrypt("talenv.sops.yaml", f"token: {MARKER}\n")
    old.talconfig("patches: ['machine: {sysctls: {a: \"${token}\", b: one}}']\n" + TWO_NODES)
    sysctls = f"machine: {{sysctls: {{a: {MARKER}, b: one}}}}"
    folder = old.old_output("cp1", "controlplane", DISK, sysctls).parent
    old.write("clusterconfig/talosconfig", "context: home\n")

    old.init("--compare", folder).expect(1, "wrote", "w1: from talhelper", "it was not compared")

    old.old_output("w1", "worker", DISK, sysctls)
    old.init("--compare", folder).expect(0, "nothing was written", "compared 2 nodes", "no difference")

    sysctls = f"machine: {{sysctls: {{a: {MARKER}-old, b: two, c: {MARKER}-gone}}}}"
    manifest = f"cluster: {{inlineManifests: [{{name: x, contents: {MARKER}}}]}}"
    old.old_output("w1", "worker", DISK, sysctls, manifest)
    outcome = old.init("--compare", folder)

    outcome.expect(
        1, "1 of 2 nodes", "machine.sysctls.a", "machine.sysctls.b", "machine.sysctls.c", "'x' is lost"
    )
    assert not any(part in outcome.text for part in (MARKER, "-old", "-gone"))


def test_compare_sees_another_clusters_keys_without_showing_them(old):
    old.talconfig(ONE_NODE)
    old.bundle = program("talosctl", "gen", "secrets", "-o", "-")
    folder = old.old_output("cp1", "controlplane", DISK).parent

    outcome = old.init("--compare", folder).expect(1, "machine.ca.key", "cluster.token")

    assert yaml.load(old.bundle, "")["secrets"]["bootstraptoken"] not in outcome.text
    assert "LS0t" not in outcome.text


def test_the_options_of_an_import_need_from(old):
    talosmith("init", "--compare", old.root).expect(2, "--compare is for an import")
    old.write("talconfig.yaml", "machine: {}\n")
    old.init().expect(2, "neither talhelper's")
    old.write("secrets.yaml", old.bundle)
    topf = HEAD.replace("endpoint", "clusterEndpoint") + "nodes: [{host: cp1, role: control-plane}]\n"
    old.write("talconfig.yaml", topf)
    old.init("--name", "other").expect(2, "--name does not apply to an import from topf")
    old.talconfig(ONE_NODE)
    old.init("--compare", old.root / "nowhere").expect(2, "is not a folder")
    assert not (old.root / "bootstrap").exists()
