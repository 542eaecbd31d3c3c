"""`stray-file`: the files below bootstrap/ that nothing reads. It takes no chart and no program but git."""

import contextlib
import glob
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.findings import Finding, Report, Section, some
from talosmith.model.paths import last_key, leaves, lookup
from talosmith.programs import git
from talosmith.repo.files import is_yaml, read_file
from talosmith.repo.layout import BOOTSTRAP
from talosmith.repo.repository import Repository
from talosmith.repo.strays import Stray
from talosmith.snapshot.includes import included_paths

_MOST_OF_A_FOLDER = 3


def stray_files(repository: Repository) -> list[Finding]:
    """The warnings that a report adds."""
    folders: dict[str, list[Stray]] = {}
    for stray in unread_strays(repository):
        top = next(each for each in reversed(repository.layout.folders) if stray.path.startswith(f"{each}/"))
        folders.setdefault(f"{top}/{stray.path.removeprefix(f'{top}/').partition('/')[0]}", []).append(stray)
    findings = []
    for folder, strays in folders.items():
        if len(strays) <= _MOST_OF_A_FOLDER:
            findings += [_warning(stray.path, _what(stray), stray.fix) for stray in strays]
            continue
        fix = (
            "move patches to a layer's folder, such as talos.d/, "
            "and manifests to the folder above this one; or add the folder to `skip` in cluster.yaml"
        )
        detail = "\n".join(f"{stray.path}: {stray.fix.partition(';')[0]}" for stray in strays)
        findings.append(_warning(folder, f"the {len(strays)} files in it are", fix, detail))
    return findings


def left_out(strays: Sequence[Finding]) -> str:
    """The sentence that a summary adds for them."""
    return f"Left out {some([str(stray.file) for stray in strays], 'file')}, which nothing reads."


def naming_strays(report: Report, repository: Repository) -> Report:
    if not (strays := stray_files(repository)):
        return report
    told = {finding.file for finding in report.findings}
    section = Section(title="Not rendered", findings=tuple(s for s in strays if s.file not in told))
    sections = (*report.sections, section)
    return replace(report, sections=sections, summary=f"{report.summary} {left_out(strays)}")


def unused_layers(repository: Repository) -> list[Finding]:
    """Other clusters may use them, so it is only a note."""
    paths = repository.layout.unused_layers
    if not paths:
        return []
    message = f"left out, since no node of this cluster has that group or name: {some(paths, 'file')}"
    detail = "\n".join(paths) if len(paths) > 3 else None
    return [Finding(rule="unused-layer", severity="note", message=message, file=paths[0], detail=detail)]


def unread_strays(repository: Repository) -> list[Stray]:
    """Without those that git ignores, or that a template, a kustomization or an Argo CD app reads."""
    if not repository.layout.strays:
        return []

    from talosmith.snapshot.argo.apps import DEPLOY
    from talosmith.snapshot.argo.tree import glob_matches

    root, paths = repository.root, git.files(repository.root)
    # There may be no git, or the repository may be an ignored folder of some other one.
    if not any(path.startswith(f"{BOOTSTRAP}/") for path in paths):
        paths = [*git.walk(root, BOOTSTRAP), *git.walk(root, DEPLOY)]
    for base in repository.layout.folders[:-1]:
        paths += [f"{base}/{name}" for name in git.files(root / base) or repository.disk.below(base)]
    read = {*_read_by_others(root, paths), *map(glob.escape, included_paths(repository))}
    return [
        stray
        for stray in repository.layout.strays
        if any(f"{path}/".startswith(f"{stray.path}/") for path in paths)
        and not any(glob_matches(pattern, stray.path) for pattern in read)
    ]


def _what(stray: Stray) -> str:
    return f"the chart {stray.chart} is" if stray.chart and stray.pinned else "it is"


def _warning(file: str, what: str, fix: str, detail: str | None = None) -> Finding:
    message = f"talosmith does not recognise this name, so {what} left out of the render"
    return Finding(rule="stray-file", severity="warning", message=message, file=file, fix=fix, detail=detail)


def _read_by_others(root: Path, paths: Sequence[str]) -> Iterator[str]:
    """Patterns for the paths that they name."""
    from talosmith.snapshot.argo.kustomization import NAMES

    for path in paths:
        folder, _, name = path.rpartition("/")
        with contextlib.suppress(InputError):  # `check` reports it
            text = read_file(root, path).text if is_yaml(name) or name in NAMES else ""
            documents = yaml.load_all(text, path) if name in NAMES or "repoURL" in text else []
            for place, value in leaves(documents):
                if not isinstance(value, str) or len(place) < 2:
                    continue
                if name in NAMES:
                    target = posixpath.normpath(posixpath.join(folder, value.rpartition("=")[2]))
                    if target not in (folder, BOOTSTRAP):
                        yield from (target, f"{target}/*")
                elif last_key(place) in ("path", "valueFiles"):
                    yield from _read_by_app(value, lookup(documents, *place[:-1], "directory"))


def _read_by_app(path: str, options: Any) -> Iterator[str]:
    """An app's paths count from git's root or from its chart, and may be templates."""
    found = re.search(rf"(?:^|/)({BOOTSTRAP}(?:/.*)?)$", re.sub(r"\{\{.*?\}\}", "*", path).rstrip("/"))
    if found and found[1] != BOOTSTRAP:
        yield from (found[1], f"{found[1]}/*")
    elif found and (lookup(options, "recurse") or lookup(options, "include")):
        yield f"{BOOTSTRAP}/{lookup(options, 'include', default='*')}"
