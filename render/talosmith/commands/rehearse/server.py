"""Writing objects to a temporary API server, on which no Pod ever runs."""

import itertools
import json
import time
from collections.abc import Callable, Sequence
from datetime import datetime

from talosmith.commands.rehearse.answers import (
    NOT_SENT,
    NOT_SERVED,
    Answer,
    Reason,
    Verb,
    blanked,
    reasons_of,
)
from talosmith.model import progress
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, KubeObject, identify
from talosmith.model.paths import items_at, lookup, with_value
from talosmith.model.scopes import GroupKind, defined_kind
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, Resource, Response

# The server picks these up in the background: policies once a second, the rest as they come.
_SECONDS_TO_TAKE_EFFECT = {
    "ValidatingAdmissionPolicy": 1.2,
    "ValidatingAdmissionPolicyBinding": 1.2,
    "MutatingAdmissionPolicy": 1.2,
    "MutatingAdmissionPolicyBinding": 1.2,
    "CustomResourceDefinition": 0.3,
    "LimitRange": 0.2,
    "Namespace": 0.2,
    "PriorityClass": 0.2,
    "RuntimeClass": 0.2,
}
_PATCH_TYPES = {"apply": "application/apply-patch+yaml", "merge": "application/merge-patch+json"}
_MOST_BYTES = 3 << 20
_WITHHELD = "the server's reason is withheld, since it may quote the Secret's data"


