"""What a rule about objects is given: all that the cluster will hold, and the files that it comes from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from talosmith.model import yaml
from talosmith.model.components import Component
from talosmith.model.encrypted import MARK
from talosmith.model.errors import location
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import BUILT_IN_NAMESPACES, KubeObject
from talosmith.model.paths import FieldPath, to_pointer
from talosmith.model.scopes import defined_kind
from talosmith.rules.files import File
from talosmith.rules.names import NearMisses
from talosmith.snapshot.argo.apps import DEPLOY, App, Apps
from talosmith.snapshot.snapshot import Applied, Snapshot

UNREAD = ", as far as could be read"
ARGO_CD = {("argoproj.io", kind) for kind in ("Application", "ApplicationSet", "AppProject")}
FLUX = ("kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io", "fluxcd.controlplane.io")
"""The groups whose objects make Flux apply more."""


class Context:
    def __init__(
        self, snapshot: Snapshot, files: Sequence[File], *, with_apps: bool, files_whole: bool
    ) -> None:
        """`files_whole` is False where a file of bootstrap/ was not even given a role."""
        self.repository = repository = snapshot.repository
        self.files = files
        self._files = {file.path: file for file in files}
        self._documents: dict[str, dict[int, yaml.Document]] = {}
        self.applied = snapshot.applied() + (snapshot.applied_by_apps() if with_apps else [])
        self.terraform = snapshot.terraform
        self.apps = snapshot.apps.apps if with_apps else []
        self.argo_settings = (snapshot.apps.settings if with_apps else None) or {}
        self.gaps = (
            _gaps(snapshot.apps) if with_apps else {""} if (repository.root / DEPLOY).is_dir() else set()
        )
        """The namespaces of the apps that were not read; "" stands for any."""
        if any(about.object.id.group in FLUX for about in self.applied):
            self.gaps = self.gaps | {""}
        rendered = len(snapshot.rendering().components) == len(
            repository.layout.values | repository.layout.manifests
        )
        from_patches = any(
            u.manifest.in_patch if u.manifest else u.part == "patch" for u in snapshot.unread()
        )
        self.broken = not (files_whole and rendered)
        """Whether an error has kept a file or a chart of bootstrap/ from being read."""
        self.components_whole = not (self.broken or from_patches)
        """Whether all that Talos applies was read, but for `externalManifests`, which mostly hold CRDs."""
        self.first_layer_whole = self.components_whole and not snapshot.unread("download")

    def of_kind(self, group: str, *kinds: str) -> Iterator[KubeObject]:
        return (e.object for e in self.applied if e.object.id.group == group and e.object.id.kind in kinds)

    def of_component(self, component: Component) -> list[Applied]:
        return self._by_maker.get(id(component), [])

    def of_app(self, app: App) -> list[Applied]:
        return self._by_maker.get(id(app), [])

    @cached_property
    def _by_maker(self) -> dict[int, list[Applied]]:
        found: dict[int, list[Applied]] = {}
        for about in self.applied:
            found.setdefault(id(about.app or about.component), []).append(about)
        return found

    @cached_property
    def namespaces(self) -> dict[str, str]:
        """Each namespace that will exist, and what creates it: "" if it is there for Talos's objects."""
        found = {
            made.id.name: f"Terraform ({location(made.file, made.line)})"
            for made in self.terraform.namespaces
        }
        found |= {app.namespace: f"the app {app.name}" for app in self.apps if app.creates_namespace}
        # A misspelt `kind: Namespace` is a mistake of its own.
        kinds = NearMisses(["Namespace"])
        makers = [
            about
            for about in reversed(self.applied)
            if about.object.id.is_namespace
            or (not about.object.id.group and kinds.meant_by(about.object.id.kind))
        ]
        found |= {about.object.id.name: about.owner for about in makers if about.app}
        # The render adds each chart's, even if the chart could not be had this time.
        charts = (release.options.namespace for release in self.repository.releases.values())
        first = (about.object.id.name for about in makers if not about.app)
        return found | dict.fromkeys((*BUILT_IN_NAMESPACES, *charts, *first), "")

    @cached_property
    def misspelt_namespaces(self) -> dict[str, str]:
        """Those that nothing creates, each with the one that is meant."""
        known = NearMisses(self.namespaces)
        absent = {about.object.id.namespace for about in self.applied} - self.namespaces.keys()
        return {name: meant for name in absent if (meant := known.meant_by(name))}

    @cached_property
    def argo_cd_by_hand(self) -> set[str]:
        """Argo CD's namespaces, if Talos does not install it. Whoever does may well install more."""
        if any(not about.app and defined_kind(about.object) in ARGO_CD for about in self.applied):
            return set()
        return {about.object.id.namespace for about in self.applied if about.object.id.group_kind in ARGO_CD}

    def text_of(self, path: str) -> str:
        return self._files[path].source.text if path in self._files else ""

    def has_ciphertext(self, path: str) -> bool:
        return path in self._with_ciphertext

    @cached_property
    def _with_ciphertext(self) -> set[str]:
        return {file.path for file in self.files if MARK in file.source.text}

    def documents_of(self, path: str) -> dict[int, yaml.Document]:
        """By their lines."""
        if path not in self._documents:
            documents = self._files[path].documents if path in self._files else []
            self._documents[path] = {document.line: document for document in documents}
        return self._documents[path]

    def finding(
        self,
        rule: str,
        severity: Severity,
        about: Applied,
        message: str,
        fix: str,
        path: FieldPath = (),
        word: str = "",
    ) -> Finding:
        """`word` helps to find the line in the values from which a chart made the object."""
        about = self._in_values(about, word)
        finding = Finding(
            rule=rule,
            severity="warning" if severity == "error" and about.app and about.app.guessed else severity,
            message=message,
            file=about.object.file,
            line=about.object.line if about.manifest else self._line(about, path, word),
            object=about.object.id,
            path=to_pointer(path) or None,
            fix=fix,
        )
        return about.app.mark(finding) if about.app else finding

    def _in_values(self, about: Applied, word: str) -> Applied:
        """What a chart makes names its last values file. The word may stand in a base's."""
        release = (
            None if about.app or about.object.line else self.repository.releases.get(about.component.name)
        )
        files = (file for file in reversed(release.files if release else ()) if word and word in file.text)
        return next((replace(about, object=replace(about.object, file=file.path)) for file in files), about)

    def _line(self, about: Applied, path: FieldPath, word: str) -> int | None:
        each = about.object
        documents = self.documents_of(each.file)
        if each.line:
            document = documents.get(each.line)
            return document.line_of(path) if document else each.line
        return _line_with(word, self.text_of(each.file)) or next(iter(documents), None)


def _line_with(word: str, text: str) -> int | None:
    """The first that has the word outside a comment."""
    at = text.find(word) if word else -1
    while at >= 0 and "#" in text[text.rfind("\n", 0, at) + 1 : at + len(word)]:
        at = text.find(word, at + 1)
    return text.count("\n", 0, at) + 1 if at >= 0 else None


def _gaps(apps: Apps) -> set[str]:
    partly_read = [app for app in apps.apps if not app.whole]
    gaps = apps.gaps | {made.id.namespace for app in partly_read for made in app.objects if made.id.namespace}
    # A manifest that could not be had often creates the namespace that its address names.
    unread = " ".join(finding.message for finding in apps.findings if finding.rule == "unread")
    for address in re.findall(r"https?://[^/\s]+/([^\s)]+)", unread):
        gaps |= {*re.findall(r"[\w-]+", address), *re.findall(r"\w+", address)}
    failed = {finding.app for finding in apps.findings if finding.rule == "invalid-input"}
    # An app in Argo CD's own namespace mostly holds further apps.
    if any(app.name in failed and app.namespace == apps.home for app in partly_read):
        gaps.add("")
    return gaps
