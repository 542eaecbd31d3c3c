"""Finding the apps that a change can affect. Only those are rendered at both revisions."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from talosmith.commands.diff.base import is_same
from talosmith.commands.diff.sides import Sides
from talosmith.compare.objects import MaskedChange
from talosmith.model.objects import KubeObject
from talosmith.model.paths import same
from talosmith.programs import git, process
from talosmith.snapshot.argo import Found, Search
from talosmith.snapshot.argo.applications import is_application
from talosmith.snapshot.argo.charts import served_api_versions
from talosmith.snapshot.argo.outline import SIGNS_OF_APPS
from talosmith.snapshot.argo.settings import build_options, steers_generators
from talosmith.snapshot.snapshot import Snapshot

Key = tuple[str, str]
_NOT_FOR_APPS = (".md", ".tf", ".tfvars", ".tofu", ".hcl")


@dataclass
class Reach:
    old: Search | None
    new: Search
    files: set[str]
    """Those that differ, anywhere in the git repository."""
    edited: set[str]
    """Those of `files` in which more than comments differ."""
    keys: set[Key] = field(default_factory=set)
    """Of the apps that can differ."""
    unclaimed: set[str] = field(default_factory=set)
    """The changed files that no known app reads, and some other may."""

    @property
    def both(self) -> list[Search]:
        return [self.old, self.new] if self.old else [self.new]

    def pairs(self) -> dict[Key, tuple[Found | None, Found | None]]:
        old, new = by_key(self.old), by_key(self.new)
        return {key: (old.get(key), new.get(key)) for key in new | old}

    def read(self, more: Iterable[Key] = ()) -> None:
        """Until no further app comes to light."""
        self.keys.update(more)
        while True:
            pairs = self.pairs()
            self.keys |= {key for key, pair in pairs.items() if can_differ(*pair, self.files)}
            # What one side has read, the other must know too, or its apps would seem added or removed.
            keys = self.keys | {key for key, pair in pairs.items() if any(a and a.reading for a in pair)}
            if all(app.reading for key in keys & pairs.keys() for app in pairs[key] if app):
                return
            process.parallel(lambda side: side.read(_among(side, self.keys)), self.both)
            for side in reversed(self.both):
                side.read(_among(side, keys))

    def settle(self) -> None:
        process.parallel(lambda side: side.settle(_among(side, self.keys), self.assumed(side)), self.both)
        self.read()

    def assumed(self, side: Search) -> list[KubeObject]:
        """The other side's objects of the apps that failed only on this one. Their CRDs have not gone."""
        pairs = (pair if side is self.old else pair[::-1] for pair in self.pairs().values())
        lost = (other for own, other in pairs if own and other and own.failures - other.failures)
        return [each for app in lost for each in app.objects]


@contextlib.contextmanager
def reach_of(sides: Sides, commit: str, changes: Sequence[MaskedChange]) -> Iterator[Reach | None]:
    """None if no app can differ. `changes` are those of the objects that Talos applies."""
    base, head = sides.base, sides.head
    root = head.repository.root
    if base is None:
        reach = Reach(None, head.search_apps(), set(), set())
        reach.read()
        reach.settle()
        yield reach
        return
    touched = git.touched(root, commit)
    if sides.moved_from:  # the two sides count their paths from different folders, so every app is read
        before = base.search_apps(_first_layer_before(head, changes))
        reach = Reach(before, head.search_apps(), set(touched), set(touched))
        reach.read(reach.pairs())
        reach.settle()
        yield reach
        return
    signs = _changed_surroundings(base, head, changes)
    declares = any(map(_declares_apps, changes)) or _declarations(base) != _declarations(head)
    if not (signs or declares or _may_be_read(head, touched)):
        yield None
        return
    with git.checkout(root, commit) as folder:
        paths = git.real_files(root, touched) | git.real_files(folder, touched)
        # Through a link that leads elsewhere now, a file differs though its bytes do not.
        relinked = [path for path in touched if _link(root / path) != _link(folder / path)]
        moved = git.real_files(root, relinked) | git.real_files(folder, relinked)
        files = moved | {path for path in paths if _bytes(root / path) != _bytes(folder / path)}
        edited = moved | {path for path in files if not _says_the_same(folder, root, path)}
        new = head.search_apps()
        index = functools.lru_cache(1)(lambda size: by_key(new))  # made anew when more apps are found

        def twin(old: Found) -> Found | None:
            other = index(len(new.found)).get(old.key)
            return None if signs or can_differ(old, other, files) else other

        earlier = Snapshot(
            replace(base.repository, disk=replace(base.repository.disk, root=folder)), base.sources
        )
        reach = Reach(earlier.search_apps(_first_layer_before(head, changes), twin), new, files, edited)
        reach.read(_mentioning(new, signs))
        claimed = (app.outline.files for side in reach.both for app in side.found)
        reach.unclaimed = {path for path in edited.difference(*claimed) if _may_be_for_apps(head, path)}
        if reach.unclaimed:
            unread = [app for app in new.found if not app.reading]
            new.read(itertools.compress(unread, process.parallel(lambda a: a.outline.may_hide_apps, unread)))
            reach.read()
            reach.unclaimed.difference_update(
                *(app.outline.files for side in reach.both for app in side.found)
            )
        reach.settle()
        if groups := _changed_groups(*([*side.objects(), *reach.assumed(side)] for side in reach.both)):
            reach.read(app.key for app in new.found if groups & app.outline.asked_groups)
            reach.settle()
        yield reach


