"""All that a revision downloads, and whether it matches its lock."""

from collections.abc import Iterable
from dataclasses import dataclass

from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, InputError, LockError, TalosmithError
from talosmith.model.findings import Finding, some
from talosmith.model.lock import Source
from talosmith.programs import process
from talosmith.programs.sources import Sources, title
from talosmith.snapshot.charts import downloaded_charts
from talosmith.snapshot.snapshot import Snapshot


@dataclass(frozen=True)
class Downloads:
    sources: list[Source]
    behind_login: list[Source]
    """Those of `sources` that a node asks for with headers, which talosmith does not send."""
    errors: list[TalosmithError]
    """Why some may be missing."""


def downloads(snapshot: Snapshot, *, apps: bool = True) -> Downloads:
    """An encrypted address is never among them."""
    repository, found, errors = snapshot.repository, list[Source](), list[TalosmithError]()
    for release in repository.releases.values():
        try:
            found += downloaded_charts(repository, release)
        except InputError as error:
            errors.append(error)
    named = [*snapshot.external(), *snapshot.in_patches]
    manifests = {m: ExternalManifest(m.name, m.url) for m in named if m.url and not m.secret}
    found += manifests.values()
    errors += [unread.error for unread in snapshot.unread("download", "patch") if not unread.manifest]
    if apps:
        # A component that does not render can still be fetched, and `check` is there to say what ails it.
        found += (*snapshot.apps.charts, *snapshot.apps.manifests)
        failed = (finding for finding in snapshot.apps.findings if finding.rule == "incomplete")
        errors += (TalosmithError(f.message, file=f.file, line=f.line, fix=f.fix) for f in failed)
    behind_login: list[Source] = [source for m, source in manifests.items() if m.needs_headers]
    return Downloads(list(dict.fromkeys(found)), behind_login, errors)


def fetch_all(
    sources: Sources, wanted: Iterable[Source]
) -> tuple[dict[Source, bytes], dict[Source, TalosmithError]]:
    """The bytes of those that could be had, and the error of each other one."""
    fetched: dict[Source, bytes] = {}
    errors: dict[Source, TalosmithError] = {}

    def fetch(source: Source) -> bytes | TalosmithError:
        try:
            return sources.data(source)
        except (DownloadError, LockError) as error:
            return error

    wanted = list(wanted)
    for source, result in zip(
        wanted, process.parallel(fetch, wanted, "fetching charts and manifests"), strict=True
    ):
        if isinstance(result, bytes):
            fetched[source] = result
        else:
            errors[source] = result
    return fetched, errors


def mismatches(snapshot: Snapshot, *, ask_servers: bool = False) -> list[LockError]:
    """Where bytes differ from the lock, among the local copies of all that Talos applies.

    `ask_servers` also downloads each locked manifest again, as a node will.
    """
    if snapshot.repository.lock is None:
        return []
    used = _of_talos(snapshot)

    def verify(source: Source) -> LockError | None:
        is_open = isinstance(source, ExternalManifest) and source not in used.behind_login
        try:
            snapshot.sources.verify(source, ask_server=ask_servers and is_open)
        except LockError as error:
            return error
        return None

    met = [unread.error for unread in snapshot.unread() if isinstance(unread.error, LockError)]
    return [*met, *filter(None, process.parallel(verify, used.sources))]


def unlocked(snapshot: Snapshot, *, apps: bool = False, more: Iterable[Source] = ()) -> list[Finding]:
    """One note for all that the lock lacks."""
    if (lock := snapshot.repository.lock) is None:
        return []
    used = downloads(snapshot) if apps else _of_talos(snapshot)
    wanted = dict.fromkeys([*used.sources, *more])
    names = [title(source) for source in wanted if not (source in lock or source in used.behind_login)]
    if not names:
        return []
    note = Finding(
        rule="unlocked",
        severity="note",
        message=f"not verified, since the lock has no entry: {some(names, 'source')}",
        file=lock.file,
        fix="run `talosmith lock`",
        detail="\n".join(names) if len(names) > 3 else None,
    )
    return [note]


def _of_talos(snapshot: Snapshot) -> Downloads:
    # On a snapshot of its own, so that a part which the command does not need cannot make it fail.
    return downloads(Snapshot(snapshot.repository, snapshot.sources), apps=False)
