"""What git says that the cluster should hold, for a selection."""

from dataclasses import dataclass, field

from talosmith.model.errors import TalosmithError, choose_among, did_you_mean
from talosmith.model.objects import BUILT_IN_NAMESPACES, ObjectId, Target
from talosmith.snapshot.snapshot import Applied, Snapshot


@dataclass(frozen=True)
class Selection:
    components: tuple[str, ...] = ()
    """Also names of external manifests. None means all, and what the patches give."""
    only: tuple[Target, ...] = ()
    secrets: bool = False
    """Compare Secrets too. The snapshot must have the key."""
    stamps: bool = False
    """Compare only the stamps and the Nodes' versions, and no object."""
    show_live: bool = False
    """Show the live values of a component without secrets, though its last may just have been removed."""
    apps: tuple[str, ...] | None = None
    """Argo CD's apps, in place of what Talos applies. Empty means all."""

    def __post_init__(self) -> None:
        if self.apps is not None and (self.components or self.only or self.secrets or self.stamps):
            fix = "leave out components, --only, --secrets and --stamps, and put app names after --apps"
            raise TalosmithError("--apps compares whole apps, and nothing that Talos applies", fix=fix)

    @property
    def everything(self) -> bool:
        return not self.components and not self.only

    def takes(self, id: ObjectId) -> bool:
        return not self.only or any(target.matches(id) for target in self.only)


@dataclass
class Expected:
    applied: list[Applied]
    """The selected components, whole."""
    objects: list[Applied] = field(default_factory=list)
    """Those to compare."""
    skipped_secrets: int = 0
    ignored: int = 0


def expect(snapshot: Snapshot, selection: Selection) -> Expected:
    _refuse_faulty(snapshot, selection)
    if selection.stamps:
        return Expected([])
    expected = Expected(_applied(snapshot, selection))
    snapshot.require("component")
    selected = {
        each.object.id: each for each in reversed(expected.applied) if selection.takes(each.object.id)
    }
    for id, each in reversed(selected.items()):
        if is_ignored(snapshot, id):
            expected.ignored += 1
        elif id.is_secret and not selection.secrets:
            expected.skipped_secrets += 1
        else:
            expected.objects.append(each)
    if snapshot.unread("download", "patch"):
        return expected
    for target in selection.only:
        if not any(map(target.matches, selected)):
            names = [f"{each.object.id.kind}/{each.object.id.name}" for each in expected.applied]
            fix = did_you_mean(target.text, names) or "write Kind, Kind/name or Kind/namespace/name"
            raise TalosmithError(f"--only {target} matches no object in git", fix=fix)
    if not expected.objects and (selection.only or not snapshot.repository.cluster.stamp):
        secret = expected.skipped_secrets or snapshot.unread("secret")
        fix = "pass --secrets, which needs the age key" if secret else "select more, or shorten drift.ignore"
        raise TalosmithError("the selection leaves nothing to compare", fix=fix)
    return expected


def is_ignored(snapshot: Snapshot, id: ObjectId) -> bool:
    return () in snapshot.repository.cluster.drift_ignored.matching(id)


def _refuse_faulty(snapshot: Snapshot, selection: Selection) -> None:
    repository, names = snapshot.repository, selection.components
    if selection.stamps and (selection.only or selection.secrets):
        raise TalosmithError("--stamps compares no object", fix="leave out --only and --secrets")
    if selection.stamps and not repository.cluster.stamp:
        fix = "add `stamp: true`, and run `talosmith apply` once"
        raise TalosmithError("this cluster has no stamps", file=repository.cluster_file.path, fix=fix)
    known = [*repository.component_names, *repository.cluster.external_manifests]
    for name in names:
        if name not in known:
            raise TalosmithError(
                f"there is no component named {name!r}", fix=choose_among(name, known, "components")
            )


def _applied(snapshot: Snapshot, selection: Selection) -> list[Applied]:
    repository, names = snapshot.repository, selection.components
    if not names:
        return snapshot.applied()
    components = [name for name in repository.component_names if name in names]
    # A chart's Namespace depends on who else declares or labels it.
    namespaces = {
        repository.releases[name].options.namespace for name in names if name in repository.releases
    }
    if any(selection.takes(ObjectId("", "Namespace", "", name)) for name in namespaces - BUILT_IN_NAMESPACES):
        components += [*repository.charts_in(namespaces - BUILT_IN_NAMESPACES), *repository.layout.manifests]
    applied = snapshot.applied(components, snapshot.external(names))
    return [each for each in applied if each.manifest or each.component.name in names]
