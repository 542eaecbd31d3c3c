"""Starting the server, reading the revisions meanwhile, and writing the report."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from talosmith.commands.rehearse.rehearsal import Rehearsal
from talosmith.commands.rehearse.revision import Revision
from talosmith.commands.rehearse.settings import refusal_to_start, server_settings
from talosmith.model.errors import ProgramError, TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.model.versions import Version
from talosmith.programs import git, sandbox
from talosmith.programs.kubernetes import Api
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.rules.exemptions import Exemptions
from talosmith.snapshot.departures import checkout_of, earlier_folder
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.strays import stray_files

_TITLE = "talosmith rehearse"
_NEVER_COVERED = Finding(
    rule="not-covered",
    severity="note",
    message="not covered: anything that needs a node or a controller (images, scheduling, volumes, quotas, "
    "ServiceAccounts, webhooks), Talos's own manifests, and the real values of secrets",
)


def rehearse(repository: Repository, sources: Sources, base: str | None = None) -> Report:
    """First boot, or with `base` the upgrade from that git revision."""
    notes = repository.check_versions()
    commit = None if base is None else git.resolve(repository.root, base)
    snapshot = Snapshot(repository, sources)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(sandbox.starting(*server_settings(snapshot)))
        head, earlier = Revision(snapshot), None
        if commit:
            root = stack.enter_context(checkout_of(repository, commit, earlier_folder(repository, commit)))
            with _at(str(base)):
                earlier = Revision(Snapshot(Repository.open(root), sources))
        try:
            server.wait()
        except ProgramError as error:
            section = Section(findings=(refusal_to_start(error, snapshot),))
            return Report(title=_TITLE, summary="Nothing would be applied: 1 error.", sections=(section,))
        what = f"the upgrade from {base}" if commit else "first boot"
        return rehearse_on(server.api, head, earlier, what, notes + stray_files(repository))


def rehearse_on(api: Api, head: Revision, base: Revision | None, what: str, notes: list[Finding]) -> Report:
    version = api.version()
    rehearsal = Rehearsal(api, head, base)
    exemptions, unread = Exemptions(head.repository.cluster_file), list(_unread(head, base))
    found = [replace(e, severity="note") if exemptions.cover(e) else e for e in rehearsal.run()]
    findings = list(dict.fromkeys([*notes, *found, *unread, *_version_gap(version, head), _NEVER_COVERED]))
    findings.sort(key=lambda each: ("error", "warning", "note").index(each.severity))
    tally = Counter(each.severity for each in findings)
    summary = (
        f"Rehearsed {what} for Talos v{head.repository.talos} on kube-apiserver "
        f"{f'v{version}' if version else 'of an unknown version'}: "
        f"{count(len(head.objects), 'object')} by Talos, {len(head.deployed)} by Argo CD, "
        f"{count(rehearsal.pods, 'Pod')}; "
        f"{count(tally['error'], 'error')}, {count(tally['warning'], 'warning')}."
    )
    complete = not any(each.rule != "invalid-input" and each.severity != "note" for each in unread)
    summary += "" if complete else " Some apps could not be read."
    return Report(
        title=_TITLE, summary=summary, sections=(Section(findings=tuple(findings)),), complete=complete
    )


def _unread(head: Revision, base: Revision | None) -> Iterator[Finding]:
    """What was not read of deploy/. It is only a note where `check.ignore` accepts it."""
    findings = list(head.apps.findings)
    if base and not base.apps.complete:
        known = {each.message for each in findings}
        findings += [
            replace(each, rule="unread", severity="warning", message=f"in the base revision: {each.message}")
            for each in base.apps.findings
            if each.message not in known and each.severity != "note"
        ]
    all_read = head.apps.complete and (base is None or base.apps.complete)
    exemptions = Exemptions(head.repository.cluster_file)
    for each in findings:
        is_accepted = exemptions.cover(each)
        yield replace(each, severity="note") if each.rule == "unread" and (all_read or is_accepted) else each


def _version_gap(version: Version | None, head: Revision) -> Iterator[Finding]:
    pinned = head.repository.kubernetes
    if version is None or version.series != pinned.series:
        yield Finding(
            rule="server-version",
            severity="warning",
            message=f"the pin is Kubernetes v{pinned}, and this server is of another minor version, "
            "so it may know other kinds and fields",
            fix="put a kube-apiserver of the pinned version first on PATH",
        )


@contextlib.contextmanager
def _at(revision: str) -> Iterator[None]:
    try:
        yield
    except TalosmithError as error:
        error.message = f"at {revision}: {error.message}"
        raise
