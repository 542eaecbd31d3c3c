"""The changes, their dangers and the plan, as one report."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from talosmith.commands.diff.apps import AppChanges, app_changes
from talosmith.commands.diff.base import Base, certificate, read_base
from talosmith.commands.diff.manifests import ManifestChanges, manifest_changes
from talosmith.commands.diff.nodes import NodeChanges, node_changes
from talosmith.commands.diff.pins import bundle_changes, lock_changes, pin_changes
from talosmith.commands.diff.secrets import unseen_edits
from talosmith.commands.diff.sides import Sides
from talosmith.compare.fold import fold
from talosmith.model.errors import InputError, ProgramError
from talosmith.model.findings import DANGERS, Finding, Report, Section, count, some
from talosmith.programs import process, talosctl
from talosmith.programs.sources import Sources
from talosmith.repo.layout import BOOTSTRAP, CLUSTER_FILES
from talosmith.repo.repository import Repository
from talosmith.snapshot import throwaway
from talosmith.snapshot.downloads import mismatches, unlocked
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.stamps import digests, node_stamp
from talosmith.snapshot.strays import left_out, stray_files
from talosmith.talos.changes import ChangeSet, Live
from talosmith.talos.dangers import Danger
from talosmith.talos.nodes import NodeChange
from talosmith.talos.plan import Plan, make_plan

_MOST_UNFOLDED = 8


def diff(repository: Repository, sources: Sources, base: str = "HEAD", *, full: bool = False) -> Report:
    """Neither side needs a key, and neither the working tree nor the index is touched."""
    with read_base(repository, base) as earlier:
        return _review(repository, sources, earlier, base, full)


def _review(repository: Repository, sources: Sources, earlier: Base, base: str, full: bool) -> Report:
    old, bundle = earlier.repository, throwaway.bundle(b"diff")
    head = Snapshot(repository, sources, bundle=bundle)
    sides = Sides(
        Snapshot(old, sources, bundle=bundle) if old else None, head, base, earlier.opened, earlier.moved_from
    )
    manifests, nodes = process.both(lambda: manifest_changes(sides), lambda: node_changes(sides, full=full))
    found = [*pin_changes(old, repository), *manifests.findings, *nodes.findings]
    if old:
        found += lock_changes(old.lock, repository.lock)
        certificates = (earlier.certificate, certificate(repository.root))
        opened = bool(old.layout.bundle and old.layout.bundle.path in earlier.opened)
        found[:0] = bundle_changes(old, repository, certificates, opened=opened)
    if sides.base:
        found += dict.fromkeys(unseen_edits(sides.base, head))
    if earlier.adopted:
        found.insert(0, _adoption(sides))
    plan = _plan(head, earlier.committed, manifests, nodes, found)
    # A chart that goes back takes its images along, which is no further news.
    charts = {finding.file for finding in found if finding.rule == "downgrade"}
    risks = [danger.finding for danger in plan.dangers]
    risks = [risk for risk in risks if not (risk.rule == "downgrade" and risk.object and risk.file in charts)]
    steps = [] if earlier.adopted and old is None else plan.findings()  # they would install running nodes

    for error in mismatches(head):
        sides.fail(head, error)

    remarks = list(_remarks(sides, plan, found))
    saved = set(plan.changes.handover.ids)
    apps = app_changes(sides, earlier.commit, manifests.objects, saved, full=full)
    manifests = replace(manifests, objects=[each for each in manifests.objects if each.id not in saved])
    folded = fold(manifests.objects, full=full)
    folded.extend(apps.folded)
    failures = Section(title="Not compared", findings=(*sorted(sides.failures, key=repr), *apps.unread))
    sections = (
        Section(title=DANGERS, findings=tuple(dict.fromkeys([*risks, *apps.dangers]))),
        failures,
        _notes("Versions", [finding for finding in found if finding.rule == "pin-changed"] + apps.pins),
        _notes("Images", folded.images, most=2 * _MOST_UNFOLDED),
        _notes("Added and removed", folded.presence),
        _notes("Secrets and manifest sources", manifests.findings + apps.secrets),
        _notes("Machine config", [finding for finding in nodes.findings if finding.rule != "config-moved"]),
        _notes("Moved settings", [finding for finding in nodes.findings if finding.rule == "config-moved"]),
        _notes("Changed fields", folded.fields),
        _notes("Repeated changes", folded.repeated, most=0),
        _notes("Changed files that Argo CD reads", earlier.left_to_argo),
        Section(title="Roll-out", findings=tuple(steps), numbered=True),
    )
    # Where only stamps differ, there are steps and no difference.
    differs = any(section.findings for section in sections[:-1] if section is not failures) or (
        bool(steps) and any(change.differs_beyond_stamps for change in plan.changes.nodes)
    )
    differs |= any(finding.severity == "warning" for finding in apps.unread)
    if steps and not differs:
        remarks.append("The stamps change, so `drift` asks for this roll-out anyway.")
    if strays := stray_files(repository):
        remarks.append(left_out(strays))
    return Report(
        title=f"Changes to {repository.cluster.name} since {base}",
        summary=" ".join([_summary(sides, manifests, apps, sections, differs), *remarks]),
        sections=(
            *sections[:-1],
            _notes("Not locked", unlocked(head, more=apps.sources)),
            Section(title="Not rendered", findings=tuple(strays)),
            sections[-1],
        ),
        differs=differs,
        complete=not sides.failures,
    )


def _plan(
    head: Snapshot,
    base: Repository | None,
    manifests: ManifestChanges,
    nodes: NodeChanges,
    found: Sequence[Finding],
) -> Plan:
    repository, new_manifests = head.repository, bool(manifests.objects or manifests.findings)
    changes = ChangeSet(
        cluster=repository.cluster,
        pins=repository.pins,
        kubernetes=repository.kubernetes,
        nodes=[replace(c, manifests=new_manifests and c.node.is_control_plane) for c in nodes.nodes],
        removed_nodes=nodes.removed,
        objects=manifests.objects,
        masker=head.masker,
    )
    if base:
        changes = _with_stamps(changes, base, repository)
    if not (found or manifests.objects or nodes.removed or any(change.differs for change in changes.nodes)):
        return Plan(changes, [], [])
    if any(change.needs_upgrade for change in changes.nodes):
        with contextlib.suppress(ProgramError):  # which is named under "Not compared"
            at_hand = talosctl.require(repository.config_version, repository.talos.series)
            changes = replace(changes, live=Live(talosctl=at_hand))
    if changes.syncs:  # a sync also meets the Jobs, Secrets and workloads that did not change
        applied = head.applied()
        head.probe(each.object.id for each in applied if each.object.id.is_secret)
        changes = replace(changes, served=[each.written for each in applied])
    if changes.leaving:
        changes = replace(changes, apps=head.receivers())
    known = [Danger(each, refused=each.severity == "error") for each in found if each.severity != "note"]
    return make_plan(changes, known=known)


def _with_stamps(changes: ChangeSet, base: Repository, head: Repository) -> ChangeSet:
    def differs(change: NodeChange) -> bool:
        old = change.before and node_stamp(base, change.before.node)
        return old != node_stamp(head, change.node) or (inlined and change.node.is_control_plane)

    try:
        inlined = digests(base) != digests(head)
        return replace(changes, stamps=inlined, nodes=[replace(c, stamp=differs(c)) for c in changes.nodes])
    except InputError:  # which is named under "Not compared"
        return changes


def _remarks(sides: Sides, plan: Plan, found: Sequence[Finding]) -> Iterator[str]:
    if sides.moved_from:
        yield f"At {sides.revision}, this cluster was in {sides.moved_from}."
    if any(danger.refused for danger in plan.dangers):
        yield "`apply` refuses this as it is."
    if any("or re-encrypted" in finding.message for finding in found):
        yield "If the age key is available, `diff` tells whether a re-encrypted secret really changed."
    unread = sorted({str(u.manifest or u.error.file) for u in sides.head.unread()})
    if unread and plan.changes.syncs and not sides.failures:
        yield f"The plan may lack Jobs and restarts for {some(unread, 'part')}, which could not be read."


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


def _summary(
    sides: Sides, manifests: ManifestChanges, apps: AppChanges, sections: Sequence[Section], differs: bool
) -> str:
    verbs = Counter(
        "changed" if each.change.changes else "added" if each.change.after else "removed"
        for each in (*manifests.objects, *apps.objects)
    )
    rules = Counter(finding.rule for section in sections for finding in section.findings)
    counts = [
        (rules["pin-changed"], "pin", "changed"),
        *((verbs[verb], "object", verb) for verb in ("added", "removed", "changed")),
        (rules["config-changed"], "config field", "changed"),
        (rules["config-moved"], "config field", "moved"),
        (rules["secret-changed"], "secret", "changed"),
        (rules["deploy-changed"], "file", "changed for Argo CD"),
    ]
    parts = [f"{count(number, noun)} {verb}" for number, noun, verb in counts if number]
    if differs:
        risks = sum(finding.severity != "note" for finding in sections[0].findings)
        where = " in what was compared" if apps.unread else ""
        parts.append(f"{count(risks, 'danger') if risks else 'no danger'} found{where}")
    opening = ", ".join(parts)
    sentences = [f"{opening[0].upper()}{opening[1:]}."] if parts else []
    if sides.failures:
        sentences.append("The comparison is incomplete.")
    elif not differs:
        what = "what could be read" if apps.unread else f"{BOOTSTRAP}/ or Argo CD's apps"
        sentences.append(f"No differences in {what} since {sides.revision}.")
    if apps.reached:
        sentences.append(f"The change reaches {apps.reached} of {count(apps.known, 'app')}.")
    if names := sorted({f.app for f in apps.unread if f.app and f.severity == "warning"}):
        sentences.append(f"Changed, and not read in full: {some(names, 'app')}.")
    if sides.base is None:
        sentences.append(f"{sides.revision} has no {CLUSTER_FILES[0]}, so everything is added.")
    if unstable := manifests.unstable + apps.unstable:
        sentences.append(f"Left out {count(unstable, 'field')} whose value changes on every render.")
    return " ".join(sentences)
