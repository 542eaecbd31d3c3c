import pytest

from support.leaks import LeakWatch

CHART = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  annotations: {checksum: {{ sha256sum .Values.password | quote }} }
data:
  url: postgres://app:{{ .Values.password }}@db
  encoded: {{ b64enc .Values.password }}
  mode: fast
  {{- if .Values.secretSwitch }}
  switched: "on"
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: NAME}
stringData: {password: {{ .Values.password }}, other: plain-in-chart}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers: [{name: app, image: "example.com/app:1", args: [serve, {{ .Values.password }}]}]
"""
CURRENT, OLD, BY_HAND = "marker-current-4711", "marker-old-0815", "marker-by-hand-2342"


@pytest.fixture
def loaded(site):
    site.load(CHART, values=f"password: {CURRENT}\nsecretSwitch: true\n", secret=True)
    return site


def test_without_the_key_secrets_are_skipped_and_what_they_flow_into_is_not_compared(loaded, monkeypatch):
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")

    outcome = loaded.drift().expect(0, "1 Secret skipped")

    assert [each["rule"] for each in outcome.findings] == ["secret-derived"]
    loaded.drift("--secrets").expect(2, "none of your keys")
    loaded.drift("--only=secret").expect(2, "nothing to compare", "--secrets")


def test_with_the_key_only_key_names_are_printed(loaded):
    assert loaded.drift("--secrets").expect(0).findings == []
    patch = f'{{"stringData": {{"password": "{OLD}", "added": "{BY_HAND}"}}, "data": {{"other": null}}}}'
    loaded.kubectl("patch", "secret", loaded.name, "-p", patch)

    errors = loaded.errors("--secrets")

    assert {path: each["message"].partition(";")[0] for (_, path), each in errors.items()} == {
        "/data/password": "data.password is (masked) in git, (masked) live",
        "/data/other": "data.other is only in git: (masked)",
        "/data/added": "data.added is only live: (masked)",
    }


def test_no_live_value_of_a_component_with_secrets_is_shown(loaded):
    secret = f"{{apiVersion: v1, kind: Secret, metadata: {{name: {loaded.name}}}, stringData: {{a: {OLD}}}}}"
    loaded.kubectl("apply", "-f-", stdin=secret)  # leaves it in the last-applied annotation
    loaded.patch(
        "configmap",
        ("replace", "/data/url", OLD),
        ("replace", "/data/mode", OLD),
        ("add", "/data/new", BY_HAND),
    )
    app = "/spec/template/spec/containers/0"
    loaded.patch(
        "deployment", ("remove", f"{app}/args/0"), ("add", f"{app}/env", [{"name": "A", "value": BY_HAND}])
    )
    watch = LeakWatch(loaded.repo.base, CURRENT, OLD, BY_HAND, loaded.cluster.server.token)

    for flags in ([], ["--secrets", "--debug", "--format=json"]):
        watch.run("-C", loaded.repo.root, "drift", *loaded.access, *flags).expect(
            1, "data.new", "env[A]", "data.mode"
        )


def test_a_live_value_that_looks_like_a_credential_is_masked_in_any_component(site):
    site.load("{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}}")
    site.patch("configmap", ("add", "/data", {"db-password": BY_HAND, "colour": "green"}))

    assert BY_HAND not in site.drift().expect(1, "green", "db-password").text


def test_a_stand_in_with_a_fixed_value_is_still_known_for_a_secret(loaded, monkeypatch):
    rule = {"file": f"{loaded.name}-values.sops.yaml", "path": "/password", "value": "fixed"}
    loaded.repo.configure(standIns=[rule])

    assert CURRENT not in loaded.drift().expect(0).text


def test_a_key_that_left_string_data_is_found_after_server_side_apply(site):
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: NAME}, stringData: {kept: a, gone: b}}"
    site.load(secret, "apply")
    site.chart(secret.replace(", gone: b", ""))

    assert set(site.errors("--secrets")) == {("Secret", "/data/gone")}


def test_a_value_that_moved_into_a_secret_stays_masked_when_git_has_no_secret_left(site):
    deployment = CHART.rpartition("---\n")[2].replace("[serve, {{ .Values.password }}]", "ARGS")
    site.load(deployment.replace("ARGS", f"[--mode=old, --dsn={OLD}], env: [{{name: A, value: {OLD}}}]"))
    reference = "{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}"
    site.chart(deployment.replace("ARGS", f"[--mode=new, --dsn=$(A)], env: [{reference}]"))
    site.patch("deployment", ("add", "/spec/template/spec/containers/0/workingDir", "/by/hand"))

    assert OLD not in site.drift().expect(1, "env[A].value is only live", "--mode=old", "/by/hand").text


def test_secrets_that_a_chart_parses_are_no_drift_once_they_have_a_shape(site):
    chart = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  annotations: {user: {{ (fromJson .Values.secretLogin).user | quote }} }
data: {{ .Values.secretBlock | nindent 2 }}
"""
    site.load(chart, values='secretLogin: \'{"user": "a"}\'\nsecretBlock: "a: b\\nc: d"\n', secret=True)
    (finding,) = site.errors().values()
    assert "`standIns`" in finding["fix"]

    rule = {"file": f"{site.name}-values.sops.yaml", "path": "/secretLogin", "value": '{"user": "b"}'}
    site.repo.configure(standIns=[rule])
    site.drift().expect(0)
