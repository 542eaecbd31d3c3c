"""The decisions of a first boot, an upgrade and a removal that need no node."""

from dataclasses import replace

import pytest

from talosmith.commands.apply import drain, first_boot
from talosmith.commands.apply.changes import undeclared
from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.versions import Version
from talosmith.programs.talos_errors import explain
from talosmith.repo.repository import Repository
from talosmith.talos import etcd, steps
from talosmith.talos.changes import ChangeSet, Live
from talosmith.talos.config import MachineConfig
from talosmith.talos.etcd import State, View
from talosmith.talos.nodes import NodeChange, NodeState
from talosmith.talos.plan import make_plan
from talosmith.talos.upgrades import not_upgraded

CP1, CP2, CP3 = (Node(f"cp{number}", address=f"192.0.2.1{number}") for number in (1, 2, 3))
W1 = Node("w1", "worker", "192.0.2.21")
ENDPOINT = "192.0.2.10"
SCHEMATIC = "a" * 64


def state(node, talos, kubernetes="1.34.3"):
    machine = {
        "type": node.role,
        "install": {"image": f"factory.talos.dev/metal-installer/{SCHEMATIC}:v{talos}"},
        "kubelet": {"image": f"ghcr.io/siderolabs/kubelet:v{kubernetes}"},
    }
    config = MachineConfig.parse(yaml.dump({"version": "v1alpha1", "machine": machine}), node.name)
    return NodeState(node, config, Version.parse(talos), SCHEMATIC)


def moves(*nodes, old=("1.12.6",), new=("1.13.0",)):
    return [NodeChange(old and state(node, *old), state(node, *new)) for node in nodes]


@pytest.fixture(scope="module")
def repository(_seed_repository):
    return Repository.open(_seed_repository.root)


@pytest.fixture
def cluster(repository):
    return replace(repository.cluster, nodes=(W1, CP1, CP2, CP3), endpoint=f"https://{ENDPOINT}:6443")


@pytest.fixture
def plan(repository, cluster):
    def make(nodes, *, of=cluster.nodes, kubernetes="1.34.3", **more):
        changes = ChangeSet(
            cluster=replace(cluster, nodes=of),
            pins=repository.pins,
            kubernetes=Version.parse(kubernetes),
            nodes=nodes,
            **more,
        )
        return make_plan(changes, must_upgrade=True)

    return make


def outline(plan, *kinds):
    return [f"{type(step).__name__} {step.node.name}" for step in plan.steps if isinstance(step, kinds)]


def printed(plan):
    return "\n".join(line for step in plan.steps for line in plan.command_lines(step))


def refusals(plan):
    return [danger.finding.rule for danger in plan.dangers if danger.refused]


@pytest.mark.parametrize(
    ("service", "has_files", "expected"),
    [
        (None, False, State.STARTING),
        ("Waiting", False, State.STARTING),
        ("Preparing", False, State.EMPTY),
        ("Preparing", True, State.STUCK),
        ("Running", False, State.STUCK),
        ("Finished", False, State.STUCK),
        ("Failed", True, State.STUCK),
        ("Failed", False, State.FAILED),
    ],
)
def test_only_a_preparing_etcd_without_files_is_empty(service, has_files, expected):
    assert etcd.state_of(service, lists_members=False, has_files=has_files) is expected


def view(id, members="ab", learners="", alarms=(), **status):
    rows = [{"ID": m, "HOSTNAME": f"host-{m}", "LEARNER": str(m in learners).lower()} for m in members]
    return View(rows, {"MEMBER": id, "LEADER": "a", "ERRORS": ""} | status, list(alarms))


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        (view("b"), None),
        (view("b", ERRORS="corrupt"), "etcd on cp2 reports errors: corrupt"),
        (view("b", alarms=[{"MEMBER": "a", "ALARM": "NOSPACE"}]), "etcd has the alarm NOSPACE on cp1"),
        (view("b", LEADER="0" * 16), "etcd on cp2 has no leader"),
        (view("b", LEADER="b"), "the etcd members follow different leaders"),
        (view("b", learners="b"), "the etcd member host-b is still a learner"),
        (view("b", members="abc"), "the etcd member host-c (c) is not a control plane in cluster.yaml"),
        (view("b", members="b"), "etcd on cp2 does not list cp1 as a member"),
        (view("a"), "the etcd member host-b (b) is not a control plane in cluster.yaml"),
    ],
)
def test_the_etcd_gate(second, fault):
    assert etcd.fault({"cp1": view("a"), "cp2": second}) == fault


def test_a_table_may_have_spaces_in_cells_and_empty_ones():
    table = "NODE   DB SIZE   STORAGE   ERRORS\ncp1    1.0 MB              no leader, no space\n"

    assert etcd.rows(table) == [
        {"NODE": "cp1", "DB SIZE": "1.0 MB", "STORAGE": "", "ERRORS": "no leader, no space"}
    ]
    assert etcd.rows("") == []


def test_control_planes_go_first_each_behind_a_gate_but_an_unfinished_node_before_all(plan):
    assert outline(plan(moves(W1, CP1)), *steps.UPGRADING) == [
        "Backup cp1",
        "EtcdGate cp1",
        "UpgradeTalos cp1",
        "UpgradeTalos w1",
    ]
    resumed = plan(moves(W1, CP1), live=Live(upgrading={"w1"}))
    assert outline(resumed, steps.UpgradeTalos) == ["UpgradeTalos w1", "UpgradeTalos cp1"]
    assert printed(resumed).count("talosmith/before-upgrade-") == 1


