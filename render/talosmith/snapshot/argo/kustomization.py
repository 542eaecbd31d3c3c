"""Building a kustomization, with no download unasked and nothing written into the repository.

Charts, files by URL and plugins are dealt with here. kustomize then builds a twin of the repository,
made of links, in which the kustomizations name the results.
"""

import posixpath
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, InputError, RejectedError
from talosmith.model.objects import KubeObject, to_stream
from talosmith.model.paths import items_at, leaves, lookup
from talosmith.programs import kustomize
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.charts import Values, is_from_crds_folder, objects_in
from talosmith.snapshot.argo.reader import Reading, manifests_in
from talosmith.snapshot.argo.tree import without_login

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_RESOURCES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_FILE_KEYS = {"path", "paths", "files", "envs", "env", "crds", "configurations", "patchesStrategicMerge"}
_REMOTE = re.compile(r"([a-z+]+://|git::|[\w-]+@[\w.-]+:|github\.com[/:]).*", re.IGNORECASE)
_FILE_URL = re.compile(r"https?://[^?@]+\.(ya?ml|json)")
_OVERRIDES = ("namespace", "namePrefix", "nameSuffix", "commonLabels", "commonAnnotations", "patches")
_FETCHED = "talosmith-fetched.yaml"


def kustomization_in(root: Path, folder: str) -> str | None:
    return next((posixpath.join(folder, name) for name in NAMES if (root / folder / name).is_file()), None)


def read_kustomization(reading: Reading, folder: str, overrides: Any) -> None:
    """`overrides` is the Application's `kustomize`."""
    build = _Build(reading)
    file = build.visit(folder, overrides)
    try:
        output = build.run(folder)
    except RejectedError as error:
        # With a part left out or fetched by kustomize, the fault need not be the user's.
        kind = UnreadError if build.doubtful else InputError
        raise kind(error.message, file=file, fix=error.fix) from None
    built = objects_in(yaml.load_documents(output, file), file, generated=True)
    reading.objects += [build.traced(each) for each in built]


