"""The rules that need no chart."""

import base64
import json
import re
import shutil
from datetime import timedelta
from pathlib import Path

from support.apps import GIT, application, hand_over, save, thing
from support.charts import pin
from support.commands import program
from support.leaks import LeakWatch
from talosmith.model import certificates, yaml
from talosmith.programs import age

PROJECT = Path(__file__).parents[2]
SOPS_SECRET = """\
    apiVersion: isindir.github.com/v1
    kind: SopsSecret
    metadata: {name: login}
    spec:
      secretTemplates:
        - name: login
          stringData: {key: hunter2-marker}
"""
DATA_ONLY = ("--encrypted-regex", "^stringData$")


def places(findings):
    return {(each["file"], each["line"], each["severity"]) for each in findings}


def test_secrets_in_clear_are_found_and_never_shown(repo, found):
    key = certificates.authority("test", timedelta(days=1)).key
    repo.write("deploy/a/sops.yaml", SOPS_SECRET)
    save(repo, "deploy/a/secret.yaml", thing("Secret", "s", stringData={"key": "hunter2-marker"}))
    repo.write(
        "deploy/a/kustomization.yaml", "secretGenerator:\n  - name: s\n    literals: [a=hunter2-marker]\n"
    )
    repo.encrypt("bootstrap/a-values.sops.yaml", pin("a") + "adminPassword: hunter2-marker\n")
    repo.write("bootstrap/talos-controlplane.yaml", "cluster:\n  aescbcEncryptionSecret: /hunter2\n")
    repo.write("bootstrap/talos-worker.yaml.j2", f"cluster:\n  secretboxEncryptionSecret: {'hunter2' * 6}\n")
    save(repo, "deploy/a/user.yaml", thing("Secret", "u", stringData={"username": "admin"}))
    repo.write("tls.pem", key)
    repo.write("notes.txt", f"\n{repo.key_file.read_text()}")
    repo.write("encoded.txt", base64.b64encode(key.encode()))
    repo.write(
        "node.yaml",
        program("talosctl", "gen", "config", "a", "https://192.0.2.1:6443", "-t", "worker", "-o", "-"),
    )
    repo.write("ignored.pem", key)
    repo.write(".gitignore", "ignored.pem\n")
    repo.commit()
    findings = found("plaintext-secret", "--quick")
    assert {each for each in places(findings) if each[0] != "node.yaml"} == {
        ("deploy/a/sops.yaml", 7, "error"),
        ("deploy/a/secret.yaml", 6, "error"),
        ("deploy/a/kustomization.yaml", 3, "error"),
        ("bootstrap/a-values.sops.yaml", 3, "warning"),
        ("bootstrap/talos-controlplane.yaml", 2, "error"),
        ("bootstrap/talos-worker.yaml.j2", 2, "error"),
        ("deploy/a/user.yaml", 6, "note"),
        ("tls.pem", 1, "error"),
        ("notes.txt", 4, "error"),
        ("encoded.txt", 1, "error"),
    }
    assert ["machine config" in each["message"] for each in findings if each["file"] == "node.yaml"] == [True]
    assert "hunter2" not in str(findings)


def test_names_of_secrets_and_encrypted_ones_are_no_leak(repo, found):
    repo.encrypt("deploy/a/login.sops.yaml", SOPS_SECRET)
    labels = {"labels": {"argocd.argoproj.io/secret-type": "repository"}}
    save(
        repo,
        "deploy/a/repo.yaml",
        thing("Secret", "r", metadata=labels, stringData={"url": "https://example.com", "githubAppID": "1"}),
        thing("Secret", "blank", stringData={"password": "<password>", "key": "REPLACE_ME"}),
    )
    save(repo, "deploy/c/templates/s.yaml", thing("Secret", "s", stringData={"url": "db://{{ .Values.db }}"}))
    values = "existingSecret: db-login\nsecretKey: password\nclientSecret: $oidc.secret\n"
    values += "password: ''\ntoken: true\n"
    values += "cookieNames: {idToken: Id-Token-1}\nLLM_API_KEY: llama-cpp\nauthToken: ref:agents/key-1\n"
    values += "db: {password: 'env://DB_PASSWORD'}\nmail: {password: 'file:///secrets/mail'}\n"
    values += "extraObjects: [{data: [{secretKey: s3_key, remoteRef: {key: s3}}]}]\n"
    values += "apiKey: not-needed\nenvFromSecret: {DB_PASSWORD: login/password}\n"
    repo.write("bootstrap/a-values.yaml", pin("a") + values + "# -----BEGIN PRIVATE KEY-----\n")
    assert found("plaintext-secret", "--quick") == []
    assert [finding["path"] for finding in found("placeholder", "--quick")] == ["/stringData/key"]


