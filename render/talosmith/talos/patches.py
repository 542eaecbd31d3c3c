"""The patches that talosmith gives talosctl, in the shape of a `configVersion`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.model.components import ExternalManifest, InlineManifest
from talosmith.model.errors import InputError
from talosmith.model.paths import FieldPath, lookup, with_value
from talosmith.model.versions import Minor
from talosmith.talos import versions
from talosmith.talos.config import EXTERNAL_KIND, INLINE_KIND, MachineConfig

_SUBDOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"


def manifests_patch(
    inline: Sequence[InlineManifest], external: Sequence[ExternalManifest], config_version: Minor
) -> list[dict[str, Any]]:
    """The documents that give a control plane these manifests."""
    if versions.has_typed_documents(config_version):
        _check_typed_names(inline, external)
        return [
            *(typed_document(INLINE_KIND, name=each.name, manifest=each.text) for each in inline),
            *(typed_document(EXTERNAL_KIND, name=each.name, url=each.url) for each in external),
        ]
    cluster = {
        "extraManifests": [each.url for each in external],
        "inlineManifests": [{"name": each.name, "contents": each.text} for each in inline],
    }
    return (
        [{"cluster": {key: value for key, value in cluster.items() if value}}] if inline or external else []
    )


def hostname_patch(name: str, patches: Sequence[Any], config_version: Minor) -> dict[str, Any] | None:
    """What goes before the user's patches so that a node has its name, unless they see to that."""
    theirs = MachineConfig(patches).of_kind("HostnameConfig")
    if not versions.has_hostname_document(config_version):
        return None if theirs else {"machine": {"network": {"hostname": name}}}
    if any("$patch" in each or each.get("auto", "off") != "off" for each in theirs):
        return None
    if any(isinstance(lookup(each, "machine", "network", "hostname"), str | int) for each in patches):
        return typed_document("HostnameConfig") | {"$patch": "delete"}  # the two forms cannot be combined
    return typed_document("HostnameConfig", hostname=name, auto="off")


def _check_typed_names(inline: Sequence[InlineManifest], external: Sequence[ExternalManifest]) -> None:
    for each in inline:
        if not re.fullmatch(_SUBDOMAIN, each.name):
            raise InputError(
                f"from configVersion v1.14, {each.name!r} cannot be the name of a manifest",
                file=each.objects[0].file,
                fix="rename the file: lower-case letters, digits and `-`",
            )
        # talosctl lets this through, and the node keeps both under one ID.
        if any(other.name == each.name for other in external):
            raise InputError(
                f"an external manifest is also named {each.name!r}, "
                "and from configVersion v1.14 a node would apply only one of the two",
                file=each.objects[0].file,
                fix=f"rename it under externalManifests in cluster.yaml, say to {each.name}-crds",
            )


def typed_document(kind: str, **fields: Any) -> dict[str, Any]:
    return {"apiVersion": "v1alpha1", "kind": kind, **fields}


def documents_setting(values: Mapping[FieldPath, Any]) -> list[dict[str, Any]]:
    """The documents that set these fields, each by its path in a config's `tree`."""
    tree: dict[str, Any] = {}
    for path, value in values.items():
        tree = with_value(tree, path, value)
    main: dict[str, Any] = {key: tree.pop(key) for key in ("machine", "cluster") if key in tree}
    typed = []
    for key, fields in tree.items():
        kind, _, name = key.partition("/")
        typed.append(typed_document(kind) | ({"name": name} if name else {}) | fields)
    return [main, *typed] if main else typed
