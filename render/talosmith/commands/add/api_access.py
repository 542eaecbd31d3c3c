"""Letting the Pods of a namespace ask the Talos API for some roles."""

from collections.abc import Sequence
from typing import Any

from talosmith.commands.add.draft import Draft
from talosmith.commands.add.reference import append_patch, written_patches
from talosmith.model import yaml
from talosmith.model.paths import ABSENT, FieldPath, find, items_at, lookup
from talosmith.talos import versions
from talosmith.talos.config import Setting
from talosmith.talos.patches import documents_setting

_ROLES, _NAMESPACES = "allowedRoles", "allowedKubernetesNamespaces"
_LAYER = "talos-controlplane"  # a worker refuses the setting
_TYPED, _OLDER = Setting.TALOS_API_ACCESS.paths

Trees = Sequence[dict[str, Any]]


def allow(draft: Draft, preset: str, namespace: str, roles: Sequence[str]) -> None:
    """Talos appends to the lists of earlier patches, so the new one holds only what is missing."""
    trees = written_patches(draft)
    usual = _TYPED if versions.has_typed_documents(draft.repository().config_version) else _OLDER
    # Talos refuses a config that has both forms, so the one in use wins.
    in_use = (path for path in (_TYPED, _OLDER) for tree in trees if find(tree, path) is not ABSENT)
    path = next(in_use, usual)
    if setting := _missing(written_patches(draft, "talos", _LAYER), path, namespace, roles):
        append_patch(draft, _LAYER, f"# For {preset}.\n{yaml.dump_all(documents_setting({path: setting}))}")
        _warn_of_gains(draft, trees, path, namespace, roles)


def _missing(trees: Trees, path: FieldPath, namespace: str, roles: Sequence[str]) -> dict[str, Any]:
    setting: dict[str, Any] = {}
    switches = [lookup(tree, *path, "enabled") for tree in trees]
    if path == _OLDER and (True not in switches or False in switches):
        setting["enabled"] = True
    for key, wanted in ((_ROLES, roles), (_NAMESPACES, [namespace])):
        if missing := [item for item in wanted if item not in _listed(trees, path, key)]:
            setting[key] = missing
    return setting


def _warn_of_gains(draft: Draft, trees: Trees, path: FieldPath, namespace: str, roles: Sequence[str]) -> None:
    gains = []
    if other_roles := sorted(_listed(trees, path, _ROLES) - set(roles)):
        gains.append(f"{namespace} may also ask for {', '.join(other_roles)}")
    if other_namespaces := sorted(_listed(trees, path, _NAMESPACES) - {namespace}):
        gains.append(f"{', '.join(other_namespaces)} may ask for {', '.join(roles)}")
    if gains:
        draft.note(
            "warning",
            f"Talos grants each allowed role to each allowed namespace, so {' and '.join(gains)}",
            "limit who may create a ServiceAccount of talos.dev in those namespaces",
        )


def _listed(trees: Trees, path: FieldPath, key: str) -> set[str]:
    return {str(item) for tree in trees for item in items_at(tree, *path, key)}
