"""Reports as GitHub Actions annotations."""

from talosmith.model.findings import Finding, Report
from talosmith.report.text import app_label, printable

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def format_report(report: Report) -> str:
    lines = [annotation(each, section.cluster) for section in report.sections for each in section.findings]
    return "\n".join([*lines, printable(report.summary.replace("\n", " "))])


def annotation(finding: Finding, cluster: str = "") -> str:
    properties = {"file": finding.file, "line": finding.file and finding.line, "title": finding.rule}
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items() if value)
    lines = (
        ": ".join(
            str(part) for part in (cluster, app_label(finding), finding.object, finding.message) if part
        ),
        finding.detail,
        finding.fix and f"fix: {finding.fix}",
    )
    return f"::{_LEVELS[finding.severity]} {listed}::{_data(chr(10).join(filter(None, lines)))}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
