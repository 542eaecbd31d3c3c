"""The findings and reports of `check`, `diff`, `drift` and `rehearse`."""

import itertools
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from talosmith.model.errors import TalosmithError
from talosmith.model.objects import ObjectId

Severity = Literal["error", "warning", "note"]
DANGERS = "Dangers"
"""The title of the section that a reader must not miss."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One statement about a repository or a cluster. Any secret in it is already masked."""

    rule: str
    severity: Severity
    message: str
    file: str | None = None
    line: int | None = None
    object: ObjectId | None = None
    path: str | None = None
    """A JSON Pointer into the object."""
    fix: str | None = None
    detail: str | None = None
    """Preformatted lines that back the message up, such as a line diff."""
    app: str | None = None
    """The name of the Argo CD app that it is about."""
    cluster: str | None = None
    """The cluster's name, in a report on all the clusters of a git repository."""

    @classmethod
    def from_error(cls, rule: str, error: TalosmithError, severity: Severity = "error") -> "Finding":
        return cls(
            rule=rule,
            severity=severity,
            message=error.message,
            file=error.file,
            line=error.line,
            fix=error.fix,
        )


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str = ""
    findings: tuple[Finding, ...]
    folded: bool = False
    """Markdown hides it behind its title."""
    numbered: bool = False
    """Its findings are steps, in order."""
    cluster: str = ""
    """Which one it is about, in a report on several."""


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    summary: str
    """One closing line: what was looked at, and what came of it."""
    sections: tuple[Section, ...] = ()
    differs: bool = False
    """Differences were found, even if none of them is an error."""
    complete: bool = True
    """False if part of the job could not be done."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for section in self.sections for finding in section.findings)

    def seen_from(self, folder: str) -> "Report":
        """With each `file` counted from another folder, from which `folder` leads to the cluster's."""

        def moved(finding: Finding) -> Finding:
            return replace(
                finding, file=finding.file and posixpath.normpath(posixpath.join(folder, finding.file))
            )

        sections = (replace(each, findings=tuple(map(moved, each.findings))) for each in self.sections)
        return replace(self, sections=tuple(sections))

    @property
    def exit_code(self) -> int:
        if not self.complete:
            return 2
        return 1 if self.differs or any(finding.severity == "error" for finding in self.findings) else 0


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def some(names: Sequence[str], noun: str) -> str:
    """A few by name, or how many there are."""
    return ", ".join(names) if len(names) <= 3 else count(len(names), noun)


def first_of(names: Collection[str], most: int) -> str:
    """The first ones by name, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(itertools.islice(names, most)) + more
