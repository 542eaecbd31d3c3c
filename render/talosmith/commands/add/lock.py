"""Entries in the lock for what is added."""

from dataclasses import replace

from talosmith.commands.add.draft import Draft
from talosmith.model.errors import LockError
from talosmith.model.lock import Lock, digest_of, entry_name
from talosmith.programs.sources import Sources, title
from talosmith.repo.layout import LOCK_FILE
from talosmith.repo.repository import Repository
from talosmith.snapshot.downloads import downloads, fetch_all
from talosmith.snapshot.snapshot import Snapshot


def lock_additions(draft: Draft, before: Repository, lock: Lock, sources: Sources) -> None:
    """`sources` are held to `lock`. What was in use before is left to `talosmith lock`."""
    old, new = (downloads(Snapshot(r, sources), apps=False).sources for r in (before, draft.repository()))
    added = [*(source for source in new if source not in old), *draft.app_charts]
    fetched, errors = fetch_all(sources, added)
    for source, error in errors.items():
        if isinstance(error, LockError):
            raise error
        if source not in lock:
            draft.note("warning", f"{title(source)} is not locked: {error.message}", "run `talosmith lock`")
    digests = {entry_name(source): digest_of(data) for source, data in fetched.items() if source not in lock}
    if digests:
        draft.replace(LOCK_FILE, replace(lock, digests={**lock.digests, **digests}).text)
