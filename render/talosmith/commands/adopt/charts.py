"""Recovering each chart's helm options, by rendering it until it matches the running config."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from talosmith.compare.objects import object_changes
from talosmith.model.cluster import ChartOptions
from talosmith.model.components import all_objects
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject
from talosmith.model.scopes import is_built_in
from talosmith.snapshot.snapshot import Snapshot

_MOST_NAMESPACES = 20


@dataclass(frozen=True)
class Trial:
    options: ChartOptions
    objects: Sequence[KubeObject]
    distance: tuple[int, int]
    """Less is better: first by how many running objects it gives, then by how much else differs."""


def fit_chart(snapshot: Snapshot, name: str, running: Sequence[KubeObject]) -> Trial:
    def attempt(namespace: str, api_versions: Sequence[str]) -> Trial:
        return _trial(snapshot, name, ChartOptions(namespace, api_versions=tuple(api_versions)), running)

    offered = _api_versions(running)
    try:
        best = attempt(name, ())
    except InputError:
        best = attempt(name, offered)  # some charts refuse to render without a CRD that they use
    others = [attempt(each, best.options.api_versions) for each in _likely_namespaces(best, running)]
    best = min([best, *others], key=lambda each: each.distance)

    def with_only(api_versions: Sequence[str]) -> Trial | None:
        try:
            return attempt(best.options.namespace, api_versions)
        except InputError:
            return None

    richest = with_only(offered)
    if not richest or not (best.options.api_versions or richest.distance < best.distance):
        return best
    return _fewest(richest, offered, with_only)


def _trial(snapshot: Snapshot, name: str, options: ChartOptions, running: Sequence[KubeObject]) -> Trial:
    repository = snapshot.repository
    releases = {name: replace(repository.releases[name], options=options)}
    trying = Snapshot(replace(repository, releases=releases), snapshot.sources, snapshot.secrets)
    objects = all_objects(trying.rendering([name]).before_namespaces)
    trying.require("component")
    ids = {each.id for each in objects}
    known = {each.id: each for each in running if each.id in ids}
    differences = sum(len(each.changes) or 1 for each in object_changes(known.values(), objects))
    return Trial(options, objects, (-len(known), differences))


def _likely_namespaces(trial: Trial, running: Sequence[KubeObject]) -> list[str]:
    """Where namesakes of the chart's objects run; for a chart with no such objects, anywhere."""
    tried = trial.options.namespace
    names = {(each.id.kind, each.id.name) for each in trial.objects if each.id.namespace == tried}
    votes = Counter(each.id.namespace for each in running if (each.id.kind, each.id.name) in names)
    if not votes and trial.distance[1]:
        votes = Counter(
            each.id.name if each.id.kind == "Namespace" else each.id.namespace for each in running
        )
    return [name for name, _ in votes.most_common(_MOST_NAMESPACES) if name not in ("", tried)]


def _api_versions(objects: Iterable[KubeObject]) -> list[str]:
    """Both spellings by which a chart may ask for each kind. helm knows the built-in groups by itself."""
    found = set()
    for each in objects:
        found.add(f"{each.body['apiVersion']}/{each.id.kind}")
        if not is_built_in(each.id):
            found.add(each.body["apiVersion"])
    return sorted(found)


def _fewest(best: Trial, suspects: Sequence[str], attempt: Callable[[Sequence[str]], Trial | None]) -> Trial:
    """Leave out as many `suspects` as can go without making it worse, by halves."""
    without = attempt([each for each in best.options.api_versions if each not in suspects])
    if without and without.distance <= best.distance:
        return without
    if len(suspects) < 2:
        return best
    half = len(suspects) // 2
    return _fewest(_fewest(best, suspects[:half], attempt), suspects[half:], attempt)