def test_a_configuration_file_in_a_secret_is_an_error_only_with_a_sign_of_a_credential(repo, found):
    files = {
        "roles": ("roles.yml", "reader: {cluster: [monitor]}", "note"),
        "cluster": ("config", '{"tlsClientConfig": {"insecure": false}}', "note"),
        "paths": ("scrape.yaml", "- tls: {key_file: /etc/secrets/tls.key}  # not the key", "note"),
        "bearer": ("config", '{"bearerToken": "abc"}', "error"),
        "hook": ("alerts.yaml", "url: https://chat.example.com/T0A1/x9Yb27Qk1LmN", "error"),
        "login": ("db.yaml", "url: postgres://me:word@db", "error"),
        "named": ("passwords.yaml", "me: word", "error"),
        "text": ("a.yaml", "word", "error"),
    }
    for name, (key, text, _) in files.items():
        save(repo, f"deploy/a/{name}.yaml", thing("Secret", name, stringData={key: text}))
    verdicts = {f["object"]["name"]: f["severity"] for f in found("plaintext-secret", "--quick")}
    assert verdicts == {name: severity for name, (*_, severity) in files.items()}


def test_the_files_of_an_app_are_checked_wherever_they_lie(repo):
    hand_over(repo, application("a", "a", source={"repoURL": GIT, "path": "k8s/a"}))
    for folder in ("k8s/a", "examples"):
        save(repo, f"{folder}/secret.yaml", thing("Secret", "s", stringData={"key": "hunter2-marker"}))
    repo.write("k8s/a/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {port: 80}\n")
    repo.commit()
    outcome = repo.run("check", "--format", "json").expect(1)
    assert [(finding["rule"], finding["file"]) for finding in outcome.findings] == [
        ("yaml-trap", "k8s/a/map.yaml"),
        ("plaintext-secret", "k8s/a/secret.yaml"),
    ]


def test_the_key_also_opens_deploy(repo, found):
    repo.encrypt("deploy/a/left.sops.yaml", SOPS_SECRET.replace("hunter2-marker", "REPLACE-WITH-A-KEY"))
    assert [finding["path"] for finding in found("placeholder")] == ["/spec/secretTemplates/0/stringData/key"]
    path = "deploy/a/left.sops.yaml"
    repo.write(path, re.sub(r"lastmodified: .*", 'lastmodified: "2020-01-01T00:00:00Z"', repo.read(path)))
    assert [(finding["file"], finding["severity"]) for finding in found("sops-config")] == [(path, "warning")]


def test_sops_mistakes(repo, found):
    repo.encrypt("bootstrap/good-values.sops.yaml", pin("good") + "password: x\nplain: 1\n")
    text = repo.read("bootstrap/good-values.sops.yaml")
    repo.write("bootstrap/clear-values.sops.yaml", pin("clear") + "a: 1\n")
    repo.write("bootstrap/misnamed-values.yaml", text)
    repo.write("bootstrap/edited-values.sops.yaml", text.replace("plain: 1", "token: by-hand"))
    repo.write("bootstrap/nomac-values.sops.yaml", text.replace("mac_only_encrypted: true", ""))
    repo.write("bootstrap/other-values.sops.yaml", text.replace(repo.recipient, age.generate().recipient))
    for name, option in {"whole": "", "comment": ", unencrypted_comment_regex: 'version:'"}.items():
        rule = f"  - {{path_regex: {name}, age: {repo.recipient}{option}}}\n"
        repo.edit(".sops.yaml", "creation_rules:\n", f"creation_rules:\n{rule}")
        repo.encrypt(f"bootstrap/{name}-values.sops.yaml", pin(name) + "a: 1\n")
    repo.write("deploy/a/unmatched.sops.yaml", text)
    repo.edit(".sops.yaml", "path_regex: \\.sops", "path_regex: bootstrap/.*\\.sops")
    said = {}
    for each in found("sops-config", "--quick", others=True):
        for name in re.findall(r"(\w+)(?:-values)?(?:\.sops)?\.yaml", each.get("detail") or each["file"]):
            said[name] = said.get(name, "") + f"{each['message']} {each['fix']}"
    expected = {
        "clear": "but it is not",
        "misnamed": "name does not say so",
        "edited": "token is in plain text",
        "nomac": "mac_only_encrypted",
        "other": "sops updatekeys",
        "whole": "nor Renovate can read the pin",
        "comment": "unencrypted_comment_regex",
        "unmatched": "no creation rule",
    }
    assert {name: expected.get(name, "?") in text for name, text in said.items()} == dict.fromkeys(
        expected, True
    )


