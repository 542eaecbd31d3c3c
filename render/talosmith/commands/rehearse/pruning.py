"""What becomes of the objects that an upgrade no longer has."""

from collections.abc import Iterator
from dataclasses import replace

from talosmith.commands.rehearse.revision import Revision
from talosmith.commands.rehearse.verdict import about
from talosmith.compare.dangers import lost_with
from talosmith.model.findings import Finding, count
from talosmith.model.objects import KubeObject
from talosmith.model.scopes import defined_kind
from talosmith.model.versions import spell
from talosmith.model.workloads import expires
from talosmith.talos.handover import find_handover
from talosmith.talos.pruning import holds, left_behind
from talosmith.talos.versions import prunes


def pruning(base: Revision, head: Revision) -> Iterator[Finding]:
    kept, deployed = {each.id for each in head.applied}, {each.id for each in head.deployed}
    talos = head.repository.talos
    known = {each.id: each for each in base.applied}
    leaving = {id: known[id] for id in left_behind(known, kept)}
    leaving = {id: each for id, each in leaving.items() if not expires(each.body)}  # those go by themselves
    saved: dict[str, list[KubeObject]] = {}
    for id in find_handover(leaving, head.applied, head.snapshot.receivers()).ids:
        saved.setdefault(known[id].file, []).append(leaving.pop(id))
    yield from map(_handed_over, saved.values())
    for each in leaving.values():
        if prunes(talos):
            yield _pruned_by_talos(each, head, moved=each.id in deployed)
        elif each.id not in deployed:
            message = f"it stays in the cluster, since Talos {spell(talos.series)} prunes nothing"
            yield about(each, "left-behind", "note", message, fix="delete it by hand after the roll-out")
    # An app that could not be read may still have the object.
    for app in base.apps.apps if head.apps.complete else ():
        for each in app.objects:
            if each.id not in deployed:
                message = f"it leaves the app {app.name}, and Argo CD deletes it if that app prunes"
                message += ", though it moves to bootstrap/" * (each.id in kept)
                yield _pruned(each, message)


def _handed_over(objects: list[KubeObject]) -> Finding:
    first, *others = objects
    what = f"it and {count(len(others), 'other')}" if others else "it"
    finding = about(first, "handover", "note", f"`talosmith apply` keeps {what}, in a handover to Argo CD")
    return replace(finding, detail="\n".join(str(each.id) for each in others) or None)


def _pruned_by_talos(each: KubeObject, head: Revision, *, moved: bool) -> Finding:
    message = "`upgrade-k8s` deletes it" + ", though it moves to deploy/" * moved
    if not (each.id.is_namespace or defined_kind(each)):
        return _pruned(each, message)
    recreated = any(a.creates_namespace and a.namespace == each.id.name for a in head.apps.apps)
    wanted = head.applied if moved or recreated else [*head.applied, *head.deployed]
    if lost := [other.id for other in wanted if holds(each, other)]:
        message += f", and with it {count(len(lost), 'object')} that git still has, such as {lost[0]}"
        return about(each, "pruned", "error", message, fix="keep it, or remove those too")
    message += ", and with it every object " + ("of its kind" if defined_kind(each) else "in it")
    return _pruned(each, message)


def _pruned(each: KubeObject, message: str) -> Finding:
    return about(each, "pruned", "warning" if lost_with(each.id) else "note", message)
