"""The steps by which Argo CD takes objects over from Talos."""

from typing import Any

from talosmith.commands.apply.objects import edit_managers
from talosmith.commands.apply.session import AGAIN, Session
from talosmith.compare.live.writers import is_talos
from talosmith.model.argo import gets_a_mark
from talosmith.model.errors import ClusterError
from talosmith.model.findings import count
from talosmith.model.objects import Body, identify
from talosmith.model.paths import lookup
from talosmith.programs import process
from talosmith.programs.kubernetes import Api
from talosmith.talos import inventory
from talosmith.talos.handover import Receiver
from talosmith.talos.steps import AwaitArgo, GiveToArgo, Release


def give_to_argo(session: Session, step: GiveToArgo) -> None:
    query = f"?fieldManager={inventory.MANAGER}&force=true"
    with session.kubernetes() as api:
        _patch(api, step.body, step.body, query, "application/apply-patch+yaml")
    session.operator.say(f"applied {session.snapshot.masker.shown(step.id)}")


def await_argo(session: Session, step: AwaitArgo) -> None:
    """Then Talos gives up its fields, or one that leaves the app later would stay in the cluster."""
    app, awaited = step.app, [each for each in step.objects if gets_a_mark(each)]

    def obstacle() -> str | None:
        with session.kubernetes() as api:
            state = lookup(app.application and api.read(app.application), "status", "sync", "status")
            found = list(filter(None, process.parallel(lambda each: api.read(each.body), awaited)))
        if unmarked := [identify(live) for live in found if not _is_marked(live, app)]:
            return f"it has not marked {count(len(unmarked), 'object')}, such as {unmarked[0]}"
        if state != "Synced" and (state or (app.application and not found)):
            return "the app is not Synced"
        return None

    fix = f"nothing was deleted; see that the change is merged and the app {app.name} syncs, then {AGAIN}"
    session.wait(f"Argo CD to take {app.name} over", obstacle, fix)
    edit_managers(session, step.objects, _without_talos)
    session.operator.say(
        f"Argo CD has taken {count(len(step.objects), 'object')} over, in the app {app.name}"
    )


def release(session: Session, step: Release) -> None:
    with session.kubernetes() as api:
        if api.read(inventory.INVENTORY):
            _patch(
                api, inventory.INVENTORY, inventory.forgetting(step.ids), "", "application/merge-patch+json"
            )
    session.operator.say(f"took {count(len(step.ids), 'object')} out of Talos's inventory")


def _is_marked(live: Body, app: Receiver) -> bool:
    """An app that cluster.yaml declares may have any name in the cluster."""
    name = app.tracking.app_of(live)
    return name == app.name or bool(name and not app.application)


def _without_talos(entries: list[Any]) -> list[Any] | None:
    others = [entry for entry in entries if not is_talos(entry.get("manager", ""))]
    return others if 0 < len(others) < len(entries) else None


def _patch(api: Api, body: Body, patch: Body, query: str, form: str) -> None:
    id, resource = identify(body), api.resource(body["apiVersion"], body["kind"])
    if resource is None:
        raise ClusterError(
            f"the cluster knows no {id.kind}", fix="roll Argo CD out first, in a change of its own"
        )
    response = api.request("PATCH", resource.path(id.namespace, id.name) + query, patch, content_type=form)
    if not response.ok:
        raise ClusterError(f"{id} could not be written ({response.status}); nothing was deleted", fix=AGAIN)