class Server:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._settled = 0.0
        self._awaited: dict[GroupKind, KubeObject] = {}
        """CRDs that were written, and may not be served yet. Other objects go on meanwhile."""
        self._new_crds: dict[GroupKind, tuple[KubeObject, float]] = {}

    def resource(self, each: KubeObject) -> Resource | None:
        api_version = each.body["apiVersion"]
        if api_version.count("/") > 1 or {"", ".", ".."}.intersection(api_version.split("/")):
            return None
        if crd := self._awaited.pop(each.id.group_kind, None):
            self._await_served(crd)
        return self.api.resource(api_version, each.id.kind)

    def live(self, each: KubeObject) -> Body | None:
        resource = self.resource(each)
        if resource is None or _unsendable(each):
            return None
        found: Body | None = self.api.get(resource.path(each.id.namespace, each.id.name))
        return found

    def delete(self, each: KubeObject) -> None:
        if (resource := self.resource(each)) and not _unsendable(each):
            path = resource.path(each.id.namespace, each.id.name)
            self.api.request("DELETE", f"{path}?propagationPolicy=Background")

    def write(self, each: KubeObject, verb: Verb, manager: str = "talos", *, dry_run: bool = False) -> Answer:
        resource = self.resource(each)
        if resource is None:
            return Answer(each, verb, NOT_SERVED)
        if _unsendable(each):
            return Answer(
                each, verb, NOT_SENT, (Reason("metadata", "a name may not be . or .., or hold / or %"),)
            )
        if verb == "create" and each.id.group_kind in self._new_crds:
            self._backdate(*self._new_crds.pop(each.id.group_kind))
        query = f"?fieldManager={manager}" + "&force=true" * (verb == "apply")
        trial = f"{query}&dryRun=All"
        # What would make the server call a Pod is only tried: its address may well be a real cluster's.
        inert = _inert(each)
        response = self._send(
            resource, each.body, verb, trial if dry_run or inert is not each.body else query
        )
        if response.ok and not dry_run:
            if inert and inert is not each.body:
                self._send(resource, inert, verb, query)
            delay = _SECONDS_TO_TAKE_EFFECT.get(each.id.kind, 0)
            self._settled = max(self._settled, time.monotonic() + delay)
        reasons, warnings = reasons_of(response), response.warnings
        if twin := blanked(each.body):
            # No filter can clean a message that quotes data, so the one about a harmless twin is shown.
            warnings = tuple(warning for warning in warnings if warning.startswith("unknown field"))
            if reasons:
                harmless = reasons_of(self._send(resource, twin, verb, trial))
                fields = dict.fromkeys(reason.field for reason in reasons)
                reasons = tuple(
                    shown
                    for field in fields
                    for shown in [reason for reason in harmless if reason.field == field]
                    or [Reason(field, _WITHHELD)]
                )
        return Answer(each, verb, response.status, reasons, warnings)

    def write_all(
        self, objects: Sequence[KubeObject], write: Callable[[KubeObject], Answer | None], label: str
    ) -> list[Answer]:
        """In order. Adjacent CRDs are written in parallel, and all are served in the end."""
        with progress.task(label, total=len(objects)) as task:
            return self._write_all(objects, task.counted(write))

    def _write_all(
        self, objects: Sequence[KubeObject], write: Callable[[KubeObject], Answer | None]
    ) -> list[Answer]:
        answers: list[Answer | None] = []
        crds: dict[str, KubeObject] = {}

        def flush() -> None:
            written = process.parallel(write, crds.values())
            for answer in written:
                # A server-side apply may hold only a part of a CRD that is served already.
                if answer and answer.ok and lookup(answer.object.body, "spec", "names", "kind"):
                    self._awaited[defined_kind(answer.object) or ("", "")] = answer.object
            answers.extend(written)
            crds.clear()

        for each in objects:
            if crds and (not defined_kind(each) or each.id.name in crds):
                flush()
            if defined_kind(each):
                crds[each.id.name] = each
            else:
                answers.append(write(each))
        flush()
        while self._awaited:
            self._await_served(self._awaited.popitem()[1])
        return [answer for answer in answers if answer]

    def settle(self) -> None:
        """Wait until what was written so far takes part in admission."""
        time.sleep(max(0.0, self._settled - time.monotonic()))

    def _send(self, resource: Resource, body: Body, verb: Verb, query: str) -> Response:
        id, seconds = identify(body), process.time_limit()
        if len(json.dumps(body)) > _MOST_BYTES:  # the server would hang up before its answer could be read
            return Response.refusal(
                413, f"it is larger than the API server's limit of {_MOST_BYTES >> 20} MiB"
            )
        if not resource.namespaced and id.namespace:
            body = with_value(body, ("metadata", "namespace"), "")
        path = resource.path(id.namespace, id.name)
        if verb == "create":
            return self.api.request("POST", resource.path(id.namespace) + query, body, seconds=seconds)
        if form := _PATCH_TYPES.get(verb):
            return self.api.request("PATCH", path + query, body, content_type=form, seconds=seconds)
        for _ in range(5):  # the server's own controllers write to CRDs too
            version = lookup(self.api.get(path), "metadata", "resourceVersion")
            current = with_value(body, ("metadata", "resourceVersion"), version)
            response = self.api.request("PUT", path + query, current, seconds=seconds)
            if response.status != 409:
                break
        return response

    def _backdate(self, crd: KubeObject, served: float) -> None:
        """For 5 s after a CRD is established, each create of its kind waits 2 s for other API servers."""
        if time.monotonic() > served + 5:
            return
        conditions = lookup(self.live(crd), "status", "conditions", default=[])
        established = (each["lastTransitionTime"] for each in conditions if each["type"] == "Established")
        if all(time.time() > datetime.fromisoformat(each).timestamp() + 5 for each in established):
            return
        older = [each | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for each in conditions]
        if resource := self.resource(crd):
            path, patch = f"{resource.path(name=crd.id.name)}/status", {"status": {"conditions": older}}
            self.api.request("PATCH", path, patch, content_type=_PATCH_TYPES["merge"])
            time.sleep(0.05)

    def _await_served(self, crd: KubeObject) -> None:
        group, kind = defined_kind(crd) or ("", "")
        served = [each["name"] for each in items_at(crd.body, "spec", "versions") if each.get("served")]
        deadline = time.monotonic() + (limit := process.time_limit())
        for attempt in itertools.count(1):
            if all(self.api.resource(f"{group}/{each}", kind, refresh=True) for each in served):
                break
            # Only now and then: reading a big CRD costs the server as much as the work that we wait for.
            if attempt % 40 == 0 and self._lost_its_names(crd):
                return  # its objects will be reported as unknown
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"the temporary API server did not serve {crd.id} within the time limit of {limit:g} s",
                    fix=process.MORE_TIME,
                )
            time.sleep(0.05)
        self._new_crds[group, kind] = (crd, time.monotonic())

    def _lost_its_names(self, crd: KubeObject) -> bool:
        """Whether another CRD has them."""
        conditions = items_at(self.live(crd), "status", "conditions")
        return any(each["type"] == "NamesAccepted" and each["status"] == "False" for each in conditions)


def annotated(each: KubeObject, name: str, value: str) -> KubeObject:
    """Annotations that are not a mapping stay as they are, for the server to reject."""
    if not isinstance(lookup(each.body, "metadata", "annotations"), dict | None):
        return each
    return each.changed(with_value(each.body, ("metadata", "annotations", name), value))


def is_aggregated(each: KubeObject) -> bool:
    """Whether it is an APIService that a Pod serves."""
    return each.id.group_kind == ("apiregistration.k8s.io", "APIService") and bool(
        lookup(each.body, "spec", "service")
    )


def converts_by_webhook(each: KubeObject) -> bool:
    return bool(defined_kind(each)) and lookup(each.body, "spec", "conversion", "strategy") == "Webhook"


def _inert(each: KubeObject) -> Body | None:
    """The form of an object that may be stored, if there is one."""
    if converts_by_webhook(each):
        return dict(with_value(each.body, ("spec", "conversion"), {"strategy": "None"}))
    return None if is_aggregated(each) else each.body


def _unsendable(each: KubeObject) -> bool:
    return any(
        name in (".", "..") or {"/", "%"}.intersection(name) for name in (each.id.namespace, each.id.name)
    )
