"""What to know before objects move from Talos to an app."""

from collections.abc import Iterator, Sequence

from talosmith.compare.immutable import immutable_changes
from talosmith.model.findings import Finding, Severity, count, some
from talosmith.model.objects import KubeObject
from talosmith.model.paths import to_dotted, to_pointer
from talosmith.model.workloads import cni_name, is_argo_cd
from talosmith.talos.changes import ChangeSet
from talosmith.talos.dangers import Danger
from talosmith.talos.handover import Receiver


def handover_dangers(changes: ChangeSet) -> Iterator[Danger]:
    handover, shown = changes.handover, changes.masker.shown
    for app in handover.receivers:
        objects = handover.objects_of(app)
        yield from map(Danger, (*_of_the_app(app, objects), *_immutable(changes, app, objects)))
    if changes.removed and changes.prunes and (unread := [app.name for app in changes.apps if not app.whole]):
        message = f"a move to an app that was not read would be taken for a removal: {some(unread, 'app')}"
        yield Danger(
            Finding(rule="handover", severity="note", message=message, fix="`talosmith check` says why")
        )
    if names := [str(shown(id)) for id in handover.kept]:
        message = f"no app has {some(names, 'object')}, which Talos applied with the rest: "
        message += "nothing is deleted, but nothing keeps it up to date, or makes it in a new cluster"
        fix = "add it to the app, a Secret as a SopsSecret; or delete it afterwards"
        detail = "\n".join(names) if len(names) > 3 else None
        yield Danger(Finding(rule="handover", severity="warning", message=message, fix=fix, detail=detail))


def _of_the_app(app: Receiver, objects: Sequence[KubeObject]) -> Iterator[Finding]:
    def finding(severity: Severity, message: str, fix: str | None = None) -> Finding:
        return Finding(
            rule="handover", severity=severity, message=message, file=app.file, fix=fix, app=app.name
        )

    yield finding("note", f"the app {app.name} takes {count(len(objects), 'object')} over from Talos")
    needed = (
        "the CNI"
        if any(map(cni_name, objects))
        else "Argo CD itself"
        if any(map(is_argo_cd, objects))
        else ""
    )
    if needed:
        message = f"this is {needed}, without which Argo CD cannot run, so a rebuilt cluster will not start"
        yield finding("warning", message, "keep it in bootstrap/")
    if options := [option for option in app.sync_options if option in ("Replace=true", "Force=true")]:
        message = f"with {' and '.join(options)}, Argo CD may delete these objects and make them anew"
        yield finding("warning", message, "use ServerSideApply=true until the handover is done")


def _immutable(changes: ChangeSet, app: Receiver, objects: Sequence[KubeObject]) -> Iterator[Finding]:
    for new in objects:
        old = changes.leaving[new.id]
        for path in immutable_changes(old.body, new.body) if old and not new.id.is_job else ():
            yield Finding(
                rule="immutable-field",
                severity="error",
                message=f"{to_dotted(path)} is immutable and differs in the app, so its sync fails",
                file=new.file,
                object=new.id,
                path=to_pointer(path),
                fix="give the app the release name, namespace, version and values that bootstrap/ had",
                app=app.name,
            )
