"""The machine configs of running nodes. They hold the root keys, so they stay in memory."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.cluster import CONTROL_PLANE
from talosmith.model.encoding import to_base64
from talosmith.model.errors import InputError, RejectedError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import lookup, with_value, without
from talosmith.model.scopes import Scopes
from talosmith.programs import process, talosctl
from talosmith.repo.files import MAX_FILE_BYTES, decode, read_text
from talosmith.talos import encryption, stamps
from talosmith.talos.addresses import static_address
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.manifests import settled
from talosmith.writing.private import KEYLESS_WARNING

_GET = "`talosctl --nodes CONTROL-PLANE get machineconfig v1alpha1 -o yaml`"


@dataclass(frozen=True, repr=False, eq=False)
class Running:
    file: str
    label: str
    """What messages call it."""
    config: MachineConfig
    """As it was given."""
    settings: MachineConfig
    """Without manifests, spelled as this talosctl would."""
    bundle: str
    """Empty for a worker."""
    manifests: Mapping[str, list[KubeObject] | None]
    address: str | None
    """The node that `talosctl get` asked, or else its static address."""

    @property
    def role(self) -> str:
        return CONTROL_PLANE if self.bundle else "worker"

    @property
    def hostname(self) -> str:
        return str(self.settings.get(Setting.HOSTNAME, ""))

    @property
    def objects(self) -> list[KubeObject]:
        return [each for objects in self.manifests.values() for each in objects or ()]


def read_running(names: Sequence[str]) -> list[Running]:
    """The configs in these files. Control planes come first, and there is one at least."""
    found = process.parallel(lambda given: _running(*given), [one for name in names for one in _read(name)])
    configs = sorted(found, key=lambda running: running.role != CONTROL_PLANE)
    if configs[0].role != CONTROL_PLANE:
        raise InputError(
            "it is a worker's config, which lacks the cluster's keys",
            file=configs[0].label,
            fix=f"give a control plane's config too, which {_GET} prints",
        )
    for index, running in enumerate(configs):
        _require_another_node(running, configs[:index])
    return configs


def _require_another_node(running: Running, earlier: Sequence[Running]) -> None:
    for other in earlier:
        if authority := running.settings.other_authority(other.settings):
            raise InputError(
                f"it is another cluster's config: its {authority} CA is not that of {other.label}",
                file=running.label,
                fix="adopt each cluster into a folder of its own",
            )
        same_name = running.hostname and running.hostname == other.hostname
        if (
            same_name
            or running.label == other.label
            or (running.address and running.address == other.address)
        ):
            raise InputError(
                f"it is for the same node as {other.label}", file=running.label, fix="give each node once"
            )


def _read(name: str) -> list[tuple[str, str, list[Any], str | None]]:
    """For each node in a file: the file's label and the node's, its documents, and its address."""
    if name in ("-", "/dev/stdin"):
        label = "the config"
        text = decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), label)
    else:
        label, text = name, read_text(Path(name), name)
    if not text.strip():
        raise InputError("it is empty", file=label, fix=f"see whether {_GET} prints a config")
    if KEYLESS_WARNING in text:
        raise InputError("it is a keyless render, whose keys are fake", file=label, fix=f"use {_GET}")
    parsed = yaml.load_documents(text, label, yaml.Reader.STRICT)
    if encrypted.is_encrypted(parsed):
        raise InputError(
            "it is encrypted",
            file=label,
            fix="pipe it in: `sops decrypt FILE | talosmith init --from-config -`",
        )
    nodes = _unwrapped([each.value for each in parsed if each.value], label)
    return [
        (label, label if len(nodes) == 1 else f"{label} ({address})", documents, address)
        for address, documents in nodes.items()
    ]


def _running(file: str, label: str, documents: list[Any], address: str | None) -> Running:
    config = MachineConfig(stamps.without_manifest(documents))  # each render makes its own
    role = config.get(Setting.ROLE)
    if role not in ("controlplane", "init", "worker"):
        raise InputError("it is not a machine config", file=label, fix=f"use what {_GET} prints")
    if sum("kind" not in document for document in config.documents) > 1:
        raise InputError(
            "it holds several configs, and talosmith cannot tell which documents belong to which",
            file=label,
            fix="give each node's file with a --from-config of its own",
        )
    settings, bundle = _through_talosctl(config, role, label)
    address = address or static_address(settings)
    bundle = bundle and _usable(bundle, label)
    return Running(file, label, config, settings, bundle, inline_objects(config), address)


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


def _unwrapped(documents: list[Any], label: str) -> dict[str | None, list[Any]]:
    """By the node that was asked. `talosctl get` wraps a config in a resource, of which a node has two."""
    starts = [
        i for i, each in enumerate(documents) if lookup(each, "metadata", "id") and lookup(each, "spec")
    ]
    if not starts:
        return {None: documents}
    by_node: dict[str | None, list[list[Any]]] = {}
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        node = documents[start].get("node")
        by_node.setdefault(str(node) if node else None, []).append(documents[start:end])
    return {node: _active(resources, label) for node, resources in by_node.items()}


def _active(resources: list[list[Any]], label: str) -> list[Any]:
    """Each is a resource with the documents that follow it, as an older talosctl prints them."""
    active = [each for each in resources if each[0]["metadata"]["id"] == "v1alpha1"] or resources
    if len(active) > 1:
        raise InputError(f"it holds {len(active)} configs of one node", file=label, fix="give each node once")
    resource, *following = active[0]
    if isinstance(resource["spec"], str):
        return yaml.load_all(resource["spec"], f"the spec of {label}", yaml.Reader.STRICT)
    return [resource["spec"], *(each for each in following if lookup(each, "kind"))]


def _through_talosctl(config: MachineConfig, role: str, label: str) -> tuple[MachineConfig, str]:
    text = yaml.dump_all(config.settings)
    try:
        # A patch that changes nothing, so that `a: {}` and no `a` end up as they do in a render.
        text = talosctl.patch_config(text, yaml.dump({"machine": {"type": role}}))
        bundle = "" if role == "worker" else talosctl.recover_secrets(text)
    except RejectedError:
        raise InputError(
            f"talosctl v{process.version_of('talosctl')} cannot read it; "
            "its message is withheld, since it may quote a key",
            file=label,
            fix="put a talosctl that is at least as new as the node's Talos first on PATH; "
            "`talosctl validate` shows what it refuses",
        ) from None
    return MachineConfig(yaml.load_all(text, label, yaml.Reader.STRICT)), bundle
