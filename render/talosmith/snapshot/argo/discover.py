"""Finding the apps: from the Applications that Talos applies, down through those that they apply."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from talosmith.model.errors import InputError, RejectedError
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
    as_finding,
)
from talosmith.snapshot.argo.charts import served_api_versions
from talosmith.snapshot.argo.kustomization import NAMES
from talosmith.snapshot.argo.reader import Reading, Setting
from talosmith.snapshot.argo.sources import read_app
from talosmith.snapshot.argo.tree import HERE, Tree

_NOT_AT_SYNC = re.compile(r"test(-\w+)?|(pre|post)-?(delete|rollback)|skip|syncfail")


def read_apps(repository: Repository, sources: Sources, first_layer: list[KubeObject]) -> Apps:
    """`first_layer` is what Talos applies."""
    return _Search(repository, sources, first_layer).run()


class _Search:
    def __init__(self, repository: Repository, sources: Sources, first_layer: list[KubeObject]) -> None:
        self._repository = repository
        self._first_layer = first_layer
        self._tree = Tree(repository.root)
        settings = next(
            (e for e in first_layer if (e.id.kind, e.id.name) == ("ConfigMap", "argocd-cm")), None
        )
        self._setting = Setting(
            self._tree,
            sources,
            repository.kubernetes,
            served_api_versions(first_layer),
            str(lookup(settings.body, "data", "kustomize.buildOptions", default="")) if settings else None,
        )
        self._home = settings.id.namespace if settings else "argocd"
        self._readings: dict[str, Reading] = {}
        self._followed: set[tuple[str, str]] = set()
        self._guessed: set[str] = set()
        self._result = Apps(
            settings=lookup(settings.body, "data", default={}) if settings else None, home=self._home
        )

    def run(self) -> Apps:
        skipped = []
        for file in self._repository.layout.skipped:
            with contextlib.suppress(InputError):  # it may be anything; an app that reads it will say more
                skipped += reader.manifests_in(file.path, file.text)
        roots = [each for each in self._first_layer if is_application(each)]
        self._tree.learn(
            pair for each in (*roots, *filter(is_application, skipped)) for pair in pointers(each)
        )
        self._read(self._declared())
        self._read(self._wanted(roots))
        self._read([self._loose(path) for path in sorted({e.file for e in skipped} - self._tree.used)])
        self._read_stray_files()
        self._read_strays()
        self._retry_charts()
        return self._finish()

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
        declared = {self._tree.local(each.path) for each in self._repository.cluster.deploy}
        found = []
        for each in filter(is_application, objects):
            if (each.id.kind, each.id.name) in self._followed:
                continue
            self._followed.add((each.id.kind, each.id.name))
            asked = apps_of(Scopes().place(each, self._home), self._tree, self._all_objects, declared)
            asked.report_to(self._result)
            found += asked.apps
        # What cluster.yaml says of a folder counts instead of what is discovered.
        return [each for each in found if not declared & self._folders(each)]

    def _folders(self, wanted: AppSpec) -> set[str]:
        ours = (source for source in wanted.sources.values() if self._tree.is_ours(lookup(source, "repoURL")))
        return {self._tree.local(str(source["path"])) for source in ours if lookup(source, "path")}

    def _read(self, wanted: list[AppSpec]) -> None:
        while wanted:
            readings = process.parallel(self._read_one, wanted)
            for each in readings:
                self._readings[f"{each.wanted.file} {each.wanted.name} {len(self._readings)}"] = each
            wanted = self._wanted(each for reading in readings for each in reading.objects)

    def _read_one(self, wanted: AppSpec) -> Reading:
        return read_app(wanted, self._setting)

    def _read_stray_files(self) -> None:
        """Files directly in deploy/ are mostly Applications that someone applies by hand."""
        paths = (f"{DEPLOY}/{each.name}" for each in sorted(self._tree.root.glob(f"{DEPLOY}/[!.]*.y*ml")))
        for path in paths:
            if path not in self._tree.used and not path.endswith(NAMES):
                self._guessed.add(path)
                message = "no Application points here, so it was read as if applied by hand"
                fix = "move it into an app's folder"
                self._result.findings.append(
                    Finding(rule="unread", severity="note", message=message, file=path, fix=fix)
                )
                self._read([self._loose(path)])

    def _read_strays(self) -> None:
        """Folders that no app has touched are read too, each in the namespace of its name."""
        root = self._tree.root
        folders = [p.relative_to(root).as_posix() for p in sorted(root.glob(f"{DEPLOY}/[!.]*")) if p.is_dir()]
        pointed_to = any(path.startswith(f"{DEPLOY}/") for path in self._tree.used)
        strays = [each for each in folders if not self._is_used(each)]
        trials = process.parallel(self._read_one, [self._folder_app(e, None, None, file=e) for e in strays])
        # One of them may hold the Applications for the others, or be their base.
        held = [each for trial in trials for each in trial.objects if is_application(each)]
        if not pointed_to:
            pairs = (pair for each in held for pair in pointers(each))
            self._tree.learn(pair for pair in pairs if pair[1].startswith(f"{DEPLOY}/"))
        known = len(self._readings)
        self._read(self._wanted(held))
        claimed = {
            path for each in list(self._readings.values())[known:] for path in self._folders(each.wanted)
        }
        for folder, trial in zip(strays, trials, strict=True):
            borrowed = {e.file for other in trials if other is not trial for e in other.objects}
            if any(f"{path}/".startswith(f"{folder}/") for path in claimed | borrowed):
                continue
            self._readings[folder] = trial
            if pointed_to or any(_needs_namespace(each) for each in trial.objects):
                self._guessed.add(folder)
            self._result.findings.append(
                Finding(
                    rule="unread",
                    severity="warning" if folder in self._guessed else "note",
                    message=f"no Application points here, so it was read as an app "
                    f"in the namespace {trial.wanted.namespace}",
                    file=folder,
                    fix=f"add `deploy: [{{path: {folder}, namespace: ...}}]` to cluster.yaml",
                )
            )

    def _is_used(self, folder: str) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for path in self._tree.used)

    def _retry_charts(self) -> None:
        """A chart may insist on a kind that another app brings."""
        failed = [key for key, r in self._readings.items() if any(type(e) is RejectedError for e in r.errors)]
        if failed and (served := served_api_versions(self._all_objects())) != self._setting.api_versions:
            self._setting = replace(self._setting, api_versions=served)
            for key in failed:
                self._readings[key] = self._read_one(self._readings[key].wanted)

    def _all_objects(self) -> list[KubeObject]:
        return [
            *self._first_layer,
            *(each for reading in self._readings.values() for each in reading.objects),
        ]

    def _finish(self) -> Apps:
        result = self._result
        scopes = Scopes(self._all_objects(), self._repository.cluster.scopes)
        for reading in self._readings.values():
            wanted = reading.wanted
            result.apps.append(
                App(
                    **vars(wanted),
                    objects=tuple(
                        scopes.place(e, wanted.namespace) for e in reading.objects if _is_synced(e)
                    ),
                    whole=not reading.errors,
                    chart_uses=tuple(reading.chart_uses),
                    guessed=wanted.file in self._guessed,
                )
            )
            result.findings += (as_finding(error, wanted.name) for error in reading.errors)
            result.charts += [each for each in reading.charts if each not in result.charts]
            result.inexact += (as_finding(e) for e in reading.errors if isinstance(e, InexactChartError))
            result.manifests += [each for each in reading.manifests if each not in result.manifests]
            if reading.errors:
                result.gaps.add(wanted.namespace)
        return result


def _needs_namespace(each: KubeObject) -> bool:
    return not each.id.namespace and Scopes().namespaced(each.id) is not False


def _is_synced(each: KubeObject) -> bool:
    hooks = each.annotation("argocd.argoproj.io/hook") or each.annotation("helm.sh/hook")
    events = [event.strip().lower() for event in hooks.split(",") if event.strip()]
    return not events or not all(_NOT_AT_SYNC.fullmatch(event) for event in events)
