import shlex

import pytest

from support.commands import program

NODES = [
    {"name": "w1", "role": "worker", "address": "192.0.2.20", "schematic": "a" * 64},
    {"name": "cp1", "role": "controlplane", "address": "192.0.2.10"},
]
THING = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}\n"


@pytest.fixture
def repo(repo):
    repo.configure(configVersion="v1.12", nodes=NODES)
    repo.talos(kubernetes="v1.33.1")
    repo.commit()
    return repo


def run(repo, code=1):
    outcome = repo.run("diff", "--format", "json").expect(code)
    lines = [line for step in outcome.of("roll-out") for line in step.get("detail", "").splitlines()]
    return outcome, [shlex.split(line)[1:] for line in lines]


def heads(commands):
    return [" ".join(each[:3] if each[0].startswith("upgrade") else each[:2]) for each in commands]


def test_talos_upgrades_each_node_to_its_final_image_through_the_access_address(repo):
    repo.talos(talos="v1.12.7", kubernetes="v1.33.1")
    repo.configure(access={"talos": "[2001:db8::1]:50000"})
    repo.write("bootstrap/talos-node-cp1.yaml", "machine: {install: {image: example.com/own:v1}}\n")
    outcome, commands = run(repo)
    for_each = ["version --nodes", "get extensions", "wait --timeout=10m"]
    assert heads(commands)[1:-2] == [
        "backup backups/test-before-v1.12.7-cp1.snapshot",
        *("etcd members", "etcd status", "etcd alarm", "drain cp1"),
        "upgrade --image example.com/own:v1",
        *(*for_each, "uncordon cp1", "drain w1"),
        f"upgrade --image factory.talos.dev/metal-installer/{'a' * 64}:v1.12.7",
        *(*for_each, "uncordon w1"),
    ]
    assert "--nodes 192.0.2.20 --endpoints '[2001:db8::1]:50000'" in outcome.out
    assert "upgrade-k8s" not in outcome.out


def test_kubernetes_skips_no_minor(repo):
    repo.talos(kubernetes="v1.35.2")
    outcome, commands = run(repo)
    assert commands == []
    outcome.expect(1, "pin a v1.34 release and apply that first")


def test_only_the_sync_moves_kubernetes(repo):
    repo.talos("machine: {sysctls: {a: b}}\n", kubernetes="v1.34.2")
    outcome, commands = run(repo)
    assert heads(commands) == [
        "render out",
        *["apply-config --mode=no-reboot"] * 2,
        "upgrade-k8s --to 1.34.2",
    ]
    assert all(":v1.33.1" in command[-1] for command in commands[1:3])
    assert outcome.out.count("all 2 nodes: machine.sysctls") == 1


def test_new_manifests_reach_the_node_first_without_swapping_the_images(repo):
    repo.talos(kubernetes="v1.34.3")
    repo.write("bootstrap/thing.yaml", THING)
    _, commands = run(repo)
    assert heads(commands) == ["render out", "apply-config --mode=no-reboot", "upgrade-k8s --to 1.34.3"]
    repo.render().expect(0)
    patched = program("talosctl", "machineconfig", "patch", repo.out / "cp1.yaml", "--patch", commands[1][-1])
    assert patched.count(":v1.33.1") == 5
    assert ":v1.34.3" not in patched


@pytest.mark.parametrize(
    ("patch", "expected", "words"),
    [
        (
            "network: {nameservers: [192.0.2.1]}",
            ["--mode=try", "--mode=no-reboot"],
            "reverted after a minute",
        ),
        ("files: [{path: /var/a, op: create, content: a}]", ["--file"], "(reboots"),
        ("install: {disk: /dev/sdb}", ["--mode=no-reboot"], "takes effect only on reinstall"),
    ],
)
def test_a_field_decides_how_the_config_is_applied(repo, patch, expected, words):
    repo.write("bootstrap/talos-worker.yaml", f"machine: {{{patch}}}\n")
    outcome, commands = run(repo)
    assert [each[1] for each in commands[1:]] == expected
    assert all("out/w1.yaml" in each for each in commands[1:])
    assert words in outcome.out


def test_a_kubernetes_downgrade_gets_no_commands(repo):
    repo.talos(kubernetes="v1.32.0")
    outcome, commands = run(repo)
    assert outcome.findings[0]["rule"] == "downgrade"
    assert commands == []


def test_nodes_come_and_go(repo):
    repo.configure(nodes=[NODES[1], {"name": "w2", "role": "worker", "address": "192.0.2.21"}])
    outcome, commands = run(repo)
    assert outcome.findings[0]["rule"] == "node-removed"
    assert heads(commands) == [
        "render out",
        "apply-config --insecure",
        "drain w1",
        "reset --system-labels-to-wipe=STATE,EPHEMERAL",
        "delete node",
    ]


def test_a_new_role_is_a_reinstall_and_a_new_endpoint_a_danger(repo):
    repo.configure(nodes=[NODES[0] | {"role": "controlplane"}, NODES[1]], endpoint="https://192.0.2.9:6443")
    outcome, commands = run(repo)
    assert [each["rule"] for each in outcome.findings[:2]] == ["endpoint-changed", "needs-reinstall"]
    assert [each[1] for each in commands if "out/w1.yaml" in each] == ["--insecure"]


def test_without_talosctl_the_rest_is_reported(repo, only_programs):
    repo.talos("machine: {network: {nameservers: [192.0.2.1]}}\n", talos="v1.12.7", kubernetes="v1.33.1")
    repo.write("bootstrap/thing.yaml", THING)
    _, expected = run(repo)
    only_programs("git")
    outcome, commands = run(repo, 2)
    assert commands == expected
    assert heads(commands)[-1] == "upgrade-k8s --to 1.33.1"
    assert {each["rule"] for each in outcome.findings} == {
        "config-changed",
        "not-compared",
        "pin-changed",
        "object-added",
        "roll-out",
    }


def test_a_talos_pin_that_a_patch_overrides_upgrades_nothing(repo):
    patch = "machine: {install: {image: example.com/own:v1}}\n"
    repo.talos(patch)
    repo.commit()
    repo.talos(patch, talos="v1.12.7")
    outcome, commands = run(repo)
    assert outcome.findings[0]["rule"] == "installer-overridden"
    assert commands == []


def test_a_talosctl_that_is_too_old_still_gives_the_plan(repo):
    repo.configure(configVersion="v1.99")
    repo.talos(talos="v1.99.0", kubernetes="v1.33.1")
    outcome, commands = run(repo, 2)
    assert "would write the wrong config shape" in outcome.of("not-compared")[0]["message"]
    assert outcome.of("skipped-minor")
    assert [command[0] for command in commands[:2]] == ["render", "apply-config"]
