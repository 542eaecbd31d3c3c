"""Patches, nodes and versions, through real talosctl."""

import shutil

import pytest

from support.commands import program, spawn
from support.talos_data import needs_talos_data, schema_errors
from talosmith.model import yaml
from talosmith.talos.config import MachineConfig, Setting

NODES = [
    {"name": "cp1", "address": "192.0.2.11", "vars": {"disk": "/dev/vda"}},
    {"name": "w1", "role": "worker", "vars": {"disk": "/dev/vdb"}},
]
HOSTNAME = "apiVersion: v1alpha1\nkind: HostnameConfig\n"


def hostname(repo, node):
    documents = repo.config(node)
    typed = MachineConfig(documents).of_kind("HostnameConfig")
    return documents[0]["machine"]["network"].get("hostname") or (typed[0].get("hostname") if typed else None)


def test_layers_apply_in_order_and_only_control_planes_get_manifests(repo):
    def labels(*names, value):
        return yaml.dump({"machine": {"nodeLabels": dict.fromkeys(names, value)}})

    repo.chart("app", app_version="1.10")
    url = (
        "https://example.com/{{ charts['app'].appVersion }}/{{ pins['siderolabs/talos'] }}/{{ cluster.name }}"
    )
    repo.configure(nodes=NODES, externalManifests={"crds": url})
    repo.talos(labels("a", "b", "c", "d", value="all") + "---\nmachine: {certSANs: [example.com]}\n")
    repo.write(
        "bootstrap/talos.yaml.j2",
        labels("b", value="{{ node.role }}") + "  install: {disk: {{ node.vars.disk }} }",
    )
    repo.write("bootstrap/talos-worker.yaml", labels("c", "d", value="role"))
    repo.write("bootstrap/talos-node-w1.yaml", labels("d", value="node"))
    repo.write("bootstrap/talos-controlplane.yaml", "cluster: {apiServer: {auditPolicy: {$patch: delete}}}")

    for _ in range(2):  # a second render must not append to the first
        repo.render().expect(0)

    plane, worker = repo.config("cp1")[0], repo.config("w1")[0]
    assert worker["machine"]["nodeLabels"] == {"a": "all", "b": "worker", "c": "role", "d": "node"}
    assert [plane["machine"]["nodeLabels"][key] for key in "abcd"] == ["all", "controlplane", "all", "all"]
    assert [each["machine"]["install"]["disk"] for each in (plane, worker)] == ["/dev/vda", "/dev/vdb"]
    assert plane["machine"]["certSANs"] == ["example.com"]
    assert plane["cluster"]["extraManifests"] == ["https://example.com/1.10/v1.12.6/test"]
    assert list(repo.inline("cp1")) == ["00-namespaces", "app"]
    assert not worker["cluster"].keys() & {"inlineManifests", "extraManifests"}
    assert (hostname(repo, "cp1"), hostname(repo, "w1")) == ("cp1", "w1")
    program("talosctl", "validate", "--strict", "--mode=metal", "-c", repo.out / "cp1.yaml")


@pytest.mark.parametrize(
    ("patch", "node", "version", "expected"),
    [
        ("", {}, "v1.11", "cp1"),
        ("", {"hostname": False}, "v1.12", None),
        (HOSTNAME + "hostname: own\n", {}, "v1.12", "own"),
        (HOSTNAME + "hostname: own\nauto: off\n", {}, "v1.12", "own"),
        (HOSTNAME + "auto: off\n", {}, "v1.12", "cp1"),
        (HOSTNAME + "auto: stable\n", {}, "v1.12", None),
        (HOSTNAME + "$patch: delete\n", {}, "v1.12", None),
        ("machine: {network: {hostname: own}}\n", {}, "v1.12", "own"),
        (f"machine: {{network: {{hostname: own}}}}\n---\n{HOSTNAME}$patch: delete\n", {}, "v1.12", "own"),
    ],
)
def test_a_nodes_name_is_its_hostname_unless_something_says_otherwise(repo, patch, node, version, expected):
    repo.configure(nodes=[{"name": "cp1", **node}], configVersion=version)
    repo.talos(patch)

    repo.render().expect(0)

    assert hostname(repo, "cp1") == expected


