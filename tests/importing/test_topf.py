"""`init --from topf.yaml`. topf's output is made by talosctl, from patches that are filled in by hand."""

from textwrap import dedent

import pytest

from support.commands import program, talosmith
from support.leaks import LeakWatch
from talosmith.model import yaml
from talosmith.model.schematic import EMPTY_SCHEMATIC, schematic_id

MARKER = "marker-4f7d1c9b35"
CLUSTER = """\
clusterName: home
clusterEndpoint: https://192.0.2.10:6443
talosVersion: 1.12.6
kubernetesVersion: v1.34.3
"""
ONE_NODE = "nodes: [{host: cp1, ip: 192.0.2.11, role: control-plane}]\n"
TWO_NODES = """\
nodes:
  - {host: Aurora, ip: 192.0.2.11, role: control-plane, data: {disk: /dev/vda, gpu: true}}
  - {host: w1.example.com, role: worker, data: {disk: /dev/vdb, gpu: false}}
"""
SCHEMATIC = "# for storage\ncustomization: {systemExtensions: {officialExtensions: [siderolabs/zfs]}}\n"


class Topf:
    """A topf repository in a folder of its own, with the workspace's key and bundle."""

    def __init__(self, repo):
        self.repo, self.bundle = repo, repo.base / "bundle.yaml"
        self.bundle.write_text(repo.decrypt("bootstrap/talos-secrets.sops.yaml"))
        encrypted = repo.read("bootstrap/talos-secrets.sops.yaml")
        repo.root = repo.base / "talos"
        repo.write("secrets.yaml", encrypted)
        repo.write("topf.yaml", CLUSTER + ONE_NODE)
        self.command = ["--offline", "init", "--from", repo.root / "topf.yaml"]

    def encrypt(self, path, text, regex=None):
        flags = ["--age", self.repo.recipient, *(["--encrypted-regex", regex] if regex else [])]
        command = ["sops", "--config", "/dev/null", "encrypt", *flags, "--filename-override", "x.yaml"]
        self.repo.write(path, program(*command, "/dev/stdin", stdin=dedent(text)).encode())

    def output(
        self, host, role, *patches, image=f"factory.talos.dev/metal-installer/{EMPTY_SCHEMATIC}:v1.12.6"
    ):
        command = ["talosctl", "gen", "config", "home", "https://192.0.2.10:6443", "-t", role, "-o", "-"]
        command += ["--with-secrets", self.bundle, "--talos-version=v1.12", "--kubernetes-version=1.34.3"]
        command += [
            "--install-disk=",
            f"--install-image={image}",
            "--with-docs=false",
            "--with-examples=false",
        ]
        text = program(*command, *(f"--config-patch={patch}" for patch in patches))
        (self.repo.base / "output").mkdir(exist_ok=True)
        (self.repo.base / "output" / f"{host}.yaml").write_text(text)

    def run(self, *flags):
        return talosmith(*self.command, *flags)

    def compare(self):
        return self.run("--compare", self.repo.base / "output")

    def cluster(self):
        return yaml.load(self.repo.read("bootstrap/cluster.yaml"), "")

    def written(self):
        folder = self.repo.root / "bootstrap"
        return {
            str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()
        }


@pytest.fixture
def topf(repo):
    return Topf(repo)


def san(name):
    return f"machine: {{certSANs: [{name}]}}\n"


