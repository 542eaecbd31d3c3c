"""The Jobs of vault-backup, against a real Vault that asks a real API server about logins."""

import contextlib
import json
import os
import re
import subprocess

import pytest

from support.cluster import running_cluster, wait_for
from support.commands import program
from support.jobs import BUCKET, App, add_backup, listens, s3_server
from talosmith.programs import process
from talosmith.programs.sandbox import free_ports


class Vault:
    def __init__(self, address, log):
        self.variables, self._log = {"VAULT_ADDR": address}, log
        keys = json.loads(self("operator", "init", "-key-shares=1", "-key-threshold=1", "-format=json"))
        self.key, self.token = keys["unseal_keys_b64"][0], keys["root_token"]
        self.unseal(self.key, self.token)

    def __call__(self, *arguments):
        return program("vault", *arguments, env=os.environ | self.variables)

    def attempt(self, *arguments, **variables):
        environment = os.environ | self.variables | variables
        return subprocess.run(["vault", *arguments], env=environment, capture_output=True, text=True)

    def unseal(self, key, token):
        self.variables["VAULT_TOKEN"] = token
        with self.until("post-unseal setup complete"):
            self("operator", "unseal", key)

    @contextlib.contextmanager
    def until(self, line):
        """Wait after the block until Vault logs that anew. It answers before its work is done."""
        start = len(self._log.read_text())
        yield
        wait_for(lambda: line in self._log.read_text()[start:])

    def secret(self):
        return self.attempt("read", "-field=value", "kv/a").stdout


@contextlib.contextmanager
def running_vault(folder):
    folder.mkdir()
    port, peer = free_ports(2)
    config = {
        "storage": {"raft": {"path": str(folder), "performance_multiplier": "1"}},
        "listener": {
            "tcp": {
                "address": f"127.0.0.1:{port}",
                "cluster_address": f"127.0.0.1:{peer}",
                "tls_disable": True,
            }
        },
        "api_addr": f"http://127.0.0.1:{port}",
        "cluster_addr": f"https://127.0.0.1:{peer}",
        "disable_mlock": True,
    }
    (folder / "config.json").write_text(json.dumps(config))
    with process.serve("vault", ["server", f"-config={folder}/config.json", f"-log-file={folder}/vault.log"]):
        wait_for(lambda: listens(port))
        yield Vault(config["api_addr"], folder / "vault.log")


@pytest.fixture
def app(repo, tmp_path):
    add_backup(repo, "vault-backup")
    with s3_server(tmp_path / "s3") as endpoint:
        repo.edit("deploy/vault-backup/bucket.env", "https://s3.example.com", endpoint)
        yield App(repo, "vault-backup")


@pytest.fixture
def vault(app, tmp_path, monkeypatch):
    """With one secret, Kubernetes auth, and what grant.sh adds."""
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    with running_cluster() as cluster, running_vault(tmp_path / "vault") as vault:
        cluster.load([app.objects[kind, "vault-backup"] for kind in ("Namespace", "ServiceAccount")])
        cluster.kubectl("create", "serviceaccount", "other", "--namespace=vault-backup")
        app.token = lambda account, wanted: cluster.kubectl(
            *("create", "token", account, "--namespace=vault-backup", f"--audience={wanted['audience']}")
        ).strip()
        vault("secrets", "enable", "kv")
        vault("write", "kv/a", "value=before")
        vault("auth", "enable", "kubernetes")
        vault(
            *(
                "write",
                "auth/kubernetes/config",
                "disable_local_ca_jwt=true",
                f"kubernetes_host={cluster.url}",
            ),
            *(f"kubernetes_ca_cert=@{cluster.ca_file}", f"token_reviewer_jwt={cluster.server.token}"),
        )
        app.script("grant.sh", **vault.variables).expect(0)
        app.config_maps["vault"]["VAULT_ADDR"] = vault.variables["VAULT_ADDR"]
        yield vault


def test_backup_and_restore(app, vault, tmp_path):
    name = re.search(r"saved (\S+) in", app.run("vault-backup").expect(0).out)[1]

    login = ("write", "-field=token", "auth/kubernetes/login", "role=vault-backup")
    token = vault(*login, f"jwt={app.token('vault-backup', {'audience': 'vault'})}")
    for path, allowed in {
        "sys/storage/raft/snapshot": "read",
        "sys/storage/raft/snapshot-force": "deny",
        "kv/a": "deny",
        "auth/token/renew-self": "deny",
    }.items():
        assert vault("token", "capabilities", token, path).strip() == allowed
    refused = vault.attempt(*login, f"jwt={app.token('other', {'audience': 'vault'})}")
    assert "service account name not authorized" in refused.stderr

    vault("write", "kv/a", "value=after")
    app.secrets["vault-restore"] = {"backup": name}
    failed = app.run("vault-restore")
    assert failed.code and "must hold a token" in failed.err and vault.secret() == "after"
    app.secrets["vault-restore"]["token"] = vault("print", "token").strip()
    with vault.until("post-unseal setup complete"):
        app.run("vault-restore").expect(0)
    assert vault.secret() == "before"

    vault("operator", "seal")
    app.run("vault-backup").expect(2, "Vault is sealed")
    assert [file.name for file in (tmp_path / "s3" / BUCKET).rglob("*.bin")] == [f"{name}.bin"]

    # The first one stays sealed, or the new one would hear from it that it is no member, and seal itself.
    with running_vault(tmp_path / "anew") as anew:
        app.config_maps["vault"]["VAULT_ADDR"] = anew.variables["VAULT_ADDR"]
        app.secrets["vault-restore"]["token"] = anew.token
        app.run("vault-restore").expect(2, "could not verify hash file")
        app.secrets["vault-restore"]["force"] = "true"
        with anew.until("core: vault is sealed"):
            app.run("vault-restore").expect(0)
        anew.unseal(vault.key, vault.token)
        assert anew.secret() == "before"
