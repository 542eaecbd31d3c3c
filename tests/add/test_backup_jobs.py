"""The Job of etcd-backup, with real talosctl and rclone. vault-backup has the same scripts for its bucket."""

import hashlib
import re
from datetime import UTC, datetime, timedelta

import pytest

from support.jobs import BUCKET, NODE, App, add_backup, s3_server
from support.talos_api import TalosApi
from support.talos_etcd import Etcd
from support.talos_node import TalosNode
from talosmith.live.backups import verify_snapshot
from talosmith.live.credentials import Authorities

DAY = timedelta(days=1)
# In place of talosctl: some data, and then its checksum.
_CHECKSUM = "".join(f"\\{byte:03o}" for byte in hashlib.sha256(b"data").digest())
SNAPSHOT = f"printf 'data{_CHECKSUM}' > snapshot"


def named(days):
    return f"etcd-backup-{datetime.now(UTC) - days * DAY:%Y%m%dT%H%M%SZ}"


class Bucket:
    def __init__(self, root):
        self.root, self.folder = root, root / BUCKET / "test" / "etcd-backup"

    def put(self, *names):
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(b"x" * 100)

    def lacks(self, *names):
        return [name for name in names if not (self.folder / name).exists()]


@pytest.fixture
def bucket(tmp_path):
    return Bucket(tmp_path / "s3")


@pytest.fixture
def app(repo, bucket):
    add_backup(repo, "etcd-backup")
    with s3_server(bucket.root) as endpoint:
        repo.edit("deploy/etcd-backup/bucket.env", "https://s3.example.com", endpoint)
        repo.edit("deploy/etcd-backup/bucket.env", "KEEP_LAST=10", "KEEP_LAST=3")
        yield App(repo, "etcd-backup")


def test_retention_deletes_only_our_own_old_backups(app, bucket):
    young, old = [f"{named(days)}.bin" for days in (1, 2, 3, 13.9)], f"{named(14.1)}.bin"
    left_over, recent = (f"{named(days)}.unverified.bin" for days in (20, 1))
    others = [
        "notes.txt",
        named(30),
        f"{named(30)}.keep.bin",
        f"copy of {named(30)}.bin",
        f"{named(30).replace('etcd', 'vault')}.bin",
        f"archive/{old}",
        f"../etcd-backup-2/{old}",
        f"../../other/etcd-backup/{old}",
    ]
    everything = [*young, old, left_over, recent, *others]
    bucket.put(*everything)
    app.run("etcd-backup", snapshot=SNAPSHOT).expect(0)
    assert bucket.lacks(*everything) == [old, left_over]


def test_the_last_good_backups_outlast_weeks_of_failures(app, bucket, monkeypatch):
    old = [f"{named(days)}.bin" for days in (40, 41, 42, 43)]
    bucket.put(*old)
    app.run("etcd-backup", snapshot=": > snapshot").expect(1, "the snapshot is damaged")

    settings = app.config_maps["bucket"]
    with s3_server(bucket.root, "--read-only") as refusing, monkeypatch.context() as patch:
        patch.setitem(settings, "RCLONE_S3_ENDPOINT", refusing)
        patch.setitem(settings, "RCLONE_RETRIES", "1")
        patch.setitem(settings, "RCLONE_LOW_LEVEL_RETRIES", "1")
        failed = app.run("etcd-backup", snapshot=SNAPSHOT)
        assert failed.code and "deleted" not in failed.out and "Failed to copy" in failed.err

    with monkeypatch.context() as patch:
        patch.setitem(settings, "RCLONE_HEAD", "5")  # `rclone cat` then gives only so many bytes
        app.run("etcd-backup", snapshot=SNAPSHOT).expect(1, "could not be read back")
    assert bucket.lacks(*old) == []
    assert app.script("fetch.sh").expect(0).out.split() == [name.removesuffix(".bin") for name in old]

    app.run("etcd-backup", snapshot=SNAPSHOT).expect(0)
    assert bucket.lacks(*old) == old[2:]


def test_a_wrong_retention_deletes_nothing_and_still_saves(app, bucket):
    bucket.put(old := f"{named(40)}.bin")
    app.config_maps["bucket"]["KEEP_LAST"] = "0"
    app.run("etcd-backup", snapshot=SNAPSHOT).expect(1, "saved etcd-backup-", "nothing was deleted")
    assert bucket.lacks(old) == []


def test_a_real_snapshot_is_encrypted_and_comes_back_without_a_cluster(repo, app, bucket, cluster, tmp_path):
    authorities = Authorities.from_bundle(repo.decrypt("bootstrap/talos-secrets.sops.yaml"))
    node = TalosNode("cp1", NODE, "machine: {type: controlplane}\ncluster: {}\n")
    etcd = Etcd(cluster, [node], started=True)
    [role] = app.objects["ServiceAccount", "talosconfig"]["spec"]["roles"]
    with TalosApi(authorities.talos, [node]) as talos:
        config = authorities.talosconfig("default", DAY, role.removeprefix("os:"), endpoints=[talos.address])
        app.secrets["talosconfig"] = {"config": config}
        name = re.search(r"saved (\S+) in", app.run("etcd-backup").expect(0).out)[1]
        etcd.damage = lambda data: data[:-1] + bytes([data[-1] ^ 1])
        app.run("etcd-backup").expect(1, "the snapshot is damaged")
    [stored] = bucket.folder.iterdir()
    assert stored.name == f"{name}.bin" and b"/registry/" not in stored.read_bytes()

    app.script("fetch.sh", name, "my: file").expect(0)
    file = tmp_path / "my: file"
    verify_snapshot(file, name)
    assert b"/registry/" in file.read_bytes() and file.stat().st_mode & 0o777 == 0o600
    app.script("fetch.sh", name, file).expect(1, "never overwritten")
    app.script("fetch.sh", "latest", "other").expect(1, f"no backup named latest. It has:\n{name}")
