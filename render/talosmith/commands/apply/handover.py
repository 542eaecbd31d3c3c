"""The steps by which Argo CD takes objects over from Talos."""

from collections.abc import Sequence
from typing import Any

from talosmith.commands.apply.objects import edit_managers
from talosmith.commands.apply.session import AGAIN, Session
from talosmith.compare.live.differences import differences
from talosmith.compare.live.writers import fields_at, is_talos
from talosmith.live.apps.status import Application
from talosmith.model.argo import gets_a_mark
from talosmith.model.errors import ClusterError
from talosmith.model.findings import count
from talosmith.model.objects import CRD, Body, KubeObject, identify
from talosmith.model.paths import ABSENT, items_at
from talosmith.programs import process
from talosmith.programs.kubernetes import Api
from talosmith.talos import inventory
from talosmith.talos.handover import Receiver
from talosmith.talos.plan import Plan
from talosmith.talos.steps import AwaitArgo, GiveToArgo, Release


def let_argo_take_over(session: Session, plan: Plan) -> None:
    """The steps that come before any node gets its config."""
    for step in plan.steps:
        if isinstance(step, GiveToArgo):
            _give_to_argo(session, step)
        elif isinstance(step, AwaitArgo):
            _await_argo(session, step)


def release(session: Session, step: Release) -> None:
    with session.kubernetes() as api:
        if api.read(inventory.INVENTORY):
            _patch(
                api, inventory.INVENTORY, inventory.forgetting(step.ids), "", "application/merge-patch+json"
            )
    session.operator.say(f"removed {count(len(step.ids), 'object')} from Talos's inventory")


def _give_to_argo(session: Session, step: GiveToArgo) -> None:
    query = f"?fieldManager={inventory.MANAGER}&force=true"
    with session.kubernetes() as api:
        _patch(api, step.body, step.body, query, "application/apply-patch+yaml")
    session.operator.say(f"applied {session.snapshot.masker.shown(step.id)}")


def _await_argo(session: Session, step: AwaitArgo) -> None:
    app = step.app

    def obstacle() -> str | None:
        with session.kubernetes() as api:
            return _not_taken(api, app, step.objects)

    fix = f"nothing was deleted; check that the change is merged and the app {app.name} syncs, then {AGAIN}"
    session.wait(f"Argo CD to take {app.name} over", obstacle, fix)
    edit_managers(session, step.objects, _without_talos)
    session.operator.say(
        f"Argo CD has taken {count(len(step.objects), 'object')} over, in the app {app.name}"
    )


def _not_taken(api: Api, app: Receiver, objects: Sequence[KubeObject]) -> str | None:
    found = process.parallel(api.read, [each.body for each in objects if gets_a_mark(each)])
    if unmarked := [identify(live) for live in found if live and not _is_marked(live, app)]:
        return f"it does not track {count(len(unmarked), 'object')} yet, such as {unmarked[0]}"
    if not app.application:
        return None
    live = Application(api.read(app.application) or {})
    if live.status("sync", "status") != "Synced":
        return "the app is not Synced" if live.body else "its Application is not in the cluster"
    # An app that was there before is also Synced until Argo CD sees the commit.
    unseen = [each.id for each in objects if each.id.kind == CRD and each.id not in live.resources]
    return f"the app does not list {unseen[0]} yet" if unseen else None


def _is_marked(live: Body, app: Receiver) -> bool:
    """An app that cluster.yaml declares may have any name in the cluster."""
    name = app.tracking.app_of(live)
    return name == app.name or bool(name and not app.application)


def _without_talos(each: KubeObject, live: Body) -> list[Any] | None:
    """Talos gives its fields up, or one that leaves the app later would stay in the cluster.

    It keeps those that the app lacks already: `drift --apps` takes a field with no owner for the server's.
    """
    entries = items_at(live, "metadata", "managedFields")
    left = [d.change.right for d in differences(each.body, live) if d.change.before is ABSENT]
    edited = [
        entry | {"fieldsV1": fields_at(entry["fieldsV1"], live, left)}
        if is_talos(entry["manager"])
        else entry
        for entry in entries
    ]
    edited = [entry for entry in edited if entry["fieldsV1"]]
    return edited if edited != entries else None


def _patch(api: Api, body: Body, patch: Body, query: str, form: str) -> None:
    id, resource = identify(body), api.resource(body["apiVersion"], body["kind"])
    if resource is None:
        raise ClusterError(
            f"the cluster does not know the kind {id.kind}",
            fix="roll Argo CD out first, in a change of its own",
        )
    response = api.request("PATCH", resource.path(id.namespace, id.name) + query, patch, content_type=form)
    if not response.ok:
        raise ClusterError(f"{id} could not be written ({response.status}); nothing was deleted", fix=AGAIN)
