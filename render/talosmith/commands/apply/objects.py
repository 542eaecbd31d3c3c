"""Changes to single objects that a manifest sync needs and `upgrade-k8s` does not make."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from talosmith.commands.apply.session import AGAIN, Session
from talosmith.compare.live.writers import is_talos
from talosmith.compare.mask import Masker
from talosmith.compare.normalise import normalise
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, KubeObject, ObjectId
from talosmith.model.paths import items_at, lookup, with_value
from talosmith.model.workloads import has_condition
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, Resource
from talosmith.talos.inventory import MANAGER

_JOBS = Resource("batch/v1", "jobs", namespaced=True)
_MERGE = "application/merge-patch+json"


def replaced_secrets(api: Api, objects: Iterable[KubeObject], masker: Masker) -> list[ObjectId]:
    """The live Secrets whose generated keys or passwords a sync of `objects` would replace."""
    found = []
    for secret in (each for each in objects if masker.is_generated_secret(each.id)):
        live = api.read(secret.body)
        if (
            live
            and not normalise(secret.body).get("data", {}).items() <= normalise(live).get("data", {}).items()
        ):
            found.append(secret.id)
    return found


def blocking_jobs(api: Api, objects: Iterable[KubeObject], *, server_side: bool) -> dict[ObjectId, Body]:
    """The live Jobs for which the server refuses a dry run of the sync's own request."""
    found = {}
    for job in (each for each in objects if each.id.is_job):
        if not (live := api.get(path := _JOBS.path(job.id.namespace, job.id.name))):
            continue
        if server_side:
            query, form = f"?dryRun=All&fieldManager={MANAGER}&force=true", "application/apply-patch+yaml"
            response = api.request("PATCH", path + query, job.body, content_type=form)
        else:
            response = api.request(
                "PUT", f"{path}?dryRun=All", with_value(job.body, ("metadata", "resourceVersion"), "")
            )
        if response.status == 422 and "field is immutable" in str(lookup(response.body, "details", "causes")):
            found[job.id] = live
    return found


def delete_blocking_jobs(session: Session, objects: Sequence[KubeObject], *, server_side: bool) -> None:
    """Each once it has finished. The sync makes them again."""
    deleted, shown = set(), session.snapshot.masker.shown

    def obstacle() -> str | None:
        waiting = None
        with session.kubernetes() as api:
            for id, live in blocking_jobs(api, objects, server_side=server_side).items():
                uid = live["metadata"]["uid"]
                if not has_condition(live, "Complete", "Failed"):
                    waiting = f"{shown(id)} has not finished"
                    continue
                if uid not in deleted:
                    _delete_job(api, id, uid)
                    deleted.add(uid)
                    session.operator.say(f"deleted the finished {shown(id)}")
                if api.get(_JOBS.path(id.namespace, id.name)):
                    waiting = f"{shown(id)} is still being deleted"
        return waiting

    fix = "let it finish, or delete it with kubectl if it cannot; then run apply again"
    session.wait("the Jobs that block the sync", obstacle, fix)


def restart(session: Session, id: ObjectId) -> None:
    """As `kubectl rollout restart` does. The workload's controller replaces the Pods at its own pace."""
    shown, now = session.snapshot.masker.shown(id), datetime.now(UTC).isoformat()
    patch = with_value(
        {}, ("spec", "template", "metadata", "annotations"), {"kubectl.kubernetes.io/restartedAt": now}
    )
    path = Resource("apps/v1", f"{id.kind.lower()}s", namespaced=True).path(id.namespace, id.name)
    with session.kubernetes() as api:
        response = api.request("PATCH", f"{path}?fieldManager=kubectl-rollout", patch, content_type=_MERGE)
    if not response.ok:
        raise ClusterError(f"{shown} could not be restarted ({response.status})", fix=AGAIN)
    if lookup(response.body, "spec", "updateStrategy", "type") == "OnDelete":
        session.operator.say(f"{shown} replaces a Pod only once you delete it: do that now")
    else:
        session.operator.say(f"restarted {shown}")


def take_over_fields(session: Session, objects: Sequence[KubeObject]) -> None:
    """Give server-side apply the fields that an older Talos wrote, or it would never remove one."""
    edit_managers(session, objects, _as_applied)


def edit_managers(
    session: Session, objects: Sequence[KubeObject], edit: Callable[[KubeObject, Body], list[Any] | None]
) -> None:
    """`edit` gets an object and its live form, and gives the new `managedFields`, or None to leave them."""

    def take_over(each: KubeObject) -> None:
        for _ in range(5):  # a controller may write to it meanwhile
            live = api.read(each.body)
            entries = edit(each, live) if live else None
            if not (live and entries and (resource := api.resource(live["apiVersion"], each.id.kind))):
                return
            patch = {
                "metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries}
            }
            response = api.request(
                "PATCH", resource.path(each.id.namespace, each.id.name), patch, content_type=_MERGE
            )
            if response.ok:
                return
        shown = session.snapshot.masker.shown(each.id)
        raise ClusterError(f"the fields of {shown} could not be taken over ({response.status})", fix=AGAIN)

    with session.kubernetes() as api:
        process.parallel(take_over, objects, "taking over fields for the sync")


def _as_applied(_: KubeObject, live: Body) -> list[Any] | None:
    """`managedFields` with Talos's entries made one, of server-side apply. None if they are already."""
    entries = items_at(live, "metadata", "managedFields")
    ours = [e for e in entries if is_talos(e.get("manager", "")) and not e.get("subresource")]
    if all(entry["operation"] == "Apply" for entry in ours):
        return None
    newest = max(ours, key=lambda entry: entry.get("time", ""))
    fields: Any = {}
    for entry in (entry for entry in ours if entry["apiVersion"] == newest["apiVersion"]):
        fields = _union(fields, entry["fieldsV1"])
    applied = newest | {"manager": MANAGER, "operation": "Apply", "fieldsV1": fields}
    return [applied, *(entry for entry in entries if entry not in ours)]


def _union(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    return {key: _union(one.get(key, {}), other.get(key, {})) for key in one | other}


def _delete_job(api: Api, id: ObjectId, uid: str) -> None:
    # By default a Job's Pods would stay. The uid spares a new Job of the same name.
    options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
    response = api.request("DELETE", _JOBS.path(id.namespace, id.name), options)
    if not response.ok and response.status not in (404, 409):
        raise ClusterError(f"a Job in {id.namespace} could not be deleted ({response.status})")
