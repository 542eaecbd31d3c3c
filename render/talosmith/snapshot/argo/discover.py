"""Finding the apps: from the Applications that Talos applies, down through those that they apply."""

import contextlib
import copy
import functools
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from talosmith.model.errors import DownloadError, InputError, RejectedError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.model.paths import lookup
from talosmith.model.scopes import Scopes
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.argo import reader
from talosmith.snapshot.argo.applications import apps_of, is_application, pointers
from talosmith.snapshot.argo.apps import (
    DEPLOY,
    App,
    Apps,
    AppSpec,
    InexactChartError,
    UnreadError,
    as_finding,
)
from talosmith.snapshot.argo.charts import served_api_versions
from talosmith.snapshot.argo.kustomization import NAMES
from talosmith.snapshot.argo.outline import Outline
from talosmith.snapshot.argo.plugins import Plugins, claiming_plugins
from talosmith.snapshot.argo.reader import Reading, Setting
from talosmith.snapshot.argo.settings import argocd_cm, build_options, steers_generators
from talosmith.snapshot.argo.sources import read_app, trace_app
from talosmith.snapshot.argo.tree import BY_HAND, HERE, Tree

_NOT_AT_SYNC = re.compile(r"test(-\w+)?|(pre|post)-?(delete|rollback)|skip|syncfail")


@dataclass(eq=False)
class Found:
    """An app that is known, and perhaps not yet rendered."""

    wanted: AppSpec
    outline: Outline
    reading: Reading | None = None
    guessed: bool = False

    @property
    def key(self) -> tuple[str, str]:
        """The same in two revisions. A folder is not the app that bore its name."""
        wanted, owner = self.wanted, self.wanted.generated_by
        if not wanted.application:
            return wanted.name, f"folder {wanted.sources[()]['path']}"
        return wanted.name, f"set {owner.id.name}" if owner else "Application"

    @property
    def objects(self) -> list[KubeObject]:
        return self.reading.objects if self.reading else []

    @property
    def failures(self) -> set[str]:
        return {error.message for error in self.reading.errors} if self.reading else set()

    def app(self, scopes: Scopes) -> App:
        assert self.reading
        return App(
            **vars(self.wanted),
            objects=tuple(scopes.place(e, self.wanted.namespace) for e in self.objects if _is_synced(e)),
            whole=not self.reading.errors,
            chart_uses=tuple(self.reading.chart_uses),
            guessed=self.guessed,
        )


