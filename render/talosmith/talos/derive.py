"""The patch that turns talosctl's defaults into a running config."""

from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.model.paths import FieldPath, same
from talosmith.talos.config import kind_of

IDENTITY = ("apiVersion", "kind", "name")
DELETE = {"$patch": "delete"}
# talosctl replaces these. Any other list it appends to, and any other mapping it merges.
REPLACED = {"podSubnets", "serviceSubnets", "auditPolicy"}
_REPLACED_IN = {
    "BGPInstanceConfig": ("advertise", "importRoutes", "neighbors"),
    "CRIBaseRuntimeSpecConfig": ("overrides",),
    "KubeAuditPolicyConfig": ("configuration",),
    "KubeAuthenticationConfig": ("configuration",),
    "KubeCredentialProviderConfig": ("configuration",),
    "KubeStaticPodConfig": ("pod",),
    "NetworkRuleConfig": ("ingress", "ports"),
}


def is_replaced(path: FieldPath) -> bool:
    """Whether a patch takes the place of the field at this path of a config's `tree`."""
    return bool(path) and (path[-1] in REPLACED or path[-1] in _REPLACED_IN.get(kind_of(path), ()))


def derive(base: Sequence[Any], wanted: Sequence[Any]) -> list[dict[str, Any]]:
    """Patch documents, in order. What has to go is in one of its own, since lists only ever grow."""
    have, want = _by_identity(base), _by_identity(wanted)
    patches = []
    for key in want | have:
        identity = dict(key)
        if key not in want:
            patches.append(identity | DELETE)
        elif key not in have:
            patches.append(identity | want[key])
        else:
            gone, new = _difference(have[key], want[key], (identity.get("kind", ""),))
            patches += [identity | part for part in (gone, new) if part]
    return patches


def _by_identity(documents: Sequence[Any]) -> dict[tuple[tuple[str, str], ...], dict[str, Any]]:
    return {
        tuple((name, each[name]) for name in IDENTITY if name in each): {
            key: value for key, value in each.items() if key not in IDENTITY
        }
        for each in documents
    }


def _difference(
    have: Mapping[str, Any], want: Mapping[str, Any], path: FieldPath
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What to delete first, and what to merge in then."""
    gone: dict[str, Any] = {}
    new: dict[str, Any] = {}
    for key in {**want, **have}:
        old, value = have.get(key), want.get(key)
        if same(old, value):
            continue
        if value is None:
            new[key] = DELETE
        elif old is None or (is_replaced((*path, key)) and value):
            new[key] = value
        elif isinstance(old, dict) and isinstance(value, dict):
            for side, part in zip((gone, new), _difference(old, value, (*path, key)), strict=True):
                if part:
                    side[key] = part
        elif isinstance(old, list) and isinstance(value, list) and same(old, value[: len(old)]):
            new[key] = value[len(old) :]
        elif isinstance(old, list | dict) or value == "":  # an empty text overrides nothing
            gone[key] = DELETE
            new |= {key: value} if value != [] else {}
        else:
            new[key] = value
    return gone, new
