"""The output that the reference pages quote is real. Each test sets up the case that a page describes."""

import shutil

from support.apps import GIT, application, hand_over, save, thing
from support.commands import talosmith
from support.manifests import workload
from support.manual import PROJECT, README, assert_shown, page
from support.workspace import talos_pins

OPERATOR = """\
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: cilium-operator}
    spec:
      replicas: {{ .Values.replicas }}
      strategy: {rollingUpdate: {maxUnavailable: {{ .Values.unavailable }} }}
"""
COLLECTOR = """\
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: otel-agent}
    spec: {template: {spec: {containers: [{name: agent, image: "otel/opentelemetry-collector:%s"}]}}}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: otel-agent}
    data: {relay: "receivers:\\n  %s:\\n    include: [/var/log/pods/*/*/*.log]\\n    start_at: end\\n"}
"""


def test_where_a_value_comes_from(repo):
    def swappiness(value):
        return f'machine:\n  sysctls:\n    vm.swappiness: "{value}"\n'

    repo.remove("bootstrap/talos.yaml")
    repo.write("base/talos.yaml", talos_pins() + swappiness(10))
    repo.write("bootstrap/talos-node-gpu1.yaml", swappiness(1))
    repo.configure(base="../../../base", nodes=[{"name": "cp1"}, {"name": "gpu1", "role": "worker"}])
    (repo.root / "clusters/prod").mkdir(parents=True)
    shutil.move(repo.root / "bootstrap", repo.root / "clusters/prod")
    repo.commit()

    outcome = talosmith("-C", repo.root / "clusters/prod", "files", "gpu1", "--field", "vm.swappiness")

    assert_shown(page("layers"), outcome.expect(0).out, "$ talosmith")


def test_an_old_field(repo):
    repo.talos("cluster:\n  proxy:\n    disabled: true\n", talos="v1.14.0")

    assert_shown(page("talos-1-14"), repo.run("check").out)


def test_a_secret_in_another_namespace(repo):
    container = {
        "name": "main",
        "image": "example.com/app:1",
        "envFrom": [{"secretRef": {"name": "minio-access"}}],
    }
    hand_over(repo)
    save(repo, "deploy/minio/access.yaml", thing("Secret", "minio-access"))
    save(
        repo,
        "deploy/debug/backup.yaml",
        workload("StatefulSet", "backup", "debug", pod={"containers": [container]}),
    )

    assert_shown(page("rules"), repo.run("check").expect(1).out)


def test_what_differs_from_an_adopted_cluster(repo, monkeypatch):
    repo.talos("machine: {install: {disk: /dev/vda}}\n")
    repo.configure(charts={"cilium": {"namespace": "kube-system"}})
    repo.chart("cilium", OPERATOR, values="{replicas: 1, unavailable: 100%}")
    save(repo, "bootstrap/storage.yaml", thing("StorageClass", "lvm-thin", api="storage.k8s.io/v1"))
    repo.render().expect(0)
    repo.chart("cilium", OPERATOR, values="{replicas: 2, unavailable: 50%}")
    repo.remove("bootstrap/storage.yaml")

    monkeypatch.chdir(repo.out)
    outcome = repo.run("init", "--from-config", "controlplane.yaml")

    assert_shown(page("adopting"), outcome.expect(1).out)


def test_the_bump_of_an_app(repo):
    chart = "opentelemetry-collector"
    repo.vendor_chart(chart, COLLECTOR % ("0.157.0", "filelog"), version="0.166.0")
    repo.vendor_chart(chart, COLLECTOR % ("0.158.0", "file_log"), version="0.170.0")
    hand_over(repo, application("root", "default", source={"repoURL": GIT, "path": "apps"}))
    source = {"repoURL": "http://127.0.0.1:9", "chart": chart, "targetRevision": "0.166.0"}
    save(repo, "apps/otel.yaml", application("otel", "monitoring", source=source))
    repo.commit()
    repo.edit("apps/otel.yaml", "0.166.0", "0.170.0")

    assert_shown(page("apps"), repo.run("diff").expect(1).out)


def test_a_bump_and_two_mistakes_in_the_reference_cluster(repo, no_key, public_charts):
    for folder in ("bootstrap", "deploy"):
        shutil.rmtree(repo.root / folder, ignore_errors=True)
        shutil.copytree(PROJECT / folder, repo.root / folder)
    repo.edit("bootstrap/cilium-values.yaml", "version: 1.20.0", "version: 1.19.6")
    repo.commit()
    repo.edit("bootstrap/cilium-values.yaml", "version: 1.19.6", "version: 1.20.0")

    bump = repo.run("diff", "--base", "main", "--vendor", public_charts).expect(1).out
    assert_shown(page("review"), bump)
    assert_shown(README, bump, "$ talosmith diff")

    save(repo, "bootstrap/monitoring.yaml", thing("ConfigMap", "settings", "monitoring"))
    repo.edit("bootstrap/cluster.yaml", "enforce: privileged", "enforce: baseline")
    assert_shown(page("rehearse"), repo.run("rehearse", "--vendor", public_charts).expect(1).out)
