"""The action's own messages, as annotations."""

from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Severity
from talosmith.report.github import annotation


def error(failure: TalosmithError, severity: Severity = "error") -> None:
    print(annotation(Finding.from_error("talosmith", failure, severity)))


def note(message: str) -> None:
    error(TalosmithError(message), "note")
