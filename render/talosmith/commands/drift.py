"""`drift` for a selection, and the least permissions with which it can be checked."""

import re
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from talosmith.live import drift as live_drift
from talosmith.live.drift.expected import Selection, expect
from talosmith.live.drift.nodes import node_states
from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Report
from talosmith.model.objects import RBAC, Body, ObjectId, identify
from talosmith.model.paths import lookup
from talosmith.model.scopes import defined_kind
from talosmith.programs.kubernetes import Api
from talosmith.snapshot.snapshot import Applied, Snapshot
from talosmith.snapshot.strays import naming_strays
from talosmith.talos.inventory import INVENTORY
from talosmith.talos.stamps import CONFIG_MAP_ID
from talosmith.talos.versions import prunes

NAME = "talosmith-drift"


def drift(snapshot: Snapshot, connection: AbstractContextManager[Api], selection: Selection) -> Report:
    if selection.apps is None:
        report = live_drift.drift(snapshot, connection, selection)
    else:
        from talosmith.live.apps.run import drift_of_apps

        report = drift_of_apps(snapshot, connection, selection)
    return naming_strays(report, snapshot.repository)


def least_rbac(snapshot: Snapshot, selection: Selection, user: str) -> str:
    """Roles and bindings, as YAML: `get` on each object by name, and on no Secret.

    Only a Node whose name git does not know takes `list`.
    """
    if not user:
        raise TalosmithError("--print-rbac names no user", fix="give the name that the API server sees")
    if selection.apps is None:
        name, (ids, applied) = NAME, _of_talos(snapshot, selection)
    else:
        # A name of their own, so that these Roles do not replace those of plain `drift`.
        name, (ids, applied) = f"{NAME}-apps", _of_apps(snapshot, selection.apps)
    plurals = {defined_kind(e.object): lookup(e.object.body, "spec", "names", "plural") for e in applied}
    names: dict[str, dict[tuple[str, str], list[str]]] = {}
    for id in sorted(ids):
        resource = (id.group, plurals.get(id.group_kind) or _plural(id.kind))
        names.setdefault(id.namespace, {}).setdefault(resource, []).append(id.name)
    return yaml.dump_all(
        each for namespace in sorted(names) for each in _grant(name, user, namespace, names[namespace])
    )


def _of_talos(snapshot: Snapshot, selection: Selection) -> tuple[list[ObjectId], list[Applied]]:
    """The objects to read, and those among which their CRDs are."""
    expected = expect(snapshot, replace(selection, secrets=False))
    snapshot.require("download", "patch")
    ids = [each.object.id for each in expected.objects]
    if selection.everything and not selection.stamps and prunes(snapshot.repository.talos):
        ids.append(identify(INVENTORY))
    if snapshot.repository.cluster.stamp and not selection.only:
        ids.append(CONFIG_MAP_ID)
    if snapshot.repository.cluster.stamp and selection.everything:
        ids += {ObjectId("", "Node", "", state.registers_as or "") for state in node_states(snapshot)}
    return ids, expected.applied


def _of_apps(snapshot: Snapshot, names: tuple[str, ...]) -> tuple[list[ObjectId], list[Applied]]:
    from talosmith.live.apps.expected import ExpectedApps

    expected = ExpectedApps(snapshot, names)
    expected.require()
    for finding in expected.failures:
        raise TalosmithError(finding.message, file=finding.file, line=finding.line, fix=finding.fix)
    return list(expected.ids), expected.applied


def _plural(kind: str) -> str:
    """As Kubernetes guesses it, which is right for every built-in kind."""
    name = kind.lower()
    return (
        name
        if name == "endpoints"
        else re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", name)) + "s"
    )


def _grant(name: str, user: str, namespace: str, names: dict[tuple[str, str], list[str]]) -> list[Body]:
    kind = "Role" if namespace else "ClusterRole"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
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
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
        },
    ]
