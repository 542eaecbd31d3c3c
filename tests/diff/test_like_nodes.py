"""Nodes that differ only in their names share one run of talosctl, and must not share anything else."""

import pytest

from talosmith.programs import talosctl
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot


def nodes(*names):
    workers = [
        {"name": name, "role": "worker", "address": f"192.0.2.{20 + n}"} for n, name in enumerate(names)
    ]
    return [{"name": "cp1", "role": "controlplane", "address": "192.0.2.10"}, *workers]


@pytest.fixture
def generated(monkeypatch):
    """The role of each config that talosctl was asked for."""
    roles, generate = [], talosctl.generate_config
    monkeypatch.setattr(
        talosctl, "generate_config", lambda **given: roles.append(given["role"]) or generate(**given)
    )
    return roles


def test_a_hundred_like_workers_take_one_run_a_side(repo, generated):
    repo.configure(nodes=nodes(*(f"w{n}" for n in range(100))), stamp=True)
    repo.commit()
    repo.talos("machine: {sysctls: {a: b}}\n")

    outcome = repo.run("diff", "--format", "json").expect(1)

    (change,) = outcome.of("config-changed")
    assert change["message"].startswith("all 101 nodes: machine.sysctls")
    assert generated.count("worker") == 2


@pytest.mark.parametrize("shape", ["v1.11", "v1.12"])
@pytest.mark.parametrize(
    "files",
    [
        {},
        {"talos-node-w2.yaml": "machine: {sysctls: {a: b}}\n"},
        {"talos-worker.yaml.j2": "machine: {nodeLabels: {own: '{{ node.name }}'}}\n"},
        {"talos-worker.yaml": "machine: {nodeLabels: {first: w1}}\n"},
    ],
    ids=["alike", "own patch", "template", "a name as a value"],
)
def test_each_node_gets_the_settings_of_its_own_config(repo, shape, files):
    repo.configure(nodes=nodes("w1", "w2", "w3"), configVersion=shape, stamp=True)
    for name, text in files.items():
        repo.write(f"bootstrap/{name}", text)
    assert_as_talosctl_makes_them(repo)


def test_a_hostname_that_a_patch_spells_stays_for_the_other_nodes(repo):
    repo.configure(nodes=nodes("w1", "w2"), configVersion="v1.11")
    repo.write("bootstrap/talos-worker.yaml", "machine: {network: {hostname: w1}}\n")
    assert_as_talosctl_makes_them(repo)


def assert_as_talosctl_makes_them(repo):
    snapshot = Snapshot(Repository.open(repo.root), Sources(offline=True))
    for node in snapshot.repository.cluster.nodes[1:]:
        assert snapshot.assembler.settings(node).tree == snapshot.assembler.without_manifests(node).tree


def test_a_patch_that_talosctl_refuses_is_one_error(repo):
    repo.configure(nodes=nodes("w1", "w2", "w3"))
    repo.commit()
    repo.write("bootstrap/talos-worker.yaml", "machine: {sysctl: {a: b}}\n")

    outcome = repo.run("diff", "--format", "json").expect(2)

    (error,) = [finding for finding in outcome.findings if finding["severity"] == "error"]
    assert error["file"] == "bootstrap/talos-worker.yaml"
