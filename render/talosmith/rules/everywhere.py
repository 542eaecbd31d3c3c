"""`check --all`: every cluster of a git repository, and the files between them."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from talosmith.model.errors import InputError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs import git
from talosmith.programs.sources import Sources
from talosmith.repo.files import read_file
from talosmith.rules.files import File
from talosmith.rules.plaintext import plaintext_secrets
from talosmith.rules.run import check
from talosmith.snapshot.clusters import Clusters


def check_all(start: Path, sources: Sources, *, quick: bool = False) -> Report:
    clusters = Clusters.find(start)
    report = clusters.report("Check", lambda root: check(root, sources, quick=quick), "incomplete")
    known = {(finding.file, finding.line, finding.rule) for finding in report.findings}
    keys = [each for each in _keys_outside(clusters) if (each.file, each.line, each.rule) not in known]
    if not keys:
        return report
    summary = f"{count(len(keys), 'error').capitalize()} outside the clusters' folders.\n{report.summary}"
    return replace(report, summary=summary, sections=(Section(findings=tuple(keys)), *report.sections))


def _keys_outside(clusters: Clusters) -> Iterator[Finding]:
    """A cluster's own check searches only its folder and its bases."""
    covered = tuple(f"{folder}/" for folder in (*clusters.names, *clusters.bases))
    for path in git.files(clusters.top) if "." not in clusters.names else ():
        with contextlib.suppress(InputError):  # not text
            if not path.startswith(covered):
                yield from plaintext_secrets(File(read_file(clusters.top, path), []))
