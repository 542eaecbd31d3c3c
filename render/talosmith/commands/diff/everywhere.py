"""`diff --all`: every cluster of a git repository, including those that were removed."""

from dataclasses import replace
from pathlib import Path

from talosmith.commands.diff.review import diff
from talosmith.model.findings import DANGERS, Finding, Report, Section, count
from talosmith.programs import git
from talosmith.programs.sources import Sources
from talosmith.repo.layout import CLUSTER_FILES
from talosmith.repo.repository import Repository
from talosmith.snapshot.clusters import Clusters
from talosmith.snapshot.departures import departed


def diff_all(start: Path, sources: Sources, base: str = "HEAD", *, full: bool = False) -> Report:
    clusters = Clusters.find(start)
    earlier = departed(clusters.top, git.resolve(clusters.top, base))
    report = clusters.report(
        f"Changes since {base}",
        lambda root: diff(Repository.open(root), sources, base, full=full),
        "not-compared",
    )
    gone = tuple(
        Finding(
            rule="cluster-removed",
            severity="warning",
            message="this cluster was removed from git. Its nodes keep running, "
            "and nothing checks them any more",
            file=Path(folder, CLUSTER_FILES[0]).as_posix(),
            cluster=name,
            fix="keep its secrets bundle for as long as it runs",
        )
        for folder, name in earlier.items()
        if name not in clusters.names.values()
    )
    if not gone:
        return report
    return replace(
        report,
        summary=f"{count(len(gone), 'cluster')} removed.\n{report.summary}",
        sections=(Section(title=DANGERS, findings=gone), *report.sections),
        differs=True,
    )