class Search:
    """Finds all apps at once, but renders only those that may hold others, until it is asked for more."""

    def __init__(
        self,
        repository: Repository,
        sources: Sources,
        first_layer: list[KubeObject],
        *,
        eager: bool = False,
        twin: Callable[[Found], Found | None] = lambda found: None,
    ) -> None:
        """`first_layer` is what Talos applies. `eager` renders every app.

        `twin` gives an app of another revision that renders the same, and so saves the work.
        """
        self._eager, self._twin = eager, twin
        self._repository = repository
        self._first_layer = first_layer
        self._tree = Tree(repository.root)
        self._setting = Setting(
            self._tree,
            sources,
            repository.kubernetes,
            served_api_versions(first_layer),
            build_options(first_layer),
            Plugins(self._tree),
        )
        settings = argocd_cm(first_layer)
        self._home = settings.id.namespace if settings else "argocd"
        self.found: list[Found] = []
        self._earlier: dict[str, list[Found]] = {}
        self._steering: list[KubeObject] = []
        self._run()
        # A cluster Secret inside some app also counts for the generators that were followed before it.
        while late := [
            each for each in self._of_apps() if steers_generators(each) and each not in self._steering
        ]:
            self._steering += late
            self._earlier = {}
            for app in self.found:
                self._earlier.setdefault(app.wanted.name, []).append(app)
            self.found = []
            # Or what is applied by hand would now seem to belong to some app, and be ignored.
            self._tree.used.clear()
            self._run()

    def _run(self) -> None:
        self._followed: dict[tuple[str, str], KubeObject] = {}
        self._result = Apps(home=self._home)
        skipped = []
        for file in self._repository.layout.skipped:
            with contextlib.suppress(InputError):  # it may be anything; an app that reads it will say more
                skipped += reader.manifests_in(file.path, file.text)
        roots = [each for each in self._first_layer if is_application(each)]
        self._tree.learn(
            pair for each in (*roots, *filter(is_application, skipped)) for pair in pointers(each)
        )
        self._add(self._declared())
        self._add(self._wanted(roots))
        self._add([self._loose(path) for path in sorted({e.file for e in skipped} - self._tree.used)])
        self._read_stray_files()
        self._read_strays()

    def read(self, apps: Iterable[Found]) -> None:
        """That may bring further apps to light."""
        unread = [app for app in apps if not app.reading]
        process.parallel(self._render, unread, "rendering apps")
        self._follow(unread)

    def read_definers(self, groups: Collection[str]) -> None:
        """The apps that may bring the CRDs of some API groups."""
        unread = [app for app in self.found if groups and not app.reading]
        answers = process.parallel(lambda app: app.outline.may_define(groups), unread)
        self.read(itertools.compress(unread, answers))

    def settle(self, apps: Iterable[Found], assumed: Iterable[KubeObject] = ()) -> None:
        """Render again those that depend on what other apps bring: their kinds, or Argo CD's settings.

        `assumed` objects count as if an app had them.
        """
        read = [(app, app.reading) for app in apps if app.reading]
        asking = {app for app, reading in read if _asks_for_kinds(reading)}
        refused = {app for app, reading in read if any(isinstance(e, InputError) for e in reading.errors)}
        if not self._eager:
            self.read_definers({group for app in asking for group in app.outline.asked_groups})
            if refused:
                self._read_settings()
        objects = [*assumed, *self.objects()]
        self._setting = setting = replace(
            self._setting, api_versions=served_api_versions(objects), build_options=build_options(objects)
        )

        def is_stale(app: Found, had: Setting) -> bool:
            if had.api_versions != setting.api_versions and app in asking:
                return True
            return had.build_options != setting.build_options and (
                app in refused
                or _errors(trace_app(app.wanted, had)) != _errors(trace_app(app.wanted, setting))
            )

        stale = [app for app, reading in read if is_stale(app, reading.setting)]
        readings = process.parallel(lambda app: read_app(app.wanted, setting), stale, "rendering apps again")
        for app, reading in zip(stale, readings, strict=True):
            app.reading = reading
        self._follow(stale)

    def named(self, names: Collection[str]) -> Apps:
        """Only these apps, if they exist."""
        if set(names) - {app.wanted.name for app in self.found}:
            self.read([app for app in self.found if app.outline.may_hide_apps])
        chosen = [app for app in self.found if app.wanted.name in names]
        self.read(chosen)
        self._read_settings()
        self.settle(chosen)
        scopes = self.scopes()
        ids = (each.id for app in chosen for each in app.objects)
        self.read_definers({id.group for id in ids if scopes.namespaced(id) is None})
        result = self.result(chosen)
        result.others = self.result(app for app in self.found if app.reading and app not in chosen).apps
        if set(names) <= {app.name for app in result.apps}:  # else a finding may tell why one is missing
            result.findings = [finding for finding in result.findings if finding.app in names]
            result.gaps = {app.namespace for app in result.apps if not app.whole}
        return result

    def objects(self) -> list[KubeObject]:
        """Of both layers, as far as they were rendered."""
        return [*self._first_layer, *self._of_apps()]

    def scopes(self, more: Iterable[KubeObject] = ()) -> Scopes:
        return Scopes([*more, *self.objects()], self._repository.cluster.scopes)

    def result(self, apps: Iterable[Found] = ()) -> Apps:
        """Some apps that were read, and the findings of the search itself."""
        result = Apps(**{name: copy.copy(part) for name, part in vars(self._result).items()})
        objects, scopes = self.objects(), self.scopes()
        if settings := argocd_cm(objects):
            result.settings = lookup(settings.body, "data", default={})
        for name, holder in claiming_plugins(objects).items():
            message = f"the plugin {name} may be used for apps that name no tool; they were read without it"
            result.findings.append(
                Finding(rule="unread", severity="note", message=message, file=holder.file, fix=BY_HAND)
            )
        for app in apps:
            reading = app.reading
            assert reading
            result.apps.append(app.app(scopes))
            result.findings += (app.wanted.mark(as_finding(self._excused(error))) for error in reading.errors)
            result.findings += reading.notes
            result.charts += reading.charts
            result.inexact += (as_finding(e) for e in reading.errors if isinstance(e, InexactChartError))
            result.manifests += reading.manifests
            if reading.errors:
                result.gaps.add(app.wanted.namespace)
        result.charts, result.manifests = [*dict.fromkeys(result.charts)], [*dict.fromkeys(result.manifests)]
        return result

    def _excused(self, error: TalosmithError) -> TalosmithError:
        """A chart that refuses for want of an API is no mistake while an unread app may bring that."""
        wanted = re.search(r"\b[a-z0-9-]+(\.[a-z0-9-]+)+/v\d\w*\b(?![./])", error.message)
        if type(error) is not RejectedError or not wanted or wanted[0] in self._setting.api_versions:
            return error
        errors = (other for app in self.found if app.reading for other in app.reading.errors)
        if not any(isinstance(other, UnreadError | DownloadError) for other in errors):
            return error
        message = f"its chart needs {wanted[0]}, which may come from an app that was not read"
        return UnreadError(message, file=error.file, line=error.line, fix=BY_HAND)

    def _of_apps(self) -> list[KubeObject]:
        return [each for app in self.found for each in app.objects]

    def _read_settings(self) -> None:
        self.read([app for app in self.found if not app.reading and app.outline.may_hold_settings])

    def _declared(self) -> list[AppSpec]:
        return [
            self._folder_app(
                each.path.strip("/"),
                each.namespace,
                {"recurse": each.recurse, "exclude": f"{{{','.join(each.exclude)}}}"},
                file=self._repository.cluster_file.path,
                line=each.line,
            )
            for each in self._repository.cluster.deploy
        ]

    def _loose(self, path: str) -> AppSpec:
        """A skipped file that no Application reads is applied by hand."""
        folder, _, name = path.rpartition("/")
        return replace(self._folder_app(folder, self._home, {"include": name}, file=path), name=name)

    def _folder_app(
        self, folder: str, namespace: str | None, options: Any, file: str, line: int | None = None
    ) -> AppSpec:
        name = folder.rpartition("/")[2]
        source = {"repoURL": HERE, "path": self._tree.from_top(folder), "directory": options}
        return AppSpec(name=name, file=file, line=line, namespace=namespace or name, sources={(): source})

    def _wanted(self, objects: Iterable[KubeObject]) -> list[AppSpec]:
        declared = {posixpath.normpath(each.path.strip("/")) for each in self._repository.cluster.deploy}
        found = []
        known = functools.cache(lambda: [*filter(steers_generators, self.objects()), *self._steering])
        for each in filter(is_application, objects):
            if first := self._followed.get((each.id.kind, each.id.name)):
                self._note_namesake(each, first)
                continue
            self._followed[each.id.kind, each.id.name] = each
            owner = Scopes().place(each, self._home)
            asked = apps_of(owner, self._tree, known, declared)
            asked.report_to(self._result)
            found += asked.apps
        # What cluster.yaml says of a folder counts instead of what is discovered.
        return [each for each in found if not declared & self._folders(each)]

    def _note_namesake(self, owner: KubeObject, first: KubeObject) -> None:
        """Apps are told apart by name alone. Two in one namespace are for `two-owners` to report."""
        if len({each.id.namespace or self._home for each in (owner, first)}) > 1:
            message = f"{owner.id} was not followed, since {first.id} has the same name"
            error = UnreadError(message, file=owner.file, line=owner.line, fix="rename one of them")
            if (finding := as_finding(error)) not in self._result.findings:
                self._result.findings.append(finding)
                self._result.gaps.add("")

    def _folders(self, wanted: AppSpec) -> set[str]:
        return self._tree.folders_of(wanted.sources.values())

    def _add(self, wanted: list[AppSpec]) -> None:
        while wanted:
            found = self._outlined(wanted)
            self.found += found
            wanted = self._wanted(each for app in found for each in app.objects)

    def _outlined(self, wanted: list[AppSpec]) -> list[Found]:
        found = [
            next((replace(app) for app in self._earlier.get(spec.name, ()) if app.wanted == spec), None)
            or Found(spec, Outline(spec, self._setting))
            for spec in wanted
        ]
        for spec in wanted if self._earlier else ():
            trace_app(spec, self._setting)  # marks its files as used again
        unread = [app for app in found if not app.reading]
        process.parallel(
            self._render, unread if self._eager else filter(self._may_hold_apps, unread), "rendering apps"
        )
        return found

    def _may_hold_apps(self, app: Found) -> bool:
        twin = self._twin(app)
        return bool(twin.reading) if twin else app.outline.may_hold_apps

    def _render(self, app: Found) -> None:
        twin = self._twin(app)
        if twin and twin.reading:
            app.reading = twin.reading
        else:
            app.reading = read_app(app.wanted, self._setting)

    def _follow(self, apps: Iterable[Found]) -> None:
        self._add(self._wanted(each for app in apps for each in app.objects))

    def _read_stray_files(self) -> None:
        """Files directly in deploy/ are mostly Applications that someone applies by hand."""
        paths = (f"{DEPLOY}/{each.name}" for each in sorted(self._tree.root.glob(f"{DEPLOY}/[!.]*.y*ml")))
        for path in paths:
            if path not in self._tree.used and not path.endswith(NAMES):
                message = "no Application points to this file, so it was read as if applied by hand"
                fix = "move it into an app's folder"
                self._result.findings.append(
                    Finding(rule="unread", severity="note", message=message, file=path, fix=fix)
                )
                (app,) = self._outlined([self._loose(path)])
                app.guessed = True
                self.found.append(app)
                self._follow([app])

    def _read_strays(self) -> None:
        """Folders that no app has touched are read too, each in the namespace of its name."""
        root = self._tree.root
        folders = [p.relative_to(root).as_posix() for p in sorted(root.glob(f"{DEPLOY}/[!.]*")) if p.is_dir()]
        pointed_to = any(path.startswith(f"{DEPLOY}/") for path in self._tree.used)
        used = _tops(self._tree.used)
        strays = [each for each in folders if each not in used]
        trials = self._outlined([self._folder_app(e, None, None, file=e) for e in strays])
        # One of them may hold the Applications for the others, or be their base.
        held = [each for trial in trials for each in trial.objects if is_application(each)]
        if not pointed_to:
            pairs = (pair for each in held for pair in pointers(each))
            self._tree.learn(pair for pair in pairs if pair[1].startswith(f"{DEPLOY}/"))
        known = len(self.found)
        self._add(self._wanted(held))
        claimed = _tops(path for each in self.found[known:] for path in self._folders(each.wanted))
        read_from = [_tops(_sources_of(trial)) for trial in trials]
        readers = Counter(folder for folders in read_from for folder in folders)
        for folder, trial, own in zip(strays, trials, read_from, strict=True):
            if folder in claimed or readers[folder] > (folder in own):
                continue
            self.found.append(trial)
            trial.guessed = pointed_to or any(map(_needs_namespace, trial.objects))
            self._result.findings.append(
                Finding(
                    rule="unread",
                    severity="warning" if trial.guessed else "note",
                    message="no Application points to this folder, "
                    f"so it was read as an app in the namespace {trial.wanted.namespace}",
                    file=folder,
                    fix=f"add `deploy: [{{path: {folder}, namespace: ...}}]` to cluster.yaml",
                )
            )


def read_apps(repository: Repository, sources: Sources, first_layer: list[KubeObject]) -> Apps:
    search = Search(repository, sources, first_layer, eager=True)
    search.settle(search.found)
    return search.result(search.found)


def _asks_for_kinds(reading: Reading) -> bool:
    return reading.asks_for_kinds or any(type(error) is RejectedError for error in reading.errors)


def _errors(reading: Reading) -> list[str]:
    return [error.message for error in reading.errors]


def _tops(paths: Iterable[str]) -> set[str]:
    """The first two steps of each, such as `deploy/app`."""
    return {"/".join(path.split("/")[:2]) for path in paths}


def _sources_of(app: Found) -> set[str]:
    return {each.file for each in app.objects} if app.reading else app.outline.files


def _needs_namespace(each: KubeObject) -> bool:
    return not each.id.namespace and Scopes().namespaced(each.id) is not False


def _is_synced(each: KubeObject) -> bool:
    hooks = each.annotation("argocd.argoproj.io/hook") or each.annotation("helm.sh/hook")
    events = [event.strip().lower() for event in hooks.split(",") if event.strip()]
    return not events or not all(_NOT_AT_SYNC.fullmatch(event) for event in events)
