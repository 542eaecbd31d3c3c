"""The review and the drift check. Each writes its reports to the log as they come."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from talosmith.action.inputs import Inputs
from talosmith.cli import console
from talosmith.model.errors import ProgramError, TalosmithError
from talosmith.model.findings import DANGERS, Finding, Report, Section
from talosmith.model.paths import lookup
from talosmith.programs import actions, git
from talosmith.report import markdown
from talosmith.report.formats import format_report


@dataclass(frozen=True)
class Outcome:
    verdicts: tuple[Report, ...]
    """Those in which an error fails the job."""
    changes: Report | None = None

    @property
    def reports(self) -> list[Report]:
        """Those that fail the job come first."""
        failed = [report for report in self.verdicts if report.exit_code]
        passed = [report for report in self.verdicts if not report.exit_code]
        return [*failed, *filter(None, [self.changes]), *passed]

    @property
    def result(self) -> str:
        if not all(report.complete for report in self.reports):
            return "incomplete"
        if any(report.exit_code for report in self.verdicts):
            return "errors"
        return "differences" if self.changes and self.changes.exit_code else "clean"

    @property
    def dangers(self) -> int | None:
        """None where it is not known."""
        if self.changes is None or self.result == "incomplete":
            return None
        sections = (section for section in self.changes.sections if section.title == DANGERS)
        return sum(finding.severity != "note" for section in sections for finding in section.findings)

    def markdown(self, room: int) -> str:
        """In at most `room` bytes."""
        return markdown.format_reports(self.reports, room) + "\n"

    @property
    def json(self) -> str:
        whole = Report(
            title="",
            summary="\n".join(report.summary for report in self.reports),
            sections=tuple(section for report in self.reports for section in report.sections),
            complete=self.result != "incomplete",
        )
        return format_report(whole, "json") + "\n"


def review(inputs: Inputs) -> Outcome:
    from talosmith.commands.diff import diff, diff_all
    from talosmith.repo.repository import Repository
    from talosmith.rules.everywhere import check_all
    from talosmith.rules.run import check

    start, sources = inputs.start, inputs.sources()

    def compare() -> Report:
        base = _base(start, inputs.base)
        if inputs.cluster:
            return diff(Repository.open(start), sources, base)
        return diff_all(start, sources, base)

    changes = _attempt(inputs, "Changes", "not-compared", compare)
    console.show(changes)  # not as annotations, since a change is no mistake
    job = check if inputs.cluster else check_all
    mistakes = _attempt(inputs, "Check", "incomplete", partial(job, start, sources))
    print(format_report(mistakes, "github"))
    return Outcome((mistakes,), changes)


def drift(inputs: Inputs) -> Outcome:
    from talosmith.cli.commands.drift import compare

    reports = []
    for line, args in inputs.drift_commands():
        with contextlib.chdir(inputs.checkout):  # for the files that a selection names
            report = _attempt(inputs, "Drift", "unreadable", partial(compare, args))
        reports.append(replace(report, title=f"{report.title}: `{line}`") if line else report)
        print(format_report(report, "github"))
    return Outcome(tuple(reports))


def _attempt(inputs: Inputs, title: str, rule: str, job: Callable[[], Report]) -> Report:
    """A failure becomes a report with a finding of that rule. Every file counts from git's root."""
    try:
        report = job()
    except TalosmithError as error:
        section = Section(findings=(Finding.from_error(rule, error),))
        report = Report(title=title, summary="This could not be done.", sections=(section,), complete=False)
    return report.seen_from(inputs.cluster)


def _base(start: Path, given: str) -> str:
    """The revision that was given, or else the commit that the change builds on."""
    event = actions.event()
    if head := lookup(event, "pull_request", "head", "sha"):
        commit = git.resolve(start, "HEAD")
        parents = git.parents(start, commit)
        is_merge = parents[1:] == [head]
        # On `pull_request_target` it is the default branch, in which the review would find no change.
        if not is_merge and commit != head:
            raise TalosmithError(
                "the checkout is not this pull request's newest commit, nor its merge commit",
                fix="run on the event `pull_request`, and give actions/checkout no `ref`",
            )
        if not given:
            with contextlib.suppress(ProgramError):
                if is_merge:  # the parent of the newest commit would hide the pull request's other commits
                    return git.resolve(start, parents[0])[:12]
            raise TalosmithError(
                "the checkout is not this pull request's merge commit with both of its parents",
                fix="give actions/checkout `fetch-depth: 2` and no `ref`, or set the input `base`",
            )
    if given:
        return given
    before = lookup(event, "merge_group", "base_sha") or lookup(event, "before", default="")
    if not before.strip("0"):  # zeros stand for a new branch
        raise TalosmithError("this event has no base revision", fix="set the input `base`")
    return git.resolve(start, before)[:12]