def test_a_changed_rule_is_one_finding_for_all_its_files(repo, found):
    for name in "ab":
        repo.encrypt(f"deploy/{name}/login.sops.yaml", SOPS_SECRET)
    rule = {"path_regex": "deploy/", "age": age.generate().recipient}
    rules = yaml.load(repo.read(".sops.yaml"), "")["creation_rules"]
    repo.write(".sops.yaml", yaml.dump({"creation_rules": [rule, *rules]}))
    (finding,) = found("sops-config", "--quick")
    assert re.findall(r"deploy/(\w)", finding["detail"]) == ["a", "b"]


def test_a_sops_mistake_is_said_once_and_needs_no_sops(repo, only_programs):
    repo.encrypt("bootstrap/good.sops.yaml", yaml.dump(thing("Secret", "a", stringData={"k": "v"})))
    repo.write("bootstrap/misnamed.yaml", repo.read("bootstrap/good.sops.yaml"))
    save(repo, "bootstrap/clear.sops.yaml", thing("ConfigMap", "a"))
    only_programs("talosctl")
    findings = repo.run("check", "--format", "json").expect(1).findings
    assert [(each["rule"], each["file"]) for each in findings if each["severity"] == "error"] == [
        ("sops-config", "bootstrap/clear.sops.yaml"),
        ("sops-config", "bootstrap/misnamed.yaml"),
    ]


def test_the_clusters_key_must_open_each_sops_secret(repo, found, monkeypatch):
    key = age.generate()
    repo.encrypt(
        "bootstrap/key.sops.yaml", yaml.dump(thing("Secret", "age", stringData={"keys": key.secret}))
    )
    repo.encrypt("deploy/a/closed.sops.yaml", SOPS_SECRET)
    rule = f"  - path_regex: open\n    mac_only_encrypted: true\n    age: {repo.recipient},{key.recipient}\n"
    repo.edit(".sops.yaml", "creation_rules:\n", f"creation_rules:\n{rule}")
    repo.encrypt("deploy/a/open.sops.yaml", SOPS_SECRET, *DATA_ONLY)
    for severity in ("error", "warning"):
        findings = found("sops-config", others=True)
        assert [(each["file"], each["severity"]) for each in findings] == [
            ("deploy/a/closed.sops.yaml", severity)
        ]
        monkeypatch.delenv("SOPS_AGE_KEY_FILE", raising=False)


def test_yaml_traps(repo, found):
    traps = "flag: no\ntag: 1.10\non: 1\nzip: 0123\na: {b: 1}\na: {b: 2}\n"
    harmless = "quoted: 'no'\nratio: 0.50\ncpu: 1.5\ndefaultMode: 0644\nreal: false\nlist: [{a: 1}, {a: 2}]\n"
    repo.write("bootstrap/a-values.yaml", pin("a") + traps + harmless + "percentage: 1.0\n")
    repo.write(
        "deploy/a/map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {port: 80, b: '1'}\n",
    )
    repo.write("deploy/k/kustomization.yaml", "resources: [pods/a.yaml]\n")
    pod = "kind: Pod\nmetadata: {name: a, annotations: {port: 80}, labels: {a: yes}}\n"
    repo.write("deploy/k/pods/a.yaml", pod + "spec: {hostNetwork: yes, mode: Off, args: [no]}\n")
    repo.write("deploy/chart/values.yaml", "insecure: yes\naccessLog: off\n")
    repo.talos("---\napiVersion: v1alpha1\nkind: HostnameConfig\nauto: off\n")
    findings = found("yaml-trap", "--quick")
    assert len(findings) == 9
    assert places(findings) == {
        *(("bootstrap/a-values.yaml", line, "warning") for line in (3, 4, 5, 6, 8)),
        ("deploy/a/map.yaml", 4, "error"),
        ("deploy/chart/values.yaml", 1, "note"),
        ("deploy/chart/values.yaml", 2, "warning"),
        ("deploy/k/pods/a.yaml", 3, "warning"),
    }
    assert "`1.10` becomes 1.1" in findings[1]["message"]


