"""`diff`: what the working tree changes against a revision, and how to roll that out."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from talosmith.compare.dangers import dangers, image_downgrades
from talosmith.compare.noise import fold
from talosmith.compare.plan import plan
from talosmith.jobs.diff.manifests import ManifestChanges, manifest_changes
from talosmith.jobs.diff.nodes import node_changes
from talosmith.jobs.diff.pins import bundle_changes, pin_changes
from talosmith.jobs.diff.sides import Sides
from talosmith.model.errors import InputError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.pipeline.renderer import Renderer
from talosmith.programs import git, process
from talosmith.programs.sources import Sources
from talosmith.repo.files import read_text
from talosmith.repo.layout import BOOTSTRAP, CA_FILE, CLUSTER_FILES
from talosmith.repo.repository import Repository

_MOST_UNFOLDED = 8


def diff(repository: Repository, sources: Sources, base: str = "HEAD", *, full: bool = False) -> Report:
    """Neither side needs a key, and neither the working tree nor the index is touched."""
    old, old_certificate = _read_base(repository.root, base)
    sides = Sides(
        Renderer(old, sources, keyless=True) if old else None,
        Renderer(repository, sources, keyless=True),
        base,
    )
    manifests, nodes = process.both(lambda: manifest_changes(sides), lambda: node_changes(sides, full=full))
    pins = list(pin_changes(old, repository))
    bundle = bundle_changes(old, repository, (old_certificate, _certificate(repository.root))) if old else ()

    risks = [*bundle, *dangers(manifests.objects, repository.talos)]
    risks += (each for each in (*pins, *manifests.findings, *nodes.findings) if each.severity != "note")
    downgraded = {each.file for each in risks if each.rule == "downgrade"}
    risks += (each for each in image_downgrades(manifests.objects) if each.file not in downgraded)
    risks.sort(key=lambda each: each.severity != "error")
    steps = plan(
        repository.cluster,
        nodes.nodes,
        talos=((old or repository).talos, repository.talos),
        kubernetes=((old or repository).kubernetes, repository.kubernetes),
        manifests=bool(manifests.objects or manifests.findings),
    )
    folded = fold(manifests.objects, full=full)
    sections = (
        Section(title="Dangers", findings=tuple(dict.fromkeys(risks))),
        Section(title="Not compared", findings=tuple(sorted(sides.failures, key=repr))),
        _notes("Versions", pins),
        _notes("Images", folded.images, most=2 * _MOST_UNFOLDED),
        _notes("Added and removed", folded.presence),
        _notes("Secrets and manifest sources", manifests.findings),
        _notes("Machine config", nodes.findings),
        _notes("Changed fields", folded.fields),
        _notes("Repeated changes", folded.repeated, most=0),
        Section(title="Roll-out", findings=tuple(steps), numbered=True),
    )
    differs = any(each.findings for each in sections if each.title != "Not compared")
    return Report(
        title=f"Changes to {repository.cluster.name} since {base}",
        summary=_summary(sides, manifests, sections, differs),
        sections=sections,
        differs=differs,
        complete=not sides.failures,
    )


def _read_base(root: Path, revision: str) -> tuple[Repository | None, str]:
    with git.checkout(root, git.resolve(root, revision), [BOOTSTRAP]) as folder:
        if not any((folder / name).is_file() for name in CLUSTER_FILES):
            return None, ""
        try:
            return Repository.open(folder), _certificate(folder)
        except InputError as error:
            fix = "compare with a revision that renders"
            raise InputError(
                f"at {revision}: {error.message}", file=error.file, line=error.line, fix=fix
            ) from None


def _certificate(root: Path) -> str:
    return read_text(root / CA_FILE, CA_FILE) if (root / CA_FILE).is_file() else ""


def _notes(title: str, findings: Sequence[Finding], most: int = _MOST_UNFOLDED) -> Section:
    notes = tuple(each for each in findings if each.severity == "note")
    lines = sum(1 + (each.detail or "").count("\n") for each in notes)
    return Section(title=title, findings=notes, folded=lines > most)


def _summary(sides: Sides, manifests: ManifestChanges, sections: Sequence[Section], differs: bool) -> str:
    verbs = Counter(
        "changed" if each.change.changes else "added" if each.change.after else "removed"
        for each in manifests.objects
    )
    rules = Counter(finding.rule for section in sections for finding in section.findings)
    parts = [f"{count(rules['pin-changed'], 'pin')} changed"] * bool(rules["pin-changed"])
    parts += [f"{count(verbs[v], 'object')} {v}" for v in ("added", "removed", "changed") if verbs[v]]
    for rule, noun in (("config-changed", "config field"), ("secret-changed", "secret")):
        parts += [f"{count(rules[rule], noun)} changed"] * bool(rules[rule])
    if differs:
        risks = len(sections[0].findings)
        parts.append(f"{count(risks, 'danger') if risks else 'no danger'} found")
    sentences = [", ".join(parts) + "."] if parts else []
    if sides.failures:
        sentences.append("The comparison is incomplete.")
    elif not differs:
        sentences.append(f"No differences in what {BOOTSTRAP}/ renders since {sides.revision}.")
    if sides.base is None:
        sentences.append(f"{sides.revision} has no {CLUSTER_FILES[0]}, so everything is added.")
    if manifests.unstable:
        sentences.append(f"Left out {count(manifests.unstable, 'field')} that every render makes anew.")
    return " ".join(sentences)
