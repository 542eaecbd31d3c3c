"""The machine config of a running control plane. It holds the root keys, so it stays in memory."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talosmith.commands.render import KEYLESS_WARNING
from talosmith.compare.config import config_tree
from talosmith.model import encrypted, machine_config, yaml
from talosmith.model.components import NAMESPACES_MANIFEST
from talosmith.model.errors import InputError, RejectedError
from talosmith.model.objects import KubeObject, read_objects
from talosmith.model.paths import lookup
from talosmith.model.scopes import Scopes
from talosmith.programs import process, talosctl
from talosmith.repo.files import MAX_FILE_BYTES, decode, read_text
from talosmith.snapshot import namespaces

_GET = "`talosctl --nodes CONTROL-PLANE get machineconfig v1alpha1 -o yaml`"


@dataclass(frozen=True, repr=False)
class Running:
    label: str
    """What messages call it."""
    documents: Sequence[Any]
    """As they were given."""
    settings: Sequence[Any]
    """The documents without manifests, spelled as this talosctl would."""
    bundle: str
    manifests: Mapping[str, list[KubeObject] | None]
    address: str | None
    """The node that `talosctl get` asked."""

    @property
    def tree(self) -> dict[str, Any]:
        return config_tree(self.settings)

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
    role = lookup(machine_config.main_document(documents), "machine", "type")
    if role not in ("controlplane", "init"):
        cause = (
            "a worker's config, which lacks the cluster's keys"
            if role == "worker"
            else "not a machine config"
        )
        raise InputError(f"it is {cause}", file=label, fix=f"use what {_GET} prints")
    settings, bundle = _through_talosctl(documents, role, label)
    return Running(label, documents, settings, bundle, inline_objects(documents), address)


def inline_objects(documents: machine_config.Documents) -> dict[str, list[KubeObject] | None]:
    """Each inline manifest's objects, where Talos would put them. None for one that cannot be read."""
    read: dict[str, list[KubeObject] | None] = {}
    for name, text in machine_config.inline_texts(documents).items():
        try:
            parsed = yaml.load_documents(str(text).removesuffix("\n") + "\n", name)
            read[name] = read_objects(parsed, name, generated=True)
        except InputError:
            read[name] = None
    scopes = Scopes(each for objects in read.values() for each in objects or ())
    return {
        name: objects and list(namespaces.place(objects, "default", scopes, []))
        for name, objects in read.items()
    }


def manifest_names(components: Iterable[str]) -> set[str]:
    """The inline manifests that a render may make of these."""
    return {NAMESPACES_MANIFEST, *(f"{name}{suffix}" for name in components for suffix in ("", "-secrets"))}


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


def _through_talosctl(documents: list[Any], role: str, label: str) -> tuple[list[Any], str]:
    manifests = (machine_config.INLINE_KIND, machine_config.EXTERNAL_KIND)
    main = machine_config.main_document(documents)
    others = [each for each in documents if each is not main and lookup(each, "kind") not in manifests]
    text = yaml.dump_all([config_tree([main]), *others])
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
    return yaml.load_all(text, label, yaml.Reader.STRICT), bundle
