"""What becomes of the objects that an upgrade no longer has."""

from collections.abc import Iterator

from talosmith.commands.rehearse.revision import Revision
from talosmith.commands.rehearse.verdict import about
from talosmith.compare.rollout import is_irreversible
from talosmith.model.findings import Finding, count
from talosmith.model.objects import KubeObject
from talosmith.model.scopes import defined_kind
from talosmith.model.versions import PRUNES_SINCE, spell
from talosmith.model.workloads import expires


def pruning(base: Revision, head: Revision) -> Iterator[Finding]:
    kept, deployed = {each.id for each in head.objects}, {each.id for each in head.deployed}
    talos = head.repository.talos.series
    for each in {each.id: each for each in base.objects if each.id not in kept}.values():
        if expires(each.body):
            continue  # it goes by itself
        if talos >= PRUNES_SINCE:
            yield _pruned_by_talos(each, head, moved=each.id in deployed)
        elif each.id not in deployed:
            message = f"it stays in the cluster, since Talos {spell(talos)} prunes nothing"
            yield about(each, "left-behind", "note", message, fix="delete it by hand after the roll-out")
    # An app that could not be read may still have the object.
    for app in base.deployment.apps if head.deployment.complete else ():
        for each in app.objects:
            if each.id not in deployed:
                message = f"it leaves the app {app.name}, and Argo CD deletes it if that app prunes"
                message += ", though it moves to bootstrap/" * (each.id in kept)
                yield _pruned(each, message)


def _pruned_by_talos(each: KubeObject, head: Revision, *, moved: bool) -> Finding:
    message = "`upgrade-k8s` deletes it" + ", though it moves to deploy/" * moved
    recreated = any(a.creates_namespace and a.namespace == each.id.name for a in head.deployment.apps)
    wanted = head.objects if moved or recreated else [*head.objects, *head.deployed]
    if lost := [other.id for other in wanted if _holds(each, other)]:
        message += f", and with it {count(len(lost), 'object')} that git still has, such as {lost[0]}"
        return about(each, "pruned", "error", message, fix="keep it, or remove those too")
    if each.id.kind == "Namespace" or defined_kind(each):
        message += ", and with it every object " + ("of its kind" if defined_kind(each) else "in it")
    return _pruned(each, message)


def _holds(holder: KubeObject, other: KubeObject) -> bool:
    if holder.id[:2] == ("", "Namespace"):
        return other.id.namespace == holder.id.name
    return defined_kind(holder) == other.id[:2]


def _pruned(each: KubeObject, message: str) -> Finding:
    return about(each, "pruned", "warning" if is_irreversible(each.id) else "note", message)
