"""With the key, without it, and what must never show."""

import base64
import json
import shutil
import subprocess

import pytest

from support import charts
from support.commands import program
from support.leaks import LeakWatch
from talosmith.model import yaml
from talosmith.talos.config import MachineConfig

MARKER = "marker-8d1f0c2b-secret"
FILE = "bootstrap/app-values.sops.yaml"
BUNDLE = "bootstrap/talos-secrets.sops.yaml"
WIREGUARD = """\
machine:
  network:
    interfaces:
      - interface: wg0
        addresses: [192.0.2.5/24]
        wireguard:
          privateKey: {key}
          peers:
            - {{publicKey: {key}, endpoint: "192.0.2.9:51820", allowedIPs: [192.0.2.0/24]}}
"""


def seen(repo, *flags):
    return json.loads(repo.objects(*flags)["ConfigMap/app/app"]["data"]["values"])


def test_the_key_gives_the_secrets_and_the_bundles_ca(repo):
    repo.chart("app", values=f"password: {MARKER}\n", secret=True)
    repo.write(".sops.yaml", "not: [valid")

    repo.render().expect(0)

    assert MARKER in repo.inline()["app"][0]["data"]["values"]
    repo.remove(".sops.yaml")
    assert repo.config()[0]["cluster"]["ca"] == yaml.load(repo.decrypt(BUNDLE), "")["certs"]["k8s"]


def test_plain_values_edited_by_hand_mean_the_same_with_and_without_the_key(repo):
    repo.chart("app", values="plain: here\npassword: a\n", secret=True)
    repo.edit(
        FILE, "plain: here", "plain: [no, on, 0755, 1.10, 1e3, 12:30, 2024-01-02, ~, '=', {<<: {a: 1}}]"
    )

    assert seen(repo, "--keyless")["plain"] == seen(repo)["plain"]
    assert seen(repo)["plain"][:3] == ["no", "on", 493]


def test_an_alias_copies_a_secret_out_in_clear(repo):
    """sops does so, which is why docs/secrets.md warns of it."""
    repo.chart("app", values="password: &p hidden\nother: *p\n", secret=True)

    assert seen(repo, "--keyless")["other"] == "hidden"


def test_each_way_of_failing_to_decrypt_is_explained(repo, monkeypatch):
    watch = LeakWatch(repo.base, MARKER, repo.key_file.read_text().split()[-1])

    def fails(*causes):
        watch.run("-C", repo.root, "render", repo.out, "--as=patch", "--debug").expect(2, FILE, *causes)

    repo.chart("app", values="password: a\n", secret=True)
    repo.write(FILE, repo.read(FILE).replace("password:", f"token: {MARKER}\npassword:").encode())
    fails("in plain text under a key that `encrypted_regex` covers")

    repo.edit(".sops.yaml", "mac_only_encrypted: true", "mac_only_encrypted: false")
    repo.chart("app", values=f"plain: one\npassword: {MARKER}\n", secret=True)
    repo.edit(FILE, "plain: one", "plain: two")
    fails("MAC", "mac_only_encrypted")

    monkeypatch.setenv("SOPS_AGE_KEY_FILE", watch.secrets[1])  # the key itself, by mistake
    fails("none of your keys", "--keyless")


@pytest.mark.parametrize("flags", [[], ["--keyless"]])
def test_a_file_whose_name_and_encryption_disagree_is_refused(repo, flags):
    repo.chart("app", values="a: 1\npassword: a\n", secret=True)
    (repo.root / FILE).rename(repo.root / "bootstrap/app-values.yaml")
    repo.render(*flags).expect(2, "app-values.yaml:4: password is still encrypted", "app-values.sops.yaml")

    repo.remove("bootstrap/app-values.yaml")
    repo.write(FILE, charts.pin("app") + "password: a\nsops: {enabled: true}\n")
    repo.render(*flags).expect(2, "its name says that it is encrypted, but it is not")


def test_ciphertext_pasted_as_a_value_does_not_reach_the_cluster(repo):
    pasted = yaml.load(repo.read(BUNDLE), "")["cluster"]["id"]
    repo.chart("app", values=f"password: {pasted}\n", secret=True)

    repo.render().expect(2, "password is still encrypted")


def test_a_missing_or_clear_bundle_is_an_error(repo):
    clear = repo.decrypt(BUNDLE)
    repo.remove(BUNDLE)

    repo.render().expect(2, "the secrets bundle is missing")
    assert not (repo.root / BUNDLE).exists()
    repo.render("--keyless").expect(0, "warning", "the secrets bundle is missing")

    repo.encrypt(BUNDLE, clear.replace("k8saggregator", "other"))
    repo.render().expect(2, "lacks certs.k8saggregator.crt")

    repo.remove(BUNDLE)
    repo.write("bootstrap/talos-secrets.yaml", clear)
    repo.render().expect(2, "must be encrypted")


