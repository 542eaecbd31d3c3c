"""A rejection that a stand-in may have caused is never a finding, and no other is blamed on one."""

import itertools

import pytest

from support.leaks import LeakWatch
from talosmith.commands.rehearse.revision import Revision
from talosmith.commands.rehearse.run import rehearse_on
from talosmith.model.errors import StandInError
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot

MARKER = "marker-encrypted-5be2"
TEMPLATE = """\
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: {{ .Release.Name }}}
    spec:
      replicas: {{ .Values.replicas | default 0 }}
      selector: {matchLabels: {app: "{{ .Values.secretLabel | default "app" | sha1sum }}"}}
      template:
        metadata: {labels: {app: "{{ .Values.secretLabel | default "app" | sha1sum }}"}}
        spec:
          priorityClassName: "{{ .Values.class }}"
          containers:
            - name: main
              image: "example.com/{{ .Values.password | sha1sum }}"
              imagePullPolicy: {{ .Values.secretPolicy | default "Always" }}
              resources: {limits: {cpu: "{{ .Values.secretCpu | default 1 }}"}}
"""
_numbers = itertools.count()


@pytest.fixture
def revision(repo, no_key):
    name = f"stand-in-{next(_numbers)}"
    repo.configure(charts={name: {"namespace": "default"}})

    def read(values):
        repo.chart(name, TEMPLATE, values=f"password: {MARKER}\n{values}\n", secret=True)
        return Revision(Snapshot(Repository.open(repo.root), Sources(offline=True)))

    return read


@pytest.mark.parametrize(
    ("values", "key"), [("secretPolicy: Never", "secretPolicy"), ("secretCpu: 100m", "secretCpu")]
)
def test_a_rejected_stand_in_names_its_key(cluster, revision, values, key):
    with pytest.raises(StandInError, match=f"The stand-in for [a-z ]*{key} may be the cause"):
        rehearse_on(cluster.api, revision(values), None, "", [])


@pytest.mark.parametrize(
    ("values", "rule"),
    [("replicas: -1", "rejected"), ("replicas: many", "rejected"), ("class: absent", "pod-rejected")],
)
def test_another_fault_beside_a_secret_is_a_finding(cluster, revision, values, rule):
    report = rehearse_on(cluster.api, revision(values), None, "", [])
    assert [each.rule for each in report.findings if each.severity == "error"] == [rule]


def test_new_ciphertext_in_an_immutable_field_is_not_taken_for_a_change(cluster, revision):
    base, head = revision("secretLabel: same"), revision("secretLabel: same")
    with pytest.raises(StandInError, match="secretLabel"):
        rehearse_on(cluster.api, head, base, "", [])


def test_the_command_exits_2_and_its_advice_works(repo):
    repo.chart("app", TEMPLATE, values=f"password: {MARKER}\nsecretPolicy: Never\n", secret=True)
    watch = LeakWatch(repo.base, MARKER)
    outcome = watch.run("-C", repo.root, "--offline", "rehearse", "--debug", "--format", "json")
    outcome.expect(2, "bootstrap/app-values.sops.yaml", "The stand-in for secretPolicy may be", "`standIns`")
    assert outcome.out == ""
    repo.configure(standIns=[{"file": "app-values.sops.yaml", "path": "/secretPolicy", "value": "Never"}])
    watch.run("-C", repo.root, "--offline", "rehearse").expect(0, "2 objects by Talos", "1 Pod; 0 errors")


def test_an_encrypted_manifest_in_a_patch_cannot_be_rehearsed(repo):
    patch = f"cluster:\n  inlineManifests:\n    - {{name: by-hand, contents: {MARKER}}}\n"
    repo.encrypt("bootstrap/talos-controlplane.sops.yaml", patch, "--encrypted-regex", "^contents$")
    repo.run("rehearse").expect(2, "cluster.inlineManifests[0].contents is encrypted")
