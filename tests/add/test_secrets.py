import json
import os
import pty
import select
import subprocess

import pytest

from support import charts
from support.commands import TALOSMITH, program
from support.leaks import LeakWatch
from talosmith.model import yaml

MARKER = "marker-4f9c1e7b2a"
NEW = ("--repo", "http://127.0.0.1:9", "--version", "1.0.0")


def values(repo):
    return json.loads(repo.objects()["ConfigMap/web/web"]["data"]["values"])


def test_a_new_chart_needs_no_key_and_extends_the_rule(repo, add, monkeypatch):
    repo.vendor_chart("web")
    rules = repo.read(".sops.yaml")
    with monkeypatch.context() as keyless:
        keyless.delenv("SOPS_AGE_KEY_FILE")
        add("web", *NEW, "--secret", r"auth.api\.key", "--secret", "pin", stdin=f"{MARKER}\r\n0123\n").expect(
            0
        )
    text = repo.read("bootstrap/web-values.sops.yaml")
    assert text.startswith(charts.pin("web")) and MARKER not in text and "pin: ENC[" in text
    assert not (repo.root / "bootstrap/web-values.yaml").exists()
    assert repo.read(".sops.yaml") == rules.replace("secret.*)$", r"secret.*|api\.key|pin)$")
    assert values(repo) == {"auth": {"api.key": MARKER}, "pin": "0123"}


def test_a_plain_file_keeps_its_comments_and_its_meaning(repo, add):
    repo.chart("web", values="# Why.\ndebug: no\nsince: 2024-01-02\nenv:\n  - {name: A, value: ''}\n")
    before, pem = values(repo), "-----BEGIN X-----\n{{ a }}: é😀\n-----END X-----\n"
    add("web", "--secret", "env[0].value", stdin=pem).expect(0, "removed bootstrap/web-values.yaml")
    assert "# Why.\n" in repo.read("bootstrap/web-values.sops.yaml")
    assert values(repo) == before | {"env": [{"name": "A", "value": pem}]}


def test_an_encrypted_file_is_encrypted_afresh_and_needs_its_key(repo, add, snapshot, monkeypatch):
    repo.vendor_chart("web")
    secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {k: v}\n"
    text = f"{charts.pin('web')}own: {MARKER}\n{secret}"
    repo.encrypt("bootstrap/web-values.sops.yaml", text, "--encrypted-regex", "^(own|stringData)$")
    before = snapshot()
    with monkeypatch.context() as keyless:
        keyless.delenv("SOPS_AGE_KEY_FILE")
        add("web", "--secret", "db.pass", stdin="x").expect(2, "needs its age key")
    assert snapshot() == before
    add("web", *NEW, "--secret", "db.pass", stdin="second\n").expect(0)
    text = repo.read("bootstrap/web-values.sops.yaml")
    assert "own: ENC[" in text and "pass: ENC[" in text and "k: ENC[" in text
    assert values(repo) == {"own": MARKER, "db": {"pass": "second"}}


def test_a_rule_that_covers_a_key_above_stays_as_it_is(repo, add):
    repo.chart("web")
    assert "changed" not in add("web", "--secret", "secrets.db", stdin=MARKER).expect(0).out
    assert "db: ENC[" in repo.read("bootstrap/web-values.sops.yaml")


@pytest.mark.parametrize("secret", [False, True])
def test_a_file_with_objects_and_no_values(repo, add, secret):
    repo.chart(
        "web",
        values="---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {k: v}\n",
        secret=secret,
    )
    add("web", "--secret", "password", stdin=MARKER).expect(0)
    objects = repo.objects()
    assert objects["Secret/web/s"]["stringData"] == {"k": "v"}
    assert json.loads(objects["ConfigMap/web/web"]["data"]["values"]) == {"password": MARKER}


def test_a_rule_that_encrypts_everything_gets_another_before_it(repo, add):
    repo.write(".sops.yaml", f"creation_rules:\n  # All.\n  - key_groups:\n      - age: [{repo.recipient}]\n")
    repo.chart("web", values="plain: 1\n")
    add("web", "--secret", "password", stdin=MARKER).expect(0)
    first, second = yaml.load(repo.read(".sops.yaml"), "")["creation_rules"]
    assert first["encrypted_regex"] == "^(password)$" and list(second) == ["key_groups"]
    assert "plain: 1\n" in repo.read("bootstrap/web-values.sops.yaml")
    assert values(repo) == {"plain": 1, "password": MARKER}


def test_a_key_that_every_object_has_stays_out_of_the_shared_rule(repo, add):
    repo.chart("web")
    before = yaml.load(repo.read(".sops.yaml"), "")["creation_rules"]
    add("web", "--secret", "db.name", stdin=MARKER).expect(0)
    add("web", "--secret", "db.type", stdin=MARKER).expect(0)
    rules = yaml.load(repo.read(".sops.yaml"), "")["creation_rules"]
    (own,) = (each for each in rules if each not in before)
    assert len(rules) == len(before) + 1 and own["encrypted_regex"].endswith("|name|type)$")