def test_a_keyless_render_is_marked_stable_and_never_printed(repo, only_programs):
    repo.chart("app", values=f"password: {MARKER}\n", secret=True)
    only_programs("helm", "talosctl")

    texts = {
        repo.render("--keyless").expect(0) and (repo.out / "controlplane.keyless.yaml").read_text()
        for _ in "ab"
    }

    (text,) = texts
    assert text.startswith("# WARNING: KEYLESS RENDER. DO NOT APPLY.")
    assert MARKER not in text
    assert [path.name for path in repo.out.glob("*.yaml")] == ["controlplane.keyless.yaml"]
    assert repo.run("render", "-", "--keyless").expect(2, "lock you out").out == ""


def test_a_stand_in_has_the_type_of_its_secret_and_changes_with_it(repo):
    values = (
        "secret:\n  text: hello\n  number: 7\n  share: 0.5\n  switch: true\n  list:\n    # note\n    - a\n"
    )
    repo.chart("app", values=values, secret=True)
    first = seen(repo, "--keyless")["secret"]
    repo.chart("app", values=values.replace("hello", "other"), secret=True)

    assert {key: type(value) for key, value in first.items()} == {
        k: type(v) for k, v in seen(repo)["secret"].items()
    }
    assert len(first["list"]) == 1
    assert base64.b64decode(first["text"], validate=True).isalnum()
    assert seen(repo, "--keyless")["secret"]["text"] != first["text"]


def test_stand_ins_are_shaped_for_what_reads_them(repo):
    authority = yaml.load(repo.decrypt(BUNDLE), "")["certs"]["k8s"]
    template = """\
        {{- $ca := buildCustomCert .Values.secret.cert .Values.secret.key }}
        {{- $signed := genSignedCert "a" nil nil 1 $ca }}
        {apiVersion: v1, kind: Secret, metadata: {name: a}, data: {c: {{ b64enc $signed.Cert }} }}
    """
    pull = "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\ndata: {.dockerconfigjson: e30=, tls.crt: eA==}"
    values = yaml.dump({"secret": {"cert": authority["crt"], "key": authority["key"]}})
    repo.chart("app", template, values=f"{values}---\n{pull}\n", secret=True)
    repo.talos()
    patch = WIREGUARD.format(key=base64.b64encode(bytes(32)).decode())
    repo.encrypt(
        "bootstrap/talos-controlplane.sops.yaml", patch, "--encrypted-regex", "^(addresses|wireguard)$"
    )

    repo.render("--keyless").expect(0)

    data = repo.inline("controlplane.keyless")["app-secrets"][0]["data"]
    assert "auths" in json.loads(base64.b64decode(data[".dockerconfigjson"]))
    assert base64.b64decode(data["tls.crt"]).startswith(b"-----BEGIN CERTIFICATE-----")
    assert "wg0" in str(MachineConfig(repo.config("controlplane.keyless")).main)


def test_a_failure_that_a_stand_in_causes_names_the_key_and_can_be_mended(repo):
    check = '{{ if not (regexMatch "^[0-9a-f-]{36}$" .Values.auth.token) }}{{ fail "bad format" }}{{ end }}\n'
    repo.chart("app", check, values="auth: {token: 123e4567-e89b-42d3-a456-426614174000}\n", secret=True)
    repo.render("--as=patch").expect(0)

    repo.render("--keyless").expect(2, "bad format", "stand-in for auth.token", "path: /auth/token")

    for path in ("/auth/token", "/auth"):
        repo.configure(standIns=[{"file": "app-values.sops.yaml", "path": path, "format": "uuid"}])
        repo.render("--keyless", "--as=patch").expect(0)


def test_talosctl_accepts_the_stand_ins_of_addresses_and_intervals(repo):
    documents = {
        "WireguardConfig": {
            "name": "wg0",
            "privateKey": "x",
            "peers": [{"publicKey": "x", "allowedIPs": ["x"], "persistentKeepaliveInterval": "x"}],
        },
        "LinkConfig": {"name": "eth0", "routes": [{"destination": "x", "gateway": "x", "source": "x"}]},
        "SideroLinkConfig": {"apiUrl": "x"},
        "KmsgLogConfig": {"name": "log", "url": "x"},
        "EventSinkConfig": {"endpoint": "x"},
    }
    patch = yaml.dump_all(
        [
            {"machine": {"logging": {"destinations": [{"endpoint": "x", "format": "json_lines"}]}}},
            *({"apiVersion": "v1alpha1", "kind": kind, **fields} for kind, fields in documents.items()),
        ]
    )
    file, flag = "bootstrap/talos-controlplane.sops.yaml", "--encrypted-regex"
    repo.encrypt(file, patch, flag, "^(privateKey|peers|routes|apiUrl|url|endpoint)$")
    repo.render("--keyless").expect(0)

    repo.encrypt(file, "apiVersion: v1alpha1\nkind: SideroLinkConfig\napiUrl: x\n", flag, ".")
    repo.render("--keyless").expect(2, "covers only its secrets")


