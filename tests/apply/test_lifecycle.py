"""First boot, upgrades, backups and restores, with the real talosctl, etcd and API server."""

import shlex
import stat
import subprocess
from functools import partial

import pytest

from support.commands import TALOSMITH
from support.manifests import namespace
from support.site import settings
from talosmith.commands.apply import drain
from talosmith.programs import process
from talosmith.programs.talos_errors import NodeError
from talosmith.programs.talos_etcd import EtcdClient
from talosmith.repo.repository import Repository
from talosmith.talos.etcd import State

OLD, NEW = "v1.12.5", "v1.12.6"
PODS = "/api/v1/namespaces/drained/pods"
BUDGETS = "/apis/policy/v1/namespaces/drained/poddisruptionbudgets"
MERGE = "application/merge-patch+json"


@pytest.fixture
def site(site):
    site.repo.talos(talos=OLD)
    yield site
    for path in (f"{PODS}?gracePeriodSeconds=0", BUDGETS):
        site.cluster.api.request("DELETE", path)


def node_of(site, name):
    return site.cluster.api.get(f"/api/v1/nodes/{name}")


def cordoned(site):
    return [name for name in site.nodes if node_of(site, name)["spec"].get("unschedulable")]


def upgraded(site):
    return [name for name, node in site.nodes.items() if node.upgrades]


def client_of(site, name):
    repository = Repository.open(site.repo.root)
    login = partial(site.authorities.talosconfig, "test")
    return EtcdClient(repository.cluster, *repository.select_nodes([name]), login, repository.talos.series)


def run_pod(site, name, node, *, budget=False):
    metadata = {"name": name, "namespace": "drained", "labels": {"app": name}}
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "a"}]}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata | {"name": "default"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    site.cluster.load([namespace("drained"), account, pod], "apply")
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    site.cluster.api.request("PATCH", f"{PODS}/{name}/status", {"status": status}, content_type=MERGE)
    if budget:
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": name}}}
        site.cluster.load(
            [{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}]
        )
        status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
        site.cluster.api.request("PATCH", f"{BUDGETS}/{name}/status", {"status": status}, content_type=MERGE)


def stopped_at_each_step(site, monkeypatch, *flags):
    """Runs `apply` again and again, with Ctrl-C after each change that it makes for the first time."""
    run, hold, done, outcomes = process.run, drain.hold, set(), []

    def stop_once(step):
        if step not in done:
            done.add(step)
            raise KeyboardInterrupt

    def running(program, arguments, **options):
        result = run(program, arguments, **options)
        words = [word for word in arguments if isinstance(word, str)]
        if not result.code and (
            {"bootstrap", "upgrade", "snapshot"} & set(words[:2])
            or words[:2] == ["apply-config", "--insecure"]
        ):
            stop_once((words[0], words[words.index("--nodes") + 1]))
        return result

    def holding(session, name):
        hold(session, name)
        stop_once(name)

    with monkeypatch.context() as patch:
        patch.setattr(process, "run", running)
        patch.setattr(drain, "hold", holding)
        while not outcomes or "interrupted" in outcomes[-1].err:
            outcomes.append(site.apply("--yes", *flags))
            assert site.etcd.members == [] or len(cordoned(site) if "--upgrade" in flags else ()) <= 1
    outcomes[-1].expect(0, "No drift")
    return outcomes


def test_from_maintenance_mode_through_an_upgrade_to_a_restore(site, monkeypatch, tmp_path):
    repo, api = site.repo, site.cluster.api
    repo.configure(stamp=True)
    repo.write("bootstrap/settings.yaml", settings("high"))
    site.machines("cp1", "cp2", "cp3", "w1", installed=False)
    site.etcd.early = 1

    site.apply("--bootstrap", "--dry-run").expect(1, "Install 4 nodes", "talosctl bootstrap")
    runs = stopped_at_each_step(site, monkeypatch, "--bootstrap")

    assert len(runs) == 6
    assert (site.etcd.bootstraps, sorted(site.etcd.members)) == (["cp1"], ["cp1", "cp2", "cp3"])
    assert [len(node.applied) for node in site.nodes.values()] == [1, 1, 1, 1]
    assert "cp1: waiting, since" in runs[-2].err
    assert "time is not in sync" in runs[-2].err
    assert site.live("ConfigMap", "settings")["data"] == {"level": "high"}

    run_pod(site, "web", "w1")
    repo.talos(talos=NEW)
    order = []
    for each in site.apis.values():
        each.on_call = lambda node, method: order.append(node.name) if method == "Upgrade" else None
    runs = stopped_at_each_step(site, monkeypatch, "--upgrade")

    assert len(runs) == 10
    assert "interrupted during the upgrade of w1, which may still be cordoned" in runs[-2].err
    assert order == ["cp1", "cp2", "cp3", "w1"]
    assert {node.talos for node in site.nodes.values()} == {NEW}
    assert (cordoned(site), api.get(f"{PODS}/web")) == ([], None)
    assert "Pod/drained/web" in runs[0].out
    assert (repo.root / f"backups/test-before-{NEW}-cp1.snapshot").is_file()

    site.cluster.kubectl("create", "configmap", "precious", "--from-literal=a=b")
    repo.run("backup", tmp_path / "etcd.snapshot").expect(0, "verified")
    recover = ("--yes", "--bootstrap", "--recover-from", tmp_path / "etcd.snapshot")
    site.apply(*recover).expect(2, "nothing was restored, since there is etcd data on cp1, cp2, cp3")
    site.wipe("cp1", "cp2", "cp3")
    site.cluster.kubectl("delete", "configmap", "precious")

    site.apply(*recover).expect(0, "etcd started from the snapshot", "No drift")

    assert site.live("ConfigMap", "precious")["data"] == {"a": "b"}


def test_no_second_etcd_is_started(site):
    cp1, cp2, _ = site.machines("cp1", "cp2", "cp3")
    site.wipe("cp1")

    cp2.down = True
    site.apply("--yes", "--bootstrap").expect(2, "cp2", "Every control plane must answer")
    cp2.down, site.etcd.silent = False, {"cp2", "cp3"}
    cp2.booting_reads = 99  # its etcd is `Preparing`, and only its files give it away
    cp2.boot()
    site.apply("--yes", "--bootstrap").expect(2, "there is etcd data on cp2, cp3")
    assert not cp1.applied

    cp2.booting_reads, site.etcd.silent = 0, set()
    cp2.boot()
    site.apply("--yes", "--bootstrap").expect(0, "not bootstrapped again", "No drift")
    assert (site.etcd.bootstraps, site.etcd.members[-1]) == ([], "cp1")

    # The machine has the name of a live control plane, and cluster.yaml lacks those that hold etcd.
    site.repo.configure(nodes=[{"name": "cp1", "address": cp1.address}])
    site.wipe("cp1")
    for name in ("cp2", "cp3"):
        site.cluster.api.request("DELETE", f"/api/v1/nodes/{name}")
    elsewhere = {"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.11"}]}}
    site.cluster.api.request("PATCH", "/api/v1/nodes/cp1/status", elsewhere, content_type=MERGE)
    site.apply("--yes", "--bootstrap").expect(2, "a cluster answers at", "with the control planes cp1")


