"""Everything that the cluster will hold, and who applies it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath, to_pointer
from talosmith.repo.repository import Repository
from talosmith.rules.files import File, line_at
from talosmith.snapshot.argo import App

UNREAD = ", as far as could be read"


@dataclass(frozen=True)
class Applied:
    object: KubeObject
    app: App | None = None
    """None for Talos."""
    external: bool = False

    @property
    def owner(self) -> str:
        return f"the app {self.app.name}" if self.app else "Talos"


@dataclass(repr=False)
class Context:
    repository: Repository
    files: Sequence[File]
    applied: list[Applied] = field(default_factory=list)
    apps: Sequence[App] = ()
    first_layer_whole: bool = True
    """Whether all that Talos applies was read."""
    components_whole: bool = True
    """Likewise, but for `externalManifests`, which mostly hold CRDs."""
    gaps: set[str] = field(default_factory=set)
    """The namespaces of what was not read; "" stands for any."""

    def of_kind(self, group: str, *kinds: str) -> Iterator[KubeObject]:
        return (e.object for e in self.applied if e.object.id.group == group and e.object.id.kind in kinds)

    def text_of(self, path: str) -> str:
        return next((each.source.text for each in self.files if each.path == path), "")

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
        return Finding(
            rule=rule,
            severity="warning" if about.app and about.app.guessed else severity,
            message=message,
            file=about.object.file,
            line=about.object.line if about.external else self._line(about, path, word),
            object=about.object.id,
            path=to_pointer(path) or None,
            fix=fix,
        )

    def _line(self, about: Applied, path: FieldPath, word: str) -> int | None:
        each = about.object
        documents = next((file.documents for file in self.files if file.path == each.file), [])
        if each.line:
            document = next((d for d in documents if d.line == each.line), None)
            return line_at(document, path) if document else each.line
        text = self.text_of(each.file)
        lines = (n for n, line in enumerate(text.split("\n"), 1) if word and word in line.partition("#")[0])
        return next(lines, documents[0].line if documents else None)
