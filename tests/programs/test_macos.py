"""What is different on macOS, as far as it can be set up on any system."""

import os
import resource
import stat
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest

from support.commands import spawn, talosmith
from support.servers import WebServer
from talosmith.model import certificates
from talosmith.model.errors import DownloadError
from talosmith.programs import named_pipe, platforms, process
from talosmith.programs.download import download

NEW = ("--name", "home", "--endpoint", "https://192.0.2.10:6443")


def test_a_new_key_goes_where_sops_looks_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr(platforms, "current", lambda: platforms.Platform("darwin", "arm64"))
    key = Path.home() / "Library/Application Support/sops/age/keys.txt"

    talosmith("init", tmp_path, *NEW).expect(0, f"SOPS_AGE_KEY_FILE='{key}'")

    assert "AGE-SECRET-KEY" in key.read_text()


def test_a_secret_can_be_read_several_times_and_is_never_in_a_file():
    text = "secret\n" * 20_000
    script = 'head -c 7 "$0"; cat "$0"; (sleep 0.1; cat) < "$0"'

    with named_pipe.serving(text) as path:
        assert process.run("sh", ["-c", script, str(path)]).stdout == "secret\n" + text * 2
        assert [each.lstat().st_mode for each in path.parent.iterdir()] == [stat.S_IFIFO | 0o600]

    assert not path.parent.exists()


def test_a_low_limit_of_open_files_is_raised(repo):
    for number in range(20):
        repo.write(f"bootstrap/talos.d/{number}.yaml", f"machine:\n  nodeLabels:\n    label{number}: x\n")
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)

    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard))

    spawn("-C", repo.root, "--offline", "render", "-", preexec_fn=lower).expect(0, "label19")


def test_secrets_stay_out_of_the_sources_if_the_file_system_ignores_case(repo, monkeypatch):
    # These links act as other spellings of a folder, which `resolve` leaves as they are.
    (repo.root / "deploy").mkdir(exist_ok=True)
    for folder in (repo.root, repo.root / "bootstrap", repo.root / "deploy"):
        if not (other := folder.with_name(folder.name.upper())).exists():
            other.symlink_to(folder)
    monkeypatch.setattr(Path, "resolve", lambda path, strict=False: Path(os.path.abspath(path)))  # noqa: PTH100

    for place in ("BOOTSTRAP", "DEPLOY/out"):
        repo.run("render", repo.root / place).expect(2, "the output holds secrets")

    (repo.base / "new").mkdir()
    if not (repo.base / "NEW").exists():
        (repo.base / "NEW").symlink_to("new")
    key = repo.base / "NEW/key.txt"
    talosmith("init", repo.base / "new", *NEW, "--key-file", key).expect(2, "inside the repository")


def test_the_folder_may_be_typed_in_another_case(repo, monkeypatch):
    repo.commit()
    repo.write("bootstrap/talos.d/label.yaml", "machine:\n  nodeLabels:\n    added: x\n")
    if not (typed := repo.root.with_name(repo.root.name.upper())).exists():
        typed.symlink_to(repo.root)
    monkeypatch.setattr(Path, "resolve", lambda path, strict=False: Path(os.path.abspath(path)))  # noqa: PTH100
    monkeypatch.setattr(Path, "is_symlink", lambda path: False)

    for flags in ([], ["--all"]):
        talosmith("-C", typed, "diff", *flags).expect(1, "added")


def test_the_temporary_folder_may_be_a_link(repo, monkeypatch):
    (repo.base / "private/var").mkdir(parents=True)
    (repo.base / "var").symlink_to("private/var")
    monkeypatch.setattr(tempfile, "tempdir", str(repo.base / "var"))
    repo.write("deploy/web/kustomization.yaml", "resources: [map.yaml]\n")
    config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web, namespace: web}\ndata: {size: %s}\n"
    repo.write("deploy/web/map.yaml", config_map % "small")
    repo.commit()
    repo.write("deploy/web/map.yaml", config_map % "large")

    repo.run("diff").expect(1, "small", "large")


def test_downloads_trust_the_system_unless_the_user_names_authorities(tmp_path, monkeypatch):
    hour = timedelta(hours=1)
    authority = certificates.authority("test", hour)
    identity = certificates.issue(authority, "server", hour, addresses=["127.0.0.1"])
    (tmp_path / "ca").write_text(authority.certificate)
    (tmp_path / "server").write_text(identity.certificate + identity.key)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)

    with WebServer([tmp_path / "server"]) as server:
        server.routes["/file"] = b"content"
        with pytest.raises(DownloadError, match="cannot be trusted"):
            download(f"https://{server.host}/file", "a file")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca"))
        assert download(f"https://{server.host}/file", "a file") == b"content"