class _Build:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._tree = reading.setting.tree
        self._files: set[str] = set()
        self._rewritten: dict[str, str] = {}
        self._written: list[KubeObject] = []
        self.doubtful = False

    def visit(self, folder: str, overrides: Any = None) -> str:
        file, text = self._reading.text(kustomization_in(self._tree.root, folder) or folder)
        if file in self._files:
            return file
        self._files.add(file)
        document = yaml.load_documents(text, file)[0]
        original = document.value if isinstance(document.value, dict) else {}
        changed = {key: item for key, item in original.items() if key not in ("helmCharts", "helmGlobals")}
        for key in _OVERRIDES:
            if value := lookup(overrides, key):
                changed[key] = [*items_at(original, key), *value] if isinstance(value, list) else value
        if more := items_at(overrides, "components"):
            changed["components"] = [*items_at(original, "components"), *more]
        fetched = [each for found in self._charts(folder, file, document) for each in found]
        for key in (*_RESOURCES, *_PLUGINS):
            if entries := items_at(changed, key):
                changed[key] = [e for e in entries if self._keep(str(e), key, folder, file, fetched)]
        self._note_files(changed, folder)
        if fetched:
            self._rewritten[posixpath.join(folder, _FETCHED)] = to_stream(fetched)
            changed["resources"] = [*items_at(changed, "resources"), _FETCHED]
        if changed != original:
            self._rewritten[file] = yaml.dump(_without_literals(changed))
        return file

    def run(self, folder: str) -> str:
        setting = self._reading.setting
        offline = setting.sources.offline
        if not self._rewritten:
            any_file = setting.build_options is None or "LoadRestrictionsNone" in setting.build_options
            root = self._tree.root
            return kustomize.build(root / folder, root=root, offline=offline, any_file=any_file)
        with tempfile.TemporaryDirectory(prefix="talosmith-") as name:
            for path in self._files | self._rewritten.keys():
                (twin := Path(name, path)).parent.mkdir(parents=True, exist_ok=True)
                if path in self._rewritten:
                    twin.write_text(self._rewritten[path], "utf-8")
                else:
                    twin.symlink_to(self._tree.root / path)
            return kustomize.build(Path(name, folder), root=Path(name), offline=offline, any_file=True)

    def traced(self, built: KubeObject) -> KubeObject:
        """The object with the place where it was written. A prefix or a suffix may have changed its name."""
        alike = [
            e for e in self._written if e.id.group_kind == built.id.group_kind and e.id.name in built.id.name
        ]
        origin = max(
            alike, key=lambda e: (len(e.id.name), e.id.namespace == built.id.namespace), default=None
        )
        return replace(built, file=origin.file, line=origin.line) if origin else built

    def _keep(self, entry: str, key: str, folder: str, file: str, fetched: list[KubeObject]) -> bool:
        """Whether kustomize should get an entry of one of its lists."""
        if "\n" in entry:
            return self._built_in(entry, folder, file)
        if _REMOTE.fullmatch(entry):
            return self._remote(entry, file, fetched)
        path = self._tree.inside(folder, entry)
        if kustomization_in(self._tree.root, path):
            self.visit(path)
            return True
        if not (self._tree.root / path).is_file():
            raise InputError(
                f"{key} names {entry}, which is neither a file nor a folder with a kustomization",
                file=file,
                line=yaml.load_documents(self._reading.text(file)[1], file)[0].line_of((key,)),
                fix="mend the path, or remove the entry",
            )
        text = self._reading.text(path)[1]
        self._files.add(path)
        if key in _PLUGINS:
            return self._built_in(text, folder, path)
        self._written += manifests_in(path, text)
        return True

    def _remote(self, entry: str, file: str, fetched: list[KubeObject]) -> bool:
        sources = self._reading.setting.sources
        if _FILE_URL.fullmatch(entry):
            manifest = ExternalManifest(entry.rpartition("/")[2], entry)
            self._reading.manifests.append(manifest)
            try:
                fetched += sources.manifest(manifest).objects
            except DownloadError as error:
                self._leave_out(error.message, file, error.fix)
            return False
        self.doubtful = True
        if sources.offline:
            self._leave_out(
                f"{without_login(entry)} was not read, since --offline is set", file, "run online"
            )
        return not sources.offline

    def _built_in(self, text: str, folder: str, file: str) -> bool:
        configs = yaml.load_all(text, file)
        for each in configs:
            if (
                lookup(each, "apiVersion") != "builtin"
                or lookup(each, "kind") == "HelmChartInflationGenerator"
            ):
                fix = "list the Secrets that it makes under `check.secrets` in cluster.yaml"
                self._leave_out(f"talosmith does not run the plugin {lookup(each, 'kind')}", file, fix)
                return False
            self._note_files(each, folder)
        return True

    def _leave_out(self, message: str, file: str, fix: str | None) -> None:
        self.doubtful = True
        self._reading.fail(UnreadError(message, file=file, fix=fix))

    def _note_files(self, config: Any, folder: str) -> None:
        """Patches, env files and the like."""
        for path, value in leaves(config):
            key = next((step for step in reversed(path) if isinstance(step, str)), "")
            is_spec = {"fieldSpecs", "fields", "target", "literals", "commonLabels", "pairs"} & set(path)
            if key not in _FILE_KEYS or is_spec or not isinstance(value, str) or "\n" in value:
                continue
            name = value.partition("=")[2] if key == "files" and "=" in value else value
            if _REMOTE.fullmatch(name):
                self.doubtful = True
                if self._reading.setting.sources.offline:
                    raise UnreadError(
                        f"it needs {without_login(name)}, and --offline is set", fix="run online"
                    )
            elif (self._tree.root / folder / name).is_file():
                self._files.add(found := self._tree.inside(folder, name))
                self._tree.used.add(found)

    def _charts(self, folder: str, file: str, document: yaml.Document) -> Iterator[list[KubeObject]]:
        reading = self._reading
        for index, entry in enumerate(items_at(document.value, "helmCharts")):
            name = str(lookup(entry, "name"))
            if repository := lookup(entry, "repo"):
                title, chart = reading.archive(repository, name, lookup(entry, "version"))
            else:
                home = str(lookup(document.value, "helmGlobals", "chartHome", default="charts"))
                title, chart = name, self._tree.root / self._tree.inside(folder, home, name)
            first = [lookup(entry, "valuesFile")] if lookup(entry, "valuesFile") else []
            layers = [reading.values_file(folder, str(each)) for each in first]
            if isinstance(inline := lookup(entry, "valuesInline"), dict):
                layers.append(Values(inline, file, document.line, ("helmCharts", index, "valuesInline")))
            layers += [reading.values_file(folder, str(e)) for e in items_at(entry, "additionalValuesFiles")]
            objects = reading.render(
                title,
                chart,
                layers,
                release=str(lookup(entry, "releaseName", default="release-name")),
                namespace=str(lookup(entry, "namespace") or lookup(document.value, "namespace") or "default"),
                file=file,
            )
            keep_all = lookup(entry, "includeCRDs")
            yield [_without_data(each) for each in objects if keep_all or not is_from_crds_folder(each)]


def _without_literals(kustomization: dict[str, Any]) -> dict[str, Any]:
    """The twin is on disk, so it gets a secret's name and not its value."""
    generators = [
        each | {"literals": [f"{str(text).partition('=')[0]}=masked" for text in items_at(each, "literals")]}
        for each in items_at(kustomization, "secretGenerator")
        if isinstance(each, dict)
    ]
    return kustomization | ({"secretGenerator": generators} if generators else {})


def _without_data(each: KubeObject) -> KubeObject:
    if not each.id.is_secret:
        return each
    held = {key: each.body[key] for key in ("data", "stringData") if isinstance(each.body.get(key), dict)}
    return each.changed(each.body | {key: dict.fromkeys(names, "e30=") for key, names in held.items()})
