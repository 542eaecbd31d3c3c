"""The rules that render a chart again."""

import shutil
from pathlib import Path

from support.apps import application, hand_over, save, thing
from support.charts import archive
from support.commands import talosmith

PROJECT = Path(__file__).parents[2]
DEFAULTS = "replicas: 1\nlabels: {}\nmetrics: {enabled: false, interval: 1, settings: {known: 1}}\n"
TEMPLATE = """\
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .Release.Name }}
      labels: {{ toJson .Values.labels }}
    data:
      hostPort: "{{ .Values.replicas }} {{ .Values.undocumented }}"
      computed: {{ get .Values (print "dyn" "amic") | quote }}
      {{- if .Values.metrics.enabled }}
      metrics: "{{ .Values.metrics.interval }} {{ .Values.metrics.path }}"
      settings: {{ toJson .Values.metrics.settings | quote }}
      {{- end }}
"""


def test_only_ignored_values_are_found(repo, found):
    values = """\
        replicsa: 2
        hostPort: {enabled: true}
        labels: {anything: goes}
        undocumented: 1
        dynamic: 1
        x-shared: &shared 1
        metrics:
          intreval: 2
          path: /off
          settings: {free: 1}
    """
    repo.chart("a", TEMPLATE, defaults=DEFAULTS, values=values)
    source = {"repoURL": "http://127.0.0.1:9", "chart": "a", "targetRevision": "1.0.0"}
    hand_over(
        repo, application("b", "b", source=source | {"helm": {"valuesObject": {"replicas": 2, "gone": 1}}})
    )
    findings = found("unused-value")
    assert [(each["path"], each["line"]) for each in findings[:3]] == [
        ("/replicsa", 3),
        ("/hostPort/enabled", 4),
        ("/metrics/intreval", 10),
    ]
    assert findings[0]["fix"] == "did you mean 'replicas'?"
    (remote,) = findings[3:]
    assert "gone: 1" in repo.read(remote["file"]).split("\n")[remote["line"] - 1]


def test_the_typo_behind_a_failed_expectation_is_found_too(repo):
    repo.chart("a", TEMPLATE, defaults=DEFAULTS, values="metrics: {enabeld: true}\n")
    repo.configure(charts={"a": {"expect": [{"target": "ConfigMap", "path": "/data/metrics"}]}})
    repo.run("check").expect(1, "has no /data/metrics", "did you mean 'metrics.enabled'?")


def test_a_subcharts_values_are_known(repo, found):
    files = {
        "charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
        "charts/sub/values.yaml": DEFAULTS,
        "charts/sub/templates/all.yaml": TEMPLATE,
    }
    repo.chart(
        "a",
        "",
        files=files,
        values="sub: {replicas: 2, metrics: {path: /off}, replicsa: 1}\na: {b: 1, c: 2}\n",
    )
    slip, wrapped = found("unused-value")
    assert (slip["path"], wrapped["path"]) == ("/sub/replicsa", "/a")
    assert "to the top level" in wrapped["fix"]


def test_unstable_fields_are_named_and_not_shown(repo, found):
    template = """\
        apiVersion: v1
        kind: Secret
        metadata: {name: hubble-server-certs}
        stringData:
          random: marker{{ randAlpha 20 }}
          time: {{ now | unixEpoch | quote }}
          dropped: {{ randAlpha 20 }}
          steady: {{ .Values.password }}
    """
    repo.chart("a", template, values="password: hunter2\n", secret=True)
    repo.configure(charts={"a": {"drop": [{"target": "Secret", "path": "/stringData/dropped"}]}})
    findings = found("unstable-render")
    assert [each["path"] for each in findings] == ["/data/random", "/data/time"]
    assert "hubble.tls.auto.method: cronJob" in findings[0]["fix"]
    assert "marker" not in str(findings)


def test_an_apps_chart_may_be_unstable_too(repo, found):
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    template += "data: {b: b, {{ range list `a` `checksum` `c` }}{{ . }}: x{{ randAlpha 20 }}, {{ end }} }\n"
    (repo.vendor / "a-1.0.0.tgz").write_bytes(archive("a", template))
    source = {"repoURL": "example.com/oci", "chart": "a", "targetRevision": "1.0.0"}
    ignored = [{"kind": "ConfigMap", "jsonPointers": ["/data/c"]}]
    hand_over(repo, application("a", "a", source=source, ignoreDifferences=ignored))
    (finding,) = found("unstable-render")
    assert finding["path"] == "/data/a"
    assert [line.split()[-1] for line in finding["detail"].split("\n")] == ["/data/a", "/data/checksum"]
    settings = {"resource.customizations.ignoreDifferences.ConfigMap": "jsonPointers: [/data]"}
    save(repo, "bootstrap/settings.yaml", thing("ConfigMap", "argocd-cm", "default", data=settings))
    assert found("unstable-render") == []


def test_the_reference_cluster_has_only_its_placeholders(public_charts):
    outcome = talosmith("-C", PROJECT, "--vendor", public_charts, "--offline", "check", "--format", "json")
    assert [finding["message"] for finding in outcome.expect(0).findings] == ["a REPLACE comment is left"] * 6


def test_mistakes_in_ciliums_values(public_charts, tmp_path):
    shutil.copytree(PROJECT / "bootstrap", tmp_path / "bootstrap")
    values = tmp_path / "bootstrap" / "cilium-values.yaml"
    text = values.read_text().replace("method: cronJob", "method: helm")
    values.write_text(text + "hostPort:\n  enabled: true\nkubeProxyReplacment: true\n")
    cluster = tmp_path / "bootstrap" / "cluster.yaml"
    cluster.write_text(cluster.read_text().replace("forbid: [Secret]", ""))
    outcome = talosmith("-C", tmp_path, "--vendor", public_charts, "--offline", "check", "--format", "json")
    assert [each["path"] for each in outcome.of("unused-value")] == [
        "/hostPort/enabled",
        "/kubeProxyReplacment",
    ]
    assert outcome.of("unused-value")[1]["fix"] == "did you mean 'kubeProxyReplacement'?"
    assert {"cronJob" in each["fix"] for each in outcome.of("unstable-render")} == {True}
