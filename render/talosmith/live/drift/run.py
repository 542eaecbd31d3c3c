"""From a selection and a cluster to the report."""

import contextlib
from collections.abc import Iterator

from talosmith.compare import rollout
from talosmith.compare.marks import Probed
from talosmith.live.drift.expected import Expected, Selection, expect
from talosmith.live.drift.observe import Observed, Observer, autoscaled
from talosmith.live.drift.wording import NOT_ROLLED_OUT, Wording
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.model.paths import ABSENT, lookup, to_dotted
from talosmith.model.pins import KUBERNETES
from talosmith.model.versions import Version
from talosmith.model.workloads import expires
from talosmith.programs import process
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.snapshot.renderer import Renderer

_INCOMPLETE = ("unreadable", "unavailable")
_MOST_NAMED = 6


def drift(
    renderer: Renderer, connection: contextlib.AbstractContextManager[Api], selection: Selection | None = None
) -> Report:
    """`connection` is entered while the charts render. An `Api` is such a context itself."""
    selection = selection or Selection()
    with contextlib.ExitStack() as stack:

        def connect() -> tuple[Api, Version | None]:
            api = stack.enter_context(connection)
            with contextlib.suppress(ForbiddenError):
                return api, api.version()
            return api, None

        expected, reached = process.both(lambda: expect(renderer, selection), connect)
        api, version = reached
        scaled = autoscaled([each for component in expected.components for each in component.all_objects])
        observer = Observer(api, renderer.repository.cluster.drift_ignore, scaled)
        observed = process.parallel(lambda pair: observer.observe(*pair), expected.objects)
        findings = [Finding.from_error("unavailable", error) for error in expected.unavailable]
        findings += _explain(renderer, expected, observed, selection)
        if selection.everything:
            findings += _leftovers(renderer, expected, api)
    findings += _version_note(renderer, version)
    return _report(expected, observed, [renderer.secrets.scrubbed(each) for each in findings])


def _explain(
    renderer: Renderer, expected: Expected, observed: list[Observed], selection: Selection
) -> Iterator[Finding]:
    keyless = renderer.secrets.keyless
    doubtful = {each.component.name for each in observed if each.differences or not each.live}
    probed: dict[str, Probed] = {}
    if doubtful:
        from talosmith.snapshot.probe import probe

        probed = probe(renderer, expected.rendering, doubtful)
    cluster = renderer.repository.cluster
    node = cluster.control_planes[0]
    sync = rollout.command(rollout.upgrade_k8s(cluster, node, renderer.repository.kubernetes))
    passed_over: dict[tuple[str, str], list[str]] = {}
    for each in observed:
        if each.live and not (each.differences or each.dropped or each.error or _deleting(each)):
            continue
        id, known = each.wanted.id, probed.get(each.component.name, Probed())
        if id in known.unknown:
            passed_over.setdefault(("unknown-object", each.component.file), []).append(f"a {id.kind}")
            continue
        marks = known.of(id)
        wording = Wording(each, marks, sync, keyless=keyless, mask_live=selection.mask_live)
        yield from _about_the_object(each, wording)
        for difference in each.differences if not each.error else ():
            change = difference.change
            missing = change.after is ABSENT
            rule = "unstable" if marks.unstable.explains(change.left, missing=missing) else None
            rule = rule or (
                "secret-derived" if keyless and marks.secret.explains(change.left, missing=missing) else None
            )
            if rule:
                passed_over.setdefault((rule, each.component.file), []).append(
                    f"{id.kind}/{id.name} {wording.label(change)}"
                )
            else:
                yield wording.difference(difference)
                yield from filter(None, [wording.downgrade(difference)])
    yield from (_passed_over(rule, file, names) for (rule, file), names in passed_over.items())


def _deleting(observed: Observed) -> bool:
    return bool(lookup(observed.live, "metadata", "deletionTimestamp"))


def _about_the_object(observed: Observed, wording: Wording) -> Iterator[Finding]:
    if error := observed.error:
        fix = (
            "`talosmith drift --print-rbac USER` prints what is needed"
            if isinstance(error, ForbiddenError)
            else error.fix
        )
        yield wording.finding("unreadable", "error", f"it could not be read: {error.message}", fix=fix)
    elif expires(observed.wanted.body) and (not observed.live or _deleting(observed)):
        yield wording.finding(
            "expired-job", "note", "it is gone, as a finished Job with ttlSecondsAfterFinished is"
        )
    elif not observed.live:
        message = f"it is not in the cluster; {NOT_ROLLED_OUT}, or it was deleted by hand"
        yield wording.finding("missing", "error", message, fix=wording.roll_out)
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
        "unknown-object": "their name is random, or a secret decides on them",
    }[rule]
    unique = list(dict.fromkeys(names))
    listed = ", ".join(unique[:_MOST_NAMED]) + (
        f" and {len(unique) - _MOST_NAMED} more" if unique[_MOST_NAMED:] else ""
    )
    return Finding(rule=rule, severity="note", message=f"not compared, since {reason}: {listed}", file=file)


def _leftovers(renderer: Renderer, expected: Expected, api: Api) -> list[Finding]:
    from talosmith.live.drift.leftovers import leftovers

    try:
        return leftovers(renderer, expected, api)
    except ClusterError as error:
        error.message = f"Talos's inventory could not be read: {error.message}"
        return [Finding.from_error("unreadable", error)]


def _version_note(renderer: Renderer, version: Version | None) -> list[Finding]:
    pinned, pin = renderer.repository.kubernetes, renderer.repository.pins[KUBERNETES]
    if version is None or version == pinned:
        return []
    message = f"the server runs Kubernetes v{version}, and the pin is v{pinned}"
    return [Finding(rule="server-version", severity="note", message=message, file=pin.file, line=pin.line)]


def _report(expected: Expected, observed: list[Observed], findings: list[Finding]) -> Report:
    def section(title: str, *, rules: tuple[str, ...] = (), severity: str = "") -> Section:
        chosen = [
            f for f in findings if f.rule in rules or (f.severity == severity and f.rule not in _INCOMPLETE)
        ]
        return Section(title=title, findings=tuple(chosen), folded=severity == "note")

    sections = (
        section("Downgrades", rules=("downgrade",)),
        section("Drift", severity="error"),
        section("Not checked", rules=_INCOMPLETE),
        section("Notes", severity="note"),
    )
    drifted = len({each.object for each in sections[1].findings})
    unread = sum(each.error is not None for each in observed)
    counts = [
        f"{count(len(observed) - unread, 'object')} compared",
        unread and f"{unread} unreadable",
        expected.unavailable and f"{count(len(expected.unavailable), 'external manifest')} unavailable",
        expected.skipped_secrets and f"{count(expected.skipped_secrets, 'Secret')} skipped",
        expected.ignored and f"{expected.ignored} ignored",
    ]
    complete = not sections[2].findings
    verdict = f"Drift in {count(drifted, 'object')}" if drifted else "No drift" if complete else "Incomplete"
    summary = f"{verdict}: {', '.join(each for each in counts if isinstance(each, str))}."
    return Report(title="Drift", summary=summary, sections=sections, complete=complete)
