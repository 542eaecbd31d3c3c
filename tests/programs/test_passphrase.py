"""A key with a passphrase, with real sops on a terminal."""

import base64
import os
import re
import socketserver
import tempfile
import threading
import time
from hashlib import scrypt
from hmac import digest

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from support.commands import TALOSMITH, program, spawn
from support.terminal import Terminal
from talosmith.cli.display.terminal import SHOWN_AFTER
from talosmith.programs import age

PASSPHRASE = b"marker-passphrase"


def locked(data):
    """As `age --passphrase` writes it (https://age-encryption.org/v1), but without its second of scrypt."""

    def text(raw):
        return base64.b64encode(raw).rstrip(b"=")

    def derived(salt, label):
        return HKDF(hashes.SHA256(), 32, salt, label).derive(key)

    key, salt, nonce = os.urandom(16), os.urandom(16), os.urandom(16)
    wrapping = scrypt(PASSPHRASE, salt=b"age-encryption.org/v1/scrypt" + salt, n=2, r=8, p=1, dklen=32)
    wrapped = ChaCha20Poly1305(wrapping).encrypt(bytes(12), key, None)
    head = b"age-encryption.org/v1\n-> scrypt %s 1\n%s\n---" % (text(salt), text(wrapped))
    body = ChaCha20Poly1305(derived(nonce, b"payload")).encrypt(bytes(11) + b"\1", data, None)
    return b"%s %s\n%s%s" % (head, text(digest(derived(None, b"header"), head, "sha256")), nonce, body)


@pytest.fixture
def three_files(repo, monkeypatch):
    """The bundle and two more, under a key with a passphrase."""
    for name in "ab":
        secret = (
            f"apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{key: clear-{name}}}\n"
        )
        repo.encrypt(f"bootstrap/{name}.sops.yaml", secret)
    repo.commit()
    program("sops", "rotate", "--in-place", "bootstrap/a.sops.yaml", cwd=repo.root)
    repo.key_file.write_bytes(locked(repo.key_file.read_bytes()))
    monkeypatch.setenv("GPG_AGENT_INFO", "")  # never the developer's agent
    return repo


def on_terminal(repo, *arguments, typed=PASSPHRASE + b"\n"):
    """Answers each prompt. Gives the exit code, the number of prompts, and the screen."""
    with Terminal(*TALOSMITH, "-C", repo.root, "--offline", *arguments) as terminal:
        answered, deadline = 0, time.monotonic() + 100
        while terminal.read() and time.monotonic() < deadline:
            if terminal.sent.count(b"Enter passphrase") > answered and not terminal.echoes:
                if not answered:  # long enough for progress to appear, which it must not
                    terminal.linger(SHOWN_AFTER + 0.3)
                    assert re.fullmatch("Enter passphrase.*:", terminal.lines[-1]), terminal.lines
                answered += 1
                terminal.type(typed)
        code, screen = terminal.finish(), terminal.sent
    assert PASSPHRASE not in screen
    assert not re.search(rb"Enter passphrase[^\n]*Enter passphrase", screen), "two prompts at once"
    return code, screen.count(b"Enter passphrase"), " ".join(" ".join(terminal.lines).split())


def test_each_file_asks_once_and_in_turn(three_files):
    code, prompts, screen = on_terminal(three_files, "render", three_files.out)

    assert (code, prompts) == (0, 3), screen
    assert "clear-b" in three_files.inline()["b"][0]["stringData"]["key"]


@pytest.mark.parametrize(("typed", "cause"), [(b"wrong\n", "passphrase is wrong"), (b"\x03", "interrupted")])
def test_after_a_wrong_passphrase_or_ctrl_c_nothing_more_is_asked(three_files, typed, cause):
    code, prompts, screen = on_terminal(three_files, "render", three_files.out, typed=typed)

    assert (code, prompts, cause in screen) == (2, 1, True), screen


def test_where_gpg_agent_cannot_ask_sops_does(three_files, monkeypatch):
    class Agent(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"OK\n")
            for line in self.rfile:
                self.wfile.write(b"ERR 83918950 Inappropriate ioctl\n" if b"GET_PASS" in line else b"OK\n")

    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.UnixStreamServer(f"{folder}/s", Agent) as agent,
    ):
        monkeypatch.setenv("GPG_AGENT_INFO", f"{folder}/s")
        threading.Thread(target=agent.serve_forever, args=(0.01,), daemon=True).start()
        code, prompts, screen = on_terminal(three_files, "render", three_files.out, "--as=manifests")
        agent.shutdown()

    assert (code, prompts) == (0, 2), screen


def test_without_a_terminal_the_error_says_so(three_files):
    outcome = spawn("-C", three_files.root, "--offline", "render", three_files.out, start_new_session=True)

    outcome.expect(2, "has a passphrase, and there is no terminal", "SOPS_AGE_KEY")


def test_check_and_diff_do_not_ask(three_files):
    assert on_terminal(three_files, "check")[:2] == (0, 0)
    code, prompts, screen = on_terminal(three_files, "diff")
    assert (code, prompts, "changed or re-encrypted" in screen) == (1, 0, True), screen


def test_which_keys_may_prompt(tmp_path, monkeypatch):
    def may_prompt(text="", **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            return age.may_prompt(text)

    def ssh_key(name, encryption):
        form = serialization.PrivateFormat.PKCS8 if name == "locked" else serialization.PrivateFormat.OpenSSH
        key = Ed25519PrivateKey.generate().private_bytes(serialization.Encoding.PEM, form, encryption)
        (tmp_path / name).write_bytes(key)
        (tmp_path / f"{name}.pub").write_text("ssh-ed25519 AAAA me")
        return {"SOPS_AGE_SSH_PRIVATE_KEY_FILE": tmp_path / name}

    monkeypatch.setattr(age, "has_terminal", lambda: True)
    (tmp_path / "sops/age").mkdir(parents=True)
    (tmp_path / "sops/age/keys.txt").write_text("-----BEGIN AGE ENCRYPTED FILE-----\n")
    locked_ssh = ssh_key("locked", serialization.BestAvailableEncryption(PASSPHRASE))

    assert may_prompt(XDG_CONFIG_HOME=tmp_path)
    assert may_prompt(SOPS_AGE_KEY="# a token\nAGE-PLUGIN-YUBIKEY-1")
    assert may_prompt(SOPS_AGE_KEY_CMD="pass age")
    assert may_prompt("recipient: ssh-ed25519 AAAA", **locked_ssh)
    assert not may_prompt("recipient: ssh-ed25519 BBBB", **locked_ssh)
    assert not may_prompt("recipient: ssh-ed25519 AAAA", **ssh_key("open", serialization.NoEncryption()))
    assert not may_prompt(SOPS_AGE_KEY="AGE-SECRET-KEY-1", SOPS_AGE_KEY_FILE=tmp_path / "absent")
