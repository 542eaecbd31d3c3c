"""The machine config of a running control plane. It holds the root keys, so it stays in memory."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.encoding import to_base64
from talosmith.model.errors import InputError, RejectedError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import lookup, with_value, without
from talosmith.model.scopes import Scopes
from talosmith.programs import process, talosctl
from talosmith.repo.files import MAX_FILE_BYTES, decode, read_text
from talosmith.talos import encryption, stamps
from talosmith.talos.addresses import static_address
from talosmith.talos.config import EXTERNAL_KIND, INLINE_KIND, MachineConfig, Setting
from talosmith.talos.manifests import settled
from talosmith.writing.private import KEYLESS_WARNING

_GET = "`talosctl --nodes CONTROL-PLANE get machineconfig v1alpha1 -o yaml`"


@dataclass(frozen=True, repr=False)
class Running:
    label: str
    """What messages call it."""
    config: MachineConfig
    """As it was given."""
    settings: MachineConfig
    """Without manifests, spelled as this talosctl would."""
    bundle: str
    manifests: Mapping[str, list[KubeObject] | None]
    address: str | None
    """The node that `talosctl get` asked, or else its static address."""

    @property
    def objects(self) -> list[KubeObject]:
        return [each for objects in self.manifests.values() for each in objects or ()]


def read_running(name: str) -> Running:
    if name in ("-", "/dev/stdin"):
        label = "the config"
        text = decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), label)
    else:
        label, text = name, read_text(Path(name), name)
    if not text.strip():
        raise InputError("it is empty", file=label, fix=f"see whether {_GET} prints a config")
    if KEYLESS_WARNING in text:
        raise InputError(
            "it is a keyless render, whose keys are throwaway ones", file=label, fix=f"use {_GET}"
        )
    parsed = yaml.load_documents(text, label, yaml.Reader.STRICT)
    if encrypted.is_encrypted(parsed):
        raise InputError(
            "it is encrypted",
            file=label,
            fix="pipe it in: `sops decrypt FILE | talosmith init --from-config -`",
        )
    documents, address = _unwrapped([each.value for each in parsed if each.value], label)
    config = MachineConfig(stamps.without_manifest(documents))  # each render makes its own
    role = config.get(Setting.ROLE)
    if role not in ("controlplane", "init"):
        cause = (
            "a worker's config, which lacks the cluster's keys"
            if role == "worker"
            else "not a machine config"
        )
        raise InputError(f"it is {cause}", file=label, fix=f"use what {_GET} prints")
    settings, bundle = _through_talosctl(config, role, label)
    address = address or static_address(settings)
    return Running(label, config, settings, _usable(bundle, label), inline_objects(config), address)


def inline_objects(config: MachineConfig) -> dict[str, list[KubeObject] | None]:
    """Each inline manifest's objects, where Talos would put them. None for one that cannot be read."""
    scopes = Scopes(config.objects)
    return {name: objects and settled(objects, scopes) for name, objects in config.inline.items()}


def _usable(recovered: str, label: str) -> str:
    """talosctl recovers bundles that it then refuses. The derived patch makes up for what changes here."""
    bundle = original = yaml.load(recovered, label, yaml.Reader.STRICT)
    ciphers = encryption.bundle_ciphers(bundle)
    if len(ciphers) > 1:
        bundle = without(bundle, ("secrets", encryption.bundle_key(encryption.AESCBC)))
    required = [("cluster", "id"), ("cluster", "secret")]
    if not ciphers:
        required.append(("secrets", encryption.bundle_key(encryption.SECRETBOX)))
    for path in required:
        if not lookup(bundle, *path):
            bundle = with_value(bundle, path, to_base64(os.urandom(32)))
    return recovered if bundle is original else yaml.dump(bundle)


def _unwrapped(documents: list[Any], label: str) -> tuple[list[Any], str | None]:
    """`talosctl get` wraps the config in a resource, of which a node has two."""
    resources = [each for each in documents if lookup(each, "metadata", "id") and lookup(each, "spec")]
    if not resources:
        return documents, None
    active = [each for each in resources if each["metadata"]["id"] == "v1alpha1"] or resources
    if len(active) > 1:
        raise InputError(f"it holds the configs of {len(active)} nodes", file=label, fix=f"ask one: {_GET}")
    spec, node = active[0]["spec"], active[0].get("node")
    if isinstance(spec, str):
        return yaml.load_all(spec, f"the spec of {label}", yaml.Reader.STRICT), node and str(node)
    return [spec, *(each for each in documents if lookup(each, "kind"))], node and str(node)


def _through_talosctl(config: MachineConfig, role: str, label: str) -> tuple[MachineConfig, str]:
    others = [each for each in config.documents if each.get("kind") not in (None, INLINE_KIND, EXTERNAL_KIND)]
    text = yaml.dump_all([MachineConfig([config.main]).tree, *others])
    try:
        # A patch that changes nothing, so that `a: {}` and no `a` end up as they do in a render.
        text = talosctl.patch_config(text, yaml.dump({"machine": {"type": role}}))
        bundle = talosctl.recover_secrets(text)
    except RejectedError:
        raise InputError(
            f"talosctl v{process.version_of('talosctl')} cannot read it; "
            "its message is withheld, since it may quote a key",
            file=label,
            fix="put a talosctl as new as the node first on PATH; `talosctl validate` tells what it refuses",
        ) from None
    return MachineConfig(yaml.load_all(text, label, yaml.Reader.STRICT)), bundle
