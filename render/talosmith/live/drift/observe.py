"""Reading the live objects, and comparing each with git."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from talosmith.compare.live.differences import Difference, differences
from talosmith.compare.live.openapi import as_stored
from talosmith.compare.live.writers import Writer, writers
from talosmith.model.components import Component
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, ByTarget, KubeObject, ObjectId, wildcard
from talosmith.model.paths import ABSENT, FieldPath, leaves, lookup, with_value
from talosmith.model.scopes import is_built_in
from talosmith.programs.kubernetes import Api, NoAnswerError, group_path
from talosmith.programs.process import MORE_TIME
from talosmith.snapshot.snapshot import Applied

_MOST_TIME_OUTS = 8


@dataclass
class Observed:
    component: Component
    wanted: KubeObject
    live: Body | None = field(default=None, repr=False)
    error: ClusterError | None = None
    differences: list[Difference] = field(default_factory=list)
    writers: list[Writer] = field(default_factory=list)
    dropped: list[FieldPath] = field(default_factory=list)
    """Fields of git's that the server does not know."""


class Observer:
    def __init__(
        self,
        api: Api,
        ignore: ByTarget[FieldPath],
        autoscaled: Mapping[ObjectId, bool],
        controllers: Sequence[str] = (),
        applier: str | None = None,
    ) -> None:
        self._api = api
        self._ignore = ignore
        self._autoscaled = autoscaled
        self._controllers = controllers
        self._applier = applier
        self._time_outs = 0
        self._schemas: dict[str, Any] = {}
        self._schema_lock = threading.Lock()

    def observe(self, applied: Applied) -> Observed:
        wanted = applied.object
        observed = Observed(applied.component, wanted)
        try:
            if self._time_outs >= _MOST_TIME_OUTS:
                raise ClusterError(
                    f"not read, since {_MOST_TIME_OUTS} reads from {self._api.address} timed out",
                    fix=MORE_TIME,
                )
            observed.live = self._api.read(_placed(applied))
            if observed.live:
                self._compare(observed, observed.live)
        except ClusterError as error:
            self._time_outs += isinstance(error, NoAnswerError)
            observed.error = error
        return observed

    def _compare(self, observed: Observed, live: Body) -> None:
        id, body = observed.wanted.id, observed.wanted.body
        observed.writers = writers(live, self._controllers, self._applier)
        found = self._heeded(id, body, live)
        # The schema is large, and is only fetched when it might explain something.
        custom = not is_built_in(id)
        has_null = custom and any(value is None for _, value in leaves(live.get("spec", {})))
        if (has_null or any(custom or each.change.after is ABSENT for each in found)) and id.kind != "Secret":
            stored, observed.dropped = as_stored(body, self._schema(body["apiVersion"]), with_defaults=custom)
            found = self._heeded(id, stored, live)
        observed.differences = found

    def _heeded(self, id: ObjectId, body: Body, live: Body) -> list[Difference]:
        ignored = self._ignore.matching(id)
        if id in self._autoscaled and (self._autoscaled[id] or lookup(live, "spec", "replicas") != 0):
            ignored.append(("spec", "replicas"))
        return [
            each
            for each in differences(body, live, self._controllers, self._applier)
            if not any(
                _is_within(path, rule) for rule in ignored for path in (each.change.left, each.change.right)
            )
        ]

    def _schema(self, api_version: str) -> Any:
        with self._schema_lock:
            if api_version not in self._schemas:
                self._schemas[api_version] = self._api.get(f"/openapi/v3{group_path(api_version)}")
            return self._schemas[api_version]


def autoscaled(objects: list[KubeObject]) -> dict[ObjectId, bool]:
    """The workloads whose replicas an autoscaler in git decides, and whether it may decide on none."""
    ids = {}
    for each in objects:
        target = lookup(each.body, "spec", "scaleTargetRef")
        if each.id.kind in ("HorizontalPodAutoscaler", "ScaledObject") and isinstance(target, dict):
            group = str(target.get("apiVersion") or "apps/v1").rpartition("/")[0]
            id = ObjectId(
                group, target.get("kind") or "Deployment", each.id.namespace, str(target.get("name"))
            )
            ids[id] = each.id.kind == "ScaledObject" or lookup(each.body, "spec", "minReplicas") == 0
    return ids


def _placed(applied: Applied) -> Body:
    """Where git lacks a kind's CRD, Argo CD learns from the server that it needs the app's namespace."""
    body, app = applied.object.body, applied.app
    return (
        with_value(body, ("metadata", "namespace"), applied.object.id.namespace or app.namespace)
        if app
        else body
    )


def _is_within(path: FieldPath, rule: FieldPath) -> bool:
    return len(path) >= len(rule) and all(wildcard(str(a), str(b)) for a, b in zip(rule, path, strict=False))