def by_key(search: Search | None) -> dict[Key, Found]:
    return {app.key: app for app in search.found} if search else {}


def can_differ(old: Found | None, new: Found | None, files: set[str]) -> bool:
    if not (old and new):
        return True
    before, after = (
        [a.wanted.namespace, [*a.wanted.sources.values()], a.wanted.application, a.outline.plugin_flags]
        for a in (old, new)
    )
    return not (same(before, after) and files.isdisjoint(old.outline.files | new.outline.files))


def _among(search: Search, keys: set[Key]) -> list[Found]:
    return [app for app in search.found if app.key in keys]


def _mentioning(search: Search, words: set[str]) -> list[Key]:
    answers = process.parallel(lambda app: app.outline.mentions(*words), search.found if words else ())
    return [app.key for app in itertools.compress(search.found, answers)]


def _changed_surroundings(base: Snapshot, head: Snapshot, changes: Sequence[MaskedChange]) -> set[str]:
    """What changed for all apps, as the words by which one would depend on it."""
    before = [each.change.before for each in changes if each.change.before]
    after = [each.change.after for each in changes if each.change.after]
    words = _changed_groups(before, after)
    if base.repository.kubernetes != head.repository.kubernetes:
        words |= {"KubeVersion", "kubeVersion"}
    if build_options(before) != build_options(after):
        words.add("")  # which every text has
    return words


def _changed_groups(before: Iterable[KubeObject], after: Iterable[KubeObject]) -> set[str]:
    differing = set(served_api_versions(before)) ^ set(served_api_versions(after))
    return {name.partition("/")[0] for name in differing}


def _declares_apps(each: MaskedChange) -> bool:
    sides = filter(None, (each.change.before, each.change.after))
    return each.id.name == "argocd-cmp-cm" or any(is_application(s) or steers_generators(s) for s in sides)


def _declarations(side: Snapshot) -> object:
    repository = side.repository
    return [replace(entry, line=0) for entry in repository.cluster.deploy], repository.layout.skipped


def _is_for_talos(head: Snapshot, path: str) -> bool:
    layout = head.repository.layout
    return layout.holds(path) and all(file.path != path for file in layout.skipped)


def _may_be_for_apps(head: Snapshot, path: str) -> bool:
    """Of a file that no known app reads. Hidden files and folders at the top hold the settings of tools."""
    is_hidden = path.replace("../", "").startswith(".")
    return not (is_hidden or path.endswith(_NOT_FOR_APPS) or _is_for_talos(head, path))


def _may_be_read(head: Snapshot, paths: Sequence[str]) -> bool:
    """An app may take its values from bootstrap/. To tell, only the charts that hold apps are rendered."""
    if not paths or not all(_is_for_talos(head, path) for path in paths):
        return bool(paths)
    repository = head.repository
    charts = [
        name
        for name, release in repository.releases.items()
        if any(SIGNS_OF_APPS.search(file.text) for file in release.files)
    ]
    inline = [manifest for manifest in head.in_patches if not manifest.url]
    first_layer = [each.object for each in head.applied([*repository.layout.manifests, *charts], inline)]
    outlines = [app.outline for app in head.search_apps(first_layer).found]
    root = repository.root
    gone = [root / path for path in paths if not (root / path).is_file()]
    places = {os.path.relpath(place, root) for path in gone for place in (path, *path.parents)}
    return any(outline.files.intersection(paths) or outline.inputs & places for outline in outlines)


def _first_layer_before(head: Snapshot, changes: Sequence[MaskedChange]) -> list[KubeObject]:
    """With no chart of bootstrap/ rendered again."""
    objects: dict[object, KubeObject | None] = {each.object.id: each.object for each in head.applied()}
    return list(filter(None, (objects | {each.id: each.change.before for each in changes}).values()))


def _link(path: Path) -> Path | None:
    return path.readlink() if path.is_symlink() else None


def _bytes(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _says_the_same(old: Path, new: Path, path: str) -> bool:
    return (old / path).is_file() and (new / path).is_file() and is_same(old, new, path)
