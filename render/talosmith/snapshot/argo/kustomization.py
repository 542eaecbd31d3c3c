"""Building a kustomization, with no hidden download and nothing written into the repository.

Charts, files by URL and plugins are dealt with here. kustomize then edits and builds a twin of the
repository, in which the kustomizations name the results.
"""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, InputError, RejectedError, TalosmithError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, leaves, lookup
from talosmith.model.urls import without_login
from talosmith.programs import kustomize
from talosmith.snapshot.argo import helm_charts
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.charts import objects_in
from talosmith.snapshot.argo.options import Source, as_text, capabilities
from talosmith.snapshot.argo.reader import Reading, as_unread, manifests_in, not_at_hand
from talosmith.snapshot.argo.tree import BY_HAND
from talosmith.snapshot.argo.twin import Twin

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_RESOURCES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_FILE_KEYS = {"path", "paths", "files", "envs", "env", "crds", "configurations", "patchesStrategicMerge"}
_NOT_FILES = {"fieldSpecs", "fields", "target", "labels", "annotations", "commonLabels", "commonAnnotations"}
_REMOTE = re.compile(r"([a-z+]+://|git::|[\w-]+@[\w.-]+:|github\.com[/:]).*", re.IGNORECASE)
_FILE_URL = re.compile(r"https?://[^?@]+\.(ya?ml|json)")
_FETCHED = "talosmith-fetched.yaml"
# Each plugin is named as unread where it is used, and the order of objects means nothing to Argo CD.
_BUILD_OPTIONS = (
    "--enable-helm",
    "--load-restrictor",
    "--enable-alpha-plugins",
    "--enable-exec",
    "--reorder",
)
_LABEL_FLAGS = {
    "forceCommonLabels": "--force",
    "labelWithoutSelector": "--without-selector",
    "labelIncludeTemplates": "--include-templates",
}


def kustomization_in(reading: Reading, folder: str) -> str | None:
    return next((reading.look(folder, name) for name in NAMES if reading.is_file(folder, name)), None)


def read_kustomization(reading: Reading, source: Source, folder: str, flags: str | None, set_in: str) -> None:
    """`flags` are those of `kustomize build`, if they are known, and `set_in` says where they are set."""
    if not (file := kustomization_in(reading, folder)):
        tool = "plugin" if source.get("plugin") else "kustomize"
        raise InputError(
            f"its `{tool}` options make Argo CD build {folder}, but there is no kustomization.yaml",
            fix=f"remove `{tool}` from the source, or correct its path",
        )
    build = _Build(reading, source, flags, set_in)
    build.visit(file, "", is_top=True)
    if reading.paths_only:
        return
    try:
        reading.objects += build.run(folder, file)
    except RejectedError as error:
        # With a part left out, or fetched by kustomize, the fault need not be the user's.
        if build.left_out:
            build.left_out.message += "; without that, kustomize cannot build the rest"
        else:
            kind = UnreadError if build.fetches else InputError
            raise kind(error.message, file=file, fix=error.fix) from None


def _edits(source: Source) -> Iterator[tuple[list[str], list[str]]]:
    """The `kustomize edit` commands that Argo CD runs, with their values."""
    options = source.get("kustomize")
    for key in ("namePrefix", "nameSuffix", "namespace"):
        if value := as_text(lookup(options, key)):
            yield ["set", key.lower()], [value]
    if images := items_at(options, "images"):
        yield ["set", "image"], [source.expanded(image) for image in images]
    if replicas := items_at(options, "replicas"):
        yield ["set", "replicas"], [f"{lookup(entry, 'name')}={lookup(entry, 'count')}" for entry in replicas]
    if isinstance(labels := lookup(options, "commonLabels"), dict) and labels:
        flags = [flag for key, flag in _LABEL_FLAGS.items() if lookup(options, key)]
        yield ["add", "label", *flags], [f"{key}:{source.expanded(item)}" for key, item in labels.items()]
    if isinstance(annotations := lookup(options, "commonAnnotations"), dict) and annotations:
        flags = ["--force"] if lookup(options, "forceCommonAnnotations") else []
        spell = source.expanded if lookup(options, "commonAnnotationsEnvsubst") else as_text
        yield ["add", "annotation", *flags], [f"{key}:{spell(item)}" for key, item in annotations.items()]


