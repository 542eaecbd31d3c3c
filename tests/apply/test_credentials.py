import base64
import json
import shlex
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from support.commands import program
from support.leaks import LeakWatch
from talosmith.model import yaml
from talosmith.model.durations import parse_duration
from talosmith.model.errors import TalosmithError


def test_the_real_clients_get_in_with_the_role_and_for_the_time(site):
    site.start("w1", "cp1")
    folder = site.repo.root / "my access"

    def identities():
        talosctl = ["talosctl", f"--talosconfig={folder}/talosconfig", "get", "machineconfig"]
        code = subprocess.run(talosctl, capture_output=True, timeout=60).returncode
        me = program("kubectl", f"--kubeconfig={folder}/kubeconfig", "auth", "whoami", "-o", "json")
        return code, json.loads(me)["status"]["userInfo"]["groups"][0]

    done = site.repo.run("credentials", folder, "--ttl=90m").expect(0)
    assert [shlex.split(line) for line in done.out.splitlines()] == [
        ["export", f"TALOSCONFIG={folder}/talosconfig"],
        ["export", f"KUBECONFIG={folder}/kubeconfig"],
    ]
    assert site.talos.calls == []
    assert identities() == (0, "system:masters")
    assert {name for name, _ in site.talos.calls} == {"cp1"}
    user = yaml.load((folder / "kubeconfig").read_text(), "")["users"][0]["user"]
    kubernetes = x509.load_pem_x509_certificate(base64.b64decode(user["client-certificate-data"]))
    for certificate in (site.talos.clients[-1], kubernetes):
        left = certificate.not_valid_after_utc - datetime.now(UTC)
        assert timedelta(minutes=60) < left <= timedelta(minutes=90)

    site.repo.run("credentials", folder, "--role=reader", "--ttl=30d").expect(
        0, "inline manifests", "shorter"
    )
    assert identities() == (1, "talosmith:reader")
    assert {(folder / name).stat().st_mode & 0o777 for name in ("talosconfig", "kubeconfig")} == {0o600}
    site.repo.commit()
    assert "access" not in site.repo.git("ls-files")


def test_nothing_of_the_users_is_overwritten_and_no_key_gets_out(repo, authorities, tmp_path):
    keys = [each.key.splitlines()[1] for each in (authorities.talos, authorities.kubernetes)]
    watch = LeakWatch(tmp_path, "PRIVATE KEY", *keys)
    repo.out.mkdir()
    (repo.out / "kubeconfig").write_text("mine")

    watch.run("-C", repo.root, "--debug", "credentials", repo.out).expect(2, "cannot be overwritten")
    assert (repo.out / "kubeconfig").read_text() == "mine"
    assert not (repo.out / "talosconfig").exists()

    watch.run("-C", repo.root, "credentials", tmp_path / "new").expect(0)
    repo.run("credentials", repo.root / "bootstrap").expect(2, "a separate folder")


def test_it_needs_the_key(repo, no_key):
    repo.run("credentials", repo.out).expect(2, "talos-secrets.sops.yaml")

    assert not repo.out.exists()


def test_a_damaged_ca_is_named_and_not_quoted(repo):
    bundle = yaml.load(repo.decrypt("bootstrap/talos-secrets.sops.yaml"), "")
    bundle["certs"]["os"]["key"] = base64.b64encode(b"marker").decode()
    repo.encrypt("bootstrap/talos-secrets.sops.yaml", yaml.dump(bundle))

    assert "marker" not in repo.run("credentials", repo.out).expect(2, "certs.os").text


def test_lengths_of_time():
    assert parse_duration("1d2h30m5s", "--ttl") == timedelta(days=1, hours=2, minutes=30, seconds=5)
    for text in ("", "8", "0s", "-1h", "1.5h", "366d", "8 h", "9" * 30 + "d"):
        with pytest.raises(TalosmithError, match="--ttl"):
            parse_duration(text, "--ttl")
