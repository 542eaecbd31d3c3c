"""Letting the Pods of a namespace ask the Talos API for some roles."""

from collections.abc import Sequence
from typing import Any

from talosmith.commands.add.draft import Draft
from talosmith.commands.add.reference import append_patch, written_patches
from talosmith.model import yaml
from talosmith.model.paths import ABSENT, find, items_at, with_value
from talosmith.talos import versions
from talosmith.talos.config import Setting

_ROLES, _NAMESPACES = "allowedRoles", "allowedKubernetesNamespaces"


def allow(draft: Draft, preset: str, namespace: str, roles: Sequence[str]) -> None:
    """In the control planes' patch, since a worker refuses it. Talos appends to the lists of earlier patches."""
    trees = written_patches(draft)
    typed, older = Setting.TALOS_API_ACCESS.paths
    usual = typed if versions.has_typed_documents(draft.repository().config_version) else older
    # Talos refuses a config that has both forms, so the one in use wins.
    path = next((path for path in (typed, older) for tree in trees if find(tree, path) is not ABSENT), usual)
    have = {key: [item for tree in trees for item in items_at(tree, *path, key)] for key in (_ROLES, _NAMESPACES)}

    setting: dict[str, Any] = {}
    switches = [value for tree in trees if (value := find(tree, (*path, "enabled"))) is not ABSENT]
    if path == older and not (switches and all(switches)):
        setting["enabled"] = True
    for key, wanted in ((_ROLES, roles), (_NAMESPACES, [namespace])):
        if missing := [item for item in wanted if item not in have[key]]:
            setting[key] = missing
    if not setting:
        return
    identity = {"apiVersion": "v1alpha1", "kind": typed[0]}
    patch = identity | setting if path == typed else with_value({}, path, setting)
    append_patch(draft, f"# For {preset}.\n{yaml.dump(patch)}", "talos-controlplane")

    gains = []
    if other_roles := sorted({str(role) for role in have[_ROLES]} - set(roles)):
        gains.append(f"{namespace} may also ask for {', '.join(other_roles)}")
    if other_namespaces := sorted({str(name) for name in have[_NAMESPACES]} - {namespace}):
        gains.append(f"{', '.join(other_namespaces)} may ask for {', '.join(roles)}")
    if gains:
        message = f"Talos offers each allowed role to each allowed namespace, so {' and '.join(gains)}"
        draft.note("warning", message, "limit who may create a ServiceAccount of talos.dev in those namespaces")