class _Build:
    def __init__(self, reading: Reading, source: Source, flags: str | None, set_in: str) -> None:
        self._reading, self._options = reading, source.get("kustomize")
        self._root = reading.setting.tree.root
        self._twin = Twin(reading.setting.tree)
        self._edits = list(_edits(source))
        self._written: list[KubeObject] = []
        self.left_out: TalosmithError | None = None
        self.fetches = False
        self._set_in = set_in
        # A plugin's kustomize is not told of the cluster's kinds, so neither are its charts.
        self._cluster = {"api_versions": ()} if source.get("plugin") else capabilities(self._options)
        self._may_use_helm = flags is None or bool(re.search(r"--enable-helm(?!=false)", flags))
        self._any_file = flags is None or "LoadRestrictionsNone" in flags
        for flag in re.findall(r"(?<!\S)-[\w-]+", flags or ""):
            if flag not in _BUILD_OPTIONS:
                message = f"talosmith does not support {flag} in {set_in}"
                self._leave_out(UnreadError(message, fix=BY_HAND), reading.wanted.file)

    def visit(self, file: str, namespace: str, *, is_top: bool = False, plugins_of: str = "") -> None:
        """`namespace` is the parent's. With `plugins_of`, its resources are the plugins of that folder."""
        if file in self._twin.linked:
            return
        self._twin.linked.add(file)
        folder = self._reading.look(posixpath.dirname(file) or ".")
        document = yaml.load_documents(self._reading.text(file)[1], file)[0]
        original = document.value if isinstance(document.value, dict) else {}
        changed = {key: item for key, item in original.items() if key not in helm_charts.KEYS}
        namespace = as_text(lookup(original, "namespace")) or namespace
        if "helmCharts" in original:
            changed.setdefault("resources", [])  # kustomize refuses a file with nothing left in it
        if is_top:
            changed |= self._appended(original, folder)
            namespace = as_text(lookup(self._options, "namespace")) or namespace
        fetched = self._charts(folder, file, document, namespace)
        for key in (*_RESOURCES, *_PLUGINS):
            owner = folder if key in _PLUGINS else plugins_of
            if entries := items_at(changed, key):
                changed[key] = [
                    e for e in entries if self._keep(str(e), key, file, namespace, owner, fetched)
                ]
        self._note_files(changed, folder, file)
        if fetched:
            self._twin.write_objects(posixpath.normpath(f"{folder}/{_FETCHED}"), fetched)
            changed["resources"] = [*items_at(changed, "resources"), _FETCHED]
        if changed != original or (is_top and self._edits):
            self._twin.write_kustomization(file, changed)
            self._note_hashes(file, document)

    def run(self, folder: str, file: str) -> list[KubeObject]:
        tree, offline = self._reading.setting.tree, self._reading.setting.sources.offline
        folder = tree.from_top(folder)
        if self._twin.written:
            with self._twin.on_disk() as top:
                for command, values in self._edits:
                    kustomize.edit(top / folder, command, values)
                # The twin's links lead out of it, so `_load` has held the files to their folders.
                output = kustomize.build(top / folder, root=top, offline=offline, any_file=True)
        else:
            output = kustomize.build(
                tree.top / folder, root=tree.top, offline=offline, any_file=self._any_file
            )
        objects = objects_in(yaml.load_documents(output, file), file, generated=True)
        return [self._traced(self._twin.restored(built)) for built in objects]

    def _appended(self, kustomization: Any, folder: str) -> dict[str, list[Any]]:
        """The lists to which the Application adds."""
        present = items_at(kustomization, "components")
        components = [str(name) for name in items_at(self._options, "components") if name not in present]
        if lookup(self._options, "ignoreMissingComponents"):
            components = [n for n in components if (self._root / self._reading.look(folder, n)).exists()]
        added = {"patches": items_at(self._options, "patches"), "components": components}
        return {key: [*items_at(kustomization, key), *more] for key, more in added.items() if more}

    def _traced(self, built: KubeObject) -> KubeObject:
        """The object with the place where it was written. A prefix or a suffix may have changed its name."""
        alike = [
            e for e in self._written if e.id.group_kind == built.id.group_kind and e.id.name in built.id.name
        ]
        origin = max(
            alike, key=lambda e: (len(e.id.name), e.id.namespace == built.id.namespace), default=None
        )
        return replace(built, file=origin.file, line=origin.line) if origin else built

    def _keep(
        self, entry: str, key: str, file: str, namespace: str, plugins_of: str, fetched: list[KubeObject]
    ) -> bool:
        """Whether kustomize should get an entry of one of its lists."""
        reading, folder = self._reading, posixpath.dirname(file) or "."
        if "\n" in entry:
            return self._built_in(entry, folder, file)
        if _REMOTE.fullmatch(entry):
            return self._remote(entry, file, fetched)
        if reading.is_file(folder, entry):
            path = self._load(folder, entry, file)
            if plugins_of:
                text = reading.text(path)[1]
                configs = [document for document in yaml.load_documents(text, path) if document.value]
                if key != "generators" or not all(helm_charts.is_generator(c.value) for c in configs):
                    return self._built_in(text, plugins_of, path)
                for config in configs:
                    fetched += self._charts(folder, path, config, namespace)
                return False
            if not reading.paths_only:
                self._trace(path)
        elif base := kustomization_in(reading, reading.look(folder, entry)):
            self.visit(base, namespace, plugins_of=plugins_of)
        else:
            raise InputError(
                f"{key} names {entry}, which is neither a file nor a folder with a kustomization",
                file=file,
                line=yaml.load_documents(reading.text(file)[1], file)[0].line_of((key,)),
                fix="correct the path, or remove the entry",
            )
        return True

    def _trace(self, path: str) -> None:
        # kustomize is the judge of this file: it takes local configuration that has no name, for one.
        with contextlib.suppress(InputError):
            self._written += manifests_in(*self._reading.text(path))

    def _load(self, folder: str, name: str, file: str) -> str:
        """The path of a file that kustomize will load for the kustomization in `folder`."""
        path = self._reading.look(folder, name)
        tree = self._reading.setting.tree
        real_path, real_folder = (Path(tree.from_top(tree.real(place))) for place in (path, folder))
        if not self._any_file and not real_path.is_relative_to(real_folder):
            raise InputError(
                f"Argo CD refuses {name}, since that file is not in or below {folder}",
                file=file,
                fix="name a folder with a kustomization, or add "
                f"`--load-restrictor LoadRestrictionsNone` to {self._set_in}",
            )
        tree.used.add(path)
        if self._reading.is_file(path):  # through a link to a folder, the twin could write to the user's
            self._twin.linked.add(path)
        return path

    def _remote(self, entry: str, file: str, fetched: list[KubeObject]) -> bool:
        sources = self._reading.setting.sources
        if _FILE_URL.fullmatch(entry):
            manifest = ExternalManifest(entry.rpartition("/")[2], entry)
            self._reading.manifests.append(manifest)
            try:
                fetched += [] if self._reading.paths_only else sources.manifest(manifest).objects
            except DownloadError as error:
                self._leave_out(UnreadError(error.message, fix=error.fix), file)
            return False
        self.fetches = True
        if sources.offline:
            message = f"{without_login(entry)} was not read, since --offline is set"
            self._leave_out(UnreadError(message, fix="run without --offline"), file)
        return not sources.offline

    def _built_in(self, text: str, folder: str, file: str) -> bool:
        for config in yaml.load_all(text, file):
            kind = lookup(config, "kind")
            if lookup(config, "apiVersion") != "builtin" or kind == helm_charts.GENERATOR:
                fix = "list the Secrets that it makes under `check.secrets` in cluster.yaml"
                self._leave_out(UnreadError(f"talosmith does not run the plugin {kind}", fix=fix), file)
                return False
            self._note_files(config, folder, file)
        return True

    def _leave_out(self, error: TalosmithError, file: str) -> None:
        self.left_out = error
        error.file = error.file or file
        self._reading.fail(error)

    def _note_files(self, config: Any, folder: str, file: str) -> None:
        """Patches, env files and the like."""
        for path, value in leaves(config):
            key = next((step for step in reversed(path) if isinstance(step, str)), "")
            if key not in _FILE_KEYS or _NOT_FILES & set(path) or not isinstance(value, str) or "\n" in value:
                continue
            name = value.partition("=")[2] if key == "files" and "=" in value else value
            if _REMOTE.fullmatch(name):
                self.fetches = True
                if self._reading.setting.sources.offline:
                    raise UnreadError(
                        f"it needs {without_login(name)}, and --offline is set", fix="run without --offline"
                    )
            elif os.path.isfile(self._root / folder / name):  # noqa: PTH113
                self._load(folder, name, file)
            else:
                with contextlib.suppress(InputError):  # it need not be a file's name at all
                    self._reading.look(folder, name)

    def _note_hashes(self, file: str, document: yaml.Document) -> None:
        for generator in items_at(document.value, "secretGenerator"):
            options = (lookup(generator, "options"), lookup(document.value, "generatorOptions"))
            if lookup(generator, "literals") and not any(lookup(o, "disableNameSuffixHash") for o in options):
                self._reading.note(
                    "unread",
                    f"the hash in the name of the Secret {lookup(generator, 'name')} differs from the one "
                    "that Argo CD computes, since talosmith keeps its literals out of temporary files",
                    "move the literals to a file under `envs`",
                    file,
                    document.line_of(("secretGenerator",)),
                )

    def _charts(self, folder: str, file: str, document: yaml.Document, namespace: str) -> list[KubeObject]:
        entries = helm_charts.entries_in(file, document, namespace)
        if entries and not self._may_use_helm:
            raise InputError(
                f"Argo CD refuses a chart in a kustomization: {self._set_in} lacks --enable-helm",
                file=file,
                line=document.line_of(("helmCharts",)),
                fix="add that flag there; the argo-cd chart has these settings under `configs`",
            )
        for error in (unread := helm_charts.unread_fields(file, document)):
            self._leave_out(error, file)
        objects = []
        for entry in entries:
            try:
                for name in helm_charts.values_files(entry):
                    if _REMOTE.fullmatch(name):
                        raise not_at_hand(name)
                    self._load(folder, name, file)
                objects += helm_charts.render_entry(self._reading, entry, folder, self._cluster)
            except (UnreadError, DownloadError) as error:
                self._leave_out(error, file)
            except InputError as error:
                if not unread:
                    raise
                self._leave_out(as_unread(error), file)
        return list(map(helm_charts.marked, objects)) if namespace else objects