def test_a_repository_keeps_its_files_its_variables_and_its_configs(repo, topf):
    nodes = TWO_NODES.replace("role: worker", f"role: worker, platform: nocloud, schematicId: {'a' * 64}")
    settings = "schematicId: '@schematic.yaml'\nsecureboot: true\npatchesDir: patches\ndata: {zone: a}\n"
    repo.write("topf.yaml", CLUSTER + settings + nodes)
    repo.write("schematic.yaml", SCHEMATIC)
    repo.write(
        "patches/all/10-machine.yaml.tpl",
        """\
        # Each node has its own disk.
        machine:
          install: {disk: {{ .Node.Data.disk }} }
          nodeLabels:
            gpu: "{{ .Node.Data.gpu }}"
            place: {{ .ClusterName }}-{{ .Data.zone }}-{{ .Node.Host }}-{{ .Node.Role }}
          nodeAnnotations:
            image: {{ .SchematicID }}:{{ .TalosVersion }}:{{ .KubernetesVersion }}
        {{- if and .Node.IP (eq .Node.Role "control-plane") }}
          certSANs: [{{ .Node.IP.String }}]
        {{- end }}
        {{- if semverCompare ">= 1.14.0-0" (.Node.RuntimeData.TalosVersion | default .TalosVersion) }}
        ---
        {apiVersion: v1alpha1, kind: NotYet}
        {{- end }}
        """,
    )
    repo.write("patches/control-plane/sans.yml", "# Stays.\n" + san("role.example.com"))
    repo.write("patches/node/Aurora/sans.yaml", san("own.example.com"))
    repo.write("patches/node/gone/sans.yaml", san("gone.example.com"))
    ids = {"Aurora": schematic_id(SCHEMATIC, ""), "w1.example.com": "a" * 64}
    for host, role, platform, disk, gpu, sans in (
        (
            "Aurora",
            "control-plane",
            "metal",
            "a",
            "true",
            ["192.0.2.11", "role.example.com", "own.example.com"],
        ),
        ("w1.example.com", "worker", "nocloud", "b", "false", []),
    ):
        machine = {
            "install": {"disk": f"/dev/vd{disk}"},
            "nodeLabels": {"gpu": gpu, "place": f"home-a-{host}-{role}"},
            "nodeAnnotations": {"image": f"{ids[host]}:1.12.6:v1.34.3"},
            "certSANs": sans,
        }
        image = f"factory.talos.dev/{platform}-installer-secureboot/{ids[host]}:v1.12.6"
        topf.output(host, role.replace("-", ""), yaml.dump({"machine": machine}), image=image)

    topf.compare().expect(0, "no difference", "node/gone: topf gives these patches to no node")

    files = topf.written()
    assert files["talos-schematic.yaml"] == SCHEMATIC
    assert files["talos-controlplane.d/sans.yaml"].startswith("# Stays.\n")
    template = files["talos.d/10-machine.yaml.j2"]
    for kept in ("# Each node has", "{{ node.vars.disk }}", "{{ vars.zone }}", "cluster.configVersion"):
        assert kept in template
    cluster = topf.cluster()
    assert cluster["vars"] == {"zone": "a"}
    assert [(node["name"], node["address"], node["hostname"]) for node in cluster["nodes"]] == [
        ("aurora", "192.0.2.11", False),
        ("w1.example.com", "w1.example.com", False),
    ]
    repo.run("check").expect(0)
    repo.edit("bootstrap/cluster.yaml", "zone: a", "zone: b")
    topf.compare().expect(1, "2 of 2 nodes did not match", "nodeLabels.place")


def test_patches_apply_in_topfs_order_and_no_disk_or_hostname_is_added(repo, topf):
    repo.write("topf.yaml", CLUSTER + ONE_NODE.replace("}", ", classes: [edge], talosVersion: 1.12.1}"))
    names = [
        "all/.hidden.yaml",
        "all/B.yaml",
        "all/a/z.yaml",
        "all/a.yaml",
        "all/a.yaml.bak",
        "all/a.yml.tpl",
    ]
    names += ["elsewhere/linked.yaml", "control-plane/0.yaml", "class/edge/0.yaml", "node/cp1/0.yaml"]
    for number, name in enumerate(names):
        repo.write(name, san(f"n{number}.example.com"))
    (repo.root / "all/link").symlink_to("../elsewhere")
    repo.write("all/README.md", "Notes.\n")
    repo.write("all/empty.yaml", "# Nothing yet.\n---\n")
    sans = [san(f"n{number}.example.com") for number in range(len(names))]
    topf.output(
        "cp1", "controlplane", *sans, image=f"factory.talos.dev/metal-installer/{EMPTY_SCHEMATIC}:v1.12.1"
    )
    topf.compare().expect(0, "no difference", "cp1 has its own talosVersion")
    assert topf.cluster()["nodes"][0]["groups"] == ["edge"]


