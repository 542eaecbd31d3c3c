"""Jobs in the way of a sync. A Job's template is immutable, and one refusal ends the whole sync."""

from collections.abc import Callable, Iterable

from talosmith.commands.apply.session import Session
from talosmith.model.errors import ClusterError
from talosmith.model.objects import Body, ObjectId, identify
from talosmith.model.paths import lookup, with_value
from talosmith.model.workloads import has_condition
from talosmith.programs.kubernetes import Api, Resource

_JOBS = Resource("batch/v1", "jobs", namespaced=True)


def blocking(api: Api, bodies: Iterable[Body], *, server_side: bool) -> dict[ObjectId, Body]:
    """The live Jobs for which the server refuses a dry run of the sync's own request."""
    found = {}
    for body in bodies:
        id = identify(body)
        if not is_job(id) or not (live := api.get(path := _JOBS.path(id.namespace, id.name))):
            continue
        if server_side:
            query, form = "?dryRun=All&fieldManager=talos&force=true", "application/apply-patch+yaml"
            response = api.request("PATCH", path + query, body, content_type=form)
        else:
            response = api.request(
                "PUT", f"{path}?dryRun=All", with_value(body, ("metadata", "resourceVersion"), "")
            )
        if response.status == 422 and any(
            "field is immutable" in str(lookup(cause, "message"))
            for cause in lookup(response.body, "details", "causes", default=[])
        ):
            found[id] = live
    return found


def is_job(id: ObjectId) -> bool:
    return id[:2] == ("batch", "Job")


def is_finished(job: Body) -> bool:
    return has_condition(job, "Complete", "Failed")


def clear_the_way(
    session: Session, bodies: list[Body], shown: Callable[[ObjectId], ObjectId], *, server_side: bool
) -> None:
    """Delete the blocking Jobs, each once it has finished. The sync makes them again."""
    deleted = set()

    def obstacle() -> str | None:
        waiting = None
        with session.kubernetes() as api:
            for id, live in blocking(api, bodies, server_side=server_side).items():
                uid = live["metadata"]["uid"]
                if not is_finished(live):
                    waiting = f"{shown(id)} has not finished"
                    continue
                if uid not in deleted:
                    _delete(api, id, uid)
                    deleted.add(uid)
                    session.operator.say(f"deleted the finished {shown(id)}")
                if api.get(_JOBS.path(id.namespace, id.name)):
                    waiting = f"{shown(id)} is still being deleted"
        return waiting

    session.wait(
        "the Jobs that block the sync",
        obstacle,
        "let it finish, or delete it with kubectl if it cannot; then run apply again",
    )


def _delete(api: Api, id: ObjectId, uid: str) -> None:
    # By default a Job's Pods would stay. The uid spares a new Job of the same name.
    options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
    response = api.request("DELETE", _JOBS.path(id.namespace, id.name), options)
    if not response.ok and response.status not in (404, 409):
        raise ClusterError(f"a Job in {id.namespace} could not be deleted ({response.status})")
