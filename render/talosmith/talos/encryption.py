"""The keys with which kube-apiserver encrypts Secrets in etcd. Without its key, a Secret is unreadable.

`gen config` takes a bundle with exactly one, and silently leaves out one that the config shape does not
expect. From v1.14 it writes an AES-CBC key as a secretbox one: pkg/machinery/config/generate in Talos.
"""

from typing import Any

from talosmith.model.errors import InputError
from talosmith.model.paths import items_at, lookup
from talosmith.model.versions import Minor, spell
from talosmith.talos import versions
from talosmith.talos.config import MachineConfig

AESCBC, SECRETBOX = "aescbc", "secretbox"
KIND = "KubeEtcdEncryptionConfig"
_PATCH = "talos-controlplane.sops.yaml, whose `encrypted_regex` must cover the name"
CONFLICT = "etcd encryption config is already set"
MISSING = "etcd encryption config is required for"
"""What talosctl 1.14 says of a key in both config shapes, and of a config with none."""
WITH_TYPED_DOCUMENTS = (
    f"set configVersion to v1.13, which Talos 1.14 accepts; or remove {KIND} with `$patch: delete`, "
    "and set each key that the cluster has (cluster.aescbcEncryptionSecret, "
    f"cluster.secretboxEncryptionSecret) in {_PATCH}"
)


def bundle_key(cipher: str) -> str:
    """Its name under `secrets` in a bundle."""
    return f"{cipher}encryptionsecret"


def bundle_ciphers(bundle: Any) -> list[str]:
    """The bundle may still be encrypted."""
    return [cipher for cipher in (AESCBC, SECRETBOX) if lookup(bundle, "secrets", bundle_key(cipher))]


def keys_patch(config: MachineConfig) -> list[dict[str, Any]]:
    """What keeps the keys of a config with an AES-CBC one, whichever of them `gen config` writes."""
    keys = _keys(config)
    return [{"cluster": {_field(cipher): key for cipher, key in keys.items()}}] if AESCBC in keys else []


def require_one_key(ciphers: list[str], file: str) -> None:
    if len(ciphers) > 1:
        raise InputError(
            "it has both an AES-CBC key and a secretbox key, and talosctl accepts only one",
            file=file,
            fix=f"move secrets.{bundle_key(AESCBC)} to cluster.{_field(AESCBC)} in {_PATCH}",
        )


def require_key_kept(cipher: str, config: MachineConfig, config_version: Minor, file: str) -> None:
    """`cipher` is that of the bundle's key, and `config` a control plane's."""
    keys = _keys(config)
    resources = items_at(config.tree, KIND, "config", "resources")
    providers = [provider for resource in resources for provider in items_at(resource, "providers")]
    if cipher in keys or any(lookup(provider, cipher) for provider in providers):
        return
    # talosctl did write this key, so a patch removed it on purpose, unless only to make room for AES-CBC.
    made_room = versions.has_typed_documents(config_version) and AESCBC in keys
    if cipher == SECRETBOX and versions.has_secretbox(config_version) and not made_room:
        return
    raise lost_key(cipher, config_version, file)


def lost_key(cipher: str, config_version: Minor, file: str) -> InputError:
    fix = f"copy secrets.{bundle_key(cipher)} to cluster.{_field(cipher)} in {_PATCH}"
    return InputError(
        f"with configVersion {spell(config_version)}, the control planes would lose its "
        f"{'AES-CBC' if cipher == AESCBC else cipher} key, and could not read the Secrets encrypted with it",
        file=file,
        fix=WITH_TYPED_DOCUMENTS if versions.has_typed_documents(config_version) else fix,
    )


def _field(cipher: str) -> str:
    return f"{cipher}EncryptionSecret"


def _keys(config: MachineConfig) -> dict[str, str]:
    found = {cipher: lookup(config.main, "cluster", _field(cipher)) for cipher in (AESCBC, SECRETBOX)}
    return {cipher: key for cipher, key in found.items() if key}