def test_a_wholly_encrypted_manifest_needs_the_key(repo):
    text = "{apiVersion: v1, kind: Secret, metadata: {name: a}}"
    repo.encrypt("bootstrap/key.sops.yaml", text, "--encrypted-regex", ".")

    assert set(repo.objects()) == {"Secret/default/a"}
    repo.render("--keyless").expect(2, "apiVersion is encrypted")


@pytest.mark.parametrize(
    ("template", "patch", "code", "said"),
    [
        (charts.SETTINGS, "", 0, "wrote"),
        ("{{ fail (b64enc .Values.password) }}", "", 2, "with stand-ins"),
        (
            '{{ if hasPrefix "marker" .Values.password }}{{ fail .Values.password }}{{ end }}',
            "",
            2,
            "secret value of password",
        ),
        ("a: [{{ .Values.password }}", "", 2, "YAML"),
        (
            "{apiVersion: v1, kind: Pod, metadata: "
            "{name: {{ .Values.password }}, annotations: {helm.sh/hook: test}}}",
            "",
            0,
            "Pod (test)",
        ),
        ("", f"machine:\n  secretTypo: {MARKER}\n", 2, "talos.sops.yaml:6"),
    ],
    ids=["success", "helm-quotes-it", "helm-refuses-it", "broken-yaml", "in-a-name", "talosctl-quotes-it"],
)
def test_no_secret_shows_anywhere_but_in_the_output(repo, template, patch, code, said):
    repo.chart("app", template, values=f"token: other\npassword: {MARKER}\n", secret=True)
    repo.talos(patch, secret=bool(patch))
    bundle = yaml.load(repo.decrypt(BUNDLE), "")
    watch = LeakWatch(repo.base, MARKER, bundle["certs"]["os"]["key"], bundle["trustdinfo"]["token"])

    for flags in ([], ["--debug"]):
        outcome = watch.run("-C", repo.root, "render", repo.out, *flags).expect(code, said)
        assert ("Traceback" in outcome.err) == bool(flags and code)


def test_a_name_that_is_made_from_a_secret_is_in_no_error(repo):
    twice = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ NAME }} }\n---\n" * 2
    for name, said in (
        ("upper .Values.password", "a ConfigMap whose name may come from a secret is defined twice"),
        (".Release.Name", "ConfigMap/app/app is defined twice"),
    ):
        repo.chart("app", twice.replace("NAME", name), values=f"password: {MARKER}\n", secret=True)
        assert MARKER.upper() not in repo.render("--as=patch").expect(2, said).text


def test_a_dropped_hook_is_not_named_where_a_secret_may_be_in_its_name(repo):
    hook = "apiVersion: v1\nkind: Pod\nmetadata: {name: 'probe-{{ upper .Values.password }}', "
    hook += "annotations: {helm.sh/hook: test}}\n"
    repo.chart("app", hook, values=f"password: {MARKER}\n", secret=True)

    assert MARKER.upper() not in repo.render("--as=patch").expect(0, "Pod (test)").text
    repo.render("--as=patch", "--keyless").expect(0, "Pod/probe-")


def test_a_stand_in_is_masked_in_a_note_as_its_secret_would_be(repo):
    hook = "apiVersion: v1\nkind: Pod\nmetadata: {name: '{{ .Values.password }}', "
    hook += "annotations: {helm.sh/hook: test}}\n"
    repo.chart("app", hook, values=f"password: {MARKER}\n", secret=True)

    repo.render("--as=patch", "--keyless").expect(0, "Pod/<secret> (test)")


def test_a_stand_in_that_a_schema_refuses_is_not_taken_for_its_secret(repo):
    schema = {"values.schema.json": '{"properties": {"password": {"minLength": 5, "maxLength": 6}}}'}
    repo.chart("app", values="password: abc\n", secret=True, files=schema)

    repo.render("--as=patch").expect(2, "The real value of password may fail in another way")


def test_sops_is_never_left_to_look_for_a_newer_version(repo, tmp_path, monkeypatch):
    wrapper = repo.write(
        "bin/sops", f'#!/bin/sh\n[ -n "$SOPS_DISABLE_VERSION_CHECK" ] && exec {shutil.which("sops")} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(wrapper.parent))

    assert repo.run("tools").expect(0).out.splitlines()[2].split()[1].startswith("3.")


def test_no_private_key_is_committed():
    pattern = r"AGE-SECRET-KEY-1[0-9A-Z]{58}|^-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----$"
    root = program("git", "rev-parse", "--show-toplevel", cwd=charts.__file__.rpartition("/")[0]).strip()

    assert subprocess.run(["git", "grep", "-lE", pattern], cwd=root, capture_output=True).stdout == b""
