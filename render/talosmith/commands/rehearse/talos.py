"""Writing to the server as Talos does: at boot (machined's ManifestApplyController), and in `upgrade-k8s`."""

from collections.abc import Sequence
from dataclasses import replace

from talosmith.commands.rehearse.answers import NOT_SENT, NOT_SERVED, Answer, Reason
from talosmith.commands.rehearse.server import Server, annotated
from talosmith.model.objects import KubeObject
from talosmith.model.scopes import is_built_in
from talosmith.model.versions import Version
from talosmith.programs.kubernetes import Api
from talosmith.talos.inventory import INVENTORY, OWNER
from talosmith.talos.manifests import definitions_first
from talosmith.talos.versions import prunes

_INVENTORY = INVENTORY["metadata"]["name"]
_SKIPPED = (NOT_SERVED, 400, 405, 422)


def first_boot(api: Api, objects: Sequence[KubeObject], talos: Version) -> list[Answer]:
    """Create the `pooled` objects as a control plane does, and give the answers in that order.

    Unlike a node, it goes on after an answer that `blocks`, so that one run finds every fault.
    """
    return boot(Server(api), objects, talos)


def boot(server: Server, objects: Sequence[KubeObject], talos: Version) -> list[Answer]:
    def create(each: KubeObject) -> Answer | None:
        if server.live(each):
            return None
        return _apply(server, each) if prunes(talos) else server.write(each, "create")

    return server.write_all(definitions_first(objects), create, "creating Talos's objects")


def blocks(answer: Answer) -> bool:
    """Whether a node gives up its pass here. After any other rejection it goes on to the next object."""
    return not answer.ok and answer.status not in _SKIPPED


def upgrade(server: Server, objects: Sequence[KubeObject], talos: Version) -> list[Answer]:
    """`apply-config`, on which the node creates what is new, and then the sync of `upgrade-k8s`."""
    boot(server, objects, talos)
    server.settle()
    # The newer method tries every object before it writes any, so against the CRDs as they were.
    custom = [each for each in objects if prunes(talos) and not is_built_in(each.id)]
    trials = {each.id: _apply(server, each, dry_run=True) for each in custom}

    def sync(each: KubeObject) -> Answer:
        resource = server.resource(each)
        if resource and resource.namespaced and not each.id.namespace:
            text = "`upgrade-k8s` needs a namespace here, though a booting node would use `default`"
            return Answer(each, "replace", NOT_SENT, (Reason("metadata.namespace", text),))
        if not is_built_in(each.id):
            server.settle()
        if not prunes(talos):
            return server.write(each, "replace" if server.live(each) else "create", "talosctl")
        answer, trial = _apply(server, each), trials.get(each.id)
        if answer.ok and trial and not trial.ok and trial.status not in (NOT_SERVED, 404):
            text = "the new CRD allows this, but `upgrade-k8s` tries the old one: roll the CRD out first"
            return replace(trial, reasons=(*trial.reasons, Reason("", text)))
        return answer

    return server.write_all(
        definitions_first(objects) if prunes(talos) else objects, sync, "syncing Talos's objects"
    )


def _apply(server: Server, each: KubeObject, *, dry_run: bool = False) -> Answer:
    if each.annotation(OWNER) not in ("", _INVENTORY):
        text = f"Talos refuses an object whose {OWNER} is not its own"
        return Answer(each, "apply", 400, (Reason("metadata.annotations", text),))
    answer = server.write(annotated(each, OWNER, _INVENTORY), "apply", dry_run=dry_run)
    return replace(answer, object=each)