def test_secrets_stay_encrypted_in_variables_patches_and_filled_in_templates(
    repo, topf, tmp_path, monkeypatch
):
    config = f"""{CLUSTER}data: {{registry: {{user: me, password: {MARKER}-a}}}}
nodes:
  - {{host: cp1, ip: 192.0.2.11, role: control-plane, data: {{rack: r1, password: {MARKER}-b}}}}
"""
    topf.encrypt("topf.yaml", config, "^(password|ip)$")
    topf.encrypt("all/1.yaml", f"machine: {{env: {{A: {MARKER}-c}}}}\n", "^env$")
    repo.write(
        "all/2.yaml.tpl",
        """\
        machine:
          certSANs: [{{ .Node.IP }}]
          env:
            B: {{ .Data.registry.user }}:{{ .Data.registry.password }}
            C: {{ index .Node.Data "password" | quote }}
            D: {{ env "TOPF_TOKEN" }}{{ env "TOPF_UNSET" }}{{ .Node.Data.rack }}
        """,
    )
    repo.write("all/3.yaml.tpl", "machine: {env: {E: {{ .Node.Data.password | trunc 18 }}, F: plain}}\n")
    monkeypatch.setenv("TOPF_TOKEN", f"{MARKER}-d")
    env = {"A": f"{MARKER}-c", "B": f"me:{MARKER}-a", "C": f"{MARKER}-b", "D": f"{MARKER}-dr1"}
    machine = {"certSANs": ["192.0.2.11"], "env": env | {"E": f"{MARKER}-", "F": "plain"}}
    topf.output("cp1", "controlplane", yaml.dump({"machine": machine}))

    outcome = LeakWatch(tmp_path, MARKER, "192.0.2.11").run(
        "--debug", *topf.command, "--compare", repo.base / "output"
    )

    outcome.expect(
        0, "no difference", "vars.env.TOPF_UNSET and is empty", "nothing like `trunc`", "by name: cp1"
    )
    files = topf.written()
    assert not [name for name, text in files.items() if MARKER in text or "192.0.2.11" in text]
    assert "{{ vars.registry.user }}:{{ vars.registry.password }}" in files["talos.d/2.yaml.j2"]
    assert "F: plain" in files["talos.d/3.yaml.j2"]
    assert topf.cluster()["vars"] == {"registry": {"user": "me"}}
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    repo.run("check").expect(0)


def test_a_template_that_jinja_cannot_say_is_filled_in_and_refuses_a_new_node(repo, topf):
    repo.write("topf.yaml", CLUSTER + "schematicId: '@image.yaml.tpl'\n" + TWO_NODES)
    repo.write("image.yaml.tpl", "customization: {extraKernelArgs: [gpu={{ .Node.Data.gpu }}]}\n")
    repo.write("all/disk.yaml.tpl", "# {#\nmachine: {nodeLabels: {disk: {{ base .Node.Data.disk }} }}\n")
    # In Jinja this would be two items.
    repo.write("all/list.yaml.tpl", 'machine: {sysctls: {a: "{{ list 1 2 }}"}}\n')
    topf.run().expect(0, "nothing like `base`", "a different result in Jinja", "compared nothing")
    repo.render().expect(0)
    for name, disk, gpu in (("aurora", "vda", "true"), ("w1.example.com", "vdb", "false")):
        machine = repo.config(name)[0]["machine"]
        assert (machine["nodeLabels"]["disk"], machine["sysctls"]) == (disk, {"a": "[1 2]"})
        assert (
            schematic_id(f"customization: {{extraKernelArgs: [gpu={gpu}]}}", "")
            in machine["install"]["image"]
        )
    repo.configure(nodes=[*topf.cluster()["nodes"], {"name": "new", "role": "worker"}])
    repo.render().expect(2, "talos.d/disk.yaml.j2", "add a branch for new")


