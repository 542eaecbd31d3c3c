"""Changes to a repository that are written together at the end, or not at all."""

import os
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.charts import ChartRef
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import ABSENT, FieldPath, find, lookup
from talosmith.repo import edits
from talosmith.repo.files import decode, read_file
from talosmith.repo.repository import Repository
from talosmith.writing.create import change_files


class Draft:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: list[Finding] = []
        self.app_charts: list[ChartRef] = []
        """Those of new apps, which `repository` does not know."""
        self._texts: dict[str, str | None] = {}
        self._read: dict[str, bytes] = {}
        # A mistake elsewhere must not stop the work; one that the work brings must.
        self._old_errors: list[TalosmithError] = []
        self._latest = ({**self._texts}, Repository.planned(root, {}, self._old_errors.append))
        self.cluster_path = self.repository().cluster_file.path

    def repository(self) -> Repository:
        """As it would be now. A fault may have left a component out."""
        if self._latest[0] != self._texts:
            self._latest = ({**self._texts}, Repository.planned(self.root, self._texts, lambda _: None))
        return self._latest[1]

    def exists(self, path: str) -> bool:
        """A file or a folder."""
        if path in self._texts:
            return self._texts[path] is not None
        return os.path.lexists(self.root / path) or any(each.startswith(f"{path}/") for each in self._texts)

    def yaml_files(self, folder: str) -> list[str]:
        """At any depth."""
        found = {p.relative_to(self.root).as_posix() for p in (self.root / folder).rglob("*") if p.is_file()}
        found |= {path for path in self._texts if path.startswith(f"{folder}/")}
        return sorted(path for path in found if path.endswith((".yaml", ".yml")) and self.exists(path))

    def read(self, path: str) -> str:
        if (text := self._texts.get(path)) is not None:
            return text
        if path not in self._read:
            read_file(self.root, path)  # explains a file that cannot be read
            self._read[path] = (self.root / path).read_bytes()
        return decode(self._read[path], path)

    def create(self, path: str, text: str) -> None:
        if self.exists(path):
            raise TalosmithError("it already exists, and is never overwritten", file=path, fix="move it away")
        self._texts[path] = text

    def replace(self, path: str, text: str | None) -> None:
        """None removes the file."""
        if self.read(path) != text:
            self._texts[path] = text

    def configure(self, path: FieldPath, value: Any, source: str = "") -> None:
        """Set an entry of cluster.yaml."""
        text = edits.put(self.read(self.cluster_path), self.cluster_path, path, value, source=source)
        self.replace(self.cluster_path, text)

    def merge(self, path: FieldPath, value: Any, source: str = "") -> None:
        """Add to an entry of cluster.yaml. What the user has set stays."""
        text = self.read(self.cluster_path)
        have = find(yaml.load(text, self.cluster_path, yaml.Reader.STRICT), path)
        inherited = lookup(self.repository().cluster_file.value, *path)
        if isinstance(value, dict) and inherited:
            for key, item in value.items():
                self.merge((*path, key), item, source)
        elif (have is ABSENT or not have) and not inherited:
            self.configure(path, value, source)
        elif isinstance(value, list) and (have is ABSENT or not have):  # a list replaces the base's
            if new := [item for item in value if item not in inherited]:
                self.configure(path, [*inherited, *new])
        elif isinstance(value, list):
            for item in value:
                if item != have and not (isinstance(have, list) and item in have):
                    text = edits.add_item(text, self.cluster_path, path, item)
            self.replace(self.cluster_path, text)

    def note(self, severity: Severity, message: str, fix: str | None = None, file: str | None = None) -> None:
        self.notes.append(Finding(rule="", severity=severity, message=message, fix=fix, file=file))

    def save(self) -> list[tuple[str, str]]:
        """What was done to each file, and its path."""
        known = {(each.file, each.message) for each in self._old_errors}

        def refuse_new(error: TalosmithError) -> None:
            if (error.file, error.message) not in known:
                raise error

        Repository.planned(self.root, self._texts, refuse_new)
        files: dict[str, bytes | None] = {}
        for path, text in sorted(self._texts.items()):
            if path in self._read:
                files[path] = None if text is None else edits.as_saved(self._read[path], text)
            elif text is not None:
                files[path] = text.encode()
        change_files(self.root, files, self._read)
        return [
            ("removed" if data is None else "changed" if path in self._read else "wrote", path)
            for path, data in files.items()
        ]
