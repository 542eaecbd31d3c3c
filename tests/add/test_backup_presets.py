"""What the two backup presets write. tests/add/test_backup_jobs.py and tests/vault/ run their Jobs."""

import pytest

from support.jobs import App, add_backup
from talosmith.commands.add.presets import reference
from talosmith.model import yaml
from talosmith.talos.config import MachineConfig, Setting

PATCH = "bootstrap/talos-controlplane.yaml"
OURS = {"allowedRoles": ["os:etcd:backup"], "allowedKubernetesNamespaces": ["etcd-backup"]}
TYPED = {"apiVersion": "v1alpha1", "kind": "KubeTalosAPIAccessConfig"}
NODES = [
    {"name": "cp1", "role": "controlplane", "address": "192.0.2.11"},
    {"name": "w1", "role": "worker", "address": "192.0.2.12"},
]


def older(**setting):
    return {"machine": {"features": {"kubernetesTalosAPIAccess": setting}}}


@pytest.fixture
def ready(repo):
    """With Argo CD and the SOPS operator, as charts of our own."""
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "sopssecrets.isindir.github.com"},
        "spec": {
            "group": "isindir.github.com",
            "names": {"kind": "SopsSecret", "plural": "sopssecrets"},
            "scope": "Namespaced",
            "versions": [
                {
                    "name": "v1alpha3",
                    "served": True,
                    "storage": True,
                    "schema": {
                        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                    },
                }
            ],
        },
    }
    repo.chart("argocd")
    repo.chart("sops-secrets-operator")
    repo.write("bootstrap/crd.yaml", yaml.dump(definition))
    repo.write("renovate.json", reference()["renovate.json"])
    repo.configure(nodes=NODES)
    return repo


def test_both_pass_check_and_rehearse(ready, add):
    for name in ("etcd-backup", "vault-backup"):
        add(name, stdin="marker-id\nmarker-key\n").expect(0)
    assert not [file for file in ready.root.rglob("*.*") if "marker" in file.read_text()]
    findings = ready.run("check", "--format", "json").expect(0).findings
    assert sorted((f["rule"], f["file"]) for f in findings if f["severity"] != "note") == [
        ("placeholder", "deploy/etcd-backup/kustomization.yaml"),
        *[("placeholder", "deploy/vault-backup/kustomization.yaml")] * 2,
    ]
    ready.run("rehearse").expect(0, "3 Pods; 0 errors, 0 warnings")


def test_etcds_role_joins_those_that_the_control_planes_allow_already(ready, add):
    theirs = older(enabled=True, allowedRoles=["os:admin"], allowedKubernetesNamespaces=["upgrades"])
    ready.write(PATCH, yaml.dump(theirs))
    add("etcd-backup", stdin="a\nb\n").expect(
        0, "etcd-backup may also ask for os:admin and upgrades may ask for os:etcd:backup"
    )
    ready.render().expect(0)
    assert [MachineConfig(ready.config(node)).get(Setting.TALOS_API_ACCESS) for node in ("cp1", "w1")] == [
        {
            "enabled": True,
            "allowedRoles": ["os:admin", "os:etcd:backup"],
            "allowedKubernetesNamespaces": ["upgrades", "etcd-backup"],
        },
        None,
    ]


@pytest.mark.parametrize(
    ("shape", "before", "added"),
    [
        ("v1.13", [], [older(enabled=True, **OURS)]),
        ("v1.13", [older(enabled=False, **OURS)], [older(enabled=True)]),
        ("v1.13", [older(enabled=True, **OURS)], []),
        ("v1.14", [], [TYPED | OURS]),
        ("v1.14", [older(enabled=True)], [older(**OURS)]),
        ("v1.13", [TYPED], [TYPED | OURS]),
    ],
)
def test_the_setting_takes_the_form_in_use(ready, add, shape, before, added):
    ready.talos(talos="v1.14.0")
    ready.configure(configVersion=shape)
    if before:
        ready.write(PATCH, yaml.dump_all(before))
    assert "warning" not in add("etcd-backup", stdin="a\nb\n").expect(0).text
    assert yaml.load_all(ready.read(PATCH), PATCH) == [*before, *added]
    assert "image: ghcr.io/siderolabs/talosctl:v1.14.0\n" in ready.read("deploy/etcd-backup/backup.yaml")


def test_what_one_node_allows_does_not_count_for_all(ready, add):
    ready.write("bootstrap/talos-node-cp1.yaml", yaml.dump(older(enabled=True, **OURS)))
    add("etcd-backup", stdin="a\nb\n").expect(0)
    assert yaml.load(ready.read(PATCH), PATCH) == older(enabled=True, **OURS)


def test_no_sync_starts_a_restore(repo):
    add_backup(repo, "vault-backup")
    app = App(repo, "vault-backup")
    assert {kind for kind, _ in app.objects} == {
        "Namespace",
        "ServiceAccount",
        "ConfigMap",
        "SopsSecret",
        "CronJob",
    }
    restore = app.objects["CronJob", "vault-restore"]["spec"]
    assert (restore["suspend"], restore["schedule"]) == (True, "0 0 31 2 *")
    failed = app.run("vault-restore")
    assert failed.code and "the Secret vault-restore must name a backup" in failed.err