@pytest.mark.parametrize(
    ("file", "text", "fragments"),
    [
        ("topf.yaml", CLUSTER + "nodesProvider: ./nodes\n", ["topf.yaml:5", "nodes CLUSTER-NAME"]),
        ("topf.yaml", CLUSTER + ONE_NODE + "secretsProvider: ./x\n", ["secretsProvider", "--secret-file -"]),
        ("topf.yaml", CLUSTER + ONE_NODE + "data: {a: ref+vault://x}\n", ["data.a in", "vals eval"]),
        ("all/a.yaml", "machine: {token: ref+file://x}\n", ["all/a.yaml", "machine.token in", "vals eval"]),
        ("secrets.yaml", "cluster: {id: ref+file://x}\n", ["secrets.yaml", "--secret-file -"]),
        ("topf.yaml", CLUSTER + ONE_NODE + "secretsPath: none.yaml\n", ["none.yaml", "a different cluster"]),
        ("topf.yaml", CLUSTER.replace("talosVersion", "#") + ONE_NODE, ["no talosVersion"]),
        ("topf.yaml", CLUSTER + ONE_NODE.replace("control-plane", "master"), ["cp1 has no known role"]),
        ("topf.yaml", CLUSTER + "nodes: [{role: worker}]\n", ["nodes[0].host is missing"]),
        ("topf.yaml", CLUSTER + ONE_NODE + "data: [a]\n", ["data must be a mapping"]),
        ("all/a.yaml.tpl", "\na: {{ .Data.absent }}\n", ["all/a.yaml.tpl:2", "does not exist"]),
        ("worker/a.yaml.tpl", "{{ end }}\n", ["worker/a.yaml.tpl", "not a valid Go template"]),
        ("all/a.yaml", "machine: {unknown: 1}\n", ["all/a.yaml", "unknown"]),
    ],
)
def test_what_cannot_be_carried_over_is_named_and_nothing_is_written(repo, topf, file, text, fragments):
    repo.write(file, text)
    topf.run().expect(2, *fragments)
    assert not (repo.root / "bootstrap").exists()


def test_a_block_of_text_at_the_end_of_a_file_gains_no_line_break(repo, topf):
    endings = {"a.yaml": "a", "b.yaml.tpl": "{{ `b` }}", "c.yaml.tpl": "{{ base `c` }}"}
    for name, ending in endings.items():
        repo.write(f"all/{name}", f"# Stays.\nmachine:\n  env:\n    {name[0]}: |\n      {ending}")
    topf.output("cp1", "controlplane", "machine: {env: {a: a, b: b, c: c}}")
    assert "b.yaml.tpl" not in topf.compare().expect(0, "no difference").text
    assert topf.written()["talos.d/a.yaml"].startswith("# Stays.\n")


def test_encrypted_names_are_not_put_in_clear(topf):
    topf.encrypt("topf.yaml", CLUSTER + ONE_NODE)
    topf.run().expect(
        2, "in plain text: clusterName, clusterEndpoint, talosVersion, kubernetesVersion, host, role"
    )


def test_a_providers_bundle_can_be_given(repo, topf):
    repo.write("topf.yaml", CLUSTER + ONE_NODE + "secretsProvider: ./x\n")
    topf.output("cp1", "controlplane")
    topf.run("--secret-file", topf.bundle, "--age", repo.recipient).expect(0)
    repo.render().expect(0)
    old = yaml.load_all((repo.base / "output/cp1.yaml").read_text(), "")
    assert repo.config("cp1")[0]["machine"]["ca"] == old[0]["machine"]["ca"]
