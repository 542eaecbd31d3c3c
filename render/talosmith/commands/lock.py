"""`lock`: record the SHA-256 of all that a repository downloads."""

from dataclasses import dataclass, field

from talosmith.model.errors import DownloadError, LockError, TalosmithError, distinct
from talosmith.model.findings import Finding, count
from talosmith.model.lock import Lock, digest_of, entry_name
from talosmith.programs.sources import Sources, title
from talosmith.repo import edits
from talosmith.repo.layout import LOCK_FILE
from talosmith.repo.repository import Repository
from talosmith.snapshot.argo.kustomization import NAMES
from talosmith.snapshot.downloads import downloads, fetch_all
from talosmith.snapshot.snapshot import Snapshot
from talosmith.writing.create import change_files


@dataclass
class Locked:
    added: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    total: int = 0
    notes: list[Finding] = field(default_factory=list)
    errors: list[TalosmithError] = field(default_factory=list)
    """If there are any, nothing was written."""


def lock(repository: Repository, sources: Sources) -> Locked:
    old = repository.lock.digests if repository.lock else {}
    before = {LOCK_FILE: (repository.root / LOCK_FILE).read_bytes()} if repository.lock else {}
    snapshot = Snapshot(repository, sources.held_to(repository.lock, fresh=True))
    used = downloads(snapshot)
    fetched, errors = fetch_all(snapshot.sources, used.sources)
    notes = [*snapshot.apps.inexact]
    for source in used.behind_login:
        if isinstance(errors.get(source), DownloadError):
            del errors[source]
            notes.append(_warning(f"{title(source)} was not read, since it needs a login"))
    if errors or used.errors:
        return Locked(notes=notes, errors=distinct([*errors.values(), *used.errors]))

    unused = old.keys() - map(entry_name, used.sources)
    if unused and (file := _unread_file(snapshot)):
        message = f"kept {count(len(unused), 'line')} that may be unused, since {file} could not be read"
        notes.append(_warning(message, "`talosmith check` says why"))
        unused = set()
    digests = {entry_name(source): digest_of(data) for source, data in fetched.items()}
    new = Lock(LOCK_FILE, digests | {name: old[name] for name in old.keys() - unused})
    try:
        for source in fetched:  # or the next command would refuse a vendored copy
            sources.held_to(new).verify(source)
    except LockError as error:
        return Locked(notes=notes, errors=[error])
    data = edits.as_saved(before[LOCK_FILE], new.text) if before else new.text.encode()
    if data != before.get(LOCK_FILE):
        change_files(repository.root, {LOCK_FILE: data}, before)
    return Locked(sorted(new.digests.keys() - old.keys()), sorted(unused), len(new.digests), notes)


def _unread_file(snapshot: Snapshot) -> str | None:
    """One that may name further charts or manifests. An app that is never read has no entries to lose."""
    files = [unread.error.file for unread in snapshot.unread("component", "patch")]
    for finding in snapshot.apps.findings:
        lacks_remote_part = str(finding.file).endswith(NAMES) or "--offline" in finding.message
        if finding.severity == "error" or lacks_remote_part:
            files.append(finding.file)
    return (files[0] or "a file") if files else None


def _warning(message: str, fix: str | None = None) -> Finding:
    return Finding(rule="unlocked", severity="warning", message=message, file=LOCK_FILE, fix=fix)
