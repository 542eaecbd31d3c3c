"""`upgrade-k8s`: the one way to change an object that Talos has created, and to move Kubernetes."""

from talosmith.commands.apply import jobs, losses, pending, served, survey
from talosmith.commands.apply.images import repository_flags
from talosmith.commands.apply.plan import NodePlan, Plan
from talosmith.commands.apply.session import AGAIN, Session
from talosmith.model.objects import Body, identify
from talosmith.model.paths import lookup
from talosmith.model.workloads import has_condition
from talosmith.programs.talos_errors import Cause, NodeError
from talosmith.talos import inventory

_PASSING = (Cause.NEW_KIND, Cause.JOB_EXISTS, Cause.JOB_EXPIRED)


def await_api(session: Session) -> None:
    """A change to its settings restarts the API server."""

    def obstacle() -> str | None:
        with session.kubernetes() as api:
            response = api.request("GET", "/readyz")
        return None if response.ok else f"{api.address} is not ready ({response.status})"

    fix = f"check `access` in cluster.yaml; a new cluster needs `talosctl bootstrap` first; then {AGAIN}"
    session.wait("the Kubernetes API", obstacle, fix)


def sync(session: Session, plan: Plan) -> None:
    # Every control plane creates what it finds missing, so one that lags would bring pruned objects back.
    bodies, *_ = [_await_manifests(session, plan, each) for each in plan.control_planes]
    await_api(session)
    _refuse_unforeseen(session, plan, bodies)
    by_hand = bool(plan.behind and plan.live and plan.live.foreign_nodes)
    _upgrade(session, plan, bodies, kubelets=bool(plan.behind) and not by_hand)
    for each in plan.nodes if by_hand else ():
        _move_kubelet(session, each)
    await_api(session)
    with session.kubernetes() as api:
        pending.clear(api)
    session.operator.say(f"synced, at Kubernetes v{session.repository.kubernetes}")


def _await_manifests(session: Session, plan: Plan, node: NodePlan) -> list[Body]:
    client = session.talos(node.node)
    found: served.Served = {}

    def obstacle() -> str | None:
        nonlocal found
        return served.lag(found := client.manifests(), node.held, plan.downloads)

    fix = f"nothing was synced; `talosctl dmesg` shows a download that fails; then {AGAIN}"
    session.wait(f"the manifests on {node.node.name}", obstacle, fix)
    return served.objects_in(found)


def _refuse_unforeseen(session: Session, plan: Plan, bodies: list[Body]) -> None:
    """The plan was a forecast, perhaps without the API server. This is what the sync will really do."""
    with session.kubernetes() as api:
        found = losses.replaced_secrets(api, bodies, plan.differ.generated_secrets())
        if plan.server_side and (listing := api.read(inventory.INVENTORY)):
            found += losses.pruned(losses.left_behind(inventory.listed(listing), bodies))
    if refused := losses.unallowed(found, session.options):
        ids = [plan.differ.shown(each.id) for each in refused]
        raise losses.refusal(ids, "the nodes have their config, but nothing was synced")


def _upgrade(session: Session, plan: Plan, bodies: list[Body], *, kubelets: bool) -> None:
    source = plan.control_planes[0]
    # At the same version nothing is pulled or restarted, and a worker that is down need not matter.
    flags = [
        f"--pre-pull-images={str(bool(plan.behind)).lower()}",
        f"--upgrade-kubelet={str(kubelets).lower()}",
        *repository_flags(source.rendered),
    ]
    ids = [id for id in map(identify, bodies) if plan.differ.shown(id) == id]
    met: set[Cause | str] = set()
    while True:
        jobs.clear_the_way(session, bodies, plan.differ.shown, server_side=plan.server_side)
        session.operator.progress("running upgrade-k8s, which waits for the workloads")
        try:
            return session.talos(source.node).upgrade_kubernetes(session.repository.kubernetes, flags, ids)
        except NodeError as error:
            if error.cause is Cause.JOB_EXPIRED and error.cause in met:
                return None  # it expires sooner than talosctl looks, and all else is ready
            if error.cause not in _PASSING or error.message in met:
                raise
            met |= {error.cause, error.message}
            session.operator.say(f"{error.message}; syncing once more")


def _move_kubelet(session: Session, plan: NodePlan) -> None:
    """The control plane has moved by now, so the render differs from the node in its kubelet alone."""
    if plan.sent is plan.rendered:
        return
    name, wanted = plan.node.name, f"v{session.repository.kubernetes}"
    known_as = {name, session.cluster.address_of(plan.node)}
    session.talos(plan.node).apply(plan.rendered.text, "no-reboot")

    def obstacle() -> str | None:
        with session.kubernetes() as api:
            for node in survey.node_objects(api):
                status = lookup(node, "status", default={})
                names = {node["metadata"]["name"], *(each["address"] for each in status.get("addresses", ()))}
                ready = has_condition(node, "Ready")
                if names & known_as and ready and lookup(status, "nodeInfo", "kubeletVersion") == wanted:
                    return None
        return f"no Node of its name or address is ready at {wanted}"

    session.wait(f"the kubelet of {name}", obstacle, f"see `talosctl logs kubelet`; then {AGAIN}")
    session.operator.say(f"{name}: kubelet at {wanted}")