def test_the_installer_comes_from_the_schematic_and_the_pin(repo):
    def images():
        outcome = repo.render().expect(0)
        return [MachineConfig(repo.config(name)).get(Setting.INSTALLER) for name in "abc"], outcome.err

    repo.configure(
        nodes=[{"name": "a"}, {"name": "b", "schematic": "b" * 64}, {"name": "c", "schematic": "pi.yaml"}]
    )
    repo.write("bootstrap/pi.yaml", "overlay: {image: siderolabs/sbc-raspberrypi, name: rpi_generic}")
    factory = "factory.talos.dev/metal-installer/{}:v1.12.6".format
    pi = factory("ee21ef4a5ef808a9b7484cc0dda0f25075021691c8c09a276591eedb638ea1f9")
    assert images() == (["ghcr.io/siderolabs/installer:v1.12.6", factory("b" * 64), pi], "")

    repo.talos(f"# schematic: {'a' * 64}\n")
    assert images()[0][0] == factory("a" * 64)

    repo.write("bootstrap/talos-schematic.yaml", repo.read("bootstrap/pi.yaml"))
    repo.render().expect(2, "talos-schematic.yaml: its ID is ee21ef4a")

    repo.talos("machine:\n  install:\n    image: example.com/own:1\n")
    found, warnings = images()
    assert found == ["example.com/own:1"] * 3
    assert warnings.count("talos.yaml:7: this patch overrides the installer image") == 1


@pytest.mark.parametrize(
    ("name", "patch", "line", "cause"),
    [
        ("talos-worker.yaml", "machine: {}\n---\nmachine:\n  install:\n    dsik: a\n", 5, "dsik"),
        ("talos-node-w1.yaml", "# note\nmachine:\n  install:\n    wipe: perhaps\n", 4, "into bool"),
        ("talos-controlplane.yaml", "cluster: {network: {cni: {name: cilium}}}", 1, "cni name should be"),
        ("talos-worker.yaml", "machine: {nodeLabels: {a: {$patch: delete}}}", 1, "talos-controlplane.yaml"),
        (
            "talos-worker.yaml",
            "apiVersion: v1alpha1\nkind: VolumeConfig\nname: STATE\n$patch: delete",
            1,
            "does not exist",
        ),
        ("talos-worker.yaml", "- {op: add, path: /debug, value: true}", 1, "JSON patches"),
        (
            "talos-controlplane.yaml",
            "cluster: {inlineManifests: [{name: app, contents: a}]}",
            1,
            "inline manifest 'app'",
        ),
        ("talos-worker.yaml.j2", "machine:\n  certSANs: [{{ node.address }}]", 2, "address"),
        ("talos-worker.yaml.j2", "a: {{ cluster.__class__.__mro__ }}", 1, "unsafe"),
        ("talos-worker.yaml.j2", "\n{% if %}", 2, "not a valid template"),
    ],
)
def test_a_bad_patch_is_traced_to_its_file_and_line(repo, name, patch, line, cause):
    repo.chart("app")
    repo.configure(nodes=NODES)
    repo.write(f"bootstrap/{name}", patch)

    repo.render().expect(2, f"error: bootstrap/{name}:{line}: ", cause)

    assert not repo.out.exists()


def test_versions_that_talosctl_would_let_through_are_refused(repo):
    repo.talos(kubernetes="v1.36.0")
    repo.render().expect(2, "talos.yaml:4", "supports Kubernetes v1.30 to v1.35")

    repo.talos(talos="v1.15.0-alpha.2")
    repo.render().expect(2, "wrong config shape for configVersion v1.15")

    repo.configure(configVersion="v1.12")
    repo.render().expect(0, "does not know which Kubernetes versions Talos v1.15.0-alpha.2 supports")
    assert MachineConfig(repo.config()).get(Setting.INSTALLER).endswith("603b4ba:v1.15.0-alpha.2")


