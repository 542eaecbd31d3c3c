"""Running `upgrade-k8s`, the only way to update objects that Talos created or to upgrade Kubernetes."""

from talosmith.commands.apply import objects
from talosmith.commands.apply.changes import Comparison, config_after
from talosmith.commands.apply.session import AGAIN, Session
from talosmith.compare.dangers import lost_with
from talosmith.model.errors import ClusterError, ProgramError
from talosmith.model.objects import KubeObject
from talosmith.model.scopes import Scopes
from talosmith.model.versions import spell
from talosmith.programs.talos_errors import Cause, NodeError
from talosmith.talos import inventory, served
from talosmith.talos.changes import ChangeSet
from talosmith.talos.manifests import settled
from talosmith.talos.nodes import NodeChange
from talosmith.talos.pruning import left_behind
from talosmith.talos.steps import Sync
from talosmith.talos.versions import knows

_PASSING = (Cause.NEW_KIND, Cause.JOB_EXISTS, Cause.JOB_EXPIRED)


def await_api(session: Session) -> None:
    """A change to its settings restarts the API server."""

    def obstacle() -> str | None:
        with session.kubernetes() as api:
            response = api.request("GET", "/readyz")
        return None if response.ok else f"{api.address} is not ready ({response.status})"

    fix = f"check `access` in cluster.yaml; for a new cluster, pass --bootstrap; then {AGAIN}"
    session.wait("the Kubernetes API", obstacle, fix)


def require_talosctl(session: Session, changes: ChangeSet) -> None:
    newest = max(changes.talos_on(change).series for change in changes.nodes if change.running)
    found = session.talosctl
    if found and not knows(found, newest):
        raise ProgramError(
            f"talosctl is v{found}, and its upgrade-k8s cannot sync nodes that run Talos {spell(newest)}",
            fix=f"run `talosmith tools install talosctl`, or put talosctl {spell(newest)} first on PATH",
        )


def await_manifests(session: Session, comparison: Comparison, change: NodeChange) -> list[KubeObject]:
    """The objects that a control plane then serves."""
    client, config, talos = (
        session.talos(change.node),
        config_after(change),
        comparison.changes.talos_on(change),
    )
    found: served.Served = {}

    def obstacle() -> str | None:
        nonlocal found
        return served.lag(found := client.manifests(), config, talos, comparison.downloads)

    fix = f"nothing was synced; `talosctl dmesg` shows a download that fails; then {AGAIN}"
    session.wait(f"the manifests on {change.node.name}", obstacle, fix)
    found_objects = served.to_be_served(found, config, talos, comparison.downloads)
    return settled(found_objects, Scopes(found_objects, session.cluster.scopes))


def refuse_unforeseen(session: Session, changes: ChangeSet, applied: list[KubeObject]) -> None:
    """The plan was a forecast, perhaps without the API server. This is what the sync will really do."""
    await_api(session)
    with session.kubernetes() as api:
        losses = objects.replaced_secrets(api, applied, changes.masker)
        if changes.prunes:
            listed = inventory.listed(api.read(inventory.INVENTORY) or {})
            gone = left_behind(listed, (each.id for each in applied))
            if set(gone).intersection(changes.handover.ids):
                message = "Talos's inventory lists the handed-over objects again; nothing was synced"
                raise ClusterError(
                    message, fix=f"check that no control plane has an older config; then {AGAIN}"
                )
            losses += filter(lost_with, gone)
    session.refuse_losses(losses, "the nodes have their config, but nothing was synced")


def sync(session: Session, changes: ChangeSet, step: Sync, applied: list[KubeObject]) -> None:
    if changes.prunes:
        objects.take_over_fields(session, applied)
    met: set[Cause | str] = set()
    while True:
        objects.delete_blocking_jobs(session, applied, server_side=changes.prunes)
        try:
            session.talos(step.node).sync(
                step, (e.id for e in applied if not changes.masker.is_unknown(e.id))
            )
            break
        except NodeError as error:
            if error.cause is Cause.JOB_EXPIRED and error.cause in met:
                break  # it expires sooner than talosctl looks, and all else is ready
            if error.cause not in _PASSING or error.message in met:
                raise
            met |= {error.cause, error.message}
            session.operator.say(f"{error.message}; syncing once more")
    await_api(session)
    session.operator.say(f"synced, at Kubernetes v{step.to}")