def test_only_a_folder_that_was_listed_counts_as_empty(site):
    site.machines("cp1")
    site.etcd.members.clear()
    client = client_of(site, "cp1")

    site.etcd.failed = {"cp1"}
    assert client.state()[0] is State.FAILED

    site.etcd.failed, site.etcd.unreadable = set(), {"cp1"}
    with pytest.raises(NodeError, match="cannot read cp1"):
        client.state()


def test_a_node_that_is_not_ready_is_named_with_the_reason(site):
    (node,) = site.machines("cp1", installed=False)
    node.ready = False

    site.apply("--yes", "--bootstrap", "--wait=3s").expect(2, 'cp1: it is not ready: node "cp1" is not ready')

    site.repo.talos("cluster: {network: {cni: {name: none}}}\n", talos=OLD)
    site.apply("--yes", "--bootstrap").expect(0, "until you install a CNI")


def test_an_unhealthy_etcd_stops_the_upgrade(site, monkeypatch):
    site.machines("cp1", "cp2", "cp3")
    site.repo.talos(talos=NEW)
    run_pod(site, "web", "cp1")
    site.etcd.silent = {"cp2"}
    site.apply("--yes", "--upgrade").expect(2, "cp1 was not upgraded", "cannot read cp2")
    assert site.cluster.api.get(f"{PODS}/web")

    def fail_during_the_drain(*arguments):
        site.etcd.errors, site.etcd.alarms, site.etcd.learners = {"cp3": "no leader"}, {"cp2": 1}, {"cp3"}
        return evict(*arguments)

    site.etcd.silent, evict = set(), drain.drain
    monkeypatch.setattr(drain, "drain", fail_during_the_drain)
    site.apply("--yes", "--upgrade").expect(2, "cp1 was not upgraded", "the alarm NOSPACE on cp2")

    assert (upgraded(site), cordoned(site)) == ([], [])
    view = client_of(site, "cp3").view()
    assert (view.status["ERRORS"], view.members[2]["LEARNER"]) == ("no leader", "true")