@pytest.fixture
def typed_patch(repo, only_programs):
    repo.chart("app")
    repo.talos(talos="v1.14.0")
    repo.configure(externalManifests={"crds": "https://example.com/crds.yaml"})
    repo.remove("bootstrap/talos-secrets.sops.yaml")
    only_programs("helm")
    return yaml.load_all(repo.run("render", "-", "--as=patch").expect(0).out, "")


def test_from_1_14_manifests_are_typed_documents(typed_patch):
    assert [(each["kind"], each["name"]) for each in typed_patch] == [
        ("KubeInlineManifestConfig", "00-namespaces"),
        ("KubeInlineManifestConfig", "app"),
        ("KubeExternalManifestConfig", "crds"),
    ]


def test_from_1_14_a_manifests_name_is_a_subdomain_and_stands_once(repo):
    repo.talos(talos="v1.14.0")
    repo.configure(externalManifests={"crds": "https://example.com/crds.yaml"})
    for name, cause in (("crds", "only one of the two"), ("My_Things", "cannot be the name")):
        file = repo.write(f"bootstrap/{name}.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
        repo.render("--as=patch").expect(2, f"bootstrap/{name}.yaml: ", cause)
        file.unlink()


@needs_talos_data
def test_the_typed_documents_fit_talos_own_schema(typed_patch):
    assert [schema_errors(each) for each in typed_patch] == [[]] * 3
    assert schema_errors(typed_patch[0] | {"contents": ""})


def test_the_patch_gives_plain_talosctl_the_same_manifests(repo):
    repo.chart("app")
    repo.render().expect(0)
    expected = MachineConfig(repo.config()).inline_texts

    repo.render("--as=patch").expect(0)

    flags = [
        "-t",
        "controlplane",
        "-o",
        "-",
        "--with-secrets=/dev/stdin",
        f"--config-patch=@{repo.out}/patch.yaml",
    ]
    bundle = repo.decrypt("bootstrap/talos-secrets.sops.yaml")
    config = program("talosctl", "gen", "config", "a", "https://192.0.2.1:6443", *flags, stdin=bundle)
    assert MachineConfig(yaml.load_all(config, "")).inline_texts == expected


def test_the_same_input_gives_the_same_bytes_anywhere(repo, monkeypatch):
    repo.chart("app", values="password: 秘密\n", secret=True)
    repo.write("bootstrap/talos.yaml.j2", "# 設定\nmachine: {nodeLabels: {a: '{{ node.name }}'}}")
    here = repo.run("render", "-").expect(0, "component")
    moved = shutil.copytree(repo.root, repo.base / "other folder")
    surroundings = {
        "LANG": "C",
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "TZ": "Asia/Tokyo",
    }
    for name, value in (
        surroundings | {"HELM_NAMESPACE": "a", "HELM_DEBUG": "1", "HELM_KUBEAPISERVER": "x"}
    ).items():
        monkeypatch.setenv(name, value)

    there = spawn("render", "-", cwd=moved / "bootstrap").expect(0)

    assert here.out.startswith("version: v1alpha1\n")
    assert there.out == here.out


def test_printing_takes_one_node(repo):
    repo.configure(nodes=NODES)

    repo.run("render", "-").expect(2, "--node")
    repo.run("render", "-", "--node=w2").expect(2, "no node named 'w2'")
    assert "type: worker" in repo.run("render", "-", "--node=w1").expect(0).out


def test_an_object_that_a_patch_inlines_too_is_warned_of(repo):
    repo.chart("app")
    twin = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: app}}"
    repo.talos(yaml.dump({"cluster": {"inlineManifests": [{"name": "old", "contents": twin}]}}))

    repo.render().expect(0, "talos.yaml:5", "1 object that bootstrap/app-values.yaml also defines")