def test_a_node_that_is_left_out_while_it_is_halfway_refuses_the_next(plan):
    refused = plan(moves(CP2), live=Live(upgrading={"w1"}))

    assert (refusals(refused), refused.steps) == (["unfinished-upgrade"], [])


def test_kubernetes_goes_first_if_the_new_talos_cannot_run_the_old_one(plan):
    nodes = moves(CP1, old=("1.12.6", "1.30.9"), new=("1.13.0", "1.31.9"))

    assert outline(plan(nodes, kubernetes="1.31.9"), steps.Sync, steps.UpgradeTalos) == [
        "Sync cp1",
        "UpgradeTalos cp1",
    ]
    with_node = plan(nodes, kubernetes="1.31.9", live=Live(postponed="it involves cp2 too"))
    assert refusals(with_node) == ["unsupported-version"]


@pytest.mark.parametrize(
    ("old", "new", "flags"),
    [
        ("1.12.5", "1.12.6", ["--force"]),
        ("1.12.6", "1.13.0", ["--drain=false", "--force"]),
        ("1.13.9", "1.14.0", ["--drain=false"]),
    ],
)
def test_the_flags_for_one_of_two_members(plan, old, new, flags):
    made = plan(moves(CP1, old=(old,), new=(new,)), of=(CP1, CP2), drains=False)

    (step,) = (step for step in made.steps if isinstance(step, steps.UpgradeTalos))
    assert (step.flags, step.outage, made.command_lines(step)[0]) == (flags, True, "kubectl cordon cp1")


def test_an_upgrade_took_only_if_the_version_and_the_schematic_are_right():
    wanted = state(CP1, "1.13.0")
    secret = replace(wanted, ciphertexts=frozenset({(wanted.config.installer.path, "ENC")}))

    assert not_upgraded(wanted, wanted.talos, SCHEMATIC) is None
    assert not_upgraded(wanted, Version(1, 12, 6), SCHEMATIC) == "it runs Talos v1.12.6, not v1.13.0"
    assert SCHEMATIC in not_upgraded(wanted, wanted.talos, None)
    assert SCHEMATIC not in not_upgraded(secret, wanted.talos, None)


def test_an_installer_that_a_patch_names_skips_no_minor_either(plan):
    (change,) = moves(CP1, new=("1.14.0",))
    patched = replace(change, after=replace(change.after, talos=change.before.talos))

    assert refusals(plan([patched])) == ["skipped-minor"]


def test_a_failed_installer_of_talos_1_13_is_recognised():
    stderr = "error during upgrade: node 192.0.2.11: upgrade failed with exit code 1"

    assert "the installer failed" in explain(stderr, "it failed", "").message


def test_a_control_plane_that_replaces_the_only_one_is_not_bootstrapped(plan):
    new = moves(CP2, old=None)

    assert "talosctl bootstrap" in printed(plan(new, of=(CP2,)))
    assert "talosctl bootstrap" not in printed(plan(new, of=(CP2,), removed_nodes=[CP1]))


def test_a_bare_bootstrap_is_advised_only_for_a_lone_control_plane(cluster):
    assert "talosctl bootstrap" not in first_boot.advice(cluster)
    assert "talosctl bootstrap" in first_boot.advice(replace(cluster, nodes=(CP1, W1)))


@pytest.mark.parametrize(
    ("address", "resets"), [("192.0.2.22", True), (CP1.address, False), (ENDPOINT, False), (None, False)]
)
def test_no_reset_is_printed_that_could_reach_a_machine_that_stays(plan, address, resets):
    made = plan(moves(CP1, old=("1.13.0",)), of=(CP1,), removed_nodes=[Node("w2", "worker", address)])

    assert outline(made, steps.Remove) == ["Remove w2"]
    assert ("talosctl reset" in printed(made)) is resets


def test_an_undeclared_node_has_an_address_only_if_that_is_surely_its_own(cluster):
    def found(**addresses):
        nodes = [
            {"metadata": {"name": name}, "status": {"addresses": [{"type": "InternalIP", "address": at}]}}
            for name, at in addresses.items()
        ]
        return {node.name: node.address for node in undeclared(replace(cluster, nodes=(CP1,)), nodes)}

    assert found(renamed=CP1.address, w2="192.0.2.22") == {"w2": "192.0.2.22"}
    assert found(renamed="10.0.0.11", w2="10.0.0.22") == {"renamed": None, "w2": None}
    assert found(cp1="10.0.0.11", stale="10.0.0.11") == {"stale": None}


@pytest.mark.parametrize(
    ("unschedulable", "annotations", "stays"),
    [
        (True, {}, True),
        (True, {steps.BEFORE_UPGRADE: "cordoned"}, True),
        (True, {steps.BEFORE_UPGRADE: "schedulable"}, False),
        (True, {"talos.dev/cordoned": "true"}, False),
        (False, {steps.BEFORE_UPGRADE: "cordoned"}, False),
    ],
)
def test_only_a_cordon_that_someone_else_still_holds_stays(unschedulable, annotations, stays):
    node = {"metadata": {"annotations": annotations}, "spec": {"unschedulable": unschedulable}}

    assert drain.was_cordoned(node) is stays
