"""What to know before objects move from Talos to an app."""

from collections.abc import Iterator, Sequence

from talosmith.compare.immutable import immutable_changes
from talosmith.compare.objects import object_changes
from talosmith.model.argo import is_hook
from talosmith.model.findings import Finding, Severity, count, some
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import FieldPath, lookup, to_dotted, to_pointer
from talosmith.model.workloads import cni_name, is_argo_cd
from talosmith.talos.changes import ChangeSet
from talosmith.talos.dangers import Danger
from talosmith.talos.handover import Receiver

_ALIKE = "give the app the release name, namespace, version and values that bootstrap/ had"


def handover_dangers(changes: ChangeSet) -> Iterator[Danger]:
    handover = changes.handover
    for app in handover.receivers:
        objects = handover.objects_of(app)
        yield from map(Danger, (*_of_the_app(app, objects), *_differences(changes, app, objects)))
    if changes.removed and changes.prunes and (unread := [app.name for app in changes.apps if not app.whole]):
        message = (
            f"some apps were not read, so objects that move to them count as removed: {some(unread, 'app')}"
        )
        fix = "if objects do move there, merge first: `apply` keeps each object that Argo CD already tracks"
        yield Danger(Finding(rule="handover", severity="note", message=message, fix=fix))
    created: dict[ObjectId, list[KubeObject]] = {}
    for namespace in filter(None, (app.namespace for app in changes.apps)):
        created.setdefault(namespace.id, []).append(namespace)
    if ids := [id for id in handover.kept if not _is_among(changes.leaving[id], created.get(id, ()))]:
        names = [str(changes.masker.shown(id)) for id in ids]
        message = f"no app has {some(names, 'object')}, which Talos applied with the rest of the component: "
        message += "nothing is deleted, but nothing keeps it up to date, or creates it in a new cluster"
        fix = "add it to the app (a Secret as a SopsSecret), or delete it afterwards"
        yield Danger(
            Finding(rule="handover", severity="warning", message=message, fix=fix, detail=_all(names))
        )


def _is_among(old: KubeObject | None, created: Sequence[KubeObject]) -> bool:
    """Whether an app would make this Namespace in a new cluster, with the labels that it has now."""
    labels = lookup(old.body, "metadata", "labels", default={}) if old else {}
    made = (namespace.body for namespace in created)
    return any(labels.items() <= lookup(body, "metadata", "labels", default={}).items() for body in made)


def _of_the_app(app: Receiver, objects: Sequence[KubeObject]) -> Iterator[Finding]:
    def finding(severity: Severity, message: str, fix: str | None = None) -> Finding:
        return Finding(
            rule="handover", severity=severity, message=message, file=app.file, fix=fix, app=app.name
        )

    yield finding("note", f"the app {app.name} takes {count(len(objects), 'object')} over from Talos")
    for runs, needed in ((cni_name, "the CNI"), (is_argo_cd, "Argo CD itself")):
        if any(map(runs, objects)):
            message = (
                f"this is {needed}, without which Argo CD cannot run, so a rebuilt cluster will not start"
            )
            yield finding("warning", message, "keep it in bootstrap/")
    if options := [option for option in app.sync_options if option in ("Replace=true", "Force=true")]:
        message = f"with {' and '.join(options)}, Argo CD may delete these objects and create them again"
        yield finding("warning", message, "use ServerSideApply=true until the handover is done")


def _differences(changes: ChangeSet, app: Receiver, objects: Sequence[KubeObject]) -> Iterator[Finding]:
    """By name only: what Talos had may hold a secret."""
    names = []
    for new in (each for each in objects if not is_hook(each)):
        if not (old := changes.leaving[new.id]):
            continue
        if paths := immutable_changes(old.body, new.body):
            yield from (_immutable(app, new, path) for path in paths)
        elif object_changes([old], [new]):
            names.append(str(new.id))
    if names:
        yield Finding(
            rule="handover",
            severity="warning",
            message=f"the app {app.name} renders {some(names, 'object')} differently from what Talos "
            "applied, so its first sync changes it; a field that the app lacks stays in the cluster",
            file=app.file,
            detail=_all(names),
            fix=f"{_ALIKE}; give generated passwords fixed values, and move encrypted values to a SopsSecret",
            app=app.name,
        )


def _immutable(app: Receiver, new: KubeObject, path: FieldPath) -> Finding:
    return Finding(
        rule="immutable-field",
        severity="error",
        message=f"{to_dotted(path)} is immutable and differs in the app, so its sync fails",
        file=new.file,
        object=new.id,
        path=to_pointer(path),
        fix=_ALIKE,
        app=app.name,
    )


def _all(names: Sequence[str]) -> str | None:
    """Where `some` gives only their number."""
    return "\n".join(names) if len(names) > 3 else None