def test_a_blocked_drain_leaves_the_node_as_it_was_and_a_cordon_stays(site):
    site.machines("cp1", "cp2")
    site.repo.talos(talos=NEW)
    run_pod(site, "db", "cp1", budget=True)
    site.cluster.kubectl("cordon", "cp2")

    outcome = site.apply("--yes", "--upgrade", "--wait=1s").expect(2, "Pod/drained/db cannot be evicted")

    assert "That means an outage" in outcome.out
    assert (upgraded(site), cordoned(site)) == ([], ["cp2"])
    assert site.cluster.api.get(f"{PODS}/db")

    site.apply("--yes", "--upgrade", "--no-drain").expect(0, "it stays cordoned", "No drift")
    assert (upgraded(site), cordoned(site)) == (["cp1", "cp2"], ["cp2"])
    assert not [name for name in site.nodes if drain.is_held(node_of(site, name))]


def test_a_node_that_comes_back_wrong_stops_the_upgrade_with_the_way_back(site):
    cp1, w1 = site.machines("cp1", "w1")
    site.repo.talos(f"# schematic: {'a' * 64}\n", talos=NEW)

    cp1.reverts = True
    site.apply("--yes", "--upgrade").expect(
        2, f"cp1 is back, but it runs Talos {OLD}, not {NEW}", "nothing to roll back"
    )
    assert (w1.upgrades, cordoned(site)) == ([], [])

    cp1.reverts = cp1.ready = False
    site.apply("--yes", "--upgrade", "--wait=3s").expect(
        2, "is not ready", f"talosctl rollback --nodes {cp1.address}"
    )
    assert (w1.upgrades, cordoned(site)) == ([], ["cp1"])

    cp1.ready = True
    site.apply("--yes", "--upgrade").expect(0, "Finish the upgrade of cp1", "No drift")
    assert (len(cp1.upgrades), w1.schematic, cordoned(site)) == (2, "a" * 64, [])


def test_a_skipped_minor_is_refused_and_nothing_is_upgraded_unasked(site):
    (node,) = site.machines("cp1")
    site.repo.talos(talos=NEW)
    site.apply("--yes").expect(0, "talosmith apply --upgrade")

    node.talos = "v1.10.9"
    site.apply("--yes", "--upgrade").expect(2, "Refused (skipped-minor)")
    assert not node.upgrades


def test_the_plan_of_diff_works_when_pasted(site):
    cp1, w1, w2 = site.machines("cp1", "w1", "w2")
    repo = site.repo
    repo.commit()
    repo.talos(talos=NEW)
    repo.configure(
        nodes=[
            {"name": "cp1", "address": cp1.address},
            {"name": "w1", "role": "worker", "address": w1.address},
        ]
    )
    plans = [
        [step.get("detail", "") for step in repo.run(*command, "--format=json").expect(1).of("roll-out")]
        for command in (["diff"], ["apply", "--upgrade", "--dry-run"])
    ]
    lines = ["set -e", repo.run("credentials", repo.base / "access").out]
    lines += [f'talosmith() {{ {shlex.join(TALOSMITH)} --offline "$@"; }}', *plans[0]]

    shell = subprocess.run(
        ["sh"], input="\n".join(lines), cwd=repo.root, capture_output=True, text=True, timeout=600
    )

    assert shell.returncode == 0, shell.stderr
    assert plans[0] == plans[1]
    assert (cp1.talos, w1.talos, w2.was_reset, node_of(site, "w2")) == (NEW, NEW, "gracefully", None)
    assert "backups" not in repo.git("status", "--short")


def test_a_backup_is_private_and_a_failure_harms_no_earlier_one(site, tmp_path, tasks):
    cp1, _ = site.machines("cp1", "cp2")
    folder = tmp_path / "backups"
    folder.mkdir()
    path = folder / "etcd.snapshot"
    cp1.down = True

    site.repo.run("backup", path).expect(0, "cp1", "tried the next")

    assert [(task.label, task.in_bytes) for task in tasks[-3:]] == [
        ("taking a snapshot of etcd on cp2", True),
        ("verifying the snapshot", False),
        ("backing up etcd", False),
    ]
    assert site.apis["cp2"].calls == [("cp2", "EtcdStatus"), ("cp2", "EtcdSnapshot")]
    earlier = path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "os:etcd:backup" in site.apis["cp2"].clients[-1].subject.rfc4514_string()
    for damage in (lambda data: data[:-100], lambda data: data[:-1] + b"?", lambda data: bytes(len(data))):
        site.etcd.damage = damage
        site.repo.run("backup", path, "--node", "cp2").expect(2, "snapshot")
        assert (list(folder.iterdir()), path.read_bytes()) == ([path], earlier)

    path.write_bytes(earlier[:5000] + b"?" + earlier[5001:])
    site.apply("--yes", "--bootstrap", "--recover-from", path).expect(2, "damaged or cut short")
    site.repo.run("backup", site.repo.root / "bootstrap/cluster.yaml").expect(2, "holds source files")
    site.repo.run("backup", site.repo.key_file).expect(2, "exists, and is not an etcd snapshot")
