"""A forgotten roll-out, as CI sees it: with no key, and with the least permissions."""

import pytest

from support.site import settings
from talosmith.model import yaml

SYSCTL = "machine: {sysctls: {vm.swappiness: '10'}}\n"
LOGIN = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: %s}}\n"


@pytest.fixture
def ci(site, monkeypatch):
    """Runs `drift` as a user with what --print-rbac grants, no key and no program."""
    user, token = site.cluster.account()
    access = [
        "--server",
        site.cluster.url,
        "--ca",
        site.cluster.ca_file,
        "--token-file",
        site.cluster.file(token),
    ]
    site.repo.configure(stamp=True)

    def drift(*flags):
        with monkeypatch.context() as patch:
            patch.delenv("SOPS_AGE_KEY_FILE")
            if "--stamps" in flags:
                patch.setenv("PATH", "")
                patch.delenv("TALOSMITH_VENDOR")
            roles = site.repo.run("drift", *flags, "--print-rbac", user).expect(0).out
            site.cluster.load(yaml.load_all(roles, ""), "apply")
            for _ in range(20):  # until the server has read the new roles
                if (
                    "not allowed to"
                    not in (outcome := site.repo.run("drift", *flags, *access, "--format=json")).out
                ):
                    break
            drift.roles = roles
            return outcome

    return drift


def test_each_forgotten_change_is_named_once_until_apply_has_run(site, ci):
    repo = site.repo
    repo.chart("app")
    repo.configure(charts={"app": {"namespace": "default"}})
    repo.encrypt("bootstrap/login.sops.yaml", LOGIN % "first")
    repo.write("bootstrap/old.yaml", settings("low", "old"))
    site.start("cp1", "w1")
    ci("--stamps").expect(0, "No drift: 2 nodes, 3 stamps compared.")
    assert "list" not in ci.roles and ci.roles.count("resourceNames") == 2

    repo.write("bootstrap/talos-worker.yaml", SYSCTL)
    repo.encrypt("bootstrap/login.sops.yaml", LOGIN % "other")
    repo.remove("bootstrap/old.yaml")
    for flags in (["--stamps"], []):
        outcome = ci(*flags).expect(1, "Not rolled out: w1, login, old.")
        assert [f["rule"] for f in outcome.findings if f["severity"] != "note"] == ["not-rolled-out"] * 3
        assert outcome.findings[0]["object"]["name"] == "w1" and "cp1" not in outcome.out
        assert outcome.findings[1]["file"] == "bootstrap/login.sops.yaml"
        assert all("talosmith apply" in finding["fix"] for finding in outcome.of("not-rolled-out"))
    ci("--stamps", "app").expect(0, "1 stamp compared")

    assert "talosmith-rendered" not in site.apply("--yes").expect(0, "No drift").text.partition("Steps")[0]
    ci().expect(0, "No drift")


def test_turning_stamps_on_reboots_nothing(site, ci):
    site.repo.configure(stamp=False)
    site.repo.write("bootstrap/app.yaml", settings("low"))
    node = site.start("cp1", "w1")
    ci().expect(0, "Without `stamp: true`, machine config")
    site.repo.run("drift", "--stamps", "--kubeconfig", site.cluster.kubeconfig).expect(2, "add `stamp: true`")

    site.repo.configure(stamp=True)
    (finding,) = ci("--stamps").expect(1).findings
    assert "there is no stamp on cp1, w1" in finding["message"]

    site.apply("--yes", "--mode=reboot").expect(0, "only its stamps change", "No drift")
    assert [each.boots for each in site.nodes.values()] == [1, 1] and node.applied[0][0] == "no-reboot"
    site.apply().expect(0, "Nothing to send")


def test_a_config_that_was_applied_and_not_synced(site, ci):
    site.repo.write("bootstrap/app.yaml", settings("low"))
    node = site.start()
    site.repo.talos("cluster: {proxy: {mode: nftables}}\n")
    assert len(ci("--stamps").expect(1, "a setting of cp1 has changed").findings) == 1

    site.repo.render().expect(0)
    node.apply((site.repo.out / "cp1.yaml").read_text(), "no-reboot", None)
    assert len(ci("--stamps").expect(1, "the sync was not run").findings) == 1
    site.apply("--yes").expect(0, "only a sync is due", "No drift")


def test_pins_that_a_node_does_not_run(site, ci):
    site.start("cp1", "w1")
    site.repo.talos(talos="v1.12.7", kubernetes="v1.34.4")
    talos, kubelet = ci("--stamps").expect(1).of("not-rolled-out")
    assert talos["message"] == "Talos is v1.12.6 on cp1, w1, and the pin is v1.12.7" and talos["line"] == 2
    assert talos["detail"].count("talosctl upgrade --image ghcr.io/siderolabs/installer:v1.12.7") == 2
    assert kubelet["message"] == "the kubelet is v1.34.3 on cp1, w1, and the pin is v1.34.4"

    site.repo.talos(f"# schematic: {'a' * 64}\n")
    site.nodes["cp1"].schematic = "a" * 64
    site.nodes["cp1"].boot()
    (finding,) = ci("--stamps").expect(1, "the schematic is the empty one on w1").findings
    assert f"{'a' * 64}:v1.12.6 --nodes 192.0.2.21" in finding["detail"]

    site.repo.talos()
    assert [each["severity"] for each in ci("--stamps").expect(0, "git names none").findings] == ["note"]


def test_nodes_that_are_new_or_that_git_does_not_name(site, ci):
    site.repo.write(
        "bootstrap/talos-worker.yaml", "{apiVersion: v1alpha1, kind: HostnameConfig, auto: stable}"
    )
    site.start("cp1", "w1")
    site.repo.edit("bootstrap/cluster.yaml", "name: w1", "name: attic")
    site.repo.edit("bootstrap/cluster.yaml", "nodes:\n", "nodes:\n- {name: cp9, address: 192.0.2.19}\n")

    outcome = ci("--stamps").expect(1, "the cluster has no Node for cp9", "3 nodes")

    assert "list" in ci.roles and "no Node for cp9, attic" not in outcome.out
