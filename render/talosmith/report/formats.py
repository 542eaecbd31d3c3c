"""The four forms of a report."""

from typing import Any

from talosmith.model.findings import Finding, Report
from talosmith.report import github, markdown, text
from talosmith.report.style import PLAIN, Style

FORMATS = ("text", "json", "markdown", "github")


def format_report(report: Report, form: str, style: Style = PLAIN) -> str:
    if form == "json":
        import json

        findings = [_as_json(finding) for finding in report.findings]
        document = {
            "version": 1,
            "findings": findings,
            "summary": report.summary,
            "complete": report.complete,
        }
        return json.dumps(document, indent=2)
    if form == "markdown":
        return markdown.format_report(report)
    if form == "github":
        return github.format_report(report)
    return text.format_report(report, style)


def _as_json(finding: Finding) -> dict[str, Any]:
    fields = {name: value for name, value in vars(finding).items() if value is not None}
    if id := finding.object:
        fields["object"] = {"kind": id.kind, "namespace": id.namespace or None, "name": id.name}
    return fields
