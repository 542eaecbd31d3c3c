"""All the clusters of a git repository, and one report on them."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from talosmith.model import progress
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.findings import Finding, Report, Section
from talosmith.programs import git
from talosmith.repo.files import Disk, git_top, top_folder
from talosmith.repo.layout import BOOTSTRAP, CLUSTER_FILES, find_root, read_cluster_file


@dataclass(frozen=True)
class Clusters:
    top: Path
    names: dict[str, str]
    """By each cluster's folder, from `top`. Where two have one name, or one has none, it is the folder."""
    bases: set[str]
    """Their folders, from `top`."""

    @classmethod
    def find(cls, start: Path) -> "Clusters":
        """Those of the git repository that holds `start`; without one, those below `start`."""
        if not start.is_dir():
            find_root(start)  # explains it
        top = top_folder(start)
        paths = git.files(top) if git_top(top) else Disk(top).below(".")
        names, bases = {}, set()
        for folder in cluster_folders(path for path in paths if (top / path).is_file()):
            names[folder] = folder
            with contextlib.suppress(InputError):  # its own report says what is wrong
                cluster_file = read_cluster_file(top / folder)
                names[folder] = cluster_file.cluster.name
                bases |= {os.path.normpath(f"{folder}/{part.folder}") for part in cluster_file.parts[:-1]}
        names = {f: name for f, name in names.items() if not _is_only_a_base(top, f, bases)}
        if not names:
            raise InputError(f"no {CLUSTER_FILES[0]} anywhere in {top}", fix="make one with `talosmith init`")
        times = Counter(names.values())
        return cls(
            top, {folder: name if times[name] == 1 else folder for folder, name in names.items()}, bases
        )

    def report(self, title: str, job: Callable[[Path], Report], failure: str) -> Report:
        """A cluster whose job fails gets a finding of the rule `failure`, and hides no other's.

        Every `file` counts from git's root.
        """
        sections, lines, reports = list[Section](), [], list[Report]()
        for folder, name in self.names.items():
            try:
                with progress.task(f"cluster {name} ({len(reports) + 1} of {len(self.names)})"):
                    report = job(self.top / folder)
            except TalosmithError as error:
                section = Section(findings=(Finding.from_error(failure, error),))
                report = Report(
                    title=title, summary="It could not be read.", sections=(section,), complete=False
                )
            heading = "" if len(self.names) == 1 else name if folder in (name, ".") else f"{name} ({folder})"
            sections += (
                _placed(section, folder, name, heading) for section in report.seen_from(folder).sections
            )
            lines.append(f"{name}: {report.summary}")
            reports.append(report)
        return Report(
            title=title,
            summary="\n".join(lines),
            sections=tuple(sections),
            differs=any(report.differs for report in reports),
            complete=all(report.complete for report in reports),
        )


def cluster_folders(paths: Iterable[str]) -> list[str]:
    files = (Path(path) for path in paths if "/".join(Path(path).parts[-2:]) in CLUSTER_FILES)
    return sorted({file.parent.parent.as_posix() for file in files})


def _is_only_a_base(top: Path, folder: str, bases: set[str]) -> bool:
    """A base may be called bootstrap/ too. It is a cluster as well if it has a name and an endpoint."""
    if os.path.normpath(f"{folder}/{BOOTSTRAP}") not in bases:
        return False
    try:
        read_cluster_file(top / folder)
    except InputError:
        return True
    return False


def _placed(section: Section, folder: str, name: str, heading: str) -> Section:
    findings = tuple(replace(each, cluster=name) for each in section.findings)
    title = (
        f"{section.title}, from the folder {folder}" if section.numbered and folder != "." else section.title
    )
    return replace(section, findings=findings, cluster=heading, title=title)
