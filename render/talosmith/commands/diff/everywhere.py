"""`diff --all`: every cluster of a git repository, and those that left it."""

from dataclasses import replace
from pathlib import Path

from talosmith.commands.diff.review import diff
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs import git
from talosmith.programs.sources import Sources
from talosmith.repo.layout import CLUSTER_FILES
from talosmith.repo.repository import Repository
from talosmith.snapshot.clusters import Clusters, cluster_folders


def diff_all(start: Path, sources: Sources, base: str = "HEAD", *, full: bool = False) -> Report:
    clusters = Clusters.find(start)
    earlier = cluster_folders(git.files_at(clusters.top, git.resolve(clusters.top, base)))
    report = clusters.report(
        f"Changes since {base}",
        lambda root: diff(Repository.open(root), sources, base, full=full),
        "not-compared",
    )
    gone = tuple(
        Finding(
            rule="cluster-removed",
            severity="warning",
            message="this cluster leaves git. Its nodes go on running, and nothing checks them any more",
            file=Path(folder, CLUSTER_FILES[0]).as_posix(),
            cluster=folder,
            fix="keep its secrets bundle for as long as it runs",
        )
        for folder in earlier
        if not any((clusters.top / folder / name).is_file() for name in CLUSTER_FILES)
    )
    if not gone:
        return report
    return replace(
        report,
        summary=f"{count(len(gone), 'cluster')} removed or moved.\n{report.summary}",
        sections=(Section(title="Dangers", findings=gone), *report.sections),
        differs=True,
    )
