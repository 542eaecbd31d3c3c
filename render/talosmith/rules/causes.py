"""Merging findings with one cause. Rules report each object, so that `check.ignore` can name just one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

from talosmith.model.errors import location
from talosmith.model.findings import Finding, Severity, count


@dataclass(frozen=True, kw_only=True)
class Effect(Finding):
    cause: str
    """The same for the findings of one rule that have one cause. For notes, it is their common message."""


_FEW = 3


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


def fold_unread(findings: Sequence[Finding]) -> list[Finding]:
    """More than a few unread parts with one fix have one cause, such as a plugin or `--offline`."""
    groups: dict[str | None, list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        if (finding.rule, finding.severity) == ("unread", "warning") and finding.app:
            groups.setdefault(finding.fix, []).append(finding)
    many = [group for group in groups.values() if len({finding.message for finding in group}) > _FEW]
    folded = {finding for group in many for finding in group}
    return [finding for finding in findings if finding not in folded] + list(map(_as_one_unread, many))


def _as_one_unread(group: Sequence[Finding]) -> Finding:
    first, apps = group[0], count(len({finding.app for finding in group}), "app")
    lines = (f"{location(finding.file, finding.line)}: {finding.message}" for finding in group)
    message = f"{apps} could not be read in full"
    return replace(Finding(**_fields(first)), message=message, detail="\n".join(lines), app=None)


def _merged(cause: str, group: Sequence[Finding]) -> Finding:
    first = min(group, key=lambda finding: get_args(Severity).index(finding.severity))
    messages = dict.fromkeys(finding.message for finding in group)
    if first.severity == "note" and len(messages) > 1:
        return replace(first, message=cause, detail="\n".join(sorted(messages)))
    lines = dict.fromkeys(_line(finding, with_path=len(messages) > 1) for finding in group)
    return replace(first, detail="\n".join(lines)) if len(lines) > 1 else first


def _line(finding: Finding, *, with_path: bool) -> str:
    subject = finding.object or (finding.app and f"the app {finding.app}")
    parts = (location(finding.file, finding.line), subject, with_path and finding.path)
    return ": ".join(str(part) for part in parts if part)


def _fields(finding: Finding) -> dict[str, Any]:
    return {field.name: getattr(finding, field.name) for field in fields(Finding)}