def test_a_sops_secret_that_is_encrypted_by_suffix(repo, add):
    rules = f"creation_rules:\n  - {{age: {repo.recipient}, encrypted_suffix: Templates}}\n"
    repo.write(".sops.yaml", rules)
    text = "kind: SopsSecret\nmetadata: {name: web}\nspec:\n  secretTemplates:\n    - name: other\n"
    repo.encrypt(
        "deploy/web/s.sops.yaml", f"{text}    - name: web\n      # {MARKER}\n      stringData: {{}}\n"
    )
    add("web", "--secret", "k", stdin="v").expect(0, "keys of the Secret web")
    assert repo.read(".sops.yaml") == rules
    text = repo.read("deploy/web/s.sops.yaml")
    assert "other" not in text and MARKER not in text
    assert yaml.load(repo.decrypt("deploy/web/s.sops.yaml"), "")["spec"]["secretTemplates"] == [
        {"name": "other"},
        {"name": "web", "stringData": {"k": "v"}},
    ]


def test_what_would_lose_or_change_something_is_refused(repo, add, snapshot):
    further = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: web}\n"
    repo.chart("web", values=f"auth: {{user: me}}\nlist: [a]\nshared: &s x\ncopy: *s\n{further}")
    repo.chart("keys", values="on: 1\n")
    other = program("age-keygen", "-y", stdin=program("age-keygen")).strip()
    repo.encrypt(
        "bootstrap/two-values.sops.yaml",
        f"{charts.pin('two')}token: x\n",
        "--age",
        f"{repo.recipient},{other}",
        "--encrypted-regex",
        "token",
    )
    noted = f"{charts.pin('noted')}a: 1\nown:\n  # {MARKER}\n  token: x\n"
    flags = ("--age", repo.recipient, "--unencrypted-regex", "^a$", "--filename-override", "a.yaml")
    noted = program("sops", "--config", os.devnull, "encrypt", *flags, "/dev/stdin", stdin=noted)
    repo.write("bootstrap/noted-values.sops.yaml", noted)
    before = snapshot()
    for name, key, stdin, cause in (
        ("web", "auth", "x", "holds other values"),
        ("web", "auth.user.x", "x", "auth.user is not a mapping"),
        ("web", "list[1]", "x", "not a list with an item [1]"),
        ("web", "shared", "x", "without changing something else"),
        ("web", "auth.name", "x1", "would also encrypt an object's metadata.name"),
        ("web", "auth.pass", b"\xff\xfe", "not UTF-8"),
        ("web", "sops.key", "x", "reserves the top-level key"),
        ("noted", "password", "x", "would leave comments in plain text"),
        ("keys", "password", "x", "sops would change the meaning"),
        ("two", "password", "x", "who can read it"),
    ):
        add(name, "--secret", key, stdin=stdin).expect(2, cause)
        assert snapshot() == before, key
    repo.remove(".sops.yaml")
    add("web", "--secret", "password", stdin="x").expect(2, "no creation rule")


def test_a_closed_stdin_is_no_fault(repo, monkeypatch):
    repo.chart("web")
    monkeypatch.setattr("sys.stdin", None)
    repo.run("add", "web", "--secret", "password").expect(2, "is empty")
    repo.run("add", "reloader").expect(2, "--yes")
    repo.run("init", "--from-config", "-").expect(2, "nothing is piped in")


def test_deploy_secrets_become_a_sops_secret(repo, add):
    repo.vendor_chart("web")
    add("web", *NEW, "--to", "deploy", "--secret", "api.key", stdin=MARKER).expect(
        0, "no sops-secrets-operator"
    )
    add("web", "--secret", "other", stdin="second").expect(0)
    assert MARKER not in repo.read("deploy/web/secrets.sops.yaml")
    body = yaml.load(repo.decrypt("deploy/web/secrets.sops.yaml"), "")
    assert (body["kind"], body["metadata"]) == ("SopsSecret", {"name": "web", "namespace": "web"})
    assert body["spec"]["secretTemplates"] == [
        {"name": "web", "stringData": {"api.key": MARKER, "other": "second"}}
    ]


def test_a_terminal_is_asked_and_does_not_echo(repo):
    ours, theirs = pty.openpty()
    command = [*TALOSMITH, "-C", repo.root, "--offline", "add", "argocd"]
    seen = b""
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    ) as child:
        os.close(theirs)
        try:
            for prompt, answer in ((b"[Y/n] ", "n"), (b"client secret: ", MARKER), (b"next: ", "")):
                while prompt not in seen:
                    assert select.select([ours], [], [], 120)[0], seen
                    seen += os.read(ours, 4096)
                os.write(ours, f"{answer}\n".encode() if answer else b"")
            assert child.wait(120) == 0
        finally:
            child.kill()
            os.close(ours)
    assert MARKER.encode() not in seen and b"will not work without gateway-api" in seen
    assert MARKER in repo.decrypt("bootstrap/argocd-values.sops.yaml")
    assert "gateway-api" not in repo.read("bootstrap/cluster.yaml")


@pytest.mark.parametrize("debug", [[], ["--debug"]])
def test_no_secret_leaks(repo, tmp_path, debug):
    old = "marker-old-77d0c3"
    repo.chart(
        "web",
        values=f"password: {old}\n---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: web}}\n",
        secret=True,
    )
    watch = LeakWatch(tmp_path, MARKER, old)
    for code, key in ((0, "db.pass"), (2, "db.name"), (2, f"db.pass={MARKER}")):
        watch.run("-C", repo.root, "--offline", *debug, "add", "web", "--secret", key, stdin=MARKER).expect(
            code
        )
