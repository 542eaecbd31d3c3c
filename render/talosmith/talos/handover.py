"""Objects that move from Talos to an Argo CD app. A sync must not prune them, whatever their metadata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from talosmith.model.argo import Tracking
from talosmith.model.objects import CRD, Body, KubeObject, ObjectId, identify, reference
from talosmith.model.scopes import defined_kind
from talosmith.talos.pruning import is_talos_own


@dataclass(frozen=True, kw_only=True)
class Receiver:
    """An app, as far as a handover has to know it."""

    name: str
    file: str | None
    application: Body | None = field(repr=False)
    """None for one that cluster.yaml declares, or that only the cluster knows."""
    objects: Mapping[ObjectId, KubeObject] = field(repr=False)
    tracking: Tracking
    sync_options: Sequence[str] = ()
    syncs_by_itself: bool = False
    whole: bool = True
    """False if `objects` may lack some."""
    namespace: KubeObject | None = None
    """The one that it creates."""


@dataclass(frozen=True)
class Handover:
    moved: Mapping[ObjectId, Receiver] = field(default_factory=dict)
    kept: Sequence[ObjectId] = ()
    """No app has these, but they came or go with what moves. They stay in the cluster, with no owner."""

    def __bool__(self) -> bool:
        return bool(self.moved or self.kept)

    @property
    def ids(self) -> list[ObjectId]:
        return [*self.moved, *self.kept]

    @property
    def receivers(self) -> list[Receiver]:
        return list({app.name: app for app in self.moved.values()}.values())

    def objects_of(self, app: Receiver) -> list[KubeObject]:
        return [app.objects[id] for id in sorted(app.objects) if self.moved.get(id) is app]


def find_handover(
    leaving: Mapping[ObjectId, KubeObject | None],
    staying: Iterable[KubeObject],
    apps: Sequence[Receiver],
    kept_earlier: Iterable[ObjectId] = (),
) -> Handover:
    """`leaving` has each object that Talos will no longer apply, as Talos had it, where that is known."""
    place = {id: number for number, id in enumerate(leaving)}
    found = ((app, [id for id in app.objects if id in leaving]) for app in apps)
    moved = {id: app for app, ids in found for id in sorted(ids, key=place.__getitem__)}
    kept = [id for id in kept_earlier if id in leaving and id not in moved]
    if not moved:
        return Handover(kept=kept)
    # Only a component that leaves whole takes the rest along. Of one that stays, a removal is a removal.
    origins = {_origin(leaving[id]) for id in moved if not id.is_namespace} - {None, *map(_origin, staying)}
    rest = {id: old for id, old in leaving.items() if id not in moved and not is_talos_own(id)}
    kept += (id for id, old in rest.items() if _origin(old) in origins and not id.is_namespace)
    takers = (app for app in apps if any(moved.get(id) is app for id in app.objects))
    needed = {*kept, *(id for app in takers for id in app.objects)}
    namespaces, kinds = {id.namespace for id in needed}, {id.group_kind for id in needed}
    kept += (
        id
        for id, old in rest.items()
        if (id.is_namespace and id.name in namespaces) or _defines(id, old, kinds)
    )
    return Handover(moved, sorted(set(kept)))


def with_marked(
    apps: Sequence[Receiver], live: Iterable[Body], leaving: Mapping[ObjectId, KubeObject | None]
) -> list[Receiver]:
    """An app that was not read, or not in full, is taken to have the `live` objects that bear its mark.

    Only the annotation counts, since charts set the label too.
    """
    found = {app.name: app for app in apps}
    for body in live:
        name, id = Tracking().app_of(body), identify(body)
        app = found.get(name) or Receiver(
            name=name, file=None, application=None, objects={}, tracking=Tracking(), whole=False
        )
        if name and not app.whole:
            stub = KubeObject(reference(body["apiVersion"], id), "")
            found[name] = replace(app, objects={id: leaving.get(id) or stub, **app.objects})
    return list(found.values())


def _origin(each: KubeObject | None) -> str | None:
    """Its file in git; on a node, its inline manifest, of which a values file gives two."""
    return each.file.removesuffix("-secrets") or None if each else None


def _defines(id: ObjectId, old: KubeObject | None, kinds: set[tuple[str, str]]) -> bool:
    if id.kind != CRD:
        return False
    return (
        defined_kind(old) in kinds if old else any(id.name.partition(".")[2] == group for group, _ in kinds)
    )
