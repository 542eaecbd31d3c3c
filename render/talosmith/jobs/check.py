"""`check`: every mistake in a repository, in one run."""

from pathlib import Path

from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.pipeline.deploy import read_deploy
from talosmith.pipeline.renderer import Renderer
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository


def check(start: Path, sources: Sources, *, quick: bool = False, deploy: bool = True) -> Report:
    """`quick` runs only the rules that need no chart. Without `deploy`, only bootstrap/ is read."""
    findings: list[Finding] = []

    def note(error: TalosmithError) -> None:
        findings.append(
            Finding.from_error("invalid-input" if isinstance(error, InputError) else "incomplete", error)
        )

    repository = Repository.open(start, note)
    if not quick:
        renderer = Renderer(repository, sources, keyless=True)
        rendering = renderer.render(on_error=note)
        if deploy:
            findings += read_deploy(renderer, rendering).findings
    return Report(
        title="talosmith check",
        summary=count(len(findings), "finding"),
        sections=(Section(findings=tuple(findings)),),
        complete=all(each.rule != "incomplete" for each in findings),
    )
