"""The findings of a drift check, in sections and with a verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence

from talosmith.live.drift.expected import Expected
from talosmith.live.drift.observe import Observed
from talosmith.live.drift.stamps import StampComparison
from talosmith.model.findings import Finding, Report, Section, count, first_of

_MOST_NAMED = 8
_INCOMPLETE = ("unreadable", "unavailable")
_TITLES = {"downgrade": "Downgrades", "not-rolled-out": "Not rolled out"} | dict.fromkeys(
    _INCOMPLETE, "Not checked"
)
_BY_SEVERITY = {"error": "Drift", "warning": "Warnings", "note": "Notes"}
_ORDER = ("Downgrades", "Not rolled out", "Drift", "Not checked", "Warnings", "Notes")


def report(
    expected: Expected,
    observed: Sequence[Observed],
    stamps: StampComparison,
    findings: Sequence[Finding],
    remark: str,
) -> Report:
    groups = grouped(findings)
    complete, drifted = not groups["Not checked"], len({finding.object for finding in groups["Drift"]})
    verdict = "No drift" if complete else "Incomplete"
    if drifted or groups["Not rolled out"]:
        verdict = f"Drift in {count(drifted, 'object')}" if drifted else "Drift"
    summary = f"{verdict}: {', '.join(_counts(expected, observed, stamps, findings))}."
    if behind := list(dict.fromkeys([*stamps.nodes.behind, *stamps.behind])):
        summary += f" Not rolled out: {first_of(behind, _MOST_NAMED)}."
    return in_sections(groups, f"{summary} {remark}".strip())


def grouped(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {title: [] for title in _ORDER}
    for finding in findings:
        groups[_TITLES.get(finding.rule) or _BY_SEVERITY[finding.severity]].append(finding)
    return groups


def in_sections(groups: dict[str, list[Finding]], summary: str) -> Report:
    sections = (Section(title=t, findings=tuple(found), folded=t == "Notes") for t, found in groups.items())
    return Report(
        title="Drift", summary=summary, sections=tuple(sections), complete=not groups["Not checked"]
    )


def _counts(
    expected: Expected, observed: Sequence[Observed], stamps: StampComparison, findings: Sequence[Finding]
) -> Iterator[str]:
    rules = Counter(finding.rule for finding in findings)
    read = sum(each.error is None for each in observed)
    compared = {"object": read, "node": stamps.nodes.compared, "stamp": len(stamps.current)}
    yield f"{', '.join(count(n, noun) for noun, n in compared.items() if n) or '0 objects'} compared"
    for number, words in (
        (rules["unreadable"], f"{rules['unreadable']} unreadable"),
        (rules["unavailable"], f"{count(rules['unavailable'], 'external manifest')} unavailable"),
        (rules["unread"], f"{count(rules['unread'], 'private manifest')} not compared"),
        (expected.skipped_secrets, f"{count(expected.skipped_secrets, 'Secret')} skipped"),
        (expected.ignored, f"{expected.ignored} ignored"),
    ):
        if number:
            yield words
