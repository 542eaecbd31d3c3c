"""The keys that encrypt Secrets in etcd survive adoption and a change of configVersion."""

import base64
import os
import shutil
import socket

import pytest

from support.commands import talosmith
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.talos import encryption
from talosmith.talos.config import MachineConfig

BUNDLE = "bootstrap/talos-secrets.sops.yaml"
AESCBC = base64.b64encode(b"an AES-CBC key, 32 bytes long...").decode()
WITH_AESCBC = f"cluster: {{aescbcEncryptionSecret: {AESCBC}}}"
NO_SECRETBOX = "cluster: {secretboxEncryptionSecret: {$patch: delete}}"
NO_IDENTITY = "cluster: {id: {$patch: delete}, secret: {$patch: delete}, discovery: {enabled: false}}"


def keys(documents):
    cluster = MachineConfig(documents).main["cluster"]
    names = ("aescbcEncryptionSecret", "secretboxEncryptionSecret", "id", "secret")
    return {name: cluster.get(name) for name in names}


def set_keys(repo, **secrets):
    bundle = yaml.load(repo.decrypt(BUNDLE), "")
    bundle["secrets"] = {"bootstraptoken": bundle["secrets"]["bootstraptoken"], **secrets}
    repo.encrypt(BUNDLE, yaml.dump(bundle))


@pytest.mark.parametrize(
    "patches",
    [(WITH_AESCBC,), (WITH_AESCBC, NO_SECRETBOX), (NO_SECRETBOX, NO_IDENTITY)],
    ids=["both", "AES-CBC alone", "no key and no cluster ID"],
)
def test_adoption_keeps_the_keys(repo, script, patches):
    running = keys(yaml.load_all(script.config(*patches).read_text(), ""))
    shutil.rmtree(repo.root)

    outcome = talosmith("--offline", "init", repo.root, "--from-config", script.file, "--age", repo.recipient)

    written = outcome.expect(0, "no difference").text + "".join(p.read_text() for p in repo.root.rglob("*.*"))
    assert not [key for key in running.values() if key and key in written]
    repo.configure(nodes=[{"name": "cp1"}, {"name": "w1", "role": "worker"}])
    repo.render().expect(0)
    assert keys(repo.config("cp1")) == running
    assert AESCBC not in (repo.out / "w1.yaml").read_text()


def test_a_config_version_that_loses_the_bundles_key_is_refused(repo):
    repo.configure(configVersion="v1.2")
    repo.render().expect(2, "would lose its secretbox key", "cluster.secretboxEncryptionSecret")
    set_keys(repo, aescbcencryptionsecret=AESCBC)
    repo.render().expect(0)
    assert keys(repo.config())["aescbcEncryptionSecret"] == AESCBC

    repo.configure(configVersion="v1.3")
    cause = "with configVersion v1.3, the control planes would lose its AES-CBC key"
    assert AESCBC not in repo.render().expect(2, cause, "cluster.aescbcEncryptionSecret").text
    repo.render("--keyless").expect(2, cause)
    repo.run("check").expect(1, cause)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        repo.configure(access={"talos": address, "kubernetes": f"https://{address}"})
        repo.run("apply", "--dry-run").expect(1, cause, "nothing was changed")

    patch = "bootstrap/talos-controlplane.sops.yaml"
    repo.encrypt(patch, WITH_AESCBC)  # by a rule that does not cover this name
    repo.run("check", "--quick").expect(1, "Secrets in etcd is in plain text", "aescbcEncryptionSecret")
    repo.encrypt(patch, WITH_AESCBC, "--encrypted-regex=Secret$")
    repo.render("--keyless").expect(0)
    repo.render().expect(0)
    assert keys(repo.config())["aescbcEncryptionSecret"] == AESCBC


def test_a_bundle_with_both_keys_is_told_where_one_goes(repo):
    set_keys(repo, aescbcencryptionsecret=AESCBC, secretboxencryptionsecret=AESCBC)
    for flags in ((), ("--keyless",)):
        repo.render(*flags).expect(2, "talosctl accepts only one", "cluster.aescbcEncryptionSecret")


def test_1_14_with_aescbc_alone_is_refused(repo, script, tmp_path, monkeypatch):
    script.config(WITH_AESCBC, NO_SECRETBOX)
    set_keys(repo, aescbcencryptionsecret=AESCBC)
    repo.write("bootstrap/cluster.yaml", "name: home\nendpoint: https://192.0.2.10:6443\n")
    repo.talos("machine: {sysctls: {a.b: '1'}}", talos="v1.14.0")
    # The real talosctl takes any configVersion, so it only has to claim to be newer.
    real, newer = shutil.which("talosctl"), tmp_path / "newer/talosctl"
    newer.parent.mkdir()
    newer.write_text(f'#!/bin/sh\n[ "$1" = version ] && echo "Tag: v1.14.0" && exit\nexec "{real}" "$@"\n')
    newer.chmod(0o755)
    monkeypatch.setenv("PATH", f"{newer.parent}:{os.environ['PATH']}")
    for command in (("init", "--from-config", script.file), ("render", "--keyless", repo.out)):
        repo.run(*command).expect(2, "would lose its AES-CBC key", "set configVersion to v1.13")


def typed(cipher):
    providers = [{cipher: {"keys": [{"name": "key1", "secret": AESCBC}]}}]
    return {"kind": "KubeEtcdEncryptionConfig", "config": {"resources": [{"providers": providers}]}}


@pytest.mark.parametrize(
    ("cipher", "refused", "accepted"),
    [
        # talosctl 1.14 writes the bundle's AES-CBC key under `secretbox`.
        ("aescbc", typed("secretbox"), typed("aescbc")),
        ("aescbc", {"cluster": {}}, yaml.load(WITH_AESCBC, "")),
        ("secretbox", yaml.load(WITH_AESCBC, ""), typed("kms")),
    ],
)
def test_from_1_14_a_key_counts_only_under_its_own_cipher(cipher, refused, accepted):
    encryption.require_key_kept(cipher, MachineConfig([accepted]), (1, 14), BUNDLE)
    with pytest.raises(InputError, match="could not read the Secrets") as caught:
        encryption.require_key_kept(cipher, MachineConfig([refused]), (1, 14), BUNDLE)
    assert "set configVersion to v1.13" in caught.value.fix
