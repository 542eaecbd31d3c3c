"""The least permissions with which `drift` can check a selection."""

import re
from dataclasses import replace
from typing import Any

from talosmith.live.drift.expected import Selection, expect
from talosmith.live.drift.nodes import node_states
from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.model.objects import RBAC, Body, ObjectId, identify
from talosmith.model.paths import lookup
from talosmith.model.scopes import defined_kind
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.inventory import INVENTORY
from talosmith.talos.stamps import CONFIG_MAP_ID
from talosmith.talos.versions import prunes

NAME = "talosmith-drift"


def least_rbac(snapshot: Snapshot, selection: Selection, user: str) -> str:
    """Roles and bindings, as YAML: `get` on each object by name, and on no Secret.

    Only a Node whose name git does not know takes `list`.
    """
    if not user:
        raise TalosmithError("--print-rbac names no user", fix="give the name that the API server sees")
    expected = expect(snapshot, replace(selection, secrets=False))
    snapshot.require("download", "patch")
    ids = [each.object.id for each in expected.objects]
    if selection.everything and not selection.stamps and prunes(snapshot.repository.talos):
        ids.append(identify(INVENTORY))
    if snapshot.repository.cluster.stamp and not selection.only:
        ids.append(CONFIG_MAP_ID)
    if snapshot.repository.cluster.stamp and selection.everything:
        ids += {ObjectId("", "Node", "", state.registers_as or "") for state in node_states(snapshot)}
    plurals = {
        defined_kind(e.object): lookup(e.object.body, "spec", "names", "plural") for e in expected.applied
    }
    names: dict[str, dict[tuple[str, str], list[str]]] = {}
    for id in sorted(ids):
        resource = (id.group, plurals.get(id.group_kind) or _plural(id.kind))
        names.setdefault(id.namespace, {}).setdefault(resource, []).append(id.name)
    return yaml.dump_all(
        each for namespace in sorted(names) for each in _grant(user, namespace, names[namespace])
    )


def _plural(kind: str) -> str:
    """As Kubernetes guesses it, which is right for every built-in kind."""
    name = kind.lower()
    return (
        name
        if name == "endpoints"
        else re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", name)) + "s"
    )


def _grant(user: str, namespace: str, names: dict[tuple[str, str], list[str]]) -> list[Body]:
    kind = "Role" if namespace else "ClusterRole"
    metadata = {"name": NAME} | ({"namespace": namespace} if namespace else {})
    rules: list[dict[str, Any]] = [
        {"apiGroups": [group], "resources": [resource]}
        | ({"resourceNames": listed, "verbs": ["get"]} if all(listed) else {"verbs": ["get", "list"]})
        for (group, resource), listed in names.items()
    ]
    return [
        {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules},
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": f"{kind}Binding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": NAME},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
        },
    ]
