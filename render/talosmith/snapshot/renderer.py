"""From the files of bootstrap/ to their components."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from talosmith.model.components import Component, all_objects
from talosmith.model.errors import OnError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import BUILT_IN_NAMESPACES, KubeObject
from talosmith.model.scopes import Scopes
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot import expectations, namespaces, template
from talosmith.snapshot.chart_patches import patched
from talosmith.snapshot.errors import guarded
from talosmith.snapshot.hooks import drop_hooks
from talosmith.snapshot.secrets import Secrets, StandIns

_T = TypeVar("_T")


@dataclass(frozen=True)
class Rendering:
    components: list[Component]
    notes: list[Finding]
    """Warnings, and what was left out."""
    before_namespaces: list[Component]
    """The components as `Renderer.again` gives them: no Namespace is added or labelled."""
    scopes: Scopes

    @property
    def objects(self) -> list[KubeObject]:
        return all_objects(self.components)


class Renderer:
    def __init__(self, repository: Repository, sources: Sources, secrets: Secrets) -> None:
        self.repository, self.sources, self.secrets = repository, sources, secrets
        self._templated: dict[str, Component | TalosmithError] = {}
        self._templater = template.Templater(repository, sources)

    def render(self, names: Sequence[str], on_error: OnError) -> Rendering:
        """A chart is templated once. One that fails is left out, unless only `expect` or `forbid` failed."""
        if new := [name for name in names if name not in self._templated]:
            self._templated |= zip(
                new, process.parallel(self._template, new, "rendering components"), strict=True
            )
        results = [self._templated[name] for name in names]
        scopes = Scopes(
            all_objects(r for r in results if isinstance(r, Component)), self.repository.cluster.scopes
        )
        notes: list[Finding] = []
        components = []
        for result in results:
            try:
                if isinstance(result, TalosmithError):
                    raise result
                components.append(self._verified(result, scopes, notes, on_error))
            except TalosmithError as error:
                on_error(error)

        def scrubbed(error: TalosmithError) -> None:
            error.message = self.secrets.scrub(error.message)
            error.args = (error.message,)
            on_error(error)

        options = {name: each.options for name, each in self.repository.releases.items() if name in names}
        complete = namespaces.add_namespaces(components, options, scrubbed)
        namespaces.refuse_duplicates(complete, scrubbed, lambda each: self._safe_name(each, complete, scopes))
        notes += self._namespace_notes(names)
        shown = [self.secrets.scrubbed(note) for note in dict.fromkeys(notes)]
        return Rendering(complete, shown, components, scopes)

    @property
    def other_secrets(self) -> list[Secrets]:
        return self.secrets.others(self.repository.cluster.stand_ins)

    def again(self, name: str, rendering: Rendering, secrets: Secrets | None = None) -> Component:
        """One component with other `secrets`, or else a while later, for comparing with `rendering`.

        It is not verified, and gets no Namespace.
        """

        def read(opener: Secrets) -> Component:
            return self._placed(self._read(name, opener, later=not secrets), rendering.scopes, [])

        return self._guarded(name, secrets or self.secrets, read)

    def _template(self, name: str) -> Component | TalosmithError:
        try:
            return self._guarded(name, self.secrets, lambda secrets: self._read(name, secrets))
        except TalosmithError as error:
            return error

    def _guarded(self, name: str, secrets: Secrets, step: Callable[[Secrets], _T]) -> _T:
        files = self.repository.secret_files(self.repository.layout.files_of(name))
        return guarded(step, secrets, files, self.repository.cluster.stand_ins)

    def _read(self, name: str, secrets: Secrets, *, later: bool = False) -> Component:
        if release := self.repository.releases.get(name):
            return self._templater.component(release, secrets, later=later)
        return template.read_manifests(name, self.repository.layout.manifests[name], secrets)

    def _placed(self, component: Component, scopes: Scopes, notes: list[Finding]) -> Component:
        release = self.repository.releases.get(component.name)
        if release is None:
            return replace(component, objects=namespaces.place(component.objects, "default", scopes, notes))
        namespace = release.options.namespace
        kept = drop_hooks(component, notes, keyless=self.secrets.keyless)
        objects = namespaces.place(kept.objects, namespace, scopes, notes)
        objects = patched(objects, release.options.patches, notes)
        return replace(
            component,
            objects=expectations.drop(objects, release.options.drop, notes),
            extras=namespaces.place(component.extras, namespace, scopes, notes),
        )

    def _verified(
        self, component: Component, scopes: Scopes, notes: list[Finding], on_error: OnError
    ) -> Component:
        name = component.name

        def placed(secrets: Secrets, notes: list[Finding]) -> Component:
            return self._placed(
                component if secrets is self.secrets else self._read(name, secrets), scopes, notes
            )

        result = self._guarded(
            name, self.secrets, lambda secrets: placed(secrets, notes if secrets is self.secrets else [])
        )

        def verify(secrets: Secrets) -> None:
            objects = (result if secrets is self.secrets else placed(secrets, [])).objects
            expectations.verify(name, objects, self.repository.releases[name].options)

        try:
            if component.chart:
                self._guarded(name, self.secrets, verify)
        except TalosmithError as error:
            on_error(error)
        return result

    def _safe_name(self, named: KubeObject, components: list[Component], scopes: Scopes) -> str:
        """A chart may make a name out of a secret. One that it also gives with stand-ins is not such."""
        owner = next(each for each in components if named.file in each.files)
        if self.secrets.keyless or not owner.has_secrets:
            return str(named.id)
        with contextlib.suppress(TalosmithError):
            other = self._placed(
                self._read(owner.name, StandIns(self.repository.cluster.stand_ins)), scopes, []
            )
            if any(each.id == named.id for each in other.all_objects):
                return str(named.id)
        return f"a {named.id.kind} whose name may come from a secret"

    def _namespace_notes(self, names: Sequence[str]) -> list[Finding]:
        notes = []
        for name, options in self.repository.cluster.charts.items():
            labelled = options.namespace_labels or options.namespace_annotations
            if name in names and labelled and options.namespace in BUILT_IN_NAMESPACES:
                error = self.repository.cluster_file.error(
                    ("charts", name),
                    f"{options.namespace} exists before any manifest, so the chart {name} cannot label it",
                    "remove namespaceLabels and namespaceAnnotations",
                )
                notes.append(Finding.from_error("built-in-namespace", error, "warning"))
        return notes
