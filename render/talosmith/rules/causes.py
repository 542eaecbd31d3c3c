"""One cause is one finding. Rules report each object, so that `check.ignore` can cover just that one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

from talosmith.model.errors import location
from talosmith.model.findings import Finding, Severity


@dataclass(frozen=True, kw_only=True)
class Effect(Finding):
    cause: str
    """The same for the findings of one rule that have one cause. For notes, it is their common message."""


def caused_by(cause: str, finding: Finding) -> Effect:
    return Effect(cause=cause, **_fields(finding))


def by_cause(findings: Iterable[Finding]) -> list[Finding]:
    """A cause's first and gravest finding speaks for it, with all that it affects as the detail."""
    single: list[Finding] = []
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        if isinstance(finding, Effect):
            groups.setdefault((finding.rule, finding.cause), []).append(Finding(**_fields(finding)))
        else:
            single.append(finding)
    return single + [_merged(cause, group) for (_, cause), group in groups.items()]


def _merged(cause: str, group: Sequence[Finding]) -> Finding:
    first = min(group, key=lambda finding: get_args(Severity).index(finding.severity))
    messages = dict.fromkeys(finding.message for finding in group)
    if first.severity == "note" and len(messages) > 1:
        return replace(first, message=cause, detail="\n".join(sorted(messages)))
    lines = dict.fromkeys(_line(finding, with_path=len(messages) > 1) for finding in group)
    return replace(first, detail="\n".join(lines)) if len(lines) > 1 else first


def _line(finding: Finding, *, with_path: bool) -> str:
    parts = (location(finding.file, finding.line), finding.object, with_path and finding.path)
    return ": ".join(str(part) for part in parts if part)


def _fields(finding: Finding) -> dict[str, Any]:
    return {field.name: getattr(finding, field.name) for field in fields(Finding)}
