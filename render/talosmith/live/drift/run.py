"""From a selection and a cluster to the report."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from talosmith.compare import mask
from talosmith.compare.live.differences import Difference
from talosmith.live.drift.advice import sync_commands
from talosmith.live.drift.expected import Expected, Selection, expect
from talosmith.live.drift.nodes import unreadable
from talosmith.live.drift.observe import Observed, Observer, autoscaled
from talosmith.live.drift.report import report
from talosmith.live.drift.stamps import StampComparison, compare_stamps
from talosmith.live.drift.wording import Wording
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding, Report, first_of
from talosmith.model.objects import ObjectId
from talosmith.model.paths import ABSENT, lookup, to_dotted
from talosmith.model.pins import KUBERNETES
from talosmith.model.versions import Version
from talosmith.model.workloads import expires
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.snapshot.snapshot import Snapshot

_WITHOUT_STAMPS = (
    "Without `stamp: true`, machine config, the nodes' versions, "
    "encrypted values and files that were removed from git were not compared."
)
_MOST_NAMED = 6


def drift(
    snapshot: Snapshot, connection: contextlib.AbstractContextManager[Api], selection: Selection
) -> Report:
    """`connection` is entered while the charts render. An `Api` is such a context itself."""
    with contextlib.ExitStack() as stack:

        def connect() -> tuple[Api, Version | None]:
            api = stack.enter_context(connection)
            with contextlib.suppress(ForbiddenError):
                return api, api.version()
            return api, None

        expected, reached = process.both(lambda: expect(snapshot, selection), connect)
        api, version = reached
        scaled = autoscaled([each.object for each in expected.applied])
        cluster = snapshot.repository.cluster
        observer = Observer(api, cluster.drift_ignored, scaled, cluster.drift_controllers)
        observed = process.parallel(observer.observe, expected.objects, "reading live objects")
        findings = [Finding.from_error("unavailable", u.error) for u in snapshot.unread("download", "patch")]
        findings += (Finding.from_error("unread", u.error, "note") for u in snapshot.unread("secret"))
        stamps = StampComparison() if selection.only else compare_stamps(snapshot, api, selection.components)
        findings += (*stamps.nodes.findings, *stamps.findings)
        rolled_out = _rolled_out(expected, stamps, at_pin=version in (None, snapshot.repository.kubernetes))
        left = _leftovers(snapshot, expected, api) if selection.everything and not selection.stamps else []
        hands_over = any(finding.app for finding in left)
        findings += (
            *_explain(snapshot, expected, observed, selection, rolled_out, hands_over=hands_over),
            *left,
        )
    if snapshot.secrets.keyless:
        snapshot.require("probe")  # or what comes from a secret could not be told from drift
    findings += _version_note(snapshot, version)
    remark = "" if snapshot.repository.cluster.stamp or selection.only else _WITHOUT_STAMPS
    if selection.everything and not selection.stamps and _has_applications(snapshot, expected):
        remark += " Argo CD's apps were not compared: `talosmith drift --apps` does that."
    return report(expected, observed, stamps, list(map(snapshot.secrets.scrubbed, findings)), remark.strip())


def _has_applications(snapshot: Snapshot, expected: Expected) -> bool:
    """As far as can be told without reading the apps."""
    kinds = {applied.object.id.group_kind for applied in expected.applied}
    by_hand = any("kind: Application" in file.text for file in snapshot.repository.layout.skipped)
    return by_hand or any(("argoproj.io", kind) in kinds for kind in ("Application", "ApplicationSet"))


def _rolled_out(expected: Expected, stamps: StampComparison, *, at_pin: bool) -> dict[ObjectId, bool]:
    """By each object for which a stamp can tell.

    A chart's output also depends on the Kubernetes pin, which its stamp does not cover.
    """
    told = ((each, stamps.rolled_out(each)) for each in expected.objects)
    return {
        each.object.id: current
        for each, current in told
        if current is False or (current and (at_pin or not each.component.chart))
    }


def _explain(
    snapshot: Snapshot,
    expected: Expected,
    observed: list[Observed],
    selection: Selection,
    rolled_out: Mapping[ObjectId, bool],
    *,
    hands_over: bool,
) -> Iterator[Finding]:
    """During a handover no sync command is advised, since it would delete what moves."""
    masker, keyless = snapshot.masker, snapshot.secrets.keyless
    snapshot.probe(each.wanted.id for each in observed if _is_doubtful(each))
    told, notes = without_unknowable(observed, masker, keyless=keyless)
    drifted = {
        each.wanted.id: [difference.change.path for difference in real] or [()]
        for each, real in told
        if real or is_gone(each)
    }
    commands = sync_commands(snapshot, expected.applied, drifted) if drifted and not hands_over else {}
    for each, real in told:
        sync = commands.get(each.wanted.id)
        wording = Wording(
            each,
            masker.hidden(each.wanted),
            sync,
            keyless=keyless,
            show_live=selection.show_live,
            rolled_out=rolled_out.get(each.wanted.id),
        )
        yield from about_the_object(each, wording)
        for difference in real:
            yield wording.difference(difference)
            yield from filter(None, [wording.downgrade(difference)])
    yield from notes


def without_unknowable(
    observed: Sequence[Observed], masker: mask.Masker, *, keyless: bool
) -> tuple[list[tuple[Observed, list[Difference]]], list[Finding]]:
    """The objects of which there is something to tell, with their real differences; and notes on the rest."""
    passed_over: dict[tuple[str, str], list[str]] = {}
    told = []
    for each in filter(_is_doubtful, observed):
        id, file = each.wanted.id, each.component.file
        if masker.is_unknown(id):
            passed_over.setdefault(("unknown-object", file), []).append(f"a {id.kind}")
            continue
        marks, hidden, real = masker.marks(id), masker.hidden(each.wanted), []
        for difference in each.differences if not each.error else ():
            path, missing = difference.change.left, difference.change.after is ABSENT
            unstable = marks.unstable.explains(path, missing=missing)
            if unstable or (keyless and marks.secret.explains(path, missing=missing)):
                name = f"{id.kind}/{id.name} {mask.label(difference.change, hidden)}"
                passed_over.setdefault(("unstable" if unstable else "secret-derived", file), []).append(name)
            else:
                real.append(difference)
        told.append((each, real))
    return told, [_passed_over(rule, file, names) for (rule, file), names in passed_over.items()]


def _is_doubtful(observed: Observed) -> bool:
    return bool(is_gone(observed) or observed.differences or observed.dropped or observed.error)


def is_gone(observed: Observed) -> bool:
    return not observed.live or _deleting(observed)


def _deleting(observed: Observed) -> bool:
    return bool(lookup(observed.live, "metadata", "deletionTimestamp"))


def about_the_object(observed: Observed, wording: Wording) -> Iterator[Finding]:
    if error := observed.error:
        yield replace(
            unreadable(observed.wanted.id, error), file=observed.component.file, line=observed.wanted.line
        )
    elif expires(observed.wanted.body) and (not observed.live or _deleting(observed)):
        yield wording.finding(
            "expired-job",
            "note",
            "it is gone, which is normal for a finished Job with ttlSecondsAfterFinished",
        )
    elif not observed.live:
        yield wording.missing()
    elif _deleting(observed):
        yield wording.finding(
            "missing", "error", "it is being deleted", fix=f"once it is gone, {wording.roll_out}"
        )
    if observed.dropped:
        fields = ", ".join(map(to_dotted, observed.dropped[:_MOST_NAMED]))
        yield wording.finding("unknown-field", "note", f"the server does not know, and so drops, {fields}")


def _passed_over(rule: str, file: str, names: list[str]) -> Finding:
    reason = {
        "unstable": "they differ on every render",
        "secret-derived": "they come from a secret",
        "unknown-object": "their name is random, or they depend on a secret",
    }[rule]
    listed = first_of(dict.fromkeys(names), _MOST_NAMED)
    return Finding(rule=rule, severity="note", message=f"not compared, since {reason}: {listed}", file=file)


def _leftovers(snapshot: Snapshot, expected: Expected, api: Api) -> list[Finding]:
    from talosmith.live.drift.leftovers import leftovers

    try:
        return leftovers(snapshot, expected, api)
    except ClusterError as error:
        error.message = f"Talos's inventory could not be read: {error.message}"
        return [Finding.from_error("unreadable", error)]


def _version_note(snapshot: Snapshot, version: Version | None) -> list[Finding]:
    pinned, pin = snapshot.repository.kubernetes, snapshot.repository.pins[KUBERNETES]
    if version is None or version == pinned:
        return []
    message = f"the server runs Kubernetes v{version}, and the pin is v{pinned}"
    return [Finding(rule="server-version", severity="note", message=message, file=pin.file, line=pin.line)]
