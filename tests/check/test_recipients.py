"""`sops-config` compares a file's recipients, of every kind, with its rule's."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support.commands import program
from talosmith.model.errors import InputError
from talosmith.programs import age
from talosmith.repo.creation_rules import matches
from talosmith.rules.sops_config import recipients_differ

ARN = "arn:aws:kms:eu-west-1:1:key/a"
GCP = "projects/p/locations/l/keyRings/r/cryptoKeys/k"
AZURE = "https://vault.example.com"
VAULT = "https://vault.example.com:8200"
# A key in a rule, in a rule's key group, and in a file. The shapes are from sops's config.go and stores.go.
KINDS = [
    ({"age": "age1yubikey1abc"}, {"age": ["age1yubikey1abc"]}, {"age": [{"recipient": "age1yubikey1abc"}]}),
    ({"age": ["ssh-rsa AAAA new"]}, {"age": ["ssh-rsa AAAA"]}, {"age": [{"recipient": "ssh-rsa AAAA old"}]}),
    ({"pgp": "ab12 CD34,\n"}, {"pgp": ["AB12CD34"]}, {"pgp": [{"fp": "AB12CD34"}]}),
    ({"kms": f"{ARN}+arn:aws:iam::1:role/r"}, {"kms": [{"arn": ARN}]}, {"kms": [{"arn": ARN, "role": "r"}]}),
    ({"gcp_kms": GCP}, {"gcp_kms": [{"resource_id": GCP}]}, {"gcp_kms": [{"resource_id": GCP}]}),
    ({"hckms": ["eu:1"]}, {"hckms": [{"key_id": "eu:1"}]}, {"hckms": [{"key_id": "eu:1"}]}),
    (
        {"azure_keyvault": f"{AZURE}/keys/k/1"},
        {"azure_keyvault": [{"vaultUrl": AZURE, "key": "k", "version": ""}]},
        {"azure_kv": [{"vault_url": AZURE, "name": "k", "version": "1"}]},
    ),
    (
        {"hc_vault_transit_uri": f"{VAULT}/v1/a/b/keys/k"},
        {"hc_vault": [f"{VAULT}/v1/a/b/keys/k"]},
        {"hc_vault": [{"vault_address": VAULT, "engine_path": "a/b", "key_name": "k"}]},
    ),
]


def test_each_kind_of_recipient_is_compared():
    for rule, group, block in KINDS:
        for same in (rule, {"key_groups": [group]}, {"key_groups": [{"merge": [group, group]}]}):
            assert recipients_differ(same, block, "f") is None, same
            assert recipients_differ(same, {}, "f")[0].startswith("lacks")
        for other, _, _ in KINDS:
            assert other is rule or "can still be decrypted by" in recipients_differ(other, block, "f")[0]


def test_ssh_keys_key_groups_and_the_threshold_with_real_sops(repo, found):
    public = Ed25519PrivateKey.generate().public_key()
    ssh = public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    own, other = repo.recipient, age.generate().recipient

    def groups(*members, **more):
        return {"key_groups": [{"age": group} for group in members], **more}

    def write_rules(side):
        rules = [{"path_regex": f"/{name}\\.", **case[side]} for name, case in cases.items()]
        repo.write(".sops.yaml", json.dumps({"creation_rules": [*rules, {"age": own}]}))

    def said():
        return {f["file"].split("/")[1].split(".")[0]: f for f in found("sops-config", "--quick")}

    three = ([own], [other], [ssh])
    cases = {
        "left": ({"age": f"{own},{ssh} me@laptop"}, {"age": own}, f"can still be decrypted by {ssh}"),
        "joined": ({"age": own}, {"age": [own, ssh]}, f"lacks {ssh}"),
        "moved": (groups([own, ssh], [own, other]), groups([own], [own, ssh, other]), "other key groups"),
        "lower": (
            groups(*three, shamir_threshold=2),
            groups(*three),
            "needs 2 of its key groups to decrypt, not 3",
        ),
        "same": (groups(*three), groups(*reversed(three), shamir_threshold=3), None),
        "single": (groups([own, ssh]), {"age": f"{ssh}, {own}"}, None),
    }
    write_rules(0)
    for name in cases:
        repo.encrypt(f"deploy/{name}.sops.yaml", "a: b\n")
    assert said() == {}

    write_rules(1)

    assert {name: cases[name][2] in finding["message"] for name, finding in said().items()} == dict.fromkeys(
        ["left", "joined", "moved", "lower"], True
    )
    for name in ("left", "joined", "moved"):
        program("sops", "updatekeys", "--yes", f"deploy/{name}.sops.yaml", cwd=repo.root)
    assert ["encrypt the file again" in finding["fix"] for finding in said().values()] == [True]


def test_a_rules_regex_is_read_as_sops_reads_it():
    assert matches(r"^[[:alpha:]]+/\pL\Q.\Eyaml\z", "dir/é.yaml")
    with pytest.raises(InputError, match="look-around"):
        matches("^(?!deploy)", "a")