def test_stale_ca(repo, found):
    bundle = yaml.load(repo.decrypt("bootstrap/talos-secrets.sops.yaml"), "")
    repo.write("bootstrap/apiserver-ca.crt", base64.b64decode(bundle["certs"]["k8s"]["crt"]))
    assert found("stale-ca") == []
    repo.write("bootstrap/apiserver-ca.crt", certificates.authority("old", timedelta(minutes=-1)).certificate)
    other, expired = found("stale-ca")
    assert "not the CA in the secrets bundle" in other["message"]
    assert "expired" in expired["message"]


def test_renovate_must_see_each_pin(repo, found):
    repo.write("bootstrap/a-values.yaml", pin("a"))
    assert found("renovate-blind", "--quick") == []
    shutil.copy(PROJECT / "renovate.json", repo.root)
    assert found("renovate-blind", "--quick") == []
    config = json.loads(repo.read("renovate.json"))
    config["customManagers"][0]["managerFilePatterns"] = ["**/talos.yaml"]
    repo.write("renovate.json", json.dumps(config))
    assert places(found("renovate-blind", "--quick")) == {("bootstrap/a-values.yaml", 2, "warning")}
    repo.remove("renovate.json")
    manager = r"{fileMatch: ['yaml$'], matchStrings: ['^# version: (?<currentValue>\\S+)$'],}"
    repo.write("renovate.json5", f"// anchored to the file\n{{customManagers: [{manager}]}}")
    (finding,) = found("renovate-blind", "--quick")
    assert ("matchStrings" in finding["message"], len(finding["detail"].split("\n"))) == (True, 3)


def test_a_rule_is_switched_off_by_target_file_or_path(repo, found):
    save(repo, "deploy/a/all.yaml", *(thing("Secret", name, stringData={"k": "v"}) for name in "ab"))
    repo.write("deploy/b/values.yaml", "flag: off\n")
    repo.write("deploy/c/values.yaml", "flag: off\nother: {flag: off}\n")
    ignore = [
        {"rule": "plaintext-secret", "target": "secret/a"},
        {"rule": "yaml-trap", "file": "deploy/b"},
        {"rule": "yaml-trap", "file": "*/values.yaml", "path": "/other"},
        {"rule": "yaml-traps"},
    ]
    repo.configure(check={"ignore": ignore})
    outcome = repo.run("check", "--quick", "--format", "json").expect(
        1, "did you mean 'yaml-trap'?", "3 ignored"
    )
    assert [each["object"]["name"] for each in outcome.of("plaintext-secret")] == ["b"]
    assert places(outcome.of("yaml-trap")) == {("deploy/c/values.yaml", 1, "warning")}


def test_the_hook_needs_no_program(repo, only_programs):
    (hook,) = yaml.load((PROJECT / ".pre-commit-hooks.yaml").read_text(), "")
    repo.write("bootstrap/absent-values.yaml", pin("absent"))
    only_programs()
    repo.run(*hook["entry"].split()[1:]).expect(0, "No mistakes")


def test_one_run_reports_everything_and_not_knowing_is_exit_2(repo):
    repo.write("bootstrap/broken.yaml", "a: [\n")
    repo.write("bootstrap/unpinned-values.yaml", "flag: no\n")
    repo.run("check").expect(1, "broken.yaml:2", "no pin for the chart", "[yaml-trap]")
    repo.write("bootstrap/absent-values.yaml", pin("absent"))
    repo.run("check").expect(2, "broken.yaml:2", "[incomplete]", "could not be checked")
    repo.write("bootstrap/cluster.yaml", "nmae: x\n")
    repo.run("check").expect(1, "did you mean 'name'?", "[yaml-trap]")


def test_no_secret_leaks(repo, tmp_path):
    watch = LeakWatch(tmp_path, "encrypted-marker-1", "clear-marker-2")
    repo.chart("a", values="password: encrypted-marker-1\n", secret=True)
    watch.run("-C", repo.root, "--offline", "check").expect(0)
    repo.chart("a", "{{ fail .Values.password }}", values="password: encrypted-marker-1\n", secret=True)
    repo.write("deploy/a/kustomization.yaml", "secretGenerator: [{name: a, literals: [clear-marker-2]}]\n")
    for flags in ([], ["--debug"]):
        watch.run("-C", repo.root, "--offline", "check", *flags).expect(2, "plaintext-secret", "kustomize")
