"""The changes, their dangers and the plan, as one report."""

from collections import Counter
from collections.abc import Sequence

from talosmith.commands.diff.base import certificate, read_base
from talosmith.commands.diff.manifests import ManifestChanges, manifest_changes
from talosmith.commands.diff.nodes import node_changes
from talosmith.commands.diff.pins import bundle_changes, pin_changes
from talosmith.commands.diff.sides import Sides
from talosmith.compare.dangers import dangers, image_downgrades
from talosmith.compare.fold import fold
from talosmith.compare.plan import plan
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.layout import BOOTSTRAP, CLUSTER_FILES
from talosmith.repo.repository import Repository
from talosmith.snapshot.renderer import Renderer

_MOST_UNFOLDED = 8


def diff(repository: Repository, sources: Sources, base: str = "HEAD", *, full: bool = False) -> Report:
    """Neither side needs a key, and neither the working tree nor the index is touched."""
    earlier = read_base(repository, base)
    old = earlier.repository
    sides = Sides(
        Renderer(old, sources, keyless=True) if old else None,
        Renderer(repository, sources, keyless=True),
        base,
    )
    manifests, nodes = process.both(lambda: manifest_changes(sides), lambda: node_changes(sides, full=full))
    pins = list(pin_changes(old, repository))
    bundle = (
        bundle_changes(old, repository, (earlier.certificate, certificate(repository.root))) if old else ()
    )

    risks = [*bundle, *dangers(manifests.objects, repository.talos)]
    risks += [_adoption(sides)] if earlier.adopted else []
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
    if earlier.adopted and old is None:
        steps = []  # they would install nodes that are running
    folded = fold(manifests.objects, full=full)
    failures = Section(title="Not compared", findings=tuple(sorted(sides.failures, key=repr)))
    sections = (
        Section(title="Dangers", findings=tuple(dict.fromkeys(risks))),
        failures,
        _notes("Versions", pins),
        _notes("Images", folded.images, most=2 * _MOST_UNFOLDED),
        _notes("Added and removed", folded.presence),
        _notes("Secrets and manifest sources", manifests.findings),
        _notes("Machine config", nodes.findings),
        _notes("Changed fields", folded.fields),
        _notes("Repeated changes", folded.repeated, most=0),
        _notes("Applied by Argo CD, and not compared", earlier.left_to_argo),
        Section(title="Roll-out", findings=tuple(steps), numbered=True),
    )
    differs = any(each.findings for each in sections if each is not failures)
    return Report(
        title=f"Changes to {repository.cluster.name} since {base}",
        summary=_summary(sides, manifests, sections, differs),
        sections=sections,
        differs=differs,
        complete=not sides.failures,
    )


def _adoption(sides: Sides) -> Finding:
    reading = "its files were read with the new one" if sides.base else "its files could not be rendered"
    return Finding(
        rule="adoption",
        severity="warning",
        message=f"{sides.revision} has no cluster.yaml, so {reading}; the nodes may run something else",
        file=sides.head.repository.cluster_file.path,
        fix="`talosmith apply --dry-run` compares with what the nodes hold",
    )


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
    counts = [
        (rules["pin-changed"], "pin", "changed"),
        *((verbs[verb], "object", verb) for verb in ("added", "removed", "changed")),
        (rules["config-changed"], "config field", "changed"),
        (rules["secret-changed"], "secret", "changed"),
        (rules["deploy-changed"], "file", "changed for Argo CD"),
    ]
    parts = [f"{count(number, noun)} {verb}" for number, noun, verb in counts if number]
    if differs:
        risks = len(sections[0].findings)
        where = f" in {BOOTSTRAP}/" * bool(rules["deploy-changed"])
        parts.append(f"{count(risks, 'danger') if risks else 'no danger'} found{where}")
    opening = ", ".join(parts)
    sentences = [f"{opening[0].upper()}{opening[1:]}."] if parts else []
    if sides.failures:
        sentences.append("The comparison is incomplete.")
    elif not differs:
        sentences.append(f"No differences in what {BOOTSTRAP}/ renders since {sides.revision}.")
    if sides.base is None:
        sentences.append(f"{sides.revision} has no {CLUSTER_FILES[0]}, so everything is added.")
    if manifests.unstable:
        sentences.append(f"Left out {count(manifests.unstable, 'field')} that every render makes anew.")
    return " ".join(sentences)
