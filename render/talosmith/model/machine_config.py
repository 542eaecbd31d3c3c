"""Talos machine config: where each shape keeps the things that talosmith cares about."""

import re
from collections.abc import Sequence
from typing import Any

from talosmith.model.components import ExternalManifest, InlineManifest
from talosmith.model.errors import InputError
from talosmith.model.paths import items_at, lookup
from talosmith.model.versions import HOSTNAME_DOCUMENT_SINCE, TYPED_MANIFESTS_SINCE, Minor

Documents = Sequence[Any]
"""A machine config or a patch, parsed."""

INLINE_KIND = "KubeInlineManifestConfig"
EXTERNAL_KIND = "KubeExternalManifestConfig"

_SUBDOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"


def main_document(documents: Documents) -> dict[str, Any]:
    """The v1alpha1 document, which has no kind."""
    return next((each for each in documents if isinstance(each, dict) and "kind" not in each), {})


def of_kind(documents: Documents, kind: str) -> list[dict[str, Any]]:
    return [each for each in documents if lookup(each, "kind") == kind]


def inline_texts(documents: Documents) -> dict[str, str]:
    """Each inline manifest's text, by name. As on a node, the older form wins."""
    older = _entries(documents, "inlineManifests")
    return {
        **{str(each.get("name")): each.get("manifest") or "" for each in of_kind(documents, INLINE_KIND)},
        **{str(lookup(each, "name")): lookup(each, "contents", default="") for each in older},
    }


def external_urls(documents: Documents) -> list[str]:
    typed = [str(each.get("url")) for each in of_kind(documents, EXTERNAL_KIND)]
    return [*map(str, _entries(documents, "extraManifests")), *typed]


def early_urls(documents: Documents) -> dict[str, str]:
    """The CNI's and the cloud provider's manifests, each with the start of the ID by which Talos sorts it."""
    lists = {"05": ("network", "cni", "urls"), "30": ("externalCloudProvider", "manifests")}
    return {str(url): start for start, path in lists.items() for url in _entries(documents, *path)}


def installer_image(documents: Documents) -> str | None:
    typed = [lookup(each, "installer", "image") for each in of_kind(documents, "UnattendedInstallConfig")]
    image = next(filter(None, typed), None) or lookup(main_document(documents), "machine", "install", "image")
    return str(image) if image else None


def manifests_patch(
    inline: Sequence[InlineManifest], external: Sequence[ExternalManifest], config_version: Minor
) -> list[dict[str, Any]]:
    """The documents that give a control plane these manifests."""
    if config_version >= TYPED_MANIFESTS_SINCE:
        _check_typed_names(inline, external)
        return [
            *(_typed(INLINE_KIND, name=each.name, manifest=each.text) for each in inline),
            *(_typed(EXTERNAL_KIND, name=each.name, url=each.url) for each in external),
        ]
    cluster = {
        "extraManifests": [each.url for each in external],
        "inlineManifests": [{"name": each.name, "contents": each.text} for each in inline],
    }
    return (
        [{"cluster": {key: value for key, value in cluster.items() if value}}] if inline or external else []
    )


def hostname_patch(name: str, patches: Documents, config_version: Minor) -> dict[str, Any] | None:
    """What goes before the user's patches so that a node has its name, unless they see to that."""
    if config_version < HOSTNAME_DOCUMENT_SINCE:
        return None if of_kind(patches, "HostnameConfig") else {"machine": {"network": {"hostname": name}}}
    if any(
        "$patch" in each or each.get("auto", "off") != "off" for each in of_kind(patches, "HostnameConfig")
    ):
        return None
    if any(isinstance(lookup(each, "machine", "network", "hostname"), str | int) for each in patches):
        return _typed("HostnameConfig") | {"$patch": "delete"}  # the two forms may not stand together
    return _typed("HostnameConfig", hostname=name, auto="off")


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


def _typed(kind: str, **fields: str) -> dict[str, Any]:
    return {"apiVersion": "v1alpha1", "kind": kind, **fields}


def _entries(documents: Documents, *path: str) -> list[Any]:
    return [entry for each in documents for entry in items_at(each, "cluster", *path)]
