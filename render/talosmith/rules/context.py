"""What a rule about objects is given: all that the cluster will hold, and the files that it comes from."""

from collections.abc import Iterator, Sequence

from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath, to_pointer
from talosmith.rules.files import File, line_at
from talosmith.snapshot.argo.apps import DEPLOY
from talosmith.snapshot.snapshot import Applied, Snapshot

UNREAD = ", as far as could be read"


class Context:
    def __init__(
        self, snapshot: Snapshot, files: Sequence[File], *, with_apps: bool, files_whole: bool
    ) -> None:
        """`files_whole` is False where a file of bootstrap/ was not even given a role."""
        self.repository = repository = snapshot.repository
        self.files = files
        self.applied = snapshot.applied() + (snapshot.applied_by_apps() if with_apps else [])
        self.apps = snapshot.apps.apps if with_apps else []
        self.gaps = (
            snapshot.apps.gaps if with_apps else {""} if (repository.root / DEPLOY).is_dir() else set()
        )
        """The namespaces of the apps that were not read; "" stands for any."""
        rendered = len(snapshot.rendering().components) == len(
            repository.layout.values | repository.layout.manifests
        )
        from_patches = any(
            u.manifest.in_patch if u.manifest else u.part == "patch" for u in snapshot.unread()
        )
        self.components_whole = files_whole and rendered and not from_patches
        """Whether all that Talos applies was read, but for `externalManifests`, which mostly hold CRDs."""
        self.first_layer_whole = self.components_whole and not snapshot.unread("download")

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
        finding = Finding(
            rule=rule,
            severity="warning" if about.app and about.app.guessed else severity,
            message=message,
            file=about.object.file,
            line=about.object.line if about.manifest else self._line(about, path, word),
            object=about.object.id,
            path=to_pointer(path) or None,
            fix=fix,
        )
        return about.app.mark(finding) if about.app else finding

    def _line(self, about: Applied, path: FieldPath, word: str) -> int | None:
        each = about.object
        documents = next((file.documents for file in self.files if file.path == each.file), [])
        if each.line:
            document = next((d for d in documents if d.line == each.line), None)
            return line_at(document, path) if document else each.line
        text = self.text_of(each.file)
        lines = (n for n, line in enumerate(text.split("\n"), 1) if word and word in line.partition("#")[0])
        return next(lines, documents[0].line if documents else None)
